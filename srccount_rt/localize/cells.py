"""The cells of direction on which the network works.

An array that stands among the talkers tells azimuth well and elevation badly, so its cells form a ring. One that looks
down on them measures both horizontal parts of a direction alike, so its cells fill a disc, which has no pole.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import arctan2
from srccount_rt.localize.steering import Steering
from srccount_rt.localize.weights import Floats

Indices = NDArray[np.int64]

RING_CELLS = 48
DISC_SPACING, _DISC_SIDE = 0.16, 15
_REACHES = (1, 2, 3)  # in cells: how far apart the cells are that each block of the network mixes


class Cells(NamedTuple):
    """A point is the (x, y) of a direction; on the ring it has a length of 1."""

    is_ring: bool
    spacing: float
    centres: Floats  # (cell, 2)
    axes: Floats  # (cell, 1 or 2, 2): the steps that the network's offsets count
    places: Floats  # (cell, 0 or 3): what the network is told of where each cell is
    vote_taps: Indices  # (cell, tap): the cells whose votes the first layer sees
    block_taps: Indices  # (block, cell, tap)
    around: Indices  # (cell, tap): the cell and those that touch it
    square: Indices  # (_DISC_SIDE, _DISC_SIDE): the nearest cell to each point of the disc's lattice


def _ring() -> Cells:
    def taps(*shifts: int) -> Indices:
        return (np.arange(RING_CELLS)[:, None] + shifts) % RING_CELLS

    spacing = 2 * np.pi / RING_CELLS
    cosines, sines = np.cos(spacing * np.arange(RING_CELLS)), np.sin(spacing * np.arange(RING_CELLS))
    return Cells(
        True,
        spacing,
        np.column_stack([cosines, sines]).astype(float32),
        (spacing * np.column_stack([-sines, cosines])[:, None]).astype(float32),
        np.zeros((RING_CELLS, 0), float32),
        taps(-2, -1, 0, 1, 2),
        np.stack([taps(-reach, 0, reach) for reach in _REACHES]),
        taps(-1, 0, 1),
        np.zeros((_DISC_SIDE, _DISC_SIDE), np.int64),
    )


def _disc() -> Cells:
    lattice = np.indices((_DISC_SIDE, _DISC_SIDE)).transpose(1, 2, 0) - _DISC_SIDE // 2  # (side, side, 2)
    points = lattice[np.linalg.norm(lattice, axis=-1) * DISC_SPACING <= 1]

    def nearest(wanted: np.ndarray) -> Indices:
        return ((points**2).sum(axis=1) - 2 * wanted @ points.T).argmin(axis=-1)  # squared distance, less a constant

    touching = nearest(points[:, None] + np.array(list(itertools.product((-1, 0, 1), repeat=2))))
    cross = np.array([[-1, 0], [0, -1], [0, 0], [0, 1], [1, 0]])
    centres = (DISC_SPACING * points).astype(float32)
    return Cells(
        False,
        DISC_SPACING,
        centres,
        np.tile(DISC_SPACING * np.eye(2, dtype=float32), (len(points), 1, 1)),
        np.column_stack([2 * centres, 4 * (centres**2).sum(axis=1) - 2]),
        touching,
        np.stack([nearest(points[:, None] + reach * cross) for reach in _REACHES]),
        touching,
        nearest(lattice),
    )


RING, DISC = _ring(), _disc()


def cells_for(steering: Steering) -> Cells:
    return DISC if steering.looks_down else RING


@compiled
def share_out(cells: Cells, directions: Floats) -> tuple[Indices, Floats]:
    """The cells that each of `directions` (n, 2 or 3) lies between, and each one's share: both (n, 2 or 4)."""
    count = len(directions)
    corners = np.empty((count, 2 if cells.is_ring else 4), np.int64)
    shares = np.empty(corners.shape, float32)
    for n in range(count):
        x, y = directions[n, 0], directions[n, 1]
        if cells.is_ring:
            place = arctan2(y, x) / float32(cells.spacing) + float32(RING_CELLS)
            corners[n, 0], corners[n, 1] = int(place) % RING_CELLS, (int(place) + 1) % RING_CELLS
            shares[n, 1] = place - int(place)
            shares[n, 0] = 1 - shares[n, 1]
            continue
        scale = float32(1 / DISC_SPACING) / max(np.sqrt(x * x + y * y), float32(1))
        x, y = x * scale + _DISC_SIDE // 2, y * scale + _DISC_SIDE // 2
        for corner in range(4):
            column, row = int(x) + corner // 2, int(y) + corner % 2
            corners[n, corner] = cells.square[column, row]
            shares[n, corner] = (1 - abs(x - column)) * (1 - abs(y - row))
    return corners, shares
