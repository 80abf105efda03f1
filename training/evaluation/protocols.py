"""Computes one method's figures on one labelled set. Figures that the labels cannot support are left out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.progress import Progress, Work
from catfm.vectors import centroids, nearest, permutation
from training.datasets.sets import CONTENT_WORDS, VectorSet
from training.datasets.triplets import Pool
from training.evaluation import metrics
from training.evaluation.metrics import Ranking, snapping_rate, split_queries
from training.settings import Data

Figures = dict[str, float]
Merge = Callable[[Tensor, Tensor], Tensor]

CATFM_DEPTHS, CSD_DEPTHS = (1, 10, 50), (1, 10, 100)
QUERY_SHARE, SPLITS = 0.2, 5
MERGES = 2000
MOST_CLUSTERS, MOST_CLUSTERED = 200, 10_000


@dataclass(frozen=True)
class Protocol:
    """The settings of an evaluation.

    `style` and `content` name the columns to score. `seen` lists the styles that the models were trained on.
    A set with more than `queries` rows uses a seeded sample of that many as queries, but all rows are
    searched.
    """

    style: str = "style"
    content: str = "content"
    seen: tuple[str, ...] = ()
    ratings: str = ""
    queries: int = 10_000
    seed: int = 0


@dataclass
class Result:
    """One method's figures and curves, by name."""

    figures: Figures = field(default_factory=dict)
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)


