"""The steps of the network that PyTorch is slow at, with their gradients, compiled with numba.

They take float32 or bfloat16. NumPy has no bfloat16, so it comes as uint16: the upper half of a float32.
"""

from typing import Any

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor

from srccount_rt._util.jit import compiled
from srccount_rt.localize.cells import Indices
from srccount_rt.localize.network import LEAST_GATE, VOTES, gate
from srccount_rt.localize.weights import Floats

from .targets import Batch

Stored = NDArray[Any]


def _array(tensor: Tensor) -> Stored:
    return tensor.detach().contiguous().view(torch.uint16 if tensor.itemsize == 2 else torch.float32).numpy()


@compiled
def _read(stored: Any) -> float32:
    if isinstance(stored, np.uint16):
        return np.uint32(np.uint32(stored) << np.uint32(16)).view(float32)
    return stored


@compiled
def _rounded(value: float32, like: Any) -> Any:
    if isinstance(like, np.uint16):
        return np.uint16(np.uint32(float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))
    return value


@compiled
def _route(
    votes: Floats, corners: Indices, shares: Floats, steps: NDArray[np.int64], tally: Floats, forward: bool
) -> None:
    """Add `votes` (patch, vote) to `tally` (step, cell, vote); or, backward, gather the tally's gradient into them."""
    for patch in range(len(votes)):
        for corner in range(corners.shape[1]):
            cell, share = tally[steps[patch], corners[patch, corner]], shares[patch, corner]
            if forward:
                for vote in range(VOTES):
                    cell[vote] += share * votes[patch, vote]
            else:
                for vote in range(VOTES):
                    votes[patch, vote] += share * cell[vote]


class Tally(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, votes: Tensor, batch: Batch) -> Tensor:
        ctx.route, tally = (batch.corners, batch.shares, batch.steps), torch.zeros(*batch.targets.shape[:2], VOTES)
        _route(votes.detach().numpy(), batch.corners, batch.shares, batch.steps, tally.numpy(), True)
        return tally

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        corners, shares, steps = ctx.route
        votes = torch.zeros(len(steps), VOTES)
        _route(votes.numpy(), corners, shares, steps, gradient.contiguous().numpy(), False)
        return votes, None


@compiled
def _scatter(gathered: Stored, taps: Indices, out: Stored) -> None:
    """The gradient (step, cell, column) from that of each cell's taps (step, cell, tap, column)."""
    total = np.empty(out.shape[1:], float32)
    for step in range(len(gathered)):
        total[:] = 0
        for cell in range(len(taps)):
            for tap in range(taps.shape[1]):
                source = np.uint64(taps[cell, tap])
                for column in range(gathered.shape[3]):
                    total[source, column] += _read(gathered[step, cell, tap, column])
        for cell in range(len(taps)):
            for column in range(gathered.shape[3]):
                out[step, cell, column] = _rounded(total[cell, column], out.dtype.type(0))


class Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Indices) -> Tensor:
        ctx.taps, ctx.shape = taps, x.shape
        return torch.from_numpy(_array(x).take(taps, axis=1)).view(x.dtype).flatten(2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = gradient.new_empty(ctx.shape)
        _scatter(_array(gradient).reshape(len(gradient), *ctx.taps.shape, -1), ctx.taps, _array(out))
        return out, None


@compiled
def _pool(x: Stored) -> Floats:
    """(step, [largest, mean], column)"""
    steps, cells, width = x.shape
    pooled = np.zeros((steps, 2, width), float32)
    for step in range(steps):
        for cell in range(cells):
            for column in range(width):
                pooled[step, 0, column] = max(pooled[step, 0, column], _read(x[step, cell, column]))
            for column in range(width):
                pooled[step, 1, column] += _read(x[step, cell, column]) / float32(cells)
    return pooled


@compiled
def _pool_backward(x: Stored, pooled: Floats, gradient: Floats, out: Stored) -> None:
    """Of equally large cells, the first takes the gradient."""
    steps, cells, width = x.shape
    unclaimed = np.empty(width, float32)
    for step in range(steps):
        for column in range(width):
            unclaimed[column] = gradient[step, 0, column] * float32(pooled[step, 0, column] > 0)
        for cell in range(cells):
            for column in range(width):
                claim = unclaimed[column] * float32(_read(x[step, cell, column]) == pooled[step, 0, column])
                unclaimed[column] -= claim
                out[step, cell, column] = _rounded(claim + gradient[step, 1, column] / float32(cells), x.dtype.type(0))


class Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.x, ctx.pooled = x.detach(), _pool(_array(x))
        return torch.from_numpy(ctx.pooled).flatten(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        out = torch.empty_like(ctx.x)
        _pool_backward(_array(ctx.x), ctx.pooled, _array(gradient).reshape(ctx.pooled.shape), _array(out))
        return out


@compiled
def _remember(offered: Stored, carried: Floats, states: Floats, out: Stored) -> None:
    """offered: (step, cell, [gate, value], column). `states` (1 + step, cell, column) starts with zeros."""
    steps, cells, width = out.shape
    now = np.empty(width, float32)
    for step in range(steps):
        for cell in range(cells):
            for column in range(width):
                now[column] = gate(_read(offered[step, cell, 0, column]))
            for column in range(width):
                kept = carried[step] * states[step, cell, column]
                now[column] = kept + now[column] * (_read(offered[step, cell, 1, column]) - kept)
            for column in range(width):
                states[step + 1, cell, column] = now[column]
                out[step, cell, column] = _rounded(now[column], offered.dtype.type(0))


@compiled
def _remember_backward(offered: Stored, carried: Floats, states: Floats, gradient: Stored, out: Stored) -> None:
    """`out` becomes the gradient of `offered`."""
    steps, cells, width = gradient.shape
    later, gates, like = np.zeros((cells, width), float32), np.empty(width, float32), out.dtype.type(0)
    for step in range(steps - 1, -1, -1):
        for cell in range(cells):
            for column in range(width):
                gates[column] = gate(_read(offered[step, cell, 0, column]))
                later[cell, column] += _read(gradient[step, cell, column])
            for column in range(width):
                change = _read(offered[step, cell, 1, column]) - carried[step] * states[step, cell, column]
                slope = (gates[column] - float32(LEAST_GATE)) * (float32(1) - gates[column]) / float32(1 - LEAST_GATE)
                out[step, cell, 0, column] = _rounded(later[cell, column] * change * slope, like)
            for column in range(width):
                out[step, cell, 1, column] = _rounded(later[cell, column] * gates[column], like)
                later[cell, column] *= (float32(1) - gates[column]) * carried[step]


class Memory(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offered: Tensor, carried: Floats) -> Tensor:
        steps, cells, width = offered.shape[0], offered.shape[1], offered.shape[2] // 2
        states, out = np.empty((steps + 1, cells, width), float32), offered.new_empty(steps, cells, width)
        states[0] = 0
        ctx.offered, ctx.carried, ctx.states = _array(offered).reshape(steps, cells, 2, width), carried, states
        _remember(ctx.offered, carried, states, _array(out))
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        out = gradient.new_empty(ctx.offered.shape)
        _remember_backward(ctx.offered, ctx.carried, ctx.states, _array(gradient), _array(out))
        return out.flatten(2), None
