// The page of one room, and the overview of many.

import { drawCompass } from "./compass.js";
import { byId, fromTemplate, paint, polar, setAttributes, setText, svg, syncChildren } from "./dom.js";
import { drawTimeline } from "./timeline.js";

const MOST_SHARES = 8;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const minutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

export function drawRoom(room) {
  const { look, mark, state, headline } = room.describe();
  setAttributes(byId("room"), { "data-look": look });
  setText(byId("name"), room.name);
  setText(byId("state"), state);
  setText(byId("headline"), headline);
  drawHealth(room);
  drawCompass(room, mark);
  drawShares(room);
  drawTimeline(room);
}

function drawHealth(room) {
  const problems = room.stale ? [] : (room.status?.problems ?? []);
  const lines = new Set(problems.map(({ code, detail }) => detail || code.replaceAll("_", " ")));
  byId("health").hidden = !lines.size;
  const sentence = (item, line) => setText(item, line.charAt(0).toUpperCase() + line.slice(1));
  syncChildren(byId("problems"), lines, String, () => document.createElement("li"), sentence);
}

function drawShares(room) {
  const { talkers, periodS } = room.shares();
  const total = talkers.reduce((sum, { seconds }) => sum + seconds, 0);
  const shown = talkers.sort((a, b) => b.seconds - a.seconds).slice(0, MOST_SHARES).sort((a, b) => a.id - b.id);
  setText(byId("period"), periodS ? `last ${periodS < 90 ? "minute" : `${Math.round(periodS / 60)} minutes`}` : "");
  syncChildren(byId("shares"), shown, ({ id }) => id, () => fromTemplate("share"), (row, talker) => {
    const [badge, who, bar, percent, time] = row.children;
    paint(row, talker.id);
    row.classList.toggle("speaking", room.sources.some(({ id, speaking }) => id === talker.id && speaking));
    setText(badge, String(talker.id));
    setText(who, talker.zone ?? `at ${Math.round(talker.azimuth) % 360}°`);
    bar.firstChild.style.width = `${(100 * talker.seconds) / total}%`;
    setText(percent, `${Math.round((100 * talker.seconds) / total)}%`);
    setText(time, minutes(Math.round(talker.seconds)));
  });
}

export function drawOverview(rooms) {
  const tally = (test) => rooms.filter(test).length;
  const totals = [
    `${tally((room) => room.count > 0)} in conversation`,
    `${tally((room) => room.count === 0)} quiet`,
    `${tally((room) => room.count === null)} not known`,
  ];
  setText(byId("totals"), totals.join("  ·  "));
  const wanted = byId("search").value.trim().toLowerCase();
  const shown = rooms.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => byName(a.name, b.name));
  const cardRem = Math.min(Math.max(84 / Math.sqrt(rooms.length), 12), 26); // up to fifty fill a wall without scrolling
  byId("cards").style.setProperty("--card", `${cardRem}rem`);
  syncChildren(byId("cards"), shown, ({ name }) => name, () => fromTemplate("card"), updateCard);
}

function updateCard(card, room) {
  const { look, mark, brief } = room.describe();
  const [picture, name, words] = card.children;
  const [, seats, count] = picture.children;
  setAttributes(card, { "data-look": look, href: `#${encodeURIComponent(room.name)}`, title: room.name });
  setText(name, room.name);
  setText(words, brief);
  setText(count, mark);
  syncChildren(seats, room.sources, ({ id }) => id, () => svg("circle", { r: 7.5 }), (seat, source) => {
    const [cx, cy] = polar(source.azimuth_deg, 40).map(Math.round);
    paint(seat, source.id);
    setAttributes(seat, { cx, cy, class: source.speaking ? "speaking" : "" });
  });
}
