// What the page knows of a room, and how to say it.

export const TIMELINE_S = 60;
const SHARE_S = 15 * 60;
const STALE_S = 4; // the server tells us after 3 s; this is for when it can't
const LONGEST_STEP_S = 1;
const TURN_DEG = 3; // a talker who moves further starts a new stroke on the timeline
const MOST_SPANS = 5000;

const WHY_UNKNOWN = {
  starting: ["Starting", "Getting ready to listen"],
  no_signal: ["No usable sound", "The microphones are muted or faulty"],
  no_device: ["No microphones", "The array is unplugged, or can't be opened"],
  stopped: ["Stopped", "The service has been stopped"],
};

const clockS = () => performance.now() / 1000;
export const zoneWidthDeg = (zone) => (((zone.to_deg - zone.from_deg) % 360) + 360) % 360 || 360;
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export class Room {
  status = null;
  zones = [];
  speech = []; // {id, azimuth, zone, from, to, seconds}, on the service's clock
  heard = []; // {from, to}: when the count was known
  #estimate = null;
  #estimatedAt = -Infinity;
  #heardAt = null;
  #time = 0;
  #runId = null;
  #gone = false;
  #strokes = new Map(); // by id: the span that is still growing

  constructor(name) {
    this.name = name;
  }

  take(message) {
    if (message.type === "event") {
      if (message.event === "feed_stale") this.lose();
      return;
    }
    // Ids start afresh with each run, and a clock that is set back would tangle the timeline.
    if (message.run_id !== this.#runId || message.time < this.#time - STALE_S) {
      [this.speech, this.heard, this.status, this.#estimate, this.#runId] = [[], [], null, null, message.run_id];
    }
    [this.#time, this.#heardAt, this.#gone] = [message.time, clockS(), false];
    if (message.type === "estimate") {
      this.#record(message);
    } else {
      [this.status, this.zones] = [message, message.zones];
      if (message.state in WHY_UNKNOWN) this.#estimate = null;
    }
  }

  lose() {
    [this.#gone, this.#estimate, this.status] = [true, null, null];
  }

  #record(estimate) {
    const previous = this.#estimate;
    [this.#estimate, this.#estimatedAt] = [estimate, clockS()];
    const step = previous && previous.count !== null ? estimate.stream_time - previous.stream_time : Infinity;
    const unbroken = step >= 0 && step <= LONGEST_STEP_S;
    const strokes = unbroken ? this.#strokes : new Map();
    this.#strokes = new Map();
    if (estimate.count === null) return;
    const seconds = unbroken ? step : 0;
    const from = estimate.time - seconds;
    if (!unbroken) this.heard.push({ from });
    this.heard.at(-1).to = estimate.time;
    for (const { id, azimuth_deg: azimuth, zone } of estimate.sources.filter((source) => source.speaking)) {
      let span = strokes.get(id);
      if (!span || Math.abs(span.azimuth - azimuth) > TURN_DEG || from - span.from > TIMELINE_S) {
        this.speech.push((span = { id, azimuth, zone, from, seconds: 0 }));
      }
      span.to = estimate.time;
      span.seconds += seconds;
      this.#strokes.set(id, span);
    }
    for (const spans of [this.speech, this.heard]) {
      while (spans.length > MOST_SPANS || spans[0]?.to < estimate.time - SHARE_S) spans.shift();
    }
  }

  /** The present on the service's clock, which need not agree with the browser's. */
  get now() {
    return this.#time + clockS() - (this.#heardAt ?? 0);
  }

  get stale() {
    return this.#gone || clockS() - this.#heardAt > STALE_S;
  }

  get count() {
    return clockS() - this.#estimatedAt > STALE_S ? null : (this.#estimate?.count ?? null);
  }

  get sources() {
    return this.count === null ? [] : this.#estimate.sources;
  }

  /** `look` is the style, `mark` stands in the middle of the compass, and the rest is plain words. */
  describe() {
    if (this.stale && this.status?.state !== "stopped") {
      const seconds = this.#heardAt === null ? null : Math.round(clockS() - this.#heardAt);
      const age = seconds === null ? "" : ` for ${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`}`;
      return { look: "stale", mark: "–", state: "Offline", brief: "Offline", headline: `No news from this room${age}` };
    }
    if (this.count === null) {
      const [state, headline] = WHY_UNKNOWN[this.status?.state] ?? ["Not counting", "The count isn't known just now"];
      return { look: "unknown", mark: "?", state, brief: state, headline };
    }
    const troubled = this.status?.state === "degraded" || this.status?.problems.length > 0;
    return {
      look: troubled ? "degraded" : this.count ? "talk" : "quiet",
      mark: String(this.count),
      state: troubled ? "Counting, with a problem" : "Listening",
      brief: troubled ? "Needs attention" : this.count ? plural(this.count, "talker") : "Quiet",
      headline: this.#whoSpeaks(),
    };
  }

  #whoSpeaks() {
    const speaking = this.sources.filter((source) => source.speaking);
    const [first, second] = speaking;
    if (speaking.length > 2) return `${speaking.length} people are speaking at once`;
    if (second) return `Talkers ${first.id} and ${second.id} are speaking`;
    if (first) return `Talker ${first.id}${first.zone ? ` (${first.zone})` : ""} is speaking`;
    return this.count ? "A pause in the conversation" : "Nobody is talking";
  }

  /** Seconds of speech for each talker, and the seconds of listening that they fall in. */
  shares() {
    const talkers = new Map();
    const since = this.now - SHARE_S;
    for (const span of this.speech.filter(({ to }) => to > since)) {
      talkers.set(span.id, { ...span, seconds: span.seconds + (talkers.get(span.id)?.seconds ?? 0) });
    }
    const periodS = this.heard.length ? this.now - Math.max(this.heard[0].from, since) : 0;
    return { talkers: [...talkers.values()].filter(({ seconds }) => seconds > 0), periodS };
  }
}