class Bench:
    """A labelled set, with the queries, splits and triplets on which every method is scored.

    `embed_text` returns raw text vectors in the set's space. It is None if the encoder cannot embed text.
    """

    def __init__(
        self, data: VectorSet, protocol: Protocol, embed_text: Callable[[Sequence[str]], Tensor] | None = None
    ) -> None:
        self.data, self.protocol, self.embed_text = data, protocol, embed_text
        for name in {protocol.style, protocol.content, protocol.ratings} - {"", "style", "content"}:
            if name not in data.labels:
                raise CatfmError(f"The data has no column {name!r}. It has {', '.join(data.labels)}.")
        self.columns = {"content": protocol.content, "style": protocol.style}
        every = {factor: data.ids(column) for factor, column in self.columns.items()}
        self.ids = {
            factor: ids
            for factor, ids in every.items()
            if ids.max() > 0 and ids[ids >= 0].bincount().max() > 1
        }
        if not self.ids:
            raise CatfmError(
                "The data has no labels to score. "
                "Use a folder STYLE/CONTENT.jpg, or a labels.csv with a style column."
            )
        self.order = permutation(len(data), protocol.seed)
        self.seen = self._seen_rows() if "style" in self.ids else None

    def sample(self, mask: Tensor, most: int | None = None) -> Tensor:
        """Return a seeded sample of the rows in `mask`: up to `most`, or else up to the protocol's `queries`."""
        return self.order[mask[self.order]][: most or self.protocol.queries]

    def _seen_rows(self) -> Tensor:
        """Return a mask (n,) of the rows whose style is seen. By default a seeded half of the styles are."""
        names = [_normalised(name) for name in self.data.names(self.protocol.style)]
        if self.protocol.seen:
            seen = torch.tensor([name in set(map(_normalised, self.protocol.seen)) for name in names])
            if seen.all() or not seen.any():
                raise CatfmError(
                    f"{'All' if seen.all() else 'None'} of the data's styles are listed as seen. "
                    "The open-set figures need both seen and unseen styles, so change the list."
                )
        else:
            seen = permutation(len(names), self.protocol.seed) < (len(names) + 1) // 2
        return seen[self.ids["style"]] & (self.ids["style"] >= 0)

    @cached_property
    def texts(self) -> dict[str, Tensor]:
        """The unit text vectors (labels, d) of each factor whose labels are words and not just numbers."""
        found = {}
        for factor, column in self.columns.items():
            described = CONTENT_WORDS if column == "content" and CONTENT_WORDS in self.data.labels else column
            words = dict(zip(self.data.column(column), self.data.column(described), strict=True))
            phrases = [words[name].replace("_", " ").replace("-", " ") for name in self.data.names(column)]
            numbered = len({phrase.rstrip("0123456789 ") for phrase in phrases}) < 2
            if self.embed_text and factor in self.ids and not numbered:
                template = "a picture of {}" if factor == "content" else "a picture in the style of {}"
                found[factor] = normalize(
                    self.embed_text([template.format(phrase) for phrase in phrases]).float()
                )
        return found

    def scoring(self, factor: str, vectors: Tensor, own_space: bool = True) -> Work[Result]:
        """Return the figures of one factor's vectors (n, d), which may be float16.

        `own_space` allows comparing them with text.
        """
        if factor not in self.ids:
            return Result()
        result = Result()
        ids = self.ids[factor]
        stages: dict[str, Callable[[], Figures]] = {
            "retrieval": lambda: self._retrieval(vectors, ids, result, factor),
            "clusters": lambda: self.clusters(vectors, ids),
        }
        if factor == "style":
            stages |= {
                "database": lambda: self._database(vectors, ids),
                "open set": lambda: self._open_set(vectors, ids, result),
                "ratings": lambda: self._ratings(vectors, ids),
            }
        if own_space and factor in self.texts:
            stages["zero-shot"] = lambda: self._zero_shot(vectors, factor)
        for number, (stage, figures) in enumerate(stages.items()):
            yield Progress(number / len(stages), f"{factor} {stage}")
            result.figures |= {f"{factor} {name}": value for name, value in figures().items()}
        return result

    def _retrieval(self, vectors: Tensor, ids: Tensor, result: Result, factor: str) -> Figures:
        repeated = (ids >= 0) & (ids[ids >= 0].bincount()[ids] > 1)
        ranking = Ranking.of(vectors, ids, self.sample(repeated), max(CATFM_DEPTHS))
        depths = range(1, ranking.hits.shape[1] + 1)
        result.curves[f"{factor.title()} retrieval"] = {
            "k": list(depths),
            "F1@k": [100 * ranking.f1(k) for k in depths],
        }
        measures = {"P": ranking.precision, "R": ranking.recall, "F1": ranking.f1}
        return {
            f"{name}@{k}": 100 * measure(k)
            for k in CATFM_DEPTHS
            if k in depths
            for name, measure in measures.items()
        }

    def clusters(self, vectors: Tensor, ids: Tensor) -> Figures:
        """Return the K-means scores and the silhouette, on a sample of the labels and rows."""
        chosen = permutation(int(ids.max()) + 1, self.protocol.seed)
        rows = self.sample(torch.isin(ids, chosen[:MOST_CLUSTERS]), MOST_CLUSTERED).sort().values
        # K-means is sensitive to rounding. Large sets are held in float16, so small ones are rounded to match.
        found = metrics.clustering(vectors[rows].half().float(), ids[rows])
        silhouette = metrics.silhouette(vectors[rows].float(), ids[rows])
        return {
            "NMI": 100 * found.nmi,
            "clustering accuracy": 100 * found.accuracy,
            "ARI": 100 * found.ari,
            "silhouette": silhouette,
        }

    def _splits(self, ids: Tensor) -> list[Tensor]:
        """Return masks of the query rows: one from the "split" column if it has queries, or seeded ones."""
        given = torch.tensor([label.casefold() == "query" for label in self.data.column("split")])
        if given.any():
            return [given]
        count = SPLITS if len(ids) <= self.protocol.queries else 1
        return [split_queries(ids, QUERY_SHARE, self.protocol.seed + n) for n in range(count)]

    def _database(self, vectors: Tensor, ids: Tensor) -> Figures:
        """Return StyleDecoupler's retrieval figures. Queries whose label is not in the database are dropped."""
        hits = []
        for is_query in self._splits(ids):
            database = ~is_query & (ids >= 0)
            queries = self.sample(is_query & torch.isin(ids, ids[database]))
            if not len(queries):
                raise CatfmError('No row whose split is "query" has a style that the other rows have too.')
            hits.append(Ranking.of(vectors, ids, queries, max(CSD_DEPTHS), database).hits)
        ranking = Ranking(torch.cat(hits))
        depths = [k for k in CSD_DEPTHS if k <= ranking.hits.shape[1]]
        figures = {f"database mAP@{k}": 100 * ranking.csd_map(k) for k in depths}
        return figures | {f"database R@{k}": 100 * ranking.recall(k) for k in depths[1:]}

    def _open_set(self, vectors: Tensor, ids: Tensor, result: Result) -> Figures:
        """Return the figures of unseen styles, and add the OSCR curve to `result`.

        Half of each seen style's pictures give its centroid. The rest are classified by the nearest centroid.
        """
        assert self.seen is not None
        unseen = self.sample(~self.seen & (ids >= 0))
        tested = split_queries(ids, 0.5, self.protocol.seed)
        enrolled = self.seen & ~tested
        known = self.sample(self.seen & tested)
        if not len(known) or not len(unseen):
            return {}
        classes, enrolled_ids = ids[enrolled].unique(return_inverse=True)
        means = centroids(vectors, torch.full_like(ids, -1).masked_scatter(enrolled, enrolled_ids))
        of_known, of_unseen = (
            (normalize(vectors[rows].float()) @ means.T).max(dim=1) for rows in (known, unseen)
        )
        curve = metrics.open_set(of_known.values, classes[of_known.indices] == ids[known], of_unseen.values)
        result.curves["OSCR"] = {
            "false positive rate": curve.false_positive_rate,
            "correct classification rate": curve.correct_rate,
        }
        ranking = Ranking.of(vectors, ids, unseen, max(CATFM_DEPTHS))
        figures = {f"unseen F1@{k}": 100 * ranking.f1(k) for k in CATFM_DEPTHS if k <= ranking.hits.shape[1]}
        return figures | {
            "snapping rate": 100 * snapping_rate(vectors, self.seen, unseen, ids >= 0),
            "AUOSCR": curve.area,
        }

    def _ratings(self, vectors: Tensor, ids: Tensor) -> Figures:
        """Return the Spearman correlation between style scores and the ratings column.

        Rated rows are imitations. Each is scored by its cosine to the centroid of its style's unrated
        pictures.
        """
        if not self.protocol.ratings:
            return {}
        try:
            ratings = torch.tensor(
                [float(text.replace(",", ".") or "nan") for text in self.data.column(self.protocol.ratings)]
            )
        except ValueError as error:
            raise CatfmError(f"The column {self.protocol.ratings} must hold numbers ({error}).") from error
        originals = ratings.isnan() & (ids >= 0)
        rated = ~ratings.isnan() & torch.isin(ids, ids[originals])
        if len(ratings[rated].unique()) < 2:
            raise CatfmError(
                f"Leave {self.protocol.ratings} empty for each style's reference pictures, and give "
                "the others differing ratings."
            )
        scores = torch.cosine_similarity(
            vectors[rated].float(), centroids(vectors, ids.where(originals, -1))[ids[rated]]
        )
        from scipy.stats import spearmanr

        return {"rating correlation": float(spearmanr(scores, ratings[rated]).statistic)}

    def _zero_shot(self, vectors: Tensor, factor: str) -> Figures:
        rows = self.sample(self.ids[factor] >= 0)
        named = nearest(vectors[rows], self.texts[factor], 1)[1][:, 0]
        figures = {"zero-shot accuracy": 100 * float((named == self.ids[factor][rows]).float().mean())}
        figures["text similarity"] = self._text_similarity(vectors[rows], rows, factor)
        if factor == "style" and "content" in self.texts:
            figures["similarity to content text"] = self._text_similarity(vectors[rows], rows, "content")
        return figures

    def _text_similarity(self, vectors: Tensor, rows: Tensor, factor: str) -> float:
        ids = self.ids[factor][rows]
        return float(torch.cosine_similarity(vectors.float(), self.texts[factor][ids])[ids >= 0].mean())

    def separation(self, content: Tensor, style: Tensor) -> Figures:
        """Return the silhouette of the content vectors, as one cluster, against the style vectors."""
        groups = torch.arange(2).repeat_interleave(len(content))
        return {"content-style silhouette": metrics.silhouette(torch.cat([content, style]).float(), groups)}

    @cached_property
    def _triplets(self) -> tuple[Tensor, Tensor, Tensor] | None:
        """The rows of the content references, style references and targets on which merges are scored."""
        if len(self.ids) < 2:
            return None
        labels: dict[str, Any] = {factor: self.data.column(column) for factor, column in self.columns.items()}
        pool = Pool(Data("data"), VectorSet(self.data.encoder, self.data.vectors, labels), 0, 0)
        whole = self.sample((pool.same_content.count > 0) & (pool.same_style.count > 0), MERGES)
        if len(whole) < 2:
            return None
        rows = whole[torch.arange(MERGES) % len(whole)]
        generator = torch.Generator().manual_seed(self.protocol.seed)
        return pool.same_content.draw(rows, generator), pool.same_style.draw(rows, generator), rows

    def merges(self, merge: Merge) -> Figures:
        """Return the figures of a merge function, or none if the set has no triplets.

        A merge counts for top-1 if its nearest picture has both labels right. Its two inputs are candidates
        too.
        """
        if not self._triplets:
            return {}
        a, b, rows = self._triplets
        return self.merged(merge(self.data.vectors[a].float(), self.data.vectors[b].float()), rows)

    def targets(self, pairs: Tensor) -> Tensor:
        """Return, for each pair of rows (m, 2), a row with the first's content and the second's style, or -1."""
        if len(self.ids) < 2:
            raise CatfmError("Merges are scored on data that has both content and style labels.")
        content, style = (self.ids[factor].tolist() for factor in HALVES)
        cells = {cell: row for row, cell in enumerate(zip(content, style, strict=True)) if min(cell) >= 0}
        return torch.tensor([cells.get((content[a], style[b]), -1) for a, b in pairs.tolist()])

    def merged(self, merged: Tensor, rows: Tensor) -> Figures:
        """Return the figures of merges (m, d) whose true pictures are `rows`."""
        vectors, wanted = self.data.vectors, self.data.vectors[rows].float()
        if merged.shape != wanted.shape:
            raise CatfmError(
                f"The merges have the shape {tuple(merged.shape)}, and must have {tuple(wanted.shape)}."
            )
        found, centre = nearest(merged, vectors, 1)[1][:, 0], vectors.mean(dim=0, dtype=torch.float32)
        hits = {factor: ids[found] == ids[rows] for factor, ids in self.ids.items()}
        return {
            "merge top-1": 100 * float((hits["content"] & hits["style"]).float().mean()),
            **{f"merge {factor} top-1": 100 * float(hit.float().mean()) for factor, hit in hits.items()},
            "merge cosine": float(torch.cosine_similarity(merged, wanted).mean()),
            "merge cosine, centred": float(torch.cosine_similarity(merged - centre, wanted - centre).mean()),
            "merge Fréchet distance": metrics.frechet_distance(merged, wanted),
            **{
                f"merge {factor} text similarity": self._text_similarity(merged, rows, factor)
                for factor in self.texts
            },
        }


def _normalised(label: str) -> str:
    return " ".join(label.replace("_", " ").split()).casefold()
