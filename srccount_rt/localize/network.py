"""A small causal network that is the same in every cell: is someone's voice coming straight from here?

Each patch casts a few votes at its direction. Layers that mix neighbouring cells and remember the past then tell a
person from a wall, a keyboard or a piano. tools/training/model.py is its twin for training.
"""

import functools
from pathlib import Path

import numpy as np
from numpy import float32

from srccount_rt._util.jit import Whole, compiled
from srccount_rt._util.quickmath import log, sigmoid
from srccount_rt.localize import features
from srccount_rt.localize.cells import Cells, Indices
from srccount_rt.localize.weights import Floats, Shapes, Weights, dense, load_weights, perceptron

SPEAKING, SPOKE, OFFSET = range(3)  # outputs for each cell: two logits, then the steps from its centre to the talker
VOTES = 24  # the first is the patch's trust: the chance that its direction is a talker's
LEAST_GATE = 0.004
_PATCH_LAYERS, _BLOCK_LAYERS = 3, 3


def name_of(cells: Cells) -> str:
    return "ring" if cells.is_ring else "disc"


def shapes_for(cells: Cells) -> Shapes:
    width = 64 if cells.is_ring else 32  # the disc has more cells, and an easier task
    shapes = {"patch1": (features.FEATURES, 48), "patch2": (48, 32), "votes": (32, VOTES)}
    shapes["tally"] = cells.vote_taps.shape[1] * VOTES + cells.places.shape[1], width
    for block, taps in enumerate(cells.block_taps, 1):
        shapes[f"context{block}"] = 2 * width, width
        shapes[f"mixer{block}"] = taps.shape[1] * width, width
        shapes[f"memory{block}"] = width, 2 * width
    return shapes | {"head": (width, width), "outputs": (width, OFFSET + cells.axes.shape[1])}


def shipped_network(cells: Cells) -> Weights:
    return _load(name_of(cells), tuple(shapes_for(cells).items()))


@functools.cache
def _load(name: str, shapes: tuple[tuple[str, tuple[int, int]], ...]) -> Weights:
    return load_weights(Path(__file__).with_name(f"{name}.npz"), features.TABLE, dict(shapes))


def new_memory(cells: Cells) -> Floats:
    return np.zeros((len(cells.block_taps), len(cells.centres), shapes_for(cells)["head"][0]), float32)


@compiled
def forward(
    weights: Weights, cells: Cells, inputs: Floats, corners: Indices, shares: Floats, memory: Floats
) -> tuple[Floats, Floats]:
    """Advance `memory` by a step's patches, as `share_out` places them. Returns (cell, output), and their trust."""
    first = np.int64(0)
    votes = perceptron(weights, first, first + _PATCH_LAYERS, inputs)
    flat = votes.reshape(-1)
    for index in range(len(flat)):
        flat[index] = sigmoid(flat[index])
    tally, trust = np.zeros((len(cells.centres), VOTES), float32), np.empty(len(votes), float32)
    for patch in range(len(votes)):
        for corner in range(corners.shape[1]):
            target, share = np.uint64(corners[patch, corner]), shares[patch, corner]
            for vote in range(VOTES):
                tally[target, vote] += share * votes[patch, vote]
        trust[patch] = votes[patch, 0]
    flat = tally.reshape(-1)
    for index in range(len(flat)):
        flat[index] = log(float32(1) + float32(4) * flat[index])
    x = _gather(tally, cells.vote_taps, cells.places.shape[1])
    for cell in range(len(x)):
        for column in range(cells.places.shape[1]):
            x[cell, column - cells.places.shape[1]] = cells.places[cell, column]
    x = dense(weights, first + _PATCH_LAYERS, x, first == 0)
    for block in range(len(memory)):
        _block(weights, _PATCH_LAYERS + 1 + _BLOCK_LAYERS * block, cells.block_taps[block], x, memory[block])
    return perceptron(weights, len(weights.layout) - 2, len(weights.layout), x), trust


@compiled
def _gather(x: Floats, taps: Indices, spare: Whole) -> Floats:
    """For each cell, the rows of its taps side by side, and then so many columns to spare."""
    width = x.shape[1]
    out = np.empty((len(x), taps.shape[1] * width + spare), float32)
    for cell in range(len(x)):
        for tap in range(taps.shape[1]):
            source, start = np.uint64(taps[cell, tap]), np.uint64(tap * width)
            for column in range(width):
                out[cell, start + np.uint64(column)] = x[source, column]
    return out


@compiled
def _block(weights: Weights, layer: int, taps: Indices, x: Floats, memory: Floats) -> None:
    """Add to `x` (cell, width) a gated memory of what each cell, its neighbours and its rivals heard."""
    cells, width = x.shape
    pooled = np.zeros((2, width), float32)  # the largest (if positive) and the mean, over all cells
    for cell in range(cells):
        for column in range(width):
            pooled[0, column] = max(pooled[0, column], x[cell, column])
            pooled[1, column] += x[cell, column] / float32(cells)
    linear = layer < 0  # False, but not a literal
    context = dense(weights, layer, pooled.reshape(1, -1), linear)
    mixed = dense(weights, layer + 1, _gather(x, taps, np.int64(linear)), linear)
    for cell in range(cells):
        for column in range(width):
            mixed[cell, column] = max(mixed[cell, column] + context[0, column], float32(0))
    offered = dense(weights, layer + 2, mixed, linear).reshape(cells, 2, width)  # gates, then values
    for cell in range(cells):
        for column in range(width):
            memory[cell, column] += gate(offered[cell, 0, column]) * (offered[cell, 1, column] - memory[cell, column])
        for column in range(width):
            x[cell, column] += memory[cell, column]


@compiled
def gate(logit: float32) -> float32:
    """How far a memory moves in a step. It always leaks, so that hours of running look like seconds of it."""
    return float32(LEAST_GATE) + float32(1 - LEAST_GATE) * sigmoid(logit)
