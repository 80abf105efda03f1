"""Cosine geometry on rows of vectors. Large sets are read in blocks, so memory never grows with their square."""

from collections.abc import Iterator, Sequence
from itertools import islice

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.progress import Progress, Work

BLOCK = 4096
PAIRS_AT_ONCE = 2**25

MOST_EXACT = 10_000
# Past that, pictures are sorted into cells of about this many, and each is looked for in its nearest few.
CELL, CELLS_EACH = 400, 4


def permutation(count: int, seed: int = 0) -> Tensor:
    """Return the numbers from 0 to `count` - 1, in an order that depends only on `seed`."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))


def sums_by_label(vectors: Tensor, labels: Tensor, as_units: bool = False) -> Tensor:
    """Return the sum of each label's vectors, as (labels, d). Rows labelled -1 are left out."""
    sums = torch.zeros(int(labels.max()) + 2, vectors.shape[1])
    for rows, ids in zip(vectors.split(BLOCK), labels.split(BLOCK), strict=True):
        sums.index_add_(0, ids + 1, normalize(rows.float()) if as_units else rows.float())
    return sums[1:]


def centroids(vectors: Tensor, labels: Tensor) -> Tensor:
    """Return each label's mean direction, as (labels, d)."""
    return normalize(sums_by_label(vectors, labels, as_units=True))


def nearest(
    queries: Tensor, gallery: Tensor, k: int, own: Tensor | None = None, among: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the cosines and the numbers (queries, k) of the rows of `gallery` nearest to each query, nearest first.

    `own` gives each query's own row in the gallery, which is left out. Only rows in the mask `among` are candidates.
    """
    rows = torch.arange(len(gallery)) if among is None else among.nonzero()[:, 0]
    k = min(k, len(rows) if own is None else len(rows) - 1)
    queries = normalize(queries.float())
    best, found = torch.full((len(queries), k), -torch.inf), torch.zeros(len(queries), k, dtype=torch.long)
    for piece in rows.split(4 * BLOCK):
        units = normalize(gallery[piece].float())
        for asked in torch.arange(len(queries)).split(max(1, PAIRS_AT_ONCE // len(piece))):
            similarity = queries[asked] @ units.T
            if own is not None:
                similarity.masked_fill_(own[asked, None] == piece, -torch.inf)
            top = similarity.topk(min(k, len(piece)))
            best[asked], order = torch.cat([best[asked], top.values], dim=1).topk(k)
            found[asked] = torch.cat([found[asked], piece[top.indices]], dim=1).gather(1, order)
    return best, found


def top_rows(units: Tensor, query: Tensor, count: int) -> list[tuple[int, float]]:
    """Return the rows of `units` (n, d, float16) that are nearest to `query` (d,), with their cosines."""
    return list(islice(ranked_rows([units], query, count), count))


def ranked_rows(
    parts: Sequence[Tensor], query: Tensor, first: int, rows: Sequence[int] | None = None
) -> Iterator[tuple[int, float]]:
    """Yield every row, or each of `rows`, with its cosine to `query`, nearest first.

    A row's vector is its `parts` (n, dᵢ, float16) end to end, and all rows have one length. A search is bound by
    memory, so it scans once in half precision. Shortlists are then ranked exactly, starting with the `first` nearest.
    """
    query = normalize(query.float(), dim=0)
    pieces = query.half().split([part.shape[1] for part in parts])
    rough = torch.stack(list(map(torch.mv, parts, pieces))).float().sum(dim=0)
    allowed = torch.arange(len(rough)) if rows is None else torch.tensor(rows)
    rough = rough[allowed]
    given: set[int] = set()
    while len(given) < len(rough):
        count = first + 4 * len(given)
        shortlist = allowed[rough.topk(min(2 * count + 64, len(rough))).indices].sort().values
        vectors = torch.cat([part[shortlist] for part in parts], dim=1).float()
        exact = (normalize(vectors) @ query).clamp(-1, 1)
        best = exact.argsort(descending=True, stable=True)[:count]
        hits = zip(shortlist[best].tolist(), exact[best].tolist(), strict=True)
        yield from (hit for hit in hits if hit[0] not in given)
        given.update(shortlist[best].tolist())


def nearest_others(units: Tensor, count: int) -> Work[tuple[Tensor, Tensor]]:
    """Return the cosines and rows (n, count) of each unit vector's nearest others, nearest first.

    If there are fewer than `count` others, the remaining cosines are -2.
    """
    everyone = torch.arange(len(units))
    cosines = torch.full((len(units), count), -2.0)
    rows = everyone[:, None].repeat(1, count)
    cells = _cells(units) if len(units) > MOST_EXACT else torch.zeros(len(units), 1, dtype=torch.long)
    last = cells.max() + 1
    for cell in cells[:, 0].unique():
        near = (cells == cell).any(dim=1)
        for block in everyone[cells[:, 0] == cell].split(BLOCK):
            yield Progress(float(cell / last), "Comparing the pictures")
            best, found = nearest(units[block], units, count, block, near)
            cosines[block, : best.shape[1]], rows[block, : best.shape[1]] = best, found
    return cosines, rows


def _cells(units: Tensor) -> Tensor:
    """Split the vectors into k-means cells, and return each one's nearest cells (n, `CELLS_EACH`)."""
    from sklearn.cluster import KMeans

    sample = units[permutation(len(units))[:MOST_EXACT]].float()
    count = max(CELLS_EACH, min(len(units) // CELL, len(sample) // 10))
    means = KMeans(count, init="random", n_init=1, max_iter=8, random_state=0).fit(sample).cluster_centers_
    return torch.cat([nearest(block, torch.from_numpy(means), CELLS_EACH)[1] for block in units.split(BLOCK)])
