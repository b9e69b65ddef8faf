"""A picture of each recording: directions and the count over time, and a floor plan where positions are known."""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Polygon
from matplotlib.ticker import MaxNLocator

from srccount_rt._util.text import printable
from srccount_rt.arrays.angles import wrap_deg
from srccount_rt.messages import Area, Sector, Status
from srccount_rt.reports.timeline import Trace

PANEL_INCHES, PLAN_INCHES = (10, 4.8), 5
MINUTES_FROM_S = 600
ZONE_STYLE: dict[str, Any] = {"facecolor": "0.95", "edgecolor": "0.8", "linewidth": 0.5, "zorder": 0}
LABEL_STYLE: dict[str, Any] = {"c": "0.4", "size": 8, "parse_math": False}
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f3c8d", "#8c6d31"]
COLOURS += ["#1b2a6b", "#a6c22c", "#00504a", "#ff5fd2", "#7a7a7a", "#a50f15", "#b6a6ff", "#000000"]
ROW = np.dtype([(name, np.float32) for name in Trace.COLUMNS])


def plot(traces: Sequence[Trace], zones: Sequence[Sector], path: Path) -> None:
    """One panel for each trace. The path's suffix chooses the format."""
    with_plan = any(_is_known(np.frombuffer(trace.sources, ROW), "x_m") or _areas(trace) for trace in traces)
    inches = PANEL_INCHES[0] + PLAN_INCHES * with_plan, PANEL_INCHES[1] * len(traces)
    figure = Figure(figsize=inches, layout="constrained")
    for trace, panel in zip(traces, figure.subfigures(len(traces), squeeze=False).flat, strict=True):
        rows = np.frombuffer(trace.sources, ROW)
        if with_plan:
            panel, beside = panel.subfigures(1, 2, width_ratios=(PANEL_INCHES[0], PLAN_INCHES))
            _draw_plan(beside.subplots(), rows, trace.status)
        _draw_over_time(panel, trace, rows, zones)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the font may lack a name's letters
        figure.savefig(path, dpi=120)


def _areas(trace: Trace) -> Sequence[Area]:
    return trace.status.areas if trace.status else ()


def _is_known(rows: np.ndarray, column: str) -> bool:
    return bool(np.isfinite(rows[column]).any())


def _draw_over_time(panel: SubFigure, trace: Trace, rows: np.ndarray, zones: Sequence[Sector]) -> None:
    heights = (4, 1.5, 1) if _is_known(rows, "elevation_deg") else (4, 1)
    above, *middle, below = panel.subplots(len(heights), sharex=True, height_ratios=heights)
    times_s, counts = np.reshape(trace.counts, (-1, 2)).T
    unit, unit_s = ("min", 60) if times_s[-1] > MINUTES_FROM_S else ("s", 1)
    above.set_title(trace.name, loc="left", parse_math=False)
    _draw_sectors(above, zones)
    _draw_dots(above, rows, "time", "azimuth_deg", unit_s)
    _draw_key(above, rows)
    above.set(ylim=(0, 360), yticks=range(0, 361, 45), ylabel="azimuth (°)")
    for axes in middle:
        _draw_dots(axes, rows, "time", "elevation_deg", unit_s)
        axes.set(ylabel="elevation (°)", ymargin=0.2)
    _draw_count(below, np.r_[0, times_s] / unit_s, counts)
    below.set(xlim=(0, times_s[-1] / unit_s), xlabel=f"time ({unit})")


def _winners_last(zones: Sequence[Any]) -> list[Any]:
    """As track/zones.py decides: an ignored zone, and otherwise the first."""
    return sorted(zones, key=lambda zone: not zone.ignore)[::-1]


def _label(zone: Sector | Area) -> str:
    return printable(zone.name) + " (ignored)" * zone.ignore


def _draw_sectors(axes: Axes, zones: Sequence[Sector]) -> None:
    for zone in _winners_last(zones):
        start_deg, width_deg = wrap_deg(zone.from_deg), wrap_deg(zone.to_deg - zone.from_deg) or 360
        for low_deg in (start_deg, start_deg - 360):  # the second is what lies past 0°
            axes.axhspan(low_deg, low_deg + width_deg, hatch="//" * zone.ignore, **ZONE_STYLE)
        place = (0.005, min(wrap_deg(zone.to_deg) or 360, 358))
        axes.text(*place, _label(zone), transform=axes.get_yaxis_transform(), va="top", **LABEL_STYLE)


def _by_talker(rows: np.ndarray) -> Iterator[tuple[int, str, np.ndarray]]:
    for order, talker_id in enumerate(np.unique(rows["id"])):
        yield int(talker_id), COLOURS[order % len(COLOURS)], rows[rows["id"] == talker_id]


def _draw_dots(axes: Axes, rows: np.ndarray, across: str, up: str, unit: float = 1) -> None:
    """Dots, because a line would cross the picture at 360°."""
    for _, colour, own in _by_talker(rows):
        for shown, size in ((own[own["speaking"] == 0], 1.2), (own[own["speaking"] == 1], 5)):
            (dots,) = axes.plot(shown[across] / unit, shown[up], "o", c=colour, ms=size, mew=0, rasterized=True)
            dots.set(clip_on=False, in_layout=False)  # whole dots at 0° and 360°
    axes.set_axisbelow(True)
    axes.grid(color="0.9")


def _draw_key(axes: Axes, rows: np.ndarray) -> None:
    entries = [Line2D([], [], c=colour, lw=5, label=f"id {talker_id}") for talker_id, colour, _ in _by_talker(rows)]
    key = [Line2D([], [], c="0.4", lw=5, label="speaking"), Line2D([], [], c="0.4", lw=1.2, ls=":", label="counted")]
    handles = (entries if len(entries) <= len(COLOURS) else []) + key
    columns = 1 + len(handles) // 11
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9, ncols=columns)


def _draw_plan(axes: Axes, rows: np.ndarray, status: Status | None) -> None:
    """Each talker's ring is their median spread, around their median position."""
    for zone in _winners_last(status.areas if status else ()):
        axes.add_patch(Polygon(zone.area, hatch="//" * zone.ignore, **ZONE_STYLE))
        corner = max(zone.area, key=lambda corner: corner[1] - corner[0])
        axes.annotate(_label(zone), corner, (3, -3), textcoords="offset points", va="top", **LABEL_STYLE)
    if status and status.array and status.array.at:
        axes.plot(*status.array.at[:2], "+", c="0.2", ms=12)
        axes.annotate("array", status.array.at[:2], (4, 4), textcoords="offset points", **LABEL_STYLE)
    _draw_dots(axes, rows, "x_m", "y_m")
    for talker_id, colour, own in _by_talker(rows):
        if _is_known(own, "x_m"):
            centre = float(np.nanmedian(own["x_m"])), float(np.nanmedian(own["y_m"]))
            axes.annotate(str(talker_id), centre, (6, 6), textcoords="offset points", weight="bold")
            if _is_known(own, "position_spread_m"):
                axes.add_patch(Circle(centre, float(np.nanmedian(own["position_spread_m"])), ec=colour, fill=False))
    axes.set(xlabel="x (m)", ylabel="y (m)", xmargin=0.1, ymargin=0.1, aspect="equal", adjustable="datalim")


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
