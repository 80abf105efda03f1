"""Scores several methods, given by name, on one labelled source."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePath

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.atlas import fit
from catfm.collection.sources import holds_vectors
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.model import Model
from catfm.model.loading import load, raw_model
from catfm.plugins import is_code
from catfm.progress import Progress, Work, part_of
from catfm.search.decoupler import Alignment, StyleDecoupler, bundled_alignment
from catfm.search.descriptions import Columns
from catfm.search.descriptors import Descriptor, joined
from catfm.storage.locations import expand
from catfm.storage.outputs import distinct_names, without_folders
from training.datasets.sets import VectorSet, set_encoder, set_width
from training.datasets.sources import is_set, read_source
from training.evaluation.methods import Described, by_class, describing, from_file, scoring, table_2
from training.evaluation.protocols import Bench, Protocol
from training.evaluation.report import Points, Report

ON_THE_MAP = 1500
Samples = dict[str, tuple[Tensor, list[str]]]
"""For each factor, the unit vectors on its map, and their labels."""

DECOUPLED = ("decoupler", "decoupler-ablation", "combined")
# These work in the space of the first method that they are compared with, and need the pictures.
OF_PICTURES = (*DECOUPLED, "brushwork")


@dataclass
class Comparison:
    """A comparison of methods on one labelled source.

    `columns` names the columns that hold StyleDecoupler's descriptions. `text` adds zero-shot figures, which
    loads the encoder. If it is None, they are added when the encoder is already downloaded.
    """

    source: str
    protocol: Protocol
    device: torch.device
    steps: int = 1
    columns: Columns = field(default_factory=Columns)
    alignment: Path | None = None
    text: bool | None = None
    maps: bool = True
    benches: dict[str, Bench] = field(default_factory=dict)

    def __post_init__(self) -> None:
        scored = {self.protocol.style, self.protocol.content, self.protocol.ratings} - {""}
        if leaked := scored & {self.columns.style, self.columns.content}:
            raise CatfmError(
                f"The column {leaked.pop()} is being scored, so it cannot also give descriptions. "
                "Choose another."
            )

    def run(self, names: Sequence[str]) -> Work[Report]:
        """Score the named methods and return the report. Their raw encoders are scored too, and come first."""
        named = [name for name in dict.fromkeys(names) if not _is_external(name)]
        models = {name: self._model(name) for name in named if name not in OF_PICTURES}
        first_encoder = next((model.config.encoder for model in models.values()), "")
        self.alignment = self.alignment or bundled_alignment(first_encoder)
        models = {name: models.get(name) or self._model(name) for name in named}
        encoders = list(dict.fromkeys(model.config.encoder for model in models.values()))
        encoders = encoders or [self._own_encoder()]
        decoupled = any(name in DECOUPLED for name in names)
        if decoupled and holds_vectors(self.source):
            raise CatfmError(
                "StyleDecoupler needs DINOv2's vectors too. Give --data the pictures, not a set."
            )
        if "brushwork" in names and holds_vectors(self.source):
            raise CatfmError(
                "Brushwork is not in a set's vectors. Give --data the pictures, or their collection."
            )
        for name in dict.fromkeys([*encoders, "dinov2"] if decoupled else encoders):
            yield from self._read(name)
        first = self.benches[encoders[0]]
        report = Report(
            PurePath(self.source).name, len(first.data), asdict(self.protocol) | {"steps": self.steps}
        )
        planned = [f"raw:{name}" for name in encoders] + [n for n in dict.fromkeys(names) if not _is_raw(n)]
        samples: dict[str, Samples] = {}
        for number, name in enumerate(planned):
            model = None if _is_external(name) else models.get(name) or self._model(name)
            bench = self.benches[model.config.encoder] if model else first
            work = self._score(name, model, bench, report)
            samples |= yield from part_of(work, number, len(planned), f"Scoring {name}")
        if not self.maps:
            return report
        # Maps come last: compiling UMAP takes memory, and keeps its callers' frames and vectors alive.
        for title, factors in samples.items():
            yield Progress(1, f"Arranging the maps of {title}")
            report.maps[title] = {
                factor: Points(fit(units).tolist(), labels) for factor, (units, labels) in factors.items()
            }
        return report

    def _aligned(self) -> Alignment:
        assert self.alignment
        return Alignment.read(self.alignment)

    def _own_encoder(self) -> str:
        return set_encoder(Path(self.source)) if is_set(Path(self.source)) else "siglip"

    def _model(self, name: str) -> Model:
        if _is_raw(name):
            encoder = name.partition(":")[2] or self._own_encoder()
            if is_set(Path(self.source)) and encoder == self._own_encoder():
                return raw_model(encoder, self.device, set_width(Path(self.source)))
            return raw_model(encoder, self.device)
        if name in OF_PICTURES:
            open_model = load if name in ("combined", "brushwork") else raw_model
            return open_model(self._aligned().encoder, self.device)
        return load(name, self.device)

    def _read(self, name: str) -> Work[None]:
        """Read the source with the encoder `name`, and keep its bench."""
        encoder = Encoder(name, self.device, stored=True)
        data = yield from read_source(self.source, encoder)
        text = (encoder.on_disk if self.text is None else self.text) and encoder.spec.reads_text
        self.benches[name] = Bench(data, self.protocol, encoder.embed_text if text else None)

    def _score(
        self, name: str, model: Model | None, bench: Bench, report: Report
    ) -> Work[dict[str, Samples]]:
        """Add a method's results to `report`, and return the samples for its maps."""
        found: Iterable[Described]
        samples = {}
        if model is None:
            found = [by_class(name, bench.data) if is_class(name) else from_file(expand(name), bench.data)]
        elif name == "brushwork":
            style = yield from brushwork_of(model, self.source, bench.data)
            found = [Described(name, {"style": style}, own_space=False)]
        elif name in DECOUPLED:
            found = self._decoupled(name, model, bench.data)
        else:
            title = f"raw {model.config.encoder}" if _is_raw(name) else ""
            found = [(yield from part_of(describing(model, bench.data, self.steps, title), 0, 2))]
        for described in found:
            own = without_folders(described.name)
            title = own if own not in report.results else distinct_names([*report.results, name])[name]
            report.results[title] = yield from part_of(scoring(bench, described), 1, 2)
            samples[title] = _samples(bench, described)
        return samples

    def _decoupled(self, name: str, model: Model, data: VectorSet) -> Iterator[Described]:
        self.columns.check(data.labels)
        decoupler = StyleDecoupler(model.encoder, self._aligned())
        vectors, dino = data.vectors.float(), self.benches["dinov2"].data.vectors.float()
        descriptions = [self.columns(None, labels) for labels in data.rows()]
        if name == "decoupler-ablation":
            texts = {f: decoupler.text_features(f, vectors, descriptions) for f in HALVES}
            yield from table_2(decoupler, vectors, dino, texts)
        halves = decoupler.separate(vectors, dino, descriptions)
        if name == "combined":
            both = zip(HALVES, model.separate(vectors, self.steps), halves, strict=True)
            yield Described("combined", {factor: joined(a, b) for factor, a, b in both}, own_space=False)
        else:
            yield Described("StyleDecoupler", dict(zip(HALVES, halves, strict=True)))


