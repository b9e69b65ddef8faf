// Direction against time. Upright stripes mark the time when nothing was known, which is not the same as silence.

import { byId, labelPixels, seatColour } from "./dom.js";
import { stretches } from "./zones.js";

const TIMELINE_S = 60;

const canvas = byId("timeline");
const pen = canvas.getContext("2d");

export function drawTimeline(room) {
  const style = getComputedStyle(canvas);
  const colour = (name) => style.getPropertyValue(name);
  const em = labelPixels() * devicePixelRatio;
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((pixels) => Math.round(pixels * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) [canvas.width, canvas.height] = [width, height];
  const strokes = (test) => room.strokes.filter(([what]) => test(what));
  const farEnd = strokes((what) => what === "far end");
  const hasLane = farEnd.length > 0 || (room.estimate?.far_end ?? null) !== null;
  const [left, right, top, bottom] = [(hasLane ? 4.2 : 3) * em, width, (hasLane ? 2.6 : 0.8) * em, height - 1.8 * em];
  const x = (agoS) => right - (agoS / TIMELINE_S) * (right - left);
  const y = (azimuth) => bottom - (azimuth / 360) * (bottom - top);
  const plot = { colour, em, left, right, top, bottom, x, y };
  pen.clearRect(0, 0, width, height);
  Object.assign(pen, { font: `${em}px ${style.fontFamily}`, textBaseline: "middle", textAlign: "left" });

  within(left, top, right, bottom, () => {
    drawGround(strokes((what) => what === "heard"), room.count !== null, plot);
    drawZones(room, plot);
  });
  drawAxes(plot, hasLane);
  within(left, 0, right, height, () => {
    [pen.lineCap, pen.lineWidth] = ["round", 0.9 * em];
    for (const [, , from, to] of farEnd) line(x(from), 0.8 * em, x(to), 0.8 * em, colour("--muted"));
    for (const [seat, azimuth, from, to] of strokes(Number.isInteger)) line(x(from), y(azimuth), x(to), y(azimuth), seatColour(seat));
  });
}

function within(left, top, right, bottom, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, right - left, bottom - top);
  pen.clip();
  draw();
  pen.restore();
}

function line(x0, y0, x1, y1, colour) {
  pen.strokeStyle = colour;
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

function hatch(left, top, right, bottom, spacing, colour) {
  within(left, top, right, bottom, () => {
    for (let at = left - (bottom - top); at < right; at += spacing) line(at, bottom, at + bottom - top, top, colour);
  });
}

function drawGround(heard, isCounting, { colour, em, left, right, top, bottom, x }) {
  for (let at = left + 0.5; at < right; at += Math.round(0.5 * em)) line(at, bottom, at, top, colour("--line"));
  pen.fillStyle = colour("--well");
  for (const stroke of heard) {
    const [, , from, to] = stroke;
    pen.fillRect(x(from) - 1, top, (stroke === heard.at(-1) && isCounting ? right : x(to)) - x(from) + 1, bottom - top);
  }
}

function drawZones(room, { colour, em, left, right, y }) {
  for (const { zone, from, to } of stretches(room.sectors)) {
    [pen.fillStyle, pen.globalAlpha] = [colour("--zone"), zone.ignore ? 1 : 0.5];
    for (const [top, bottom] of [0, 360].map((turn) => [y(to - turn), y(from - turn) - 1])) {
      if (zone.ignore) hatch(left, top, right, bottom, 0.5 * em, colour("--hatch"));
      else pen.fillRect(left, top, right - left, bottom - top);
    }
    [pen.fillStyle, pen.globalAlpha] = [colour("--ink"), 0.8];
    const [low, high] = to - 360 >= 360 - from ? [0, to - 360] : [from, Math.min(to, 360)]; // the larger part
    if (y(low) - y(high) > 1.1 * em) pen.fillText(zone.ignore ? `${zone.name} (ignored)` : zone.name, left + 0.4 * em, y(high) + 0.7 * em);
  }
}

function drawAxes({ colour, em, left, right, bottom, x, y }, hasLane) {
  [pen.fillStyle, pen.textAlign] = [colour("--muted"), "right"];
  for (let azimuth = 0; azimuth <= 360; azimuth += 90) {
    line(left, y(azimuth), right, y(azimuth), colour("--line"));
    pen.fillText(`${azimuth}°`, left - 0.4 * em, y(azimuth));
  }
  if (hasLane) pen.fillText("far end", left - 0.4 * em, 0.8 * em);
  pen.fillText("now", right, bottom + 1.2 * em);
  pen.textAlign = "center";
  for (const ago of [15, 30, 45]) pen.fillText(`−${ago} s`, x(ago), bottom + 1.2 * em);
}
