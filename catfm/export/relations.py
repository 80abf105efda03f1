"""How a collection's styles, or artists, relate to one another."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.errors import CatfmError
from catfm.export.sheets import Findings, text_table
from catfm.limits import MAX_RELATED
from catfm.vectors import centroids


class Relations(Findings[str]):
    """The cosines `similarity` (n, n) between the centroids of `names`, in which similar labels are adjacent."""

    def __init__(self, units: Tensor, labels: Sequence[str], column: str = "style") -> None:
        """Relate the `MAX_RELATED` most frequent labels of descriptors (m, d)."""
        # SciPy is slow to import, and the page starts without it.
        from scipy.cluster.hierarchy import leaves_list, linkage
        from scipy.spatial.distance import squareform

        names = sorted(name for name, _ in Counter(filter(None, labels)).most_common(MAX_RELATED))
        if len(names) < 3:
            raise CatfmError(
                "Relations need at least three different labels. Choose another column or collection."
            )
        numbers = {name: number for number, name in enumerate(names)}
        means = centroids(units, torch.tensor([numbers.get(label, -1) for label in labels]))
        centred = normalize(means - means.mean(dim=0))  # Otherwise every pair would look alike.
        similarity = (centred @ centred.T).clamp(-1, 1)
        distances = squareform((1 - similarity).double().numpy(), checks=False)
        order = leaves_list(linkage(distances, "average", optimal_ordering=True)).tolist()
        self.names, self.similarity = [names[row] for row in order], similarity[order][:, order]

        cosines, nearest = self.similarity.double().round(decimals=4).tolist(), self.nearest().items()
        rows = [[name, *row] for name, row in zip(self.names, cosines, strict=True)]
        data = {name: [{"label": n, "similarity": round(c, 4)} for n, c in near] for name, near in nearest}
        lines = ([name, ", ".join(f"{n} ({c:.2f})" for n, c in near)] for name, near in nearest)
        super().__init__(
            self.names, "", "", ["", *self.names], rows, [], data, text_table([column, "nearest"], lines)
        )

    def nearest(self, count: int = 3) -> dict[str, list[tuple[str, float]]]:
        """Return each label's most similar other labels, with their cosines."""
        best = self.similarity.clone().fill_diagonal_(-2).topk(min(count, len(self.names) - 1))
        return {
            name: [(self.names[row], float(cosine)) for cosine, row in zip(*near, strict=True)]
            for name, *near in zip(self.names, *best, strict=True)
        }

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

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.text)}</pre>"

    def _page(self, most: int) -> str:
        from plotly.io import to_html

        return str(to_html(self.figure()))
