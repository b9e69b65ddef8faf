"""The tables and figures."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from srccount_rt.paper.counter import COLD_PRUNING
from tools.paper.mixtures import CELLS, MOST_TALKERS, SNRS_DB, SPACINGS_DEG, Cell
from tools.paper.trials import METHODS, VARIANCE_FACTORS, Counts, Trial

_DRY_CELLS = [cell for cell in CELLS if not cell.rt60_s]
_PAPERS_FACTOR = VARIANCE_FACTORS.index(int(COLD_PRUNING.variance_factor))

Accuracies = dict[str, dict[Cell, float]]  # in percent, by method


def write_report(out: Path, counts: Mapping[str, Mapping[Trial, Counts]], trials: int) -> Accuracies:
    def percent(method: str, cell: Cell) -> np.ndarray:
        return 100 * np.mean(np.array([counts[method][cell, trial] for trial in range(trials)]) == cell.talkers, axis=0)

    accuracies = {
        method: {cell: float(percent(method, cell)[_PAPERS_FACTOR if method == "paper" else 0]) for cell in CELLS}
        for method in METHODS
    }
    by_factor = {
        (spacing_deg, snr_db): np.mean([percent("paper", cell) for cell in _cells(spacing_deg, snr_db)], axis=0)
        for spacing_deg in SPACINGS_DEG
        for snr_db in SNRS_DB
    }
    rows = [(method, cell, round(value, 1)) for method in METHODS for cell, value in accuracies[method].items()]
    _write_csv(
        out / "results.csv",
        ("method", "spacing_deg", "snr_db", "talkers", "accuracy"),
        ((method, *cell[1:], value) for method, cell, value in rows if not cell.rt60_s),
    )
    _write_csv(
        out / "reverberant.csv",
        ("method", *Cell._fields, "accuracy"),
        ((method, *cell, value) for method, cell, value in rows if cell.rt60_s),
    )
    _write_csv(
        out / "variance_factor.csv",
        ("spacing_deg", "snr_db", "variance_factor", "accuracy"),
        ((*key, *pair) for key, row in by_factor.items() for pair in zip(VARIANCE_FACTORS, row.round(1), strict=True)),
    )
    _draw_accuracy(accuracies, trials).savefig(out / "figure1.png", dpi=100)
    _draw_variance_factor(by_factor).savefig(out / "figure2.png", dpi=100)
    return accuracies


def summary(accuracies: Accuracies) -> str:
    """A Markdown table of mean accuracies, in which each cell of the experiment weighs the same."""
    groups = {"No echo, all": _DRY_CELLS}
    groups |= {f"{deg}° apart": [cell for cell in _DRY_CELLS if cell.spacing_deg == deg] for deg in SPACINGS_DEG}
    groups |= {f"SNR {db} dB": [cell for cell in _DRY_CELLS if cell.snr_db == db] for db in SNRS_DB}
    for fewest, most in ((1, 2), (3, 4), (5, 6)):
        groups[f"{fewest} or {most} talkers"] = [cell for cell in _DRY_CELLS if fewest <= cell.talkers <= most]
    for cell in CELLS[len(_DRY_CELLS) :]:
        groups.setdefault(f"RT60 {cell.rt60_s} s", []).append(cell)
    rows = [["Mixtures", *(f"`{method}`" for method in METHODS)], ["---"] * (1 + len(METHODS))]
    for name, cells in groups.items():
        rows.append([name, *(f"{np.mean([accuracies[method][cell] for cell in cells]):.0f}" for method in METHODS)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(spacing_deg: int, snr_db: int) -> list[Cell]:
    return [cell for cell in _DRY_CELLS if (cell.spacing_deg, cell.snr_db) == (spacing_deg, snr_db)]


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def _draw_accuracy(accuracies: Accuracies, trials: int) -> Figure:
    figure = Figure(figsize=(12, 7), layout="constrained")
    panels = figure.subplots(len(SPACINGS_DEG), len(METHODS), sharex=True, sharey=True, squeeze=False)
    for row, spacing_deg in zip(panels, SPACINGS_DEG, strict=True):
        row[0].set_ylabel(f"{spacing_deg}° apart\nright count (%)")
        for panel, method in zip(row, METHODS, strict=True):
            for place, snr_db in enumerate(SNRS_DB):
                cells = _cells(spacing_deg, snr_db)
                talkers = np.array([cell.talkers for cell in cells])
                bars = panel.bar(
                    place + 0.12 * (talkers - talkers.mean()),
                    [accuracies[method][cell] for cell in cells],
                    0.11,
                    color=colormaps["viridis"](talkers / MOST_TALKERS),
                )
            panel.set(xticks=range(len(SNRS_DB)), xticklabels=[f"{snr_db} dB" for snr_db in SNRS_DB], ylim=(0, 100))
            panel.spines[["top", "right"]].set_visible(False)
    for panel, method in zip(panels[0], METHODS, strict=True):
        panel.set_title(method)
    figure.legend(bars, map(str, talkers), title="talkers", loc="outside right center", frameon=False)
    figure.supxlabel(f"Signal-to-noise ratio. Trials for each bar: {trials}", fontsize="medium")
    return figure


def _draw_variance_factor(by_factor: Mapping[tuple[int, int], np.ndarray]) -> Figure:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = figure.subplots(1, len(SPACINGS_DEG), sharey=True, squeeze=False)[0]
    for panel, spacing_deg in zip(panels, SPACINGS_DEG, strict=True):
        panel.axvspan(5, 15, color="0.92", label="best in the paper")
        for snr_db, marker in zip(SNRS_DB, "os^", strict=True):
            panel.semilogx(VARIANCE_FACTORS, by_factor[spacing_deg, snr_db], marker=marker, label=f"SNR {snr_db} dB")
        panel.set(title=f"{spacing_deg}° apart", xlabel="variance factor", ylim=(0, 100))
        panel.set_xticks(VARIANCE_FACTORS, map(str, VARIANCE_FACTORS))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("right count (%)")
    panels[0].legend(frameon=False, loc="lower right")
    return figure
