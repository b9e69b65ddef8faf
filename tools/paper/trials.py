"""Runs the methods on each mixture, and keeps their counts on disk, so that a run can be resumed."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from srccount_rt.frontend.grid import WINDOW_S
from srccount_rt.messages import Estimate
from srccount_rt.paper import cold
from srccount_rt.paper import counter as paper
from srccount_rt.paper.sampler import NEW
from srccount_rt.pipeline import Pipeline
from tools.paper import finite, watson
from tools.paper.mixtures import TRIANGLE, Cell, mixture

METHODS = ("finite", "paper", "watson", "room")
VARIANCE_FACTORS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100)

# `paper` gives a count for each variance factor, the others one. None is a count that wasn't known.
Counts = list[int | None]
Trial = tuple[Cell, int]


def run_trial(files: Sequence[Path], seed: int, trial: Trial, methods: Sequence[str]) -> dict[str, Counts]:
    samples = mixture(files, *trial, seed)
    steps = list(cold.spectra_by_step(samples, TRIANGLE))
    counts: dict[str, Counts] = {}
    if "room" in methods:
        last = Pipeline(TRIANGLE, step_s=WINDOW_S).push(samples)[-1]
        assert isinstance(last, Estimate)
        counts["room"] = [last.count]
    observations = cold.observe(steps, TRIANGLE)
    if "finite" in methods:
        counts["finite"] = [finite.count(observations)]
    if "watson" in methods:
        vectors = watson.unit_vectors(steps, observations, TRIANGLE.positions_m)
        counts["watson"] = [watson.count(vectors, observations, np.random.default_rng([seed, trial[1]]))]
    if "paper" in methods:  # last, because the sampler shifts the angles
        labels = np.full(len(observations.angles), NEW, np.int64)
        components = paper.fit(observations, labels, paper.COLD_GAMMAS, np.random.default_rng([seed, trial[1]]))
        prunings = map(paper.Pruning, VARIANCE_FACTORS)
        counts["paper"] = [len(paper.talkers_among(observations, labels, components, rule)) for rule in prunings]
    return counts


class Journal:
    """One method's counts so far, a line for each trial. Other speech or another seed gets another file."""

    def __init__(self, out: Path, method: str, files: Sequence[Path], seed: int) -> None:
        recipe = json.dumps([seed, [(file.name, file.stat().st_size) for file in files]])
        self._path = out / "trials" / f"{method}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}.jsonl"
        self._path.parent.mkdir(parents=True, exist_ok=True)
        text = self._path.read_text() if self._path.exists() else ""
        whole = text[: text.rfind("\n") + 1]  # a run that was killed may have left half a line
        if whole != text:
            self._path.write_text(whole)
        rows = map(json.loads, whole.splitlines())
        self.counts: dict[Trial, Counts] = {(Cell(*cell), number): counts for cell, number, counts in rows}

    def add(self, trial: Trial, counts: Counts) -> None:
        self.counts[trial] = counts
        with self._path.open("a") as file:
            print(json.dumps([*trial, counts]), file=file)

    def clear(self) -> None:
        self.counts = {}
        self._path.unlink(missing_ok=True)
