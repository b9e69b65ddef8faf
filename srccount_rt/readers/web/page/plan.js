// The floor, with its arrays, areas and talkers. The picture's units are centimetres, and its y points down.

import { byId, labelPixels, paint, pixelIn, polar, rebuild, setAttributes, svg, syncChildren } from "./dom.js";
import { stretches, winnersFirst } from "./zones.js";

const AROUND_ARRAY_M = 1.5;
const MARGIN = 0.09; // of the longer side, for the scale's numbers

const picture = byId("plan");
const [floor, talkers] = [svg("g"), svg("g")];
picture.append(floor, talkers);

const place = ([x, y]) => [Math.round(100 * x), Math.round(-100 * y)];
const placedArrays = (room) => room.arrays.filter(({ at }) => at);
const positions = (room) => [...room.talkers, ...(room.meeting?.seats ?? [])].map((one) => one.position_m).filter(Boolean);

export const hasPlan = (room) => room.areas.length + placedArrays(room).length + positions(room).length > 0;

/** Whole metres around everything. While one room is shown they only grow, so that the picture holds still. */
let shown = {};
function extent(room) {
  const around = placedArrays(room).flatMap(({ at }) => [-1, 1].map((side) => at.map((value) => value + side * AROUND_ARRAY_M)));
  const people = positions(room).flatMap((at) => [-0.3, 0.3].map((side) => at.map((value) => value + side)));
  const key = JSON.stringify([room.name, room.areas, room.arrays, room.meeting?.start]);
  const points = [...room.areas.flatMap(({ area }) => area), ...around, ...people, ...(shown.key === key ? shown.corners : [])];
  const bound = (pick, round) => [0, 1].map((axis) => round(pick(...points.map((point) => point[axis]))));
  shown = { key, corners: [bound(Math.min, Math.floor), bound(Math.max, Math.ceil)] };
  return shown.corners;
}

function* drawGrid([[left, near], [right, far]], label) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(Math.max(right - left, far - near) / 12)));
  for (let x = Math.ceil(left / step) * step; x <= right; x += step) {
    yield svg("path", { class: "grid", d: `M${place([x, near])}L${place([x, far])}` });
    yield svg("text", { class: "label", x: 100 * x, y: -100 * near + label }, x);
  }
  for (let y = Math.ceil(near / step) * step; y <= far; y += step) {
    yield svg("path", { class: "grid", d: `M${place([left, y])}L${place([right, y])}` });
    yield svg("text", { class: "label", x: 100 * left - label, y: -100 * y }, y);
  }
}

function* drawZones(room, label) {
  const areas = winnersFirst(room.areas).reverse();
  for (const { name, area, ignore } of areas) {
    yield svg("polygon", { class: ignore ? "area ignored" : "area", points: area.map(place).join(" ") }, svg("title", {}, name));
  }
  const array = room.status?.array?.at;
  for (const { zone, from, to } of array ? stretches(room.sectors).filter(({ zone }) => zone.ignore) : []) {
    const rim = Array.from({ length: 25 }, (_, step) => polar(from + ((to - from) * step) / 24, 100 * AROUND_ARRAY_M));
    const shape = { class: "area ignored", points: [[0, 0], ...rim].join(" "), transform: `translate(${place(array)})` };
    yield svg("polygon", shape, svg("title", {}, zone.name));
  }
  for (const { name, area } of areas) {
    const [xs, ys] = [0, 1].map((axis) => area.map((corner) => place(corner)[axis]));
    const x = (Math.min(...xs) + Math.max(...xs)) / 2;
    yield svg("text", { class: "label name", x, y: Math.min(...ys) + 0.9 * label }, name);
  }
}

/** The name may be the path of an array file. One array alone needs none. */
function drawArray({ name, at }, label, isAlone) {
  const mark = svg("rect", { x: -label / 2, y: -label / 2, width: label, height: label, transform: "rotate(45)" });
  const caption = svg("text", { class: "label name", y: 1.4 * label }, isAlone ? "" : name.split(/[/\\]/).at(-1));
  return svg("g", { class: "array", transform: `translate(${place(at)})` }, mark, caption);
}

function createTalker({ seat }) {
  return svg("g", {}, svg("circle", { class: "halo" }), svg("circle", { class: "seat" }), svg("text", { class: "label" }, seat));
}

export function drawPlan(room) {
  const corners = extent(room);
  const [[left, bottom], [right, top]] = corners.map(place);
  const margin = MARGIN * Math.max(right - left, bottom - top, 100);
  setAttributes(picture, { viewBox: [left - margin, top - margin / 2, right - left + 1.5 * margin, bottom - top + 1.5 * margin].join(" ") });
  const pixel = pixelIn(picture);
  const label = labelPixels() * pixel;
  setAttributes(byId("plan-hatch"), { patternTransform: `rotate(45) scale(${pixel})` });
  rebuild(floor, [corners, label, room.areas, room.sectors, room.arrays], () => [
    ...drawGrid(corners, label),
    ...drawZones(room, label),
    ...placedArrays(room).map((array) => drawArray(array, label, room.arrays.length === 1)),
  ]);
  // A seat that has spoken in this meeting stays on the plan while it is quiet.
  const quiet = (room.meeting?.seats ?? []).filter(({ id }) => room.talkers.every(({ seat }) => seat !== id));
  const everyone = [...quiet.map((seat) => ({ ...seat, seat: seat.id, quiet: true })), ...room.talkers];
  syncChildren(talkers, everyone.filter((one) => one.position_m), ({ seat }) => seat, createTalker, (element, talker) => {
    const [halo, seat] = element.children;
    paint(element, talker.seat);
    const look = talker.speaking ? "talker speaking" : talker.quiet ? "talker quiet" : "talker";
    setAttributes(element, { class: look, transform: `translate(${place(talker.position_m)})` });
    setAttributes(halo, { r: talker.quiet ? 0 : 100 * (talker.position_spread_m ?? 0) });
    setAttributes(seat, { r: 0.95 * label });
  });
}
