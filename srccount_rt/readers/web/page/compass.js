// Directions, as seen from above the array.

import { byId, labelPixels, paint, pixelIn, polar, rebuild, setAttributes, setText, svg, syncChildren } from "./dom.js";
import { degrees } from "./words.js";
import { stretches, wrap } from "./zones.js";

const RIM = 88;
const SEAT_RINGS = [58, 39, 77]; // the others are for talkers who would hide one another
const CLOSE_DEG = 16;
const ZONE = 98;
const LIMIT = 119;
const LETTER = 0.62; // about the width of a letter, for its height

const zones = svg("g");
const talkers = svg("g");
const count = svg("text", { id: "count", class: "count", y: -5 });
const unit = svg("text", { class: "label", y: 16 });
byId("compass").append(svg("circle", { class: "rim", r: RIM }), ...scale(), zones);
byId("compass").append(svg("circle", { class: "hub", r: 30 }), talkers, count, unit);

function* scale() {
  for (let azimuth = 0; azimuth < 360; azimuth += 10) {
    yield svg("path", { class: "tick", d: `M${polar(azimuth, RIM)}L${polar(azimuth, RIM - (azimuth % 30 ? 2 : 4))}` });
    const [x, y] = polar(azimuth, RIM - (azimuth === 180 ? 16 : 11));
    if (azimuth % 90 === 0) yield svg("text", { class: "label degrees", x, y }, `${azimuth}°`);
  }
}

/** An arc in two halves, since one SVG arc can't make a full circle. */
function arc(fromDeg, toDeg, radius) {
  const half = (azimuth) => `A${radius} ${radius} 0 0 ${toDeg > fromDeg ? 0 : 1} ${polar(azimuth, radius)}`;
  return `${polar(fromDeg, radius)}${half((fromDeg + toDeg) / 2)}${half(toDeg)}`;
}

/** `letter` is the width of one, in the picture's units. */
function drawZone({ zone, from, to }, index, letter) {
  const middle = (from + to) / 2;
  const half = Math.max((to - from) / 2 - 0.5, 0.5) * (polar(middle, ZONE)[1] > 0 ? 1 : -1); // so that no name is upside down
  const fits = Math.floor(((to - from) * Math.PI * ZONE) / 180 / letter);
  const letters = [...zone.name];
  const label = letters.length <= fits ? zone.name : fits < 5 ? "" : `${letters.slice(0, fits - 1).join("")}…`;
  return svg(
    "g",
    { class: zone.ignore ? "zone ignored" : "zone" },
    svg("title", {}, zone.ignore ? `${zone.name} (ignored)` : zone.name),
    svg("path", { id: `zone-${index}`, d: `M${arc(middle - half, middle + half, ZONE)}` }),
    svg("text", { class: "label" }, svg("textPath", { href: `#zone-${index}`, startOffset: "50%" }, label)),
  );
}

/** As many as have room. The list of zones has them all. */
function* drawLimits(won, letter) {
  const taken = [];
  for (const limit of won.flatMap(({ from, to }) => (to - from < 360 ? [from, to] : []))) {
    const [x, y] = polar(limit, LIMIT - 5 * Math.abs(Math.sin((limit * Math.PI) / 180)));
    if (taken.some(([otherX, otherY]) => Math.abs(x - otherX) < 4 * letter && Math.abs(y - otherY) < 2 * letter)) continue;
    taken.push([x, y]);
    yield svg("text", { class: "label limit", x, y }, degrees(limit));
  }
}

function createTalker({ seat }) {
  const badge = svg("g", {}, svg("circle", { class: "halo" }), svg("circle", { class: "seat", r: 9 }), svg("text", {}, seat));
  return svg("g", {}, svg("path", { class: "beam" }), badge);
}

function updateTalker(element, talker) {
  const [beam, badge] = element.children;
  const half = Math.min(Math.max(2 * talker.spread_deg, 5), 60);
  const [from, to] = [talker.azimuth_deg - half, talker.azimuth_deg + half];
  const loudness = Math.min(Math.max((talker.level_db + 70) / 60, 0), 1);
  paint(element, talker.seat);
  setAttributes(element, { class: `talker${talker.speaking ? " speaking" : ""}${talker.confidence < 0.5 ? " unsure" : ""}` });
  setAttributes(beam, { d: `M${arc(to, from, 30)}L${arc(from, to, RIM)}Z` });
  setAttributes(badge, { transform: `translate(${polar(talker.azimuth_deg, talker.radius)})` });
  setAttributes(badge.firstChild, { r: talker.speaking ? 11 + 5 * loudness : 9 });
}

function spreadOut(talkers) {
  const placed = [];
  for (const talker of talkers) {
    const close = placed.filter((other) => Math.abs(wrap(other.azimuth_deg - talker.azimuth_deg + 180) - 180) < CLOSE_DEG);
    placed.push({ ...talker, radius: SEAT_RINGS.find((ring) => close.every(({ radius }) => radius !== ring)) ?? SEAT_RINGS[0] });
  }
  return placed;
}

export function drawCompass(room, mark) {
  setAttributes(byId("compass"), { viewBox: room.sectors.length ? "-133 -125 266 250" : "-96 -96 192 192" });
  const letter = LETTER * labelPixels() * pixelIn(byId("compass"));
  rebuild(zones, [room.sectors, letter], () => {
    const won = stretches(room.sectors);
    return [...won.map((stretch, index) => drawZone(stretch, index, letter)), ...drawLimits(won, letter)];
  });
  syncChildren(talkers, spreadOut(room.talkers), ({ id, seat }) => `${id} ${seat}`, createTalker, updateTalker);
  setText(count, mark);
  setText(unit, room.count === null ? "unknown" : room.count === 1 ? "talker" : "talkers");
}
