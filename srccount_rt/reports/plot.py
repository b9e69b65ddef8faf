"""A picture of each recording: directions over time, and the count below them."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from srccount_rt._util.text import printable
from srccount_rt.messages import Sector
from srccount_rt.reports.timeline import Trace

PANEL_INCHES = (10, 4.8)
MINUTES_FROM_S = 600
ZONE_STYLE: dict[str, Any] = {"facecolor": "0.95", "edgecolor": "0.85", "linewidth": 0, "zorder": 0}
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f3c8d", "#8c6d31")


def plot(traces: Sequence[Trace], zones: Sequence[Sector], path: Path) -> None:
    """One panel for each trace. The path's suffix chooses the format."""
    figure = Figure(figsize=(PANEL_INCHES[0], PANEL_INCHES[1] * len(traces)), layout="constrained")
    for trace, panel in zip(traces, figure.subfigures(len(traces), squeeze=False).flat, strict=True):
        above, below = panel.subplots(2, sharex=True, height_ratios=(4, 1))
        times_s, counts = np.reshape(trace.counts, (-1, 2)).T
        unit, unit_s = ("min", 60) if times_s[-1] > MINUTES_FROM_S else ("s", 1)
        above.set_title(trace.name, loc="left", parse_math=False)
        _draw_zones(above, zones)
        _draw_talkers(above, np.reshape(trace.sources, (-1, 4)) / (unit_s, 1, 1, 1))
        _draw_count(below, np.r_[0, times_s] / unit_s, counts)
        below.set(xlim=(0, times_s[-1] / unit_s), xlabel=f"time ({unit})")
    with warnings.catch_warnings(
        action="ignore", category=UserWarning
    ):  # a name's letters may be missing from the font
        figure.savefig(path, dpi=120)


def _draw_zones(axes: Axes, zones: Sequence[Sector]) -> None:
    for zone in zones:
        start_deg, width_deg = zone.from_deg % 360, (zone.to_deg - zone.from_deg) % 360 or 360
        for low_deg in (start_deg, start_deg - 360):  # the second is what lies past 0°
            axes.axhspan(low_deg, low_deg + width_deg, hatch="//" * zone.ignore, **ZONE_STYLE)
        place = (0.005, min((start_deg + width_deg) % 360 or 360, 358))
        label = printable(zone.name) + " (ignored)" * zone.ignore
        axes.text(*place, label, transform=axes.get_yaxis_transform(), va="top", c="0.4", size=8, parse_math=False)


def _draw_talkers(axes: Axes, rows: np.ndarray) -> None:
    """Rows of time, id, azimuth and speaking. Dots, because a line would cross the picture at 360°."""
    entries = []
    for order, talker_id in enumerate(np.unique(rows[:, 1]).astype(int)):
        times, _, azimuths_deg, speaking = rows[rows[:, 1] == talker_id].T
        colour = COLOURS[order % len(COLOURS)]
        for shown, size in ((speaking == 0, 1.2), (speaking == 1, 5)):
            (dots,) = axes.plot(times[shown], azimuths_deg[shown], "o", c=colour, ms=size, mew=0, rasterized=True)
            dots.set(clip_on=False, in_layout=False)  # whole dots at 0° and 360°
        entries.append(Line2D([], [], c=colour, lw=5, label=f"id {talker_id}"))
    key = [Line2D([], [], c="0.4", lw=5, label="speaking"), Line2D([], [], c="0.4", lw=1.2, ls=":", label="counted")]
    handles = (entries if len(entries) <= len(COLOURS) else []) + key
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes.set(ylim=(0, 360), yticks=range(0, 361, 45), ylabel="azimuth (°)", axisbelow=True)
    axes.grid(color="0.9")


def _draw_count(axes: Axes, edges: np.ndarray, counts: np.ndarray) -> None:
    """`edges` has one more entry than `counts`. Only the changes are drawn, which keeps an hour quick."""
    counts = np.nan_to_num(counts, nan=-1)
    changes = np.flatnonzero(np.diff(counts, prepend=-2))
    edges, counts = np.r_[edges[changes], edges[-1]], counts[changes]
    top = max(1, counts.max()) + 0.4
    axes.stairs(np.where(counts < 0, np.nan, counts), edges, baseline=None, color="0.2", lw=1.5)
    if (counts < 0).any():
        axes.stairs(np.where(counts < 0, top, np.nan), edges, baseline=-0.4, fill=True, fc="#f4c7c3", label="unknown")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes.set(ylim=(-0.4, top), ylabel="count", axisbelow=True)
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.grid(color="0.9")
