// Keeps asking the server for the view that the address names: #ROOM, or all rooms.

import { byId, setText } from "./dom.js";
import { drawOverview } from "./overview.js";
import { drawRoom } from "./room.js";

const ROOM_EVERY_MS = 100;
const OVERVIEW_EVERY_MS = 400;
const RETRY_MS = 1000;
const FRESH_MS = 3000; // from when an answer was asked for
const PATIENCE_MS = 5000;
const LOST = "The web server isn't answering, so nothing is known of the rooms. Trying again…";

let answer = null; // the last, with the `name` that it was asked for and when
let isLost = false;
let shownView = null;
let overviewScroll = 0;
let wake = () => {};

function nameInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1); // typed with a bare %
  }
}

async function ask() {
  const [name, askedAt] = [nameInAddress(), Date.now()]; // unlike performance.now(), it runs while a laptop sleeps
  const query = new URLSearchParams(location.search);
  query.set("open", name);
  const request = new AbortController();
  const timeout = setTimeout(() => request.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`state?${query}`, { signal: request.signal });
    const state = await response.json();
    isLost = !response.ok;
    if (response.ok) answer = { ...state, name, askedAt };
  } catch {
    isLost = true;
  }
  clearTimeout(timeout);
}

const isOld = () => isLost || (answer !== null && Math.abs(Date.now() - answer.askedAt) > FRESH_MS);
const unknown = (room) => ({ ...room, state: "unknown", count: null, talkers: [], problems: [], estimate: null, strokes: [] });

function draw() {
  const old = isOld();
  const faults = old ? [LOST] : (answer?.faults ?? []);
  byId("fault").hidden = !faults.length;
  setText(byId("fault"), faults.join(" "));
  if (!answer) return;
  const { room, cards, total, name, keep_days } = answer;
  const view = room ? `#${room.name}` : "";
  if (shownView === "" && view) overviewScroll = scrollY;
  [byId("room").hidden, byId("overview").hidden, byId("back").hidden] = [!room, Boolean(room), total < 2];
  if (room) drawRoom(old ? unknown(room) : room, keep_days);
  else drawOverview(old ? cards.map(unknown) : cards, name);
  if (view === shownView) return;
  document.title = room ? `${room.name} · srccount` : "srccount";
  scrollTo(0, room ? 0 : overviewScroll);
  const left = [...byId("cards").children].find((card) => `#${card.dataset.key}` === shownView);
  if (shownView !== null) (room ? byId("name") : left)?.focus({ preventScroll: true });
  shownView = view;
}

async function follow() {
  for (;;) {
    await ask();
    queueMicrotask(draw); // so that a fault in drawing doesn't end this loop
    const waitMs = isLost ? RETRY_MS : answer.room ? ROOM_EVERY_MS : OVERVIEW_EVERY_MS;
    await new Promise((resolve) => setTimeout((wake = resolve), isLost || answer.name === nameInAddress() ? waitMs : 0));
    await new Promise(requestAnimationFrame); // a hidden tab waits here
  }
}

/** The choice stands in the address, so that a wall display can be given it. */
function rememberOrder() {
  const address = new URL(location);
  if (byId("trouble-first").checked) address.searchParams.set("order", "trouble");
  else address.searchParams.delete("order");
  history.replaceState(null, "", address);
  draw();
}

history.scrollRestoration = "manual";
byId("trouble-first").checked = new URLSearchParams(location.search).get("order") === "trouble";
byId("trouble-first").addEventListener("change", rememberOrder);
byId("search").addEventListener("input", draw);
byId("clear").addEventListener("click", () => {
  byId("search").value = "";
  draw();
});
addEventListener("hashchange", () => wake());
document.addEventListener("visibilitychange", () => isOld() && draw());
setInterval(() => isOld() && !document.hidden && draw(), 250); // while an answer is overdue
follow();
