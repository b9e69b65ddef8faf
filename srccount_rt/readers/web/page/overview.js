// A card for each room.

import { byId, fromTemplate, paint, polar, setAttributes, setText, svg, syncChildren } from "./dom.js";
import { describe, plural, sentence } from "./words.js";

const TOTALS = { talk: "in conversation", quiet: "quiet", trouble: "in trouble", stopped: "stopped", unknown: "not known" };
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const searchable = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().trim();

export function drawOverview(cards, missing) {
  const rooms = cards.map((card) => ({ ...card, ...describe(card) }));
  const totals = Object.entries(TOTALS).map(([group, words]) => [rooms.filter((room) => room.group === group).length, words]);
  setText(byId("totals"), totals.filter(([count]) => count).map((total) => total.join(" ").replaceAll(" ", "\u00a0")).join(" · "));
  const wanted = byId("search").value;
  const rank = (room) => (byId("trouble-first").checked && room.group === "trouble" ? 0 : 1);
  const shown = rooms.filter(({ name }) => searchable(name).includes(searchable(wanted)));
  shown.sort((a, b) => rank(a) - rank(b) || byName(a.name, b.name));
  byId("missing").hidden = !missing;
  setText(byId("missing-name"), missing);
  byId("no-rooms").hidden = rooms.length > 0;
  byId("no-match").hidden = shown.length > 0 || rooms.length === 0;
  setText(byId("unmatched"), wanted.trim());
  const cardRem = Math.min(Math.max(84 / Math.sqrt(rooms.length), 13), 26); // up to fifty fill a wall
  byId("cards").style.setProperty("--card", `${cardRem}rem`);
  syncChildren(byId("cards"), shown, ({ name }) => name, () => fromTemplate("card"), updateCard);
}

function updateCard(card, room) {
  const [picture, text] = card.children;
  const [, seats, count] = picture.children;
  const [name, brief, problem, sending] = text.children;
  setAttributes(card, { "data-look": room.look, href: `#${encodeURIComponent(room.name)}` });
  setText(name, room.name);
  setText(brief, { talk: plural(room.count, "talker"), quiet: "Quiet", degraded: "Needs attention" }[room.look] ?? room.title);
  setText(problem, sentence(room.problems[0] ?? ""));
  sending.hidden = !room.sending_audio;
  setText(count, room.mark);
  syncChildren(seats, room.talkers, ({ seat }) => seat, () => svg("circle", { r: 7.5 }), (dot, talker) => {
    const [cx, cy] = polar(talker.azimuth_deg, 40).map(Math.round);
    paint(dot, talker.seat);
    setAttributes(dot, { cx, cy, class: talker.speaking ? "speaking" : "" });
  });
}
