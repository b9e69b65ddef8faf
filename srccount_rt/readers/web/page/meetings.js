// The shares of the meeting that is going on, and of past ones.

import { byId, fromTemplate, paint, setText, syncChildren } from "./dom.js";
import { clock, plural, whereabouts } from "./words.js";

const PAST_REFRESH_MS = 10_000;
const time = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const dayAndTime = new Intl.DateTimeFormat(undefined, { weekday: "short", day: "numeric", month: "short", hour: "numeric", minute: "2-digit" });

/** Someone who moved has the share of their own talk time beside each zone. */
function zonesOf({ zones, talk_s }) {
  const shares = Object.entries(zones).map(([name, seconds]) => [name, Math.round((100 * seconds) / talk_s)]);
  const shown = shares.filter(([, share]) => share > 0).sort((a, b) => b[1] - a[1]);
  return shown.map(([name, share]) => (share < 100 ? `${name} ${share}%` : name)).join(", ");
}

function drawShares(list, seats, talkers = []) {
  const total = seats.reduce((sum, { talk_s }) => sum + talk_s, 0) || 1;
  syncChildren(list, seats, ({ id }) => id, () => fromTemplate("share"), (row, seat) => {
    const [badge, who, bar, percent, spoke] = row.children;
    const talker = talkers.find((talker) => talker.seat === seat.id);
    paint(row, seat.id);
    row.classList.toggle("speaking", Boolean(talker?.speaking));
    setText(badge, String(seat.id));
    setText(who.firstChild, zonesOf(seat));
    setText(who.lastChild, whereabouts(talker ?? seat));
    bar.firstChild.style.width = `${(100 * seat.talk_s) / total}%`;
    setText(percent, `${Math.round((100 * seat.talk_s) / total)}%`);
    setText(spoke.firstChild, clock(seat.talk_s));
    setText(spoke.lastChild, plural(seat.turns, "turn"));
  });
}

export function drawMeeting({ meeting, talkers }) {
  setText(byId("period"), meeting ? `${plural(meeting.seats.length, "seat")} since ${time.format(1000 * meeting.start)}` : "");
  drawShares(byId("shares"), meeting?.seats ?? [], talkers);
}

let past = { key: null };

async function fetchPast(asked, name) {
  try {
    const response = await fetch(`meetings?${new URLSearchParams({ room: name })}`, { signal: AbortSignal.timeout(PAST_REFRESH_MS) });
    asked.meetings = await response.json();
    asked.note = asked.meetings.length ? "" : "There has been none yet.";
  } catch {
    asked.note = "The history can't be read just now.";
  }
}

export function drawPast(room, keepDays) {
  byId("history").hidden = keepDays === null;
  if (keepDays === null) return;
  if (past.key !== room.name) past = { key: room.name, meetings: [], note: "", askedAt: -Infinity };
  if (performance.now() - past.askedAt > PAST_REFRESH_MS) {
    past.askedAt = performance.now();
    fetchPast(past, room.name);
  }
  const meetings = past.meetings.filter(({ start }) => start !== room.meeting?.start);
  setText(byId("kept"), `kept for ${plural(keepDays, "day")}`);
  setText(byId("no-past"), past.note || (past.meetings.length && !meetings.length ? "There has been none before this one." : ""));
  syncChildren(byId("past"), meetings, (meeting) => `${meeting.start} ${meeting.end}`, createPast, () => {});
}

function createPast({ start, end, seats }) {
  const entry = fromTemplate("meeting");
  const [when, size] = entry.firstElementChild.children;
  setText(when, `${dayAndTime.format(1000 * start)} to ${time.format(1000 * end)}`);
  setText(size, `${clock(end - start)} · ${plural(seats.length, "seat")}`);
  drawShares(entry.lastElementChild, seats);
  return entry;
}
