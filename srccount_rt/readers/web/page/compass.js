// The room from above.

import { byId, paint, polar, setAttributes, setText, svg, syncChildren } from "./dom.js";
import { zoneWidthDeg } from "./room.js";

const RIM = 92;
const SEAT = 62;
const ZONE = 103;
const LETTER = 3.7; // about the width of a letter in a zone's name

const zones = svg("g");
const talkers = svg("g");
const count = svg("text", { id: "count", class: "count", y: -3 });
const unit = svg("text", { class: "unit", y: 17 });
byId("compass").append(svg("circle", { class: "rim", r: RIM }), ...scale(), zones, talkers);
byId("compass").append(svg("circle", { class: "hub", r: 30 }), count, unit);

function* scale() {
  for (let azimuth = 0; azimuth < 360; azimuth += 10) {
    yield svg("path", { class: "tick", d: `M${polar(azimuth, RIM)}L${polar(azimuth, RIM - (azimuth % 30 ? 2 : 4))}` });
    const [x, y] = polar(azimuth, RIM - 10.5);
    if (azimuth % 90 === 0) yield svg("text", { class: "degrees", x, y }, `${azimuth}°`);
  }
}

/** An arc in two halves, since one SVG arc can't make a full circle. */
function arc(fromDeg, toDeg, radius) {
  const half = (azimuth) => `A${radius} ${radius} 0 0 ${toDeg > fromDeg ? 0 : 1} ${polar(azimuth, radius)}`;
  return `${polar(fromDeg, radius)}${half((fromDeg + toDeg) / 2)}${half(toDeg)}`;
}

function createZone([index, zone]) {
  const width = zoneWidthDeg(zone);
  const middle = zone.from_deg + width / 2;
  const half = Math.max(width / 2 - 0.5, 0.5) * (polar(middle, ZONE)[1] > 0 ? 1 : -1); // so that no name is upside down
  const fits = Math.floor((width * Math.PI * ZONE) / 180 / LETTER);
  const letters = [...zone.name];
  const label = letters.length > fits ? `${letters.slice(0, Math.max(fits - 1, 0)).join("")}…` : zone.name;
  return svg(
    "g",
    { class: zone.ignore ? "zone ignored" : "zone" },
    svg("title", {}, zone.ignore ? `${zone.name} (ignored)` : zone.name),
    svg("path", { id: `zone-${index}`, d: `M${arc(middle - half, middle + half, ZONE)}` }),
    svg("text", {}, svg("textPath", { href: `#zone-${index}`, startOffset: "50%" }, label)),
  );
}

function createTalker({ id }) {
  const seat = svg("g", {}, svg("circle", { class: "halo" }), svg("circle", { class: "seat", r: 9 }), svg("text", {}, id));
  const talker = svg("g", {}, svg("path", { class: "beam" }), seat);
  paint(talker, id);
  return talker;
}

function updateTalker(talker, source) {
  const [beam, seat] = talker.children;
  const half = Math.min(Math.max(2 * source.spread_deg, 5), 60);
  const loudness = Math.min(Math.max((source.level_db + 70) / 60, 0), 1);
  setAttributes(talker, { class: source.speaking ? "talker speaking" : "talker", opacity: 0.4 + 0.6 * source.confidence });
  setAttributes(beam, { d: `M0 0L${arc(source.azimuth_deg - half, source.azimuth_deg + half, RIM)}Z` });
  setAttributes(seat, { transform: `translate(${polar(source.azimuth_deg, SEAT)})` });
  setAttributes(seat.firstChild, { r: source.speaking ? 11 + 6 * loudness : 9 });
}

export function drawCompass(room, mark) {
  syncChildren(zones, room.zones.entries(), JSON.stringify, createZone, () => {});
  syncChildren(talkers, room.sources, (source) => source.id, createTalker, updateTalker);
  setText(count, mark);
  setText(unit, room.count === null ? "not known" : room.count === 1 ? "talker" : "talkers");
}
