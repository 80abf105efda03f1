"""Fits the probe that tells a subject's patches from the ground's. It needs no drawn masks."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import pad

from catfm.actions.subject import smoothed, tokens
from catfm.encoders import Encoder
from catfm.pictures.reading import read_picture

SIDE, ROUNDS, RIDGE, THRESHOLD = 336, 4, 3e-4, 0.4


def fit_probe(paths: Sequence[Path], dino: Encoder) -> Tensor:
    """Return the probe's weights and then its bias (d + 1,).

    The first labels say where DINOv2's class token attends. Each later round is labelled by the probe before it.
    """
    attention = dino.load().picture_module.network.encoder.layer[-1].attention  # type: ignore[union-attr, index]
    attended = []

    def note(module: torch.nn.Module, given: tuple[Tensor, ...]) -> None:
        queries, keys = (
            each(given[0][0]).unflatten(1, (-1, 64)) for each in (attention.q_proj, attention.k_proj)
        )
        attended.append(((queries[0] * keys[1:]).sum(dim=2) / 8).softmax(dim=0).mean(dim=1).log().cpu())

    with attention.register_forward_pre_hook(note):
        patches = torch.stack([tokens(read_picture(path).resize((SIDE, SIDE)), dino)[1:] for path in paths])
    rows, scores = pad(patches, (0, 1), value=1).flatten(0, 1), torch.stack(attended)
    gram = rows.T @ rows + RIDGE * len(rows) * torch.eye(rows.shape[1])
    for _ in range(ROUNDS):
        scores = torch.stack(list(map(smoothed, scores, patches)))
        low, high = scores.quantile(torch.tensor([0.05, 0.97]), dim=1, keepdim=True)
        labels = torch.where(scores > torch.lerp(low, high, THRESHOLD), 1.0, -1.0)
        probe = torch.linalg.solve(gram, rows.T @ labels.flatten())
        scores = (rows @ probe).view_as(scores)
    return probe
