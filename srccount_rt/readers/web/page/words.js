// How the page says things.

const WHY_NOT_COUNTING = {
  starting: ["Starting", "Getting ready to listen"],
  no_signal: ["No usable sound", "The microphones are muted or faulty"],
  no_device: ["No microphones", "The array is unplugged, or can't be opened"],
};

export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const degrees = (azimuth) => `${Math.round(azimuth) % 360}°`;
export const metres = (point) => `(${point.map((value) => value.toFixed(1)).join(",\u00a0")})\u00a0m`;

export function clock(seconds) {
  const whole = Math.round(seconds);
  const two = (value) => String(value % 60).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}:${two(whole)}` : `${Math.floor(minutes / 60)}:${two(minutes)}:${two(whole)}`;
}

const age = (s) => (s < 120 ? `${s} s` : s < 7200 ? `${Math.round(s / 60)} min` : `${Math.round(s / 3600)} h`);

/** Of a talker or a seat. */
export function whereabouts({ azimuth_deg, elevation_deg, position_m }) {
  const elevation = elevation_deg === null ? [] : [`${Math.abs(Math.round(elevation_deg))}° ${elevation_deg < 0 ? "down" : "up"}`];
  return [degrees(azimuth_deg), ...elevation, ...(position_m ? [metres(position_m.slice(0, 2))] : [])].join(" · ");
}

/** `look` is the style, `mark` stands in the middle of the compass, `group` is its total, and the rest is words. */
export function describe({ state, count, problems, silent_s }) {
  const say = (look, mark, group, title, headline) => ({ look, mark, group, title, headline });
  if (state === "unknown") return say("unknown", "?", "unknown", "Not known", "This page can't hear the room just now");
  if (state === "unheard") return say("stale", "–", "trouble", "Never heard", "Nothing has come from here. Is the service running, and are the keys right?");
  if (state === "offline") return say("stale", "–", "trouble", "Offline", `No news from this room${silent_s === null ? "" : ` for ${age(silent_s)}`}`);
  if (state === "stopped" && problems.length) return say("stale", "!", "trouble", "Failed", "The service stopped because of a fault");
  if (state === "stopped") return say("stopped", "–", "stopped", "Stopped", "The service has been stopped");
  if (count === null) {
    const words = WHY_NOT_COUNTING[state] ?? ["Not counting", "The count isn't known just now"];
    const troubled = problems.length > 0 || state.startsWith("no_");
    return say(troubled ? "faulty" : "unknown", "?", troubled ? "trouble" : "unknown", ...words);
  }
  if (state === "degraded" || problems.length) return say("degraded", String(count), "trouble", "Counting, with a problem");
  return say(count ? "talk" : "quiet", String(count), count ? "talk" : "quiet", "Listening");
}
