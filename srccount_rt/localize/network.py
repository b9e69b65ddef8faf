"""A small causal network that is the same at every azimuth: is someone's voice coming straight from here?

Each patch casts a few votes at its azimuth. Layers that mix neighbouring azimuths and remember the past then tell a
person from a wall, a keyboard or a piano. tools/training/model.py is its twin for training.
"""

import functools
import itertools
from pathlib import Path

import numpy as np
from numpy import float32

from srccount_rt._util.jit import compiled
from srccount_rt._util.quickmath import log, sigmoid
from srccount_rt.localize.patches import FEATURES, Patches
from srccount_rt.localize.steering import Floats

WEIGHTS_FILE = Path(__file__).with_name("weights.npz")
CELLS = 48
CELL_RAD = 2 * np.pi / CELLS
SPEAKING, SPOKE, OFFSET = range(3)  # outputs for each cell: two logits, and the cells from its centre to the talker
PATCH_WIDTHS = (FEATURES, 48, 32, 24)
VOTES = PATCH_WIDTHS[-1]  # the first is the chance that the patch's azimuth is right
VOTE_REACH = 2
WIDTH = 64
BLOCK_REACHES = (1, 2, 3)
LEAST_GATE = 0.004

# The inputs and outputs of each layer, in order. A layer is stored as its matrix, with its bias as a last row.
LAYERS = [
    *itertools.pairwise(PATCH_WIDTHS),
    ((2 * VOTE_REACH + 1) * VOTES, WIDTH),
    *[(2 * WIDTH, WIDTH), (3 * WIDTH, WIDTH), (WIDTH, 2 * WIDTH)] * len(BLOCK_REACHES),  # context, mixer, memory
    (WIDTH, WIDTH),
    (WIDTH, 3),
]
_LAYOUT = np.array(
    [(sum((n + 1) * m for n, m in LAYERS[:index]), *shape) for index, shape in enumerate(LAYERS)]
)  # start, inputs, outputs
_MOST_PRODUCTS = 2**18  # OpenBLAS starts threads for a larger matrix product


@functools.cache
def shipped_weights() -> dict[str, Floats]:
    with np.load(WEIGHTS_FILE) as stored:
        return dict(stored)


def new_state() -> Floats:
    return np.zeros((len(BLOCK_REACHES), CELLS, WIDTH), float32)


@compiled
def dense(weights: Floats, start: int, outputs: int, x: Floats, rectify: bool) -> Floats:
    """Apply the layer stored from `start` to `x` (row, input)."""
    rows, inputs = x.shape
    matrix = weights[start : start + inputs * outputs].reshape(inputs, outputs)
    bias = weights[start + inputs * outputs :]
    y = np.empty((rows, outputs), float32)
    chunk = _MOST_PRODUCTS // (inputs * outputs)
    for first in range(0, rows, chunk):
        np.dot(x[first : first + chunk], matrix, y[first : first + chunk])
    lowest = float32(0 if rectify else -1e30)
    for row in range(rows):
        for output in range(outputs):
            y[row, output] = max(y[row, output] + bias[output], lowest)
    return y


@compiled
def _layer(weights: Floats, index: int, x: Floats, rectify: bool) -> Floats:
    return dense(weights, _LAYOUT[index, 0], _LAYOUT[index, 2], x, rectify)


@compiled
def listen(weights: Floats, patches: Patches, state: Floats) -> tuple[Floats, Floats]:
    """Advance `state` by a step. Returns the outputs (cell, 3), and the chance that each patch's azimuth is right."""
    votes, count = patches.features, len(patches.features)
    for index in range(3):
        votes = _layer(weights, index, votes, index < 2)
    flat = votes.reshape(-1)
    for index in range(len(flat)):
        flat[index] = sigmoid(flat[index])
    tally = np.zeros((CELLS, VOTES), float32)
    trust = np.empty(count, float32)
    for patch in range(count):
        left, right, share = between_cells(patches.azimuth_rad[patch])
        for vote in range(VOTES):
            tally[left, vote] += (float32(1) - share) * votes[patch, vote]
        for vote in range(VOTES):
            tally[right, vote] += share * votes[patch, vote]
        trust[patch] = votes[patch, 0]
    flat = tally.reshape(-1)
    for index in range(CELLS * VOTES):
        flat[index] = log(float32(1) + float32(4) * flat[index])
    x = _layer(weights, 3, _with_neighbours(tally, VOTE_REACH, 1), count >= 0)
    for block in range(len(BLOCK_REACHES)):
        _block(weights, 4 + 3 * block, BLOCK_REACHES[block], x, state[block])
    for index in range(len(_LAYOUT) - 2, len(_LAYOUT)):
        x = _layer(weights, index, x, index < len(_LAYOUT) - 1)
    return x, trust


@compiled
def between_cells(azimuth_rad: float32) -> tuple[int, int, float32]:
    """The two cells that an azimuth lies between, and the share of its vote that goes to the second."""
    place = azimuth_rad / float32(CELL_RAD)
    whole = np.floor(place)
    return int(whole) % CELLS, (int(whole) + 1) % CELLS, place - whole


@compiled
def _with_neighbours(x: Floats, each_side: int, stride: int) -> Floats:
    """Each cell's row with those of its neighbours beside it."""
    width = x.shape[1]
    out = np.empty((CELLS, 2 * each_side + 1, width), float32)
    for cell in range(CELLS):
        for tap in range(2 * each_side + 1):
            neighbour = (cell + (tap - each_side) * stride + CELLS) % CELLS
            for column in range(width):
                out[cell, tap, column] = x[neighbour, column]
    return out.reshape(CELLS, -1)


@compiled
def _block(weights: Floats, layer: int, reach: int, x: Floats, state: Floats) -> None:
    """Add to `x` (cell, WIDTH) a gated memory of what each cell, its neighbours and its rivals heard."""
    pooled = np.zeros((1, 2 * WIDTH), float32)  # the largest (if positive) and the mean, over all cells
    for cell in range(CELLS):
        for column in range(WIDTH):
            pooled[0, column] = max(pooled[0, column], x[cell, column])
            pooled[0, WIDTH + column] += x[cell, column] / float32(CELLS)
    linear = layer < 0  # False, but not a constant: numba would compile the layers again for one
    context = _layer(weights, layer, pooled, linear)
    mixed = _layer(weights, layer + 1, _with_neighbours(x, 1, reach), linear)
    for cell in range(CELLS):
        for column in range(WIDTH):
            mixed[cell, column] = max(mixed[cell, column] + context[0, column], float32(0))
    offered = _layer(weights, layer + 2, mixed, linear)  # gates, then values
    for cell in range(CELLS):
        for column in range(WIDTH):
            state[cell, column] += gate(offered[cell, column]) * (offered[cell, WIDTH + column] - state[cell, column])
        for column in range(WIDTH):
            x[cell, column] += state[cell, column]


@compiled
def gate(logit: float32) -> float32:
    """How far a memory moves in a step. It always leaks, so that hours of running look like seconds of it."""
    return float32(LEAST_GATE) + float32(1 - LEAST_GATE) * sigmoid(logit)
