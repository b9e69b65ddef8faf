"""Scores as the Markdown tables of docs/accuracy.md."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from srccount_rt.simulation.scoring import Score

DETAILS = ("Count", "Error", "On the floor", "One id each", "DER", "Onset")


def row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def head(*names: str) -> str:
    return f"{row(*names)}\n{'|---' * len(names)}|"


def percent(share: float | None) -> str:
    return _figure(share and 100 * share, ".1f")


def details(score: Score) -> list[str]:
    return [
        percent(score.count),
        _figure(score.error_deg, ".1f", "°"),
        _figure(score.error_m, ".2f", " m"),
        percent(score.people),
        percent(score.diarisation_error),
        "never" if score.onset_s == math.inf else _figure(score.onset_s, ".2f", " s"),
    ]


def calibration(score: Score) -> Iterator[str]:
    """A table for each of the three claims that any source made."""
    if score.confidences:
        yield "\n" + head("`confidence`", "Sources", "Mean confidence", "Share that were real")
    for band, confidences, real in _bands(score.confidences, (0, 0.6, 0.75, 0.85, 0.95, 0.99, 1)):
        yield row(band, len(real), f"{confidences.mean():.3f}", f"{real.mean():.3f}")
    yield from _spreads("spread_deg", score.spreads_deg, (0, 1, 2, 3, 5, math.inf), "{:.1f}°")
    yield from _spreads("position_spread_m", score.spreads_m, (0, 0.15, 0.3, 0.6, math.inf), "{:.2f} m")


def _spreads(name: str, pairs: Sequence[tuple[float, float]], edges: Iterable[float], form: str) -> Iterator[str]:
    if pairs:
        yield "\n" + head(f"`{name}`", "Talkers", "RMS spread", "RMS error", "Within twice the spread")
    for band, spreads, errors in _bands(pairs, edges):
        sizes = (form.format(np.sqrt(np.mean(values**2))) for values in (spreads, errors))
        yield row(band, len(errors), *sizes, f"{np.mean(errors <= 2 * spreads):.0%}")


def _bands(
    pairs: Sequence[tuple[float, float]], edges: Iterable[float]
) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    claims, facts = np.reshape(pairs, (-1, 2)).T
    for low, high in itertools.pairwise(edges):
        if (within := ((claims > low) | (low == 0)) & (claims <= high)).any():
            yield f"{low} to {high}" if high < math.inf else f"over {low}", claims[within], facts[within]


def _figure(value: float | None, form: str, unit: str = "") -> str:
    return "–" if value is None else f"{value:{form}}{unit}"
