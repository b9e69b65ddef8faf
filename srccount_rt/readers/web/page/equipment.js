// What a technician looks up: the zones, the channels, and what is installed.

import { byId, fromTemplate, html, rebuild, setText, syncChildren } from "./dom.js";
import { metres, plural } from "./words.js";

const FLOOR_DB = -90;

function drawZoneList({ areas, sectors }) {
  byId("zone-panel").hidden = areas.length + sectors.length === 0;
  const limits = (zone) => (zone.area ? zone.area.map((corner) => `(${corner.join(",\u00a0")})`).join(" ") + "\u00a0m" : `${zone.from_deg}° to ${zone.to_deg}°`);
  rebuild(byId("zones"), [areas, sectors], () =>
    [...areas, ...sectors].flatMap((zone) => [
      html("dt", "", html("i", zone.ignore ? "swatch hatched" : "swatch"), html("bdi", "", zone.name)),
      html("dd", "", zone.ignore ? `${limits(zone)}, ignored` : limits(zone)),
    ]),
  );
}

function drawChannels(room) {
  const levels = (room.isHeard && room.status?.channel_levels_db) || [];
  const references = room.status?.playback_channels ?? [];
  const farEnd = room.estimate?.far_end ?? null;
  setText(byId("far-end"), farEnd === null ? (references.length || !levels.length ? "" : "no reference") : `far end ${farEnd ? "speaking" : "silent"}`);
  syncChildren(byId("channels"), levels.entries(), ([channel]) => channel, () => fromTemplate("channel"), (row, [channel, level]) => {
    const [name, bar, figure] = row.children;
    row.classList.toggle("reference", references.includes(channel));
    setText(name, references.includes(channel) ? `${channel} reference` : String(channel));
    bar.firstChild.style.width = `${Math.min(Math.max(100 - (100 * (level ?? FLOOR_DB)) / FLOOR_DB, 0), 100)}%`;
    setText(figure, level === null ? "silent" : `${Math.round(level)} dB`);
  });
}

function describeArray({ name, mount, at, rotation_deg }) {
  return [name, mount && `on the ${mount}`, at && `at ${metres(at)}`, rotation_deg && `turned ${rotation_deg}°`].filter(Boolean).join(", ");
}

function drawAbout({ status, arrays }) {
  const facts = [
    ...arrays.map((array) => ["Array", describeArray(array)]),
    ["Device", status?.device],
    ["Version", status?.version],
    ["Run", status?.run_id],
    ["Audio lost", status && plural(status.dropped_frames, "frame")],
    ["Audio sent", status && (status.sending_audio ? "Yes, each talker's voice" : "None")],
  ].filter(([, value]) => value);
  rebuild(byId("about"), facts, () => facts.flatMap(([name, value]) => [html("dt", "", name), html("dd", "", value)]));
}

export function drawEquipment(room) {
  drawZoneList(room);
  drawChannels(room);
  drawAbout(room);
}
