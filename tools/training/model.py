"""The network of srccount_rt/localize/network.py, in PyTorch and over whole scenes at once.

Scenes are laid end to end along the step axis. The operations that PyTorch is slow at are compiled with numba.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor, nn

from srccount_rt._util.jit import compiled
from srccount_rt.localize.cells import Cells, Indices
from srccount_rt.localize.network import LEAST_GATE, OFFSET, VOTES, gate, shapes_for
from srccount_rt.localize.weights import Floats, Shapes

from .targets import Batch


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


class _Tally(torch.autograd.Function):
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
def _scatter(gathered: Floats, taps: Indices) -> Floats:
    """The gradient (step, cell, column) from that of each cell's taps (step, cell, tap, column)."""
    out = np.zeros((len(gathered), len(taps), gathered.shape[3]), float32)
    for step in range(len(gathered)):
        for cell in range(len(taps)):
            for tap in range(taps.shape[1]):
                source = np.uint64(taps[cell, tap])
                for column in range(gathered.shape[3]):
                    out[step, source, column] += gathered[step, cell, tap, column]
    return out


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, taps: Indices) -> Tensor:
        ctx.taps = taps
        return torch.from_numpy(x.detach().numpy().take(taps, axis=1)).flatten(2)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        by_tap = gradient.contiguous().numpy().reshape(len(gradient), *ctx.taps.shape, -1)
        return torch.from_numpy(_scatter(by_tap, ctx.taps)), None


@compiled
def _remember(offered: Floats, carried: Floats, gates: Floats, states: Floats) -> None:
    """offered: (step, cell, [gate, value], column). `states` (1 + step, cell, column) starts with zeros."""
    steps, cells, width = gates.shape
    for step in range(steps):
        before, after = states[step], states[step + 1]
        for cell in range(cells):
            for column in range(width):
                gates[step, cell, column] = gate(offered[step, cell, 0, column])
            for column in range(width):
                kept = carried[step] * before[cell, column]
                after[cell, column] = kept + gates[step, cell, column] * (offered[step, cell, 1, column] - kept)


@compiled
def _remember_backward(offered: Floats, carried: Floats, gates: Floats, states: Floats, gradient: Floats) -> Floats:
    """The gradient of `offered`."""
    steps, cells, width = gates.shape
    later, out = np.zeros((cells, width), float32), np.empty(offered.shape, float32)
    for step in range(steps - 1, -1, -1):
        for cell in range(cells):
            for column in range(width):
                total, opening = later[cell, column] + gradient[step, cell, column], gates[step, cell, column]
                change = offered[step, cell, 1, column] - carried[step] * states[step, cell, column]
                by_logit = (opening - float32(LEAST_GATE)) * (float32(1) - opening) / float32(1 - LEAST_GATE)
                out[step, cell, 0, column], out[step, cell, 1, column] = total * change * by_logit, total * opening
                later[cell, column] = total * (float32(1) - opening) * carried[step]
    return out


class _Memory(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offered: Tensor, carried: Floats) -> Tensor:
        steps, cells, width = offered.shape[0], offered.shape[1], offered.shape[2] // 2
        gates, states = np.empty((steps, cells, width), float32), np.empty((steps + 1, cells, width), float32)
        states[0] = 0
        ctx.arrays = offered.detach().numpy().reshape(steps, cells, 2, width), carried, gates, states
        _remember(*ctx.arrays)
        return torch.from_numpy(states[1:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        offered, carried, gates, states = ctx.arrays
        by_offered = _remember_backward(offered, carried, gates, states, gradient.contiguous().numpy())
        return torch.from_numpy(by_offered).flatten(2), None


def linear_layers(shapes: Shapes) -> nn.ModuleDict:
    return nn.ModuleDict({name: nn.Linear(*shape) for name, shape in shapes.items()})


def tensors_of(layers: nn.ModuleDict) -> dict[str, Floats]:
    """As a weights file holds them."""
    return {name: np.ascontiguousarray(tensor.numpy().T) for name, tensor in layers.state_dict().items()}


class Network(nn.Module):
    def __init__(self, cells: Cells) -> None:
        super().__init__()
        self.cells, self.layers = cells, linear_layers(shapes_for(cells))
        with torch.no_grad():
            for name, layer in self.layers.items():
                if name in ("patch1", "patch2", "votes"):
                    layer.weight *= 2
                if name.startswith("memory"):
                    layer.bias[: layer.in_features] = torch.linspace(-4, 2, layer.in_features)  # long memories to none
            self.layers["votes"].bias -= 2  # few patches deserve a vote
            self.layers["outputs"].bias[:OFFSET] = -3

    def start_from(self, file: Path, names: Iterable[str]) -> None:
        """Take these layers from a weights file."""
        with np.load(file) as stored:
            for name in names:
                self.layers[name].load_state_dict(
                    {part: torch.tensor(stored[f"{name}.{part}"].T) for part in ("weight", "bias")}
                )

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The outputs (step, cell, output), and the logit of each patch's trust."""
        layers, cells = self.layers, self.cells
        logits = layers["votes"](layers["patch2"](layers["patch1"](torch.from_numpy(batch.features)).relu_()).relu_())
        tally = _Gather.apply(torch.log1p(4 * _Tally.apply(logits.sigmoid(), batch)), cells.vote_taps)
        by_votes, by_place = layers["tally"].weight.split([tally.shape[2], cells.places.shape[1]], 1)
        x = (tally @ by_votes.T + (torch.from_numpy(cells.places) @ by_place.T + layers["tally"].bias)).relu_()
        for block, taps in enumerate(cells.block_taps, 1):
            largest = nn.functional.max_pool2d(x[None].permute(0, 3, 1, 2), (1, len(taps)))[0, :, :, 0].T
            context = layers[f"context{block}"](torch.cat([largest.relu(), x.mean(1)], -1))
            mixed = (layers[f"mixer{block}"](_Gather.apply(x, taps)) + context[:, None]).relu_()
            x = x + _Memory.apply(layers[f"memory{block}"](mixed), batch.carried)
        return layers["outputs"](layers["head"](x).relu_()), logits[:, 0]
