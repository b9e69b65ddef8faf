"""A model's file, and its layers as compiled code reads them.

The file is an .npz with LAYER.weight (input, output) and LAYER.bias for each layer, `features` with the names of the
inputs that it was trained for, and `made`, which says in JSON how it was trained.
"""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from srccount_rt._util.jit import Whole, compiled
from srccount_rt.errors import SrccountError

Floats = NDArray[float32]
Shapes = Mapping[str, tuple[int, int]]  # the inputs and outputs of each layer, in order

_MOST_PRODUCTS = 2**18  # OpenBLAS starts threads for a larger matrix product


class Weights(NamedTuple):
    values: Floats  # each layer's matrix, then its bias
    layout: NDArray[np.int64]  # (layer, [start in `values`, outputs])


def pack(tensors: Mapping[str, np.ndarray], shapes: Shapes) -> Weights:
    parts = [np.append(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in shapes]
    starts = np.cumsum([0, *map(len, parts[:-1])])
    layout = np.column_stack([starts, [outputs for _, outputs in shapes.values()]])
    return Weights(np.concatenate(parts).astype(float32), layout.astype(np.int64))


def load_weights(file: Path, features: Iterable[str], shapes: Shapes) -> Weights:
    """Refuses a file that was trained for other inputs or layers, which would give plausible nonsense."""
    with np.load(file) as stored:
        tensors = dict(stored)
    found = {key.removesuffix(".weight"): value.shape for key, value in tensors.items() if key.endswith(".weight")}
    if tensors["features"].tolist() != list(features) or found != dict(shapes):
        raise SrccountError(f"{file} was trained for other features or layers. Install again, or run tools.train.")
    return pack(tensors, shapes)


def save_weights(file: Path, tensors: Mapping[str, Any], features: Iterable[str], made: Mapping[str, Any]) -> None:
    draft = file.with_suffix(".part.npz")
    np.savez(draft, features=np.array(list(features)), made=np.array(json.dumps(made)), **tensors)
    draft.replace(file)


@compiled
def dense(weights: Weights, layer: Whole, x: Floats, rectify: bool) -> Floats:
    """Apply a layer to `x` (row, input)."""
    (rows, inputs), start, outputs = x.shape, weights.layout[layer, 0], weights.layout[layer, 1]
    matrix = weights.values[start : start + inputs * outputs].reshape(inputs, outputs)
    bias = weights.values[start + inputs * outputs :]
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
def perceptron(weights: Weights, first: Whole, stop: Whole, x: Floats) -> Floats:
    """Apply these layers in turn to `x` (row, input), rectifying all but the last."""
    for layer in range(first, stop):
        x = dense(weights, layer, x, bool(layer < stop - 1))
    return x
