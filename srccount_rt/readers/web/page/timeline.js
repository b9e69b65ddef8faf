// Direction against time. Hatching marks the time when nothing was known, which is not the same as silence.

import { byId, colourName } from "./dom.js";
import { TIMELINE_S, zoneWidthDeg } from "./room.js";

const canvas = byId("timeline");
const pen = canvas.getContext("2d");

export function drawTimeline(room) {
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(name);
  const em = parseFloat(style.fontSize) * devicePixelRatio;
  canvas.width = canvas.clientWidth * devicePixelRatio; // this also clears it
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const [left, right, top, bottom] = [2.5 * em, canvas.width, 0.6 * em, canvas.height - 1.5 * em];
  const now = room.now;
  const x = (time) => right - ((now - time) / TIMELINE_S) * (right - left);
  const y = (azimuth) => bottom - (azimuth / 360) * (bottom - top);
  const plot = { colour, em, left, right, top, bottom, now, x, y };
  pen.font = `${0.78 * em}px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  pen.save();
  clip(left, top, right, bottom);
  drawGround(room, plot);
  drawZones(room, plot);
  pen.restore();
  drawAxes(plot);
  clip(left, 0, right, canvas.height);
  [pen.lineCap, pen.lineWidth] = ["round", 0.75 * em];
  for (const span of room.speech.filter(({ to }) => to > now - TIMELINE_S)) {
    line(x(span.from), y(span.azimuth), x(span.to), y(span.azimuth), colour(colourName(span.id)));
  }
}

function clip(left, top, right, bottom) {
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
}

function line(x0, y0, x1, y1, colour) {
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function drawGround(room, { colour, em, left, right, top, bottom, x }) {
  for (let at = left - (bottom - top); at < right; at += 0.7 * em) line(at, bottom, at + bottom - top, top, colour("--line"));
  pen.fillStyle = colour("--well");
  for (const span of room.heard) {
    const end = span === room.heard.at(-1) && room.count !== null ? right : x(span.to);
    pen.fillRect(x(span.from), top, end - x(span.from), bottom - top);
  }
}

function drawZones(room, { colour, em, left, right, y }) {
  for (const zone of room.zones.filter(({ ignore }) => !ignore)) {
    const from = ((zone.from_deg % 360) + 360) % 360;
    const to = from + zoneWidthDeg(zone);
    [pen.fillStyle, pen.globalAlpha] = [colour("--zone"), 0.45];
    for (const turn of [0, 360]) pen.fillRect(left, y(to - turn), right - left, y(from) - y(to) - 1);
    [pen.fillStyle, pen.globalAlpha] = [colour("--muted"), 1];
    const [low, high] = to - 360 >= 360 - from ? [0, to - 360] : [from, Math.min(to, 360)]; // the larger part
    if (y(low) - y(high) > em) pen.fillText(zone.name, left + 0.4 * em, y(high) + 0.6 * em);
  }
}

function drawAxes({ colour, em, left, right, bottom, now, x, y }) {
  [pen.fillStyle, pen.textAlign] = [colour("--muted"), "right"];
  for (let azimuth = 0; azimuth <= 360; azimuth += 90) {
    line(left, y(azimuth), right, y(azimuth), colour("--line"));
    pen.fillText(`${azimuth}°`, left - 0.4 * em, y(azimuth));
  }
  pen.fillText("now", right, bottom + em);
  pen.textAlign = "center";
  for (const ago of [15, 30, 45]) pen.fillText(`−${ago} s`, x(now - ago), bottom + em);
}
