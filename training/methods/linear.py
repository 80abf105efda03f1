"""The closed-form linear map: a baseline, and where the compact flow starts.

A vector is taken to be mean + content + style + noise, with covariances C, S and E. With
T = C + S + E + ridge x (mean eigenvalue) x I, its content is (z - mean) T⁻¹ C and its style (z - mean) T⁻¹ S.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from catfm.vectors import BLOCK, sums_by_label

SWEEPS = 8


@dataclass(frozen=True)
class Scatter:
    """The covariances of content, style and noise, each (d, d)."""

    content: Tensor
    style: Tensor
    noise: Tensor


def effects(vectors: Tensor, content: Tensor, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Fit vectors = mean + of_content[content] + of_style[style] by alternating least squares.

    `vectors` is (n, d) and the labels are (n,). The grid of contents and styles may have holes. Returns the
    mean (d,) and the two tables (labels + 1, d). Each table ends in a row of zeros, for the unknown label -1.
    """
    sums = [sums_by_label(vectors, ids + 1).roll(-1, 0) for ids in (content, style)]
    mean = sums[0].sum(dim=0) / len(vectors)
    # cells[c, s] counts the rows with both labels, so the sweeps never touch the vectors again.
    pairs = torch.stack([ids % len(total) for ids, total in zip((content, style), sums, strict=True)])
    cells = torch.sparse_coo_tensor(
        pairs, torch.ones(len(vectors)), (len(sums[0]), len(sums[1])), check_invariants=True
    ).coalesce()
    counts = [
        torch.bincount(row, minlength=len(total))[:, None] for row, total in zip(pairs, sums, strict=True)
    ]
    tables = [torch.zeros_like(total) for total in sums]
    for _ in range(SWEEPS):
        for factor, crossing in enumerate((cells, cells.t())):
            residual = sums[factor] - counts[factor] * mean - crossing @ tables[1 - factor]
            tables[factor] = residual / counts[factor].clamp_min(1)
            tables[factor][-1] = 0
    return mean, tables[0], tables[1]


def scatter(vectors: Tensor, content: Tensor, style: Tensor) -> Scatter:
    """Return the covariances of the content effects, the style effects and the residuals of `effects`."""
    mean, of_content, of_style = effects(vectors, content, style)
    noise = torch.zeros(len(mean), len(mean))
    for rows, c, s in zip(*(tensor.split(BLOCK) for tensor in (vectors, content, style)), strict=True):
        rest = rows.float() - mean - of_content[c] - of_style[s]
        noise += rest.T @ rest
    between = [table.T @ table / max(1, len(table) - 1) for table in (of_content, of_style)]
    return Scatter(between[0], between[1], noise / len(vectors))


def linear_map(total: Scatter, ridge: float) -> Tensor:
    """Return the (2d, d) matrix that maps a centred vector to its content, followed by its style."""
    factors = torch.cat([total.content, total.style], dim=1).double()
    return torch.linalg.solve(whole_covariance(total, ridge), factors).T.float().contiguous()


def whole_covariance(total: Scatter, ridge: float) -> Tensor:
    """Return the covariance T, in double precision."""
    whole = (total.content + total.style + total.noise).double()
    return whole + (ridge * whole.diagonal().mean() + 1e-9) * torch.eye(len(whole))
