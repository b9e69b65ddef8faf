// Small helpers for drawing. Names from messages only ever become text nodes.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
export const colourName = (talkerId) => `--talker-${talkerId % 8}`;
export const paint = (element, talkerId) => element.style.setProperty("--colour", `var(${colourName(talkerId)})`);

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

/** The place of an azimuth: counter-clockwise from the right, on a screen whose y points down. */
export function polar(azimuthDeg, radius) {
  const angle = (azimuthDeg * Math.PI) / 180;
  return [radius * Math.cos(angle), -radius * Math.sin(angle)].map((value) => Number(value.toFixed(1)));
}

/** Give `parent` one child for each item, in order. A child lasts as long as its key, so that it can animate. */
export function syncChildren(parent, items, keyOf, create, update) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  let next = parent.firstElementChild;
  for (const item of items) {
    const key = String(keyOf(item));
    const child = old.get(key) ?? create(item);
    if (!old.delete(key)) child.dataset.key = key;
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
    update(child, item);
  }
  for (const child of old.values()) child.remove();
}
