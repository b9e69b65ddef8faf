// Small helpers for drawing. Names from messages only ever become text nodes.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

const dark = matchMedia("(prefers-color-scheme: dark)");

/** A colour for any number of seats. Hues step by the golden angle, and those that come close differ in lightness. */
export function seatColour(seat) {
  const lightness = dark.matches ? [0.88, 0.72, 0.8] : [0.41, 0.51, 0.46];
  return `oklch(${lightness[seat % 3]} 0.14 ${(120 + 137.5 * seat) % 360})`;
}

export const paint = (element, seat) => element.style.setProperty("--colour", seatColour(seat));

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  setAttributes(element, attributes);
  element.append(...children);
  return element;
}

export function html(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/** The place of an azimuth: counter-clockwise from the right, on a screen whose y points down. */
export function polar(azimuthDeg, radius) {
  const angle = (azimuthDeg * Math.PI) / 180;
  return [radius * Math.cos(angle), -radius * Math.sin(angle)].map((value) => Number(value.toFixed(1)));
}

/** Give `parent` one child for each item, in order. A child lasts as long as its key, so that it can animate. */
export function syncChildren(parent, items, keyOf, create, update) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  let [next, count] = [parent.firstElementChild, 0];
  for (const item of items) {
    const key = String(keyOf(item));
    const child = old.get(key) ?? create(item);
    if (!old.delete(key)) child.dataset.key = key;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
    count += 1;
  }
  while (parent.children.length > count) parent.lastElementChild.remove();
}

/** Build `parent`'s children afresh, but only when what they depend on has changed. */
export function rebuild(parent, dependsOn, children) {
  const key = JSON.stringify(dependsOn);
  if (parent.builtFor !== key) parent.replaceChildren(...children());
  parent.builtFor = key;
}

/** How many of a picture's own units make one pixel, so that its labels stay legible at any size. */
export function pixelIn(picture) {
  const { width, height } = picture.viewBox.baseVal;
  const pixel = Number(Math.max(width / (picture.clientWidth || 1), height / (picture.clientHeight || 1)).toPrecision(3));
  picture.style.setProperty("--pixel", `${pixel}px`);
  picture.style.setProperty("--letter", `${pixel * labelPixels()}px`);
  return pixel;
}

/** The size of a label in a picture, in pixels. It matches --label in style.css. */
export const labelPixels = () => 0.82 * parseFloat(getComputedStyle(document.documentElement).fontSize);
