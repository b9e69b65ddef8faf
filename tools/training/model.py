"""The network of srccount_rt/localize/network.py, in PyTorch and over whole scenes at once.

Scenes are laid end to end along the step axis. The two operations that PyTorch is slow at are compiled with numba.
"""

from typing import Any

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor, nn

from srccount_rt._util.jit import compiled
from srccount_rt.localize.network import (
    BLOCK_REACHES,
    CELLS,
    LAYERS,
    LEAST_GATE,
    VOTE_REACH,
    VOTES,
    WIDTH,
    between_cells,
    gate,
)
from srccount_rt.localize.steering import Floats


@compiled
def _route(votes: Floats, azimuths_rad: Floats, steps: NDArray[np.int64], tally: Floats, forward: bool) -> None:
    """Add `votes` (patch, vote) to `tally` (step, cell, vote); or, backward, gather the tally's slopes into them."""
    for patch in range(len(votes)):
        left, right, share = between_cells(azimuths_rad[patch])
        for cell, part in ((left, float32(1) - share), (right, share)):
            if forward:
                for vote in range(VOTES):
                    tally[steps[patch], cell, vote] += part * votes[patch, vote]
            else:
                for vote in range(VOTES):
                    votes[patch, vote] += part * tally[steps[patch], cell, vote]


class _Tally(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, votes: Tensor, azimuths_rad: Floats, steps: NDArray[np.int64], length: int) -> Tensor:
        ctx.route, tally = (azimuths_rad, steps), torch.zeros(length, CELLS, VOTES)
        _route(votes.detach().numpy(), azimuths_rad, steps, tally.numpy(), True)
        return tally

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        azimuths_rad, steps = ctx.route
        votes = torch.zeros(len(steps), VOTES)
        _route(votes.numpy(), azimuths_rad, steps, slope.contiguous().numpy(), False)
        return votes, None, None, None


@compiled
def _remember(offered: Floats, carried: Floats, gates: Floats, states: Floats) -> None:
    """`states` (1 + step, cell, WIDTH) starts with zeros. `carried` (step,) is 0 where a scene begins afresh."""
    for step in range(len(offered)):
        before, after = states[step], states[step + 1]
        for cell in range(CELLS):
            for column in range(WIDTH):
                gates[step, cell, column] = gate(offered[step, cell, column])
            for column in range(WIDTH):
                kept = carried[step] * before[cell, column]
                after[cell, column] = kept + gates[step, cell, column] * (offered[step, cell, WIDTH + column] - kept)


@compiled
def _remember_slopes(offered: Floats, carried: Floats, gates: Floats, states: Floats, slope: Floats) -> None:
    """Overwrite `offered` with its slopes."""
    later = np.zeros((CELLS, WIDTH), float32)
    for step in range(len(offered) - 1, -1, -1):
        for cell in range(CELLS):
            for column in range(WIDTH):
                total, opening = later[cell, column] + slope[step, cell, column], gates[step, cell, column]
                change = offered[step, cell, WIDTH + column] - carried[step] * states[step, cell, column]
                gate_slope = (opening - float32(LEAST_GATE)) * (float32(1) - opening) / float32(1 - LEAST_GATE)
                offered[step, cell, column] = total * change * gate_slope
                offered[step, cell, WIDTH + column] = total * opening
                later[cell, column] = total * (float32(1) - opening) * carried[step]


class _Memory(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, offered: Tensor, carried: Floats) -> Tensor:
        gates, states = (
            np.empty((len(offered), CELLS, WIDTH), float32),
            np.empty((len(offered) + 1, CELLS, WIDTH), float32),
        )
        states[0] = 0
        ctx.arrays = offered.detach().to(torch.float32, copy=True).numpy(), carried, gates, states
        _remember(*ctx.arrays)
        return torch.from_numpy(states[1:]).to(offered.dtype)

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None]:
        _remember_slopes(*ctx.arrays, slope.float().contiguous().numpy())  # type: ignore[call-arg]
        return torch.from_numpy(ctx.arrays[0]).to(slope.dtype), None


def _with_neighbours(x: Tensor, each_side: int, stride: int) -> Tensor:
    return torch.cat([x.roll(-tap * stride, 1) if tap else x for tap in range(-each_side, each_side + 1)], -1)


def flattened(layers: nn.ModuleList) -> Floats:
    """Weights as the service stores them: for each layer its matrix (input, output), then its bias."""
    return torch.cat([part.detach().flatten() for layer in layers for part in (layer.weight.T, layer.bias)]).numpy()


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in LAYERS)
        with torch.no_grad():
            for layer in self.layers[:3]:
                layer.weight *= 2
            self.layers[2].bias -= 2  # few patches deserve a vote
            for layer in self.layers[6:-2:3]:
                layer.bias[:WIDTH] = torch.linspace(-4, 2, WIDTH)  # from long memories to none
            self.layers[-1].bias[:2] = -3

    def forward(
        self, features: Tensor, azimuths_rad: Floats, steps: NDArray[np.int64], carried: Floats
    ) -> tuple[Tensor, Tensor]:
        """The outputs (step, cell, 3), and each patch's logit of having the right azimuth."""
        layers = iter(self.layers)
        hidden = next(layers)(features).relu_()
        hidden = next(layers)(hidden).relu_()
        logits = next(layers)(hidden)
        tally = _Tally.apply(logits.sigmoid().float(), azimuths_rad, steps, len(carried))
        x = next(layers)(_with_neighbours(torch.log(1 + 4 * tally).to(logits.dtype), VOTE_REACH, 1)).relu()
        for reach in BLOCK_REACHES:
            largest = nn.functional.max_pool2d(x[None].permute(0, 3, 1, 2), (1, CELLS))[0, :, :, 0].T
            context = next(layers)(torch.cat([largest.relu(), x.mean(1)], -1))
            mixed = (next(layers)(_with_neighbours(x, 1, reach)) + context[:, None]).relu_()
            x = x + _Memory.apply(next(layers)(mixed), carried)
        hidden = next(layers)(x).relu()
        return next(layers)(hidden).float(), logits[:, 0].float()
