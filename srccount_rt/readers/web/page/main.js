// Keeps the event stream open, and shows the view that the address asks for: #ROOM, or all rooms.

import { byId } from "./dom.js";
import { Room } from "./room.js";
import { drawOverview, drawRoom } from "./views.js";

const ROOM_REDRAW_MS = 100;
const OVERVIEW_REDRAW_MS = 333;
const RETRY_MS = 1000;
const SILENCE_MS = 10000;
const MOST_ROOMS = 2000;

const rooms = new Map();
let stream;
let retry;

// A browser gives up after an error from a proxy, and never notices a server that lost power. So we retry ourselves.
function connectIn(delayMs) {
  clearTimeout(retry);
  retry = setTimeout(connect, delayMs);
}

function connect() {
  let heard = false;
  stream?.close();
  stream = new EventSource(`events${location.search}`);
  const take = ({ data }) => {
    const message = JSON.parse(data);
    if (!rooms.has(message.room)) rooms.set(message.room, new Room(message.room));
    rooms.get(message.room).take(message);
    if (rooms.size > MOST_ROOMS) rooms.delete(rooms.keys().next().value);
    heard = true;
  };
  const watch = () => {
    if (!heard) return connect();
    heard = false;
    retry = setTimeout(watch, SILENCE_MS);
  };
  retry = setTimeout(watch, SILENCE_MS);
  stream.addEventListener("message", take);
  stream.addEventListener("event", take);
  stream.addEventListener("open", () => (byId("offline").hidden = true));
  stream.addEventListener("error", () => {
    stream.close();
    byId("offline").hidden = false;
    for (const room of rooms.values()) room.lose();
    connectIn(RETRY_MS);
  });
}

function nameInAddress() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return location.hash.slice(1); // typed with a bare %
  }
}

function draw() {
  const all = [...rooms.values()];
  const name = nameInAddress();
  const room = name ? rooms.get(name) : all.length === 1 && all[0];
  const view = room ? "room" : name || !all.length ? "waiting" : "overview";
  setTimeout(() => requestAnimationFrame(draw), view === "overview" ? OVERVIEW_REDRAW_MS : ROOM_REDRAW_MS);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view;
  byId("back").hidden = all.length < 2;
  const title = room ? `${room.name} · srccount` : "srccount";
  if (document.title !== title) document.title = title;
  if (view === "room") drawRoom(room);
  if (view === "overview") drawOverview(all);
}

connect();
draw();
