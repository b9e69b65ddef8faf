"""What each kind of training scene holds."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from .acoustics import Doubles, random_array, random_line

MOST_TALKERS = 6  # at once


class Plan(NamedTuple):
    positions_m: Doubles  # as mounted
    seconds: int
    talkers: int
    rt60_s: float  # 0 for no room at all
    flaws: float
    at_once: bool
    walker: bool
    distractions: int
    worn: bool = False  # with the effects of wear.py
    side_by_side: bool = False  # each talker sits just beside the one before
    apart_deg: float = 23  # the least angle between two sources
    meeting: bool = False  # they pass the floor around, interject, and lean between turns
    mount: str = "table"
    sudden: bool = False  # distractions start in mid-scene, and many soon stop

    @property
    def is_line(self) -> bool:
        return _is_line(self.positions_m)


def _is_line(positions_m: Doubles) -> bool:
    return not np.ptp(positions_m[:, 1])


def tidy_plan(rng: Generator) -> Plan:
    positions_m, dry = random_array(rng), rng.random() < 0.16
    odds = [0.05, 0.1, 0.1, 0.12, 0.18, 0.2, 0.25] if dry else [0.13, 0.22, 0.2, 0.17, 0.19, 0.05, 0.04]
    talkers = int(rng.choice(MOST_TALKERS + 1, p=odds))
    if _is_line(positions_m):
        talkers = min(talkers, int(rng.integers(2, 5)), len(positions_m))
    long = rng.random() < 0.15
    return Plan(
        positions_m,
        seconds=18 if long else 7,
        talkers=talkers,
        rt60_s=0.0 if dry else rng.uniform(0.12, 0.85),
        flaws=rng.random() ** 1.3 * (rng.random() < 0.7),
        at_once=rng.random() < (0.25 if long else 0.65),
        walker=0 < talkers < 4 and rng.random() < 0.2,
        distractions=int(rng.choice(3, p=[0.58, 0.36, 0.06] if talkers else [0.08, 0.72, 0.2])),
    )


def worn_plan(rng: Generator) -> Plan:
    plan = tidy_plan(rng)
    talkers = plan.talkers if rng.random() < 0.55 else min(plan.talkers, int(rng.integers(1, 3)))
    # The smaller the array, the better its microphones must match to be of any use.
    flaws = rng.random() ** (1.5 if np.ptp(plan.positions_m) < 0.025 else 0.6)
    rt60_s = plan.rt60_s or rng.uniform(0.1, 0.5) * (rng.random() < 0.6)
    return plan._replace(talkers=talkers, flaws=flaws, rt60_s=rt60_s, worn=True)


def hard_plan(rng: Generator) -> Plan:
    """What is rare among the others and hard to learn: walkers, crowds, and quick turns beside a noise."""
    plan = worn_plan(rng) if rng.random() < 0.3 else tidy_plan(rng)
    kind, echoing = rng.random(), plan._replace(rt60_s=rng.uniform(0.2, 0.8))
    if kind < 0.36:
        talkers = int(rng.choice([1, 1, 2, 2, 2, 3][: 4 if plan.is_line else 6]))
        return echoing._replace(talkers=talkers, walker=True, at_once=rng.random() < 0.75, distractions=0)
    if kind < 0.8:
        talkers = min(3, len(plan.positions_m)) if plan.is_line else int(rng.choice([3, 4, 4, 4, 5, 6]))
        side_by_side = talkers < 5 and rng.random() < 0.25
        return plan._replace(
            seconds=7, talkers=talkers, walker=False, at_once=True, distractions=0, side_by_side=side_by_side
        )
    return plan._replace(seconds=12, talkers=min(plan.talkers, 3), at_once=False)


def sudden_plan(rng: Generator) -> Plan:
    """Noises that start without warning, beside a talker or two or in an empty room."""
    plan = worn_plan(rng) if rng.random() < 0.5 else tidy_plan(rng)
    talkers, rt60_s = int(rng.choice([0, 1, 1, 2])), rng.uniform(0.2, 0.9)
    return plan._replace(seconds=8, talkers=talkers, rt60_s=rt60_s, walker=False, distractions=2, sudden=True)


def meeting_plan(rng: Generator) -> Plan:
    """People who take turns around a table, or before an array on the wall; on larger arrays, in close seats."""
    plan = worn_plan(rng) if rng.random() < 0.25 else tidy_plan(rng)
    plan = plan._replace(seconds=30, rt60_s=rng.uniform(0.2, 0.8), at_once=False, walker=False, meeting=True)
    plan = plan._replace(distractions=int(rng.random() < 0.3))
    if rng.random() < 0.25:
        return plan._replace(positions_m=random_line(rng), mount="wall", talkers=int(rng.integers(2, 6)), apart_deg=10)
    if plan.is_line or np.ptp(plan.positions_m) < 0.04 or rng.random() < 0.3:
        return plan._replace(talkers=int(rng.integers(2, 4 if plan.is_line else 6)), apart_deg=20)
    return plan._replace(talkers=int(rng.integers(4, 10)), apart_deg=11, side_by_side=rng.random() < 0.5)


def exchange_plan(rng: Generator) -> Plan:
    """A short stretch of a meeting: enough for the network, which remembers only seconds."""
    plan = meeting_plan(rng)
    return plan._replace(seconds=12, talkers=min(plan.talkers, 5))


def ceiling_plan(rng: Generator) -> Plan:
    plan = worn_plan(rng) if rng.random() < 0.3 else tidy_plan(rng)
    while _is_line(positions_m := random_array(rng, overhead=True)):
        pass
    talkers = int(rng.choice(5, p=[0.08, 0.22, 0.28, 0.3, 0.12]))
    return plan._replace(
        positions_m=positions_m,
        mount="ceiling",
        seconds=7,
        talkers=talkers,
        rt60_s=rng.uniform(0.15, 0.85) * (rng.random() < 0.96),
        flaws=plan.flaws * rng.uniform(0.3, 1),
        walker=0 < talkers < 3 and rng.random() < 0.2,
        distractions=int(rng.random() < (0.3 if talkers else 0.95)),
        apart_deg=20,
    )


def classroom_plan(rng: Generator) -> Plan:
    talkers, plan = int(rng.integers(2, 10)), ceiling_plan(rng)
    return plan._replace(seconds=30, talkers=talkers, at_once=False, walker=False, meeting=True, apart_deg=12)
