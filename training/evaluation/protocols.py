"""One method's figures on one labelled set. What the labels cannot support is left out."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from scipy.stats import spearmanr
from torch import Tensor
from torch.nn.functional import normalize

from catfm.errors import CatfmError
from catfm.progress import Progress, complete
from training.datasets.sets import CONTENT_WORDS, VectorSet
from training.datasets.triplets import Pool
from training.evaluation import metrics
from training.evaluation.retrieval import Ranking, centroids, nearest, snapping_rate, split_queries
from training.recipe import Data

Figures = dict[str, float]
Merge = Callable[[Tensor, Tensor], Tensor]

CATFM_DEPTHS, CSD_DEPTHS = (1, 10, 50), (1, 10, 100)
QUERY_SHARE, SPLITS = 0.2, 5
MERGES = 2000
MOST_CLUSTERS, MOST_CLUSTERED = 200, 10_000


@dataclass(frozen=True)
class Protocol:
    """`style` and `content` name the columns to score. `seen` lists the styles that the models trained on.

    Past `queries` rows, a seeded sample of that many is used as queries; the gallery is always whole.
    """

    style: str = "style"
    content: str = "content"
    seen: tuple[str, ...] = ()
    ratings: str = ""
    queries: int = 10_000
    seed: int = 0


@dataclass
class Result:
    figures: Figures = field(default_factory=dict)
    curves: dict[str, dict[str, list[float]]] = field(default_factory=dict)


class Bench:
    """A set, with the queries, splits and triplets on which every method is scored alike.

    `embed_text` gives raw text vectors in the set's space, or is None where there is no text side.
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
        self.order = torch.randperm(len(data), generator=torch.Generator().manual_seed(protocol.seed))
        self.seen = self._seen_rows() if "style" in self.ids else None

    def sample(self, mask: Tensor, most: int | None = None) -> Tensor:
        return self.order[mask[self.order]][: most or self.protocol.queries]

    def _seen_rows(self) -> Tensor:
        """(n,). Unless told, a seeded half of the styles plays the seen ones."""
        names = [_plain(name) for name in self.data.names(self.protocol.style)]
        if self.protocol.seen:
            seen = torch.tensor([name in set(map(_plain, self.protocol.seen)) for name in names])
            if seen.all() or not seen.any():
                raise CatfmError(
                    f"{'All' if seen.all() else 'None'} of the data's styles are listed as seen. "
                    "The open set needs some of each."
                )
        else:
            seen = (
                torch.randperm(len(names), generator=torch.Generator().manual_seed(self.protocol.seed))
                < (len(names) + 1) // 2
            )
        return seen[self.ids["style"]] & (self.ids["style"] >= 0)

    @cached_property
    def texts(self) -> dict[str, Tensor]:
        """For each factor whose labels are words: (labels, d) unit vectors of them."""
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

    def factor(self, factor: str, vectors: Tensor, own_space: bool = True) -> Result:
        """All that one factor's vectors (n, d) show. With `own_space`, they can be compared with text."""
        return complete(self.scoring(factor, vectors, own_space))

    def scoring(
        self, factor: str, vectors: Tensor, own_space: bool = True
    ) -> Generator[Progress, None, Result]:
        """`factor`, with its progress. `vectors` may be float16."""
        if factor not in self.ids:
            return Result()
        result, ids = Result(), self.ids[factor]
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

    def _ranking(self, vectors: Tensor, ids: Tensor, queries: Tensor, depth: int) -> Ranking:
        return Ranking(
            ids[nearest(vectors[queries], vectors, depth, queries, ids >= 0)] == ids[queries, None]
        )

    def _retrieval(self, vectors: Tensor, ids: Tensor, result: Result, factor: str) -> Figures:
        repeated = (ids >= 0) & (ids[ids >= 0].bincount()[ids] > 1)
        ranking = self._ranking(vectors, ids, self.sample(repeated), max(CATFM_DEPTHS))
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
        chosen = torch.randperm(
            int(ids.max()) + 1, generator=torch.Generator().manual_seed(self.protocol.seed)
        )
        rows = self.sample(torch.isin(ids, chosen[:MOST_CLUSTERS]), MOST_CLUSTERED).sort().values
        # K-means turns on the last digit, so a small set is rounded as a large one is held.
        found = metrics.clustering(vectors[rows].half().float(), ids[rows])
        silhouette = metrics.silhouette(vectors[rows].float(), ids[rows])
        return {
            "NMI": 100 * found.nmi,
            "clustering accuracy": 100 * found.accuracy,
            "ARI": 100 * found.ari,
            "silhouette": silhouette,
        }

    def _splits(self, ids: Tensor) -> list[Tensor]:
        """Masks of queries: the "split" column's if there is one, else seeded ones."""
        given = torch.tensor([label.casefold() == "query" for label in self.data.column("split")])
        count = SPLITS if len(ids) <= self.protocol.queries else 1
        return (
            [given]
            if given.any()
            else [split_queries(ids, QUERY_SHARE, self.protocol.seed + n) for n in range(count)]
        )

    def _database(self, vectors: Tensor, ids: Tensor) -> Figures:
        """StyleDecoupler's protocol. A query whose label is not in the database is dropped."""
        hits = []
        for is_query in self._splits(ids):
            database = ~is_query & (ids >= 0)
            queries = self.sample(is_query & torch.isin(ids, ids[database]))
            if not len(queries):
                raise CatfmError('No row whose split is "query" has a style that the other rows have too.')
            hits.append(
                ids[nearest(vectors[queries], vectors, max(CSD_DEPTHS), among=database)] == ids[queries, None]
            )
        ranking = Ranking(torch.cat(hits))
        depths = [k for k in CSD_DEPTHS if k <= ranking.hits.shape[1]]
        figures = {f"database mAP@{k}": 100 * ranking.csd_map(k) for k in depths}
        return figures | {f"database R@{k}": 100 * ranking.recall(k) for k in depths[1:]}

    def _open_set(self, vectors: Tensor, ids: Tensor, result: Result) -> Figures:
        """Seen styles are classified by the cosine to their centroids, which half of their pictures give."""
        assert self.seen is not None
        unseen = self.sample(~self.seen & (ids >= 0))
        tested = split_queries(ids, 0.5, self.protocol.seed)
        taught, known = self.seen & ~tested, self.sample(self.seen & tested)
        if not len(known) or not len(unseen):
            return {}
        classes, taught_ids = ids[taught].unique(return_inverse=True)
        means = centroids(vectors, torch.full_like(ids, -1).masked_scatter(taught, taught_ids))
        of_known, of_unseen = (
            (normalize(vectors[rows].float()) @ means.T).max(dim=1) for rows in (known, unseen)
        )
        curve = metrics.open_set(of_known.values, classes[of_known.indices] == ids[known], of_unseen.values)
        result.curves["OSCR"] = {
            "false positive rate": curve.false_positive_rate,
            "correct classification rate": curve.correct_rate,
        }
        ranking = self._ranking(vectors, ids, unseen, max(CATFM_DEPTHS))
        figures = {f"unseen F1@{k}": 100 * ranking.f1(k) for k in CATFM_DEPTHS if k <= ranking.hits.shape[1]}
        return figures | {
            "snapping rate": 100 * snapping_rate(vectors, self.seen, unseen, ids >= 0),
            "AUOSCR": curve.area,
        }

    def _ratings(self, vectors: Tensor, ids: Tensor) -> Figures:
        """Rated rows are imitations. Each is scored by its cosine to the unrated pictures of its style."""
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
        return {"rating correlation": float(spearmanr(scores, ratings[rated]).statistic)}

    def _zero_shot(self, vectors: Tensor, factor: str) -> Figures:
        rows = self.sample(self.ids[factor] >= 0)
        named = nearest(vectors[rows], self.texts[factor], 1)[:, 0]
        figures = {"zero-shot accuracy": 100 * float((named == self.ids[factor][rows]).float().mean())}
        figures["text similarity"] = self._text_similarity(vectors[rows], rows, factor)
        if factor == "style" and "content" in self.texts:
            figures["similarity to content text"] = self._text_similarity(vectors[rows], rows, "content")
        return figures

    def _text_similarity(self, vectors: Tensor, rows: Tensor, factor: str) -> float:
        ids = self.ids[factor][rows]
        return float(torch.cosine_similarity(vectors.float(), self.texts[factor][ids])[ids >= 0].mean())

    def separation(self, content: Tensor, style: Tensor) -> Figures:
        """For sampled rows: how far content vectors, as one group, lie from style vectors."""
        groups = torch.arange(2).repeat_interleave(len(content))
        return {"content-style silhouette": metrics.silhouette(torch.cat([content, style]).float(), groups)}

    @cached_property
    def _triplets(self) -> tuple[Tensor, Tensor, Tensor] | None:
        if len(self.ids) < 2:
            return None
        labels: dict[str, Any] = {factor: self.data.column(column) for factor, column in self.columns.items()}
        pool = Pool(Data("data"), VectorSet(self.data.encoder, self.data.vectors, labels), 0, 0)
        whole = self.sample((pool.same_content.count > 0) & (pool.same_style.count > 0), MERGES)
        if len(whole) < 2:
            return None
        rows, generator = (
            whole[torch.arange(MERGES) % len(whole)],
            torch.Generator().manual_seed(self.protocol.seed),
        )
        return pool.same_content.draw(rows, generator), pool.same_style.draw(rows, generator), rows

    def merges(self, merge: Merge) -> Figures:
        """Top-1 asks that the nearest picture of the set, the two inputs included, has both right labels."""
        if not self._triplets:
            return {}
        a, b, rows = self._triplets
        return self.merged(merge(self.data.vectors[a].float(), self.data.vectors[b].float()), rows)

    def targets(self, pairs: Tensor) -> Tensor:
        """For (m, 2) rows that gave a content and a style: a row with both of those labels, or -1."""
        if len(self.ids) < 2:
            raise CatfmError("Merges are scored on data that has both content and style labels.")
        content, style = (self.ids[factor].tolist() for factor in ("content", "style"))
        cells = {cell: row for row, cell in enumerate(zip(content, style, strict=True)) if min(cell) >= 0}
        return torch.tensor([cells.get((content[a], style[b]), -1) for a, b in pairs.tolist()])

    def merged(self, merged: Tensor, rows: Tensor) -> Figures:
        """The figures of merges (m, d) whose true pictures are `rows`."""
        vectors, wanted = self.data.vectors, self.data.vectors[rows].float()
        if merged.shape != wanted.shape:
            raise CatfmError(
                f"The merges have the shape {tuple(merged.shape)}, and must have {tuple(wanted.shape)}."
            )
        found = nearest(merged, vectors, 1)[:, 0]
        hits = {factor: ids[found] == ids[rows] for factor, ids in self.ids.items()}
        return {
            "merge top-1": 100 * float((hits["content"] & hits["style"]).float().mean()),
            **{f"merge {factor} top-1": 100 * float(hit.float().mean()) for factor, hit in hits.items()},
            "merge cosine": float(torch.cosine_similarity(merged, wanted).mean()),
            "merge Fréchet distance": metrics.frechet_distance(merged, wanted),
            **{
                f"merge {factor} text similarity": self._text_similarity(merged, rows, factor)
                for factor in self.texts
            },
        }


def _plain(label: str) -> str:
    return " ".join(label.replace("_", " ").split()).casefold()
