"""The inputs of a model: each has a name, and a scaling that brings what was measured to about ±1."""

from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import log

LIMIT = 5  # scaled values are held to ± this


class Scaling(NamedTuple):
    """The input is `scale` * x + `offset`; with a `floor`, it is `scale` * ln(x + `floor`) + `offset`."""

    scale: float = 1.0
    offset: float = 0.0
    floor: float = 0.0


def columns_of(table: dict[str, Scaling]) -> Any:
    """The place of each input, as an attribute by its name. Compiled code takes these for constants."""
    return namedtuple("Columns", table)(*range(len(table)))


def scalings_of(table: dict[str, Scaling]) -> np.ndarray:
    """([scale, offset, floor], input), for `rescale`."""
    return np.ascontiguousarray(np.array(list(table.values()), float32).T)


@compiled
def rescale(rows: np.ndarray, scalings: np.ndarray) -> None:
    """Turn measurements (row, input) into a model's inputs, in place."""
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            value, floor = rows[row, column], scalings[2, column]
            value = log(abs(value) + floor) if floor > 0 else value
            value = scalings[0, column] * value + scalings[1, column]
            rows[row, column] = min(max(value, float32(-LIMIT)), float32(LIMIT))
