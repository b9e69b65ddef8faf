"""The network of srccount_rt/localize/network.py, in PyTorch and over whole scenes at once.

Scenes are laid end to end along the step axis.
"""

import numpy as np
import torch
from torch import Tensor, nn

from srccount_rt.localize.cells import Cells
from srccount_rt.localize.network import OFFSET, shapes_for
from srccount_rt.localize.weights import Floats, Shapes

from .operations import Gather, Memory, Pool, Tally
from .targets import Batch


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

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The outputs (step, cell, output), and the logit of each patch's trust."""
        layers, cells = self.layers, self.cells
        logits = layers["votes"](layers["patch2"](layers["patch1"](torch.from_numpy(batch.features)).relu_()).relu_())
        tally = Gather.apply(torch.log1p(4 * Tally.apply(logits.float().sigmoid(), batch)).to(logits), cells.vote_taps)
        by_votes, by_place = layers["tally"].weight.split([tally.shape[2], cells.places.shape[1]], 1)
        x = nn.functional.linear(tally, by_votes)
        x = x.add_(nn.functional.linear(torch.from_numpy(cells.places), by_place, layers["tally"].bias)).relu_()
        for block, taps in enumerate(cells.block_taps, 1):
            context = layers[f"context{block}"](Pool.apply(x)) + layers[f"mixer{block}"].bias.to(x)
            mixed = nn.functional.linear(Gather.apply(x, taps), layers[f"mixer{block}"].weight)
            x = x + Memory.apply(layers[f"memory{block}"](mixed.add_(context[:, None]).relu_()), batch.carried)
        return layers["outputs"](layers["head"](x).relu_()).float(), logits[:, 0].float()