def brushwork_of(model: Model, source: str, data: VectorSet) -> Work[Tensor]:
    """Return the descriptors that a search by brushwork compares. `data` is the set read from `source`."""
    descriptor = Descriptor(model, "brushwork")
    assert descriptor.brush
    brushwork = yield from read_source(source, descriptor.brush)
    return descriptor.halves({data.encoder: data.vectors, brushwork.encoder: brushwork.vectors})["style"]


def _is_raw(name: str) -> bool:
    return name.partition(":")[0] == "raw"


def is_class(name: str) -> bool:
    """Return whether a method's name has the form `module:Class`."""
    return is_code(name) and not _is_raw(name)


def _is_external(name: str) -> bool:
    """Return whether a method is the user's own class or file of vectors."""
    return is_class(name) or PurePath(name).suffix.lower() in (".npy", ".npz")


def _samples(bench: Bench, described: Described) -> Samples:
    """Return the vectors and labels to draw on each factor's map."""
    samples = {}
    for factor, vectors in described.vectors.items():
        if factor in bench.ids:
            rows = bench.sample(bench.ids[factor] >= 0, ON_THE_MAP)
            labels = bench.data.column(bench.columns[factor])
            samples[factor] = normalize(vectors[rows].float()), [labels[row] for row in rows.tolist()]
    return samples
