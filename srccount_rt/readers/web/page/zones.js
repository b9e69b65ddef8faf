// Which zone wins where they overlap, as in track/zones.py: an ignored one, and otherwise the first.

export const wrap = (angleDeg) => ((angleDeg % 360) + 360) % 360;
export const widthDeg = (zone) => wrap(zone.to_deg - zone.from_deg) || 360;
export const winnersFirst = (zones) => [...zones].sort((a, b) => b.ignore - a.ignore);

/** The stretches of the circle that each sector wins, as {zone, from, to}. `to` may be past 360. */
export function stretches(sectors) {
  const limits = [...new Set(sectors.flatMap((zone) => [wrap(zone.from_deg), wrap(zone.to_deg)]))].sort((a, b) => a - b);
  const ranked = winnersFirst(sectors);
  const found = [];
  for (const [index, from] of limits.entries()) {
    const to = limits[index + 1] ?? limits[0] + 360;
    if (to - from < 1e-6) continue; // one limit, rounded in two ways
    const zone = ranked.find((zone) => wrap((from + to) / 2 - zone.from_deg) < widthDeg(zone));
    if (found.length && found.at(-1).zone === zone) found.at(-1).to = to;
    else found.push({ zone, from, to });
  }
  if (found.length > 1 && found[0].zone === found.at(-1).zone) found.at(-1).to = found.shift().to + 360;
  return found.filter(({ zone }) => zone);
}
