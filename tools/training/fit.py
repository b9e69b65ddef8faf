"""Fit the network to the examples, saving as it goes."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from srccount_rt.localize.cells import Cells
from srccount_rt.localize.network import OFFSET

from .examples import Example
from .model import Network
from .targets import Batch, batch_of

BATCH_SCENES = 4
UNSEEN_SCENES = 100
SAVE_EVERY = 500
HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()  # twice as fast where the processor has it, else far slower


def optimisers_for(named: nn.ModuleDict, rate: float) -> list[torch.optim.Optimizer]:
    """Muon for the hidden matrices, where it needs far fewer updates than Adam; Adam for the rest."""
    layers = list(named.values())
    hidden = [layer.weight for layer in layers[:-1]]
    rest = [layers[-1].weight, *(layer.bias for layer in layers)]
    return [
        torch.optim.Muon(hidden, rate, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.Adam(rest, rate, betas=(0.9, 0.99)),
    ]


def descend(optimisers: list[torch.optim.Optimizer], loss: Tensor, progress: float) -> None:
    """One update. The rate warms up, then falls in a straight line to nothing as `progress` goes from 0 to 1."""
    loss.backward()
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    nn.utils.clip_grad_norm_([parameter for group in groups for parameter in group["params"]], 0.1)
    for optimiser in optimisers:
        optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * min(100 * progress + 0.01, 1 - progress)
        optimiser.step()
        optimiser.zero_grad()


def losses(network: Network, batch: Batch) -> Tensor:
    """For speaking, having spoken, the offset and the patches."""
    with torch.autocast("cpu", enabled=HAS_BFLOAT16):
        outputs, patch_logits = network(batch)
    targets, importance = torch.from_numpy(batch.targets), torch.from_numpy(batch.importance)
    entropy = nn.functional.binary_cross_entropy_with_logits
    chances = entropy(outputs[..., :OFFSET], targets[..., :OFFSET], importance[..., :OFFSET], reduction="none")
    offsets = nn.functional.smooth_l1_loss(outputs[..., OFFSET:], targets[..., OFFSET:], beta=0.1, reduction="none")
    patches = entropy(patch_logits, torch.from_numpy(batch.right_patches), reduction="sum") / (len(patch_logits) + 1)
    offsets = (offsets * importance[..., OFFSET:]).sum(2).mean()
    return torch.stack([*chances.mean((0, 1)), 0.3 * offsets, 0.03 * patches])


def _draw(rng: np.random.Generator, cells: Cells, examples: Sequence[Example]) -> Batch:
    chosen = [examples[index] for index in rng.integers(len(examples), size=BATCH_SCENES)]
    if rng.random() < 0.12:  # one scene several times over, so that memories stay sound far beyond a scene's length
        chosen[1:] = [Example(*(np.concatenate(3 * [part]) for part in chosen[1]))]
    return batch_of(rng, cells, chosen)


def new_network(cells: Cells, seed: int) -> Network:
    torch.set_num_threads(1)  # the layers are too small to share, and this way a run repeats
    torch.manual_seed(seed)
    return Network(cells)


def fit_network(
    network: Network, examples: Sequence[Example], updates: int, rate: float, seed: int, checkpoint: Path
) -> None:
    """Train, or go on from `checkpoint`. The first examples are held back, to print losses on."""
    unseen, examples = examples[:UNSEEN_SCENES], examples[UNSEEN_SCENES:]
    optimisers, done = optimisers_for(network.layers, rate), 0
    if checkpoint.exists():
        done, *states = torch.load(checkpoint)
        for part, state in zip([network, *optimisers], states, strict=True):
            part.load_state_dict(state)
    began_s = time.monotonic()
    for update in range(done, updates):
        batch = _draw(np.random.default_rng([seed, update]), network.cells, examples)
        descend(optimisers, losses(network, batch).sum(), update / updates)
        if (update + 1) % SAVE_EVERY == 0 or update + 1 == updates:
            torch.save(
                [update + 1, *(part.state_dict() for part in [network, *optimisers])], checkpoint.with_suffix(".part")
            )
            checkpoint.with_suffix(".part").replace(checkpoint)
        if (update + 1) % (4 * SAVE_EVERY) == 0 or update + 1 == updates:
            with torch.no_grad():
                rng = np.random.default_rng(seed)
                mean = torch.stack(
                    [losses(network, batch_of(rng, network.cells, [example])) for example in unseen]
                ).mean(0)
            print(
                f"{checkpoint.stem}: update {update + 1} of {updates}, {time.monotonic() - began_s:.0f} s:",
                mean.numpy().round(4),
                flush=True,
            )
