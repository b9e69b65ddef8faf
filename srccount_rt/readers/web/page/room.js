// The page of one room.

import { drawCompass } from "./compass.js";
import { byId, html, rebuild, setAttributes, setText } from "./dom.js";
import { drawEquipment } from "./equipment.js";
import { drawMeeting, drawPast } from "./meetings.js";
import { drawPlan, hasPlan } from "./plan.js";
import { drawTimeline } from "./timeline.js";
import { degrees, describe, sentence } from "./words.js";

/** The server's details, with what every panel wants of them. */
function unpack(details) {
  const { status, estimate, talkers, state } = details;
  return {
    ...details,
    isHeard: !["unknown", "unheard", "offline", "stopped"].includes(state),
    talkers: talkers.map((talker, index) => ({ ...estimate.sources[index], ...talker })),
    sectors: status?.zones ?? [],
    areas: status?.areas ?? [],
    arrays: status?.array ? [status.array] : (status?.arrays ?? []),
  };
}

function whoSpeaks({ talkers, count, estimate }) {
  const speaking = talkers.filter((talker) => talker.speaking);
  const [first, second] = speaking;
  if (speaking.length > 2) return `${speaking.length} people are speaking at once`;
  if (second) return `Seats ${first.seat} and ${second.seat} are speaking`;
  if (first) return `Seat ${first.seat} (${first.zone ? `${first.zone}, ` : ""}${degrees(first.azimuth_deg)}) is speaking`;
  if (estimate.far_end) return "The far end is speaking";
  return count ? "A pause in the conversation" : "Nobody is talking";
}

export function drawRoom(details, keepDays) {
  const room = unpack(details);
  const { look, mark, title, headline } = describe(room);
  setAttributes(byId("room"), { "data-look": look });
  setText(byId("name"), room.name);
  setText(byId("state"), title);
  setText(byId("headline"), headline ?? whoSpeaks(room));
  byId("sending").hidden = !room.sending_audio;
  byId("health").hidden = !room.problems.length;
  setText(byId("health-title"), { offline: "Its last report", stopped: "Why it stopped" }[room.state] ?? "Needs attention");
  rebuild(byId("problems"), room.problems, () => room.problems.map((problem) => html("li", "", sentence(problem))));
  byId("floor").hidden = !hasPlan(room);
  byId("key-ignored").hidden = !room.sectors.some(({ ignore }) => ignore);
  drawMeeting(room);
  drawEquipment(room);
  drawPast(room, keepDays);
  drawCompass(room, mark);
  if (hasPlan(room)) drawPlan(room);
  drawTimeline(room);
}
