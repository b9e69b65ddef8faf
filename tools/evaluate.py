"""Score the product on seeded simulated rooms, and show whether `confidence` and `spread_deg` can be believed.

python -m tools.evaluate [--speech FOLDER] [--noise FOLDER] [--scenes 60] [--mode paper] [SUITE...]
"""

import functools
import itertools
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from numpy.random import Generator

from srccount_rt.arrays.angles import turn_deg
from srccount_rt.arrays.geometry import Array
from srccount_rt.config import MODES
from srccount_rt.frontend.grid import STEP_S, WINDOW_STEPS
from srccount_rt.messages import Estimate
from srccount_rt.pipeline import Pipeline
from srccount_rt.simulation import voices
from srccount_rt.simulation.truth import Pair, Truth, agree, match
from tools.training.acoustics import Doubles, random_array, ring
from tools.training.scenes import Library, Plan, Scene, render

BUNDLED = Library([Path(voices.__file__).parent], [])
GRACE_STEPS = 5  # echo and framing may carry speech this far past the window's edge
TRIANGLE, PUCK = ring(3, 0.02 / np.sqrt(3), 90), ring(4, 0.032)


def _room(rng: Generator, positions_m: Doubles, talkers: int) -> Plan:
    return Plan(positions_m, 8, talkers, rng.uniform(0.25, 0.7), flaws=0.15, at_once=True, walker=False, distractions=0)


# Each makes the plan of its n-th scene.
SUITES: dict[str, Callable[[Generator, int], Plan]] = {
    "no-echo": lambda rng, n: _room(rng, TRIANGLE, n % 7)._replace(rt60_s=0.0, flaws=0.0),
    "triangle": lambda rng, n: _room(rng, TRIANGLE, 1 + n % 4),
    "any-array": lambda rng, n: _room(rng, random_array(rng), 1 + n % 2),
    "wide-array": lambda rng, n: _room(rng, ring(3 + n % 4, rng.uniform(0.2, 0.5)), 1 + n % 3),
    "crowd": lambda rng, n: _room(rng, ring(6, 0.046), 5 + n % 2),
    "turns": lambda rng, n: _room(rng, PUCK, 2 + n % 5)._replace(seconds=20, at_once=False),
    "walking": lambda rng, n: _room(rng, PUCK, 1 + n % 2)._replace(walker=True),
    "distracted": lambda rng, n: _room(rng, PUCK, 1 + n % 2)._replace(distractions=1),
    "empty": lambda rng, n: _room(rng, random_array(rng), 0)._replace(distractions=1),
    "worn": lambda rng, n: _room(rng, PUCK, 1 + n % 2)._replace(flaws=rng.uniform(0.5, 1), worn=True),
}


class Score(NamedTuple):
    right: float  # the share of a scene's judged estimates, averaged over the scenes
    pairs: list[Pair]


def _truths(scene: Scene, steps: int) -> list[Truth]:
    recent = scene.voiced[max(steps - WINDOW_STEPS - GRACE_STEPS, 0) : steps]
    return [
        Truth(
            float(scene.azimuths_deg[steps - 1 - voiced[::-1].astype(bool).argmax(), talker]),
            float(voiced[-WINDOW_STEPS:].sum()) * STEP_S,
            bool(voiced[-1]),
        )
        for talker, voiced in enumerate(recent.T)
        if voiced.any()
    ]


def score_scene(suite: str, library: Library, mode: str, seed: int, index: int) -> Score:
    """Judge one estimate a second, from the first full window on."""
    rng = np.random.default_rng([seed, zlib.crc32(suite.encode()), index])
    scene = render(rng, SUITES[suite](rng, index), library)
    pipeline = Pipeline(Array(name=suite, positions_m=scene.positions_m), mode=mode, step_s=1.0)
    audio = scene.audio * np.float32(0.5 / np.abs(scene.audio).max())
    judged = [each for each in pipeline.push(audio) if isinstance(each, Estimate) and each.stream_time >= 5]
    matches = [match(_truths(scene, round(each.stream_time / STEP_S)), each) for each in judged]
    right = [each.count is not None and agree(pairs) for each, pairs in zip(judged, matches, strict=True)]
    return Score(float(np.mean(right)), list(itertools.chain(*matches)))


def pooled(scores: Iterable[Score]) -> Score:
    rights, pairs = zip(*scores, strict=True)
    return Score(float(np.mean(rights)), list(itertools.chain(*pairs)))


def errors_and_spreads_deg(pairs: list[Pair]) -> Doubles:
    """(2, talker found)."""
    found = [(truth.azimuth_deg, source) for truth, source in pairs if truth and source]
    return np.reshape([(abs(turn_deg(at, source.azimuth_deg)), source.spread_deg) for at, source in found], (-1, 2)).T


def _print_calibration(pairs: list[Pair]) -> None:
    confidences, real = np.array([(source.confidence, truth is not None) for truth, source in pairs if source]).T
    print("\n| `confidence` | Sources | Mean confidence | Share that were real |\n|---|---|---|---|")
    for low, high in itertools.pairwise([0, 0.6, 0.75, 0.85, 0.95, 0.99, 1]):
        if (within := (confidences > low) & (confidences <= high)).any():
            print(
                f"| {low} to {high} | {within.sum()} | {confidences[within].mean():.3f} | {real[within].mean():.3f} |"
            )
    errors_deg, spreads_deg = errors_and_spreads_deg(pairs)
    print("\n| `spread_deg` | Talkers | RMS spread | RMS error | Within twice the spread |\n|---|---|---|---|---|")
    for low, high in itertools.pairwise([0, 1, 2, 3, 5, 180]):
        if (within := (spreads_deg > low) & (spreads_deg <= high)).any():
            spread_deg, error_deg = (np.sqrt(np.mean(values[within] ** 2)) for values in (spreads_deg, errors_deg))
            covered = np.mean(errors_deg[within] <= 2 * spreads_deg[within])
            print(f"| {low} to {high} | {within.sum()} | {spread_deg:.1f}° | {error_deg:.1f}° | {covered:.0%} |")


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command(help=__doc__)
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option("--speech", type=FOLDER, multiple=True, help="Voices. Without it, the six bundled ones.")
@click.option("--noise", type=FOLDER, multiple=True, help="Sounds that are not speech, besides synthesised ones.")
@click.option("--scenes", type=click.IntRange(1), default=60, show_default=True, help="For each suite.")
@click.option("--mode", type=click.Choice(MODES), default="room", show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def main(suites: list[str], speech: list[Path], noise: list[Path], scenes: int, mode: str, seed: int) -> None:
    library, pairs = Library(speech or BUNDLED.speech, noise), []
    print("| Suite | Right | Mean error |\n|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for suite in suites or SUITES:
            score = pooled(pool.map(functools.partial(score_scene, suite, library, mode, seed), range(scenes)))
            errors_deg = errors_and_spreads_deg(score.pairs)[0]
            print(
                f"| `{suite}` | {score.right:.1%} | {f'{errors_deg.mean():.1f}°' if len(errors_deg) else '–'} |",
                flush=True,
            )
            pairs += score.pairs
    if any(source for _, source in pairs):
        _print_calibration(pairs)


if __name__ == "__main__":
    main()
