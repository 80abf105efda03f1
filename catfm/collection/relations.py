"""How a collection's styles, or artists, relate to one another."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.errors import CatfmError
from catfm.limits import MAX_RELATED
from catfm.storage.atomic import replacing
from catfm.storage.locations import expand
from catfm.storage.outputs import check_target
from catfm.storage.tables import save_table


@dataclass(frozen=True)
class Relations:
    """The cosines `similarity` (n, n) between labels' centroids. `names` is ordered so that similar labels are
    adjacent.
    """

    names: list[str]
    similarity: Tensor

    @classmethod
    def of(cls, units: Tensor, labels: Sequence[str]) -> "Relations":
        """Compute the relations from descriptors (m, d) and their labels. The `MAX_RELATED` most frequent labels
        are kept.

        The centroids' mean is subtracted first, or every pair would look alike.
        """
        # SciPy is slow to import, and the page starts without it.
        from scipy.cluster.hierarchy import leaves_list, linkage
        from scipy.spatial.distance import squareform

        names = sorted(name for name, _ in Counter(filter(None, labels)).most_common(MAX_RELATED))
        if len(names) < 3:
            raise CatfmError(
                "Relations need at least three different labels. Choose another column or collection."
            )
        numbers = {name: number for number, name in enumerate(names)}
        ids = torch.tensor([numbers.get(label, len(names)) for label in labels])
        sums = torch.zeros(len(names) + 1, units.shape[1])
        for rows, block in zip(ids.split(4096), units.split(4096), strict=True):
            sums.index_add_(0, rows, normalize(block.float()))
        centroids = normalize(sums[:-1])
        centred = normalize(centroids - centroids.mean(dim=0))
        similarity = (centred @ centred.T).clamp(-1, 1)
        distances = squareform((1 - similarity).double().numpy(), checks=False)
        order = leaves_list(linkage(distances, "average", optimal_ordering=True)).tolist()
        return cls([names[row] for row in order], similarity[order][:, order])

    def nearest(self, count: int = 3) -> dict[str, list[tuple[str, float]]]:
        """Return each label's most similar other labels, with their cosines."""
        best = self.similarity.clone().fill_diagonal_(-2).topk(min(count, len(self.names) - 1))
        return {
            name: [(self.names[row], cosine) for row, cosine in zip(rows, cosines, strict=True)]
            for name, rows, cosines in zip(
                self.names, best.indices.tolist(), best.values.tolist(), strict=True
            )
        }

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Save the numbers as .csv, or the heat map as a self-contained .html file."""
        check_target(path := expand(path), (".html", ".csv"))
        if path.suffix.lower() == ".csv":
            rows = zip(self.names, self.similarity.double().round(decimals=4).tolist(), strict=True)
            return save_table(["", *self.names], ([name, *row] for name, row in rows), path)
        from plotly.io import write_html

        with replacing(path) as draft:
            write_html(self.figure(), draft)
        return path

    def figure(self) -> dict[str, Any]:
        """Return the heat map as a Plotly figure's dictionary."""
        names = [escape(name, quote=False) for name in self.names]
        heat_map = {
            "type": "heatmap",
            "z": self.similarity.double().round(decimals=3).tolist(),
            "x": names,
            "y": names,
            "colorscale": [[0, "#2166ac"], [0.5, "#f7f7f7"], [1, "#b2182b"]],
            "zmin": -1,
            "zmax": 1,
            "hovertemplate": "%{y}<br>%{x}<br>%{z:.2f}<extra></extra>",
        }
        axis = {"type": "category", "automargin": True, "tickfont": {"size": 11}}
        layout = {
            "xaxis": axis | {"tickangle": -60},
            "yaxis": axis | {"autorange": "reversed"},
            "height": min(1100, 300 + 15 * len(names)),
            "margin": {"t": 10, "r": 10},
        }
        return {"data": [heat_map], "layout": layout}
