"""Style and content descriptors for search and scoring: by the flow, with brushwork, by StyleDecoupler, or raw."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import lengthened
from catfm.encoders import Encoder
from catfm.encoders.brushwork import NUMBERS, Brush, parted, with_brushwork, without_scanning
from catfm.encoders.bulk import embed_files
from catfm.encoders.encoder import PICTURE_BATCH
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD, FLOW_METHOD, HALVES, METHODS
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.folders import Entry
from catfm.progress import Progress, Work
from catfm.search.decoupler import Alignment, StyleDecoupler, bundled_alignment, combine
from catfm.search.descriptions import Columns, Describer, Description

Halves = dict[str, Tensor]
"""Unit vectors (n, d) under "content" and "style"."""

# The brushwork is scaled to this length, and appended to the flow's unit style vector.
BRUSHWORK_LENGTH = 0.5


def joined(first: Tensor, second: Tensor) -> Tensor:
    """Concatenate two descriptors into unit vectors whose cosines are the mean of the two descriptors' cosines."""
    return normalize(torch.cat([normalize(first), normalize(second)], dim=1))


def chosen_method(model: Model, method: str, by: str = "style", queries: Sequence[EmbeddedInput] = ()) -> str:
    """Return the one of `METHODS` to use when `method` is asked for.

    `BEST_METHOD` means brushwork where the encoder has it. Brushwork cannot compare subjects or words, so those use
    the flow.
    """
    if method not in (BEST_METHOD, "brushwork"):
        return method
    if by != "style" or (queries and not any(query.picture for query in queries)):
        return FLOW_METHOD
    return "brushwork" if method == "brushwork" or Brush.of(model.encoder) else FLOW_METHOD


class Descriptor:
    """Computes content and style descriptors by one of `METHODS`.

    StyleDecoupler works in the space of its `alignment`, whatever the model's encoder is.
    """

    def __init__(
        self,
        model: Model,
        method: str = FLOW_METHOD,
        describer: Describer | None = None,
        alignment: Path | None = None,
    ) -> None:
        if (method := chosen_method(model, method)) not in METHODS:
            raise CatfmError(f"method must be one of {', '.join(METHODS)} or {BEST_METHOD}, not {method!r}.")
        self.model, self.method, self.describer = model, method, describer
        self.decoupler: StyleDecoupler | None = None
        names = [] if method == "decoupler" else [model.encoder.name]
        self.key: list[object] = [method, model.fingerprint]
        if method in ("decoupler", "combined"):
            aligned = Alignment.read(alignment or bundled_alignment(model.encoder.name))
            self.decoupler = StyleDecoupler(model.encoder.companion(aligned.encoder), aligned)
            names += [aligned.encoder, "dinov2"]
            self.key += [aligned.linear.bias.tolist(), describer and describer.identity]
        elif describer or alignment:
            raise CatfmError(
                f"Descriptions and alignments are StyleDecoupler's. Use decoupler or combined, not {method}."
            )
        self.encoders = {name: model.encoder.companion(name) for name in names}
        self.brush = Brush.of(model.encoder) if method == "brushwork" else None
        if self.brush:
            self.encoders[self.brush.name] = self.brush
        elif method == "brushwork":
            raise CatfmError(
                f"Brushwork needs SigLIP B/16 or CLIP ViT-L/14, and {model.name} has another encoder. "
                f"Use the method {FLOW_METHOD}."
            )
        self.key += [encoder.identity for encoder in self.encoders.values()]

    def halves(self, raw: Mapping[str, Tensor], descriptions: Sequence[Description] = ()) -> Halves:
        """Return the descriptors of pictures, given their raw vectors from each of `encoders`."""
        decoupled = None
        if self.decoupler:
            decoupled = self.decoupler.separate(raw[self.decoupler.encoder.name], raw["dinov2"], descriptions)
        halves = self._with_flow(raw.get(self.model.encoder.name), decoupled)
        return self._with_brushwork(halves, raw[self.brush.name]) if self.brush else halves

    def of_sources(self, sources: Sequence[EmbeddedInput], typed: Description | None = None) -> Halves:
        """Return the descriptors of pictures or words. A `typed` description overrides the describer's."""
        each = [
            self._of_picture(source, typed) if source.picture else self._of_words(source)
            for source in sources
        ]
        return {factor: torch.cat([halves[factor] for halves in each]) for factor in HALVES}

    def of_files(self, entries: Sequence[Entry]) -> Work[tuple[Sequence[Entry], Halves]]:
        """Return the files that could be read, and their descriptors."""
        raw: dict[str, Tensor] = {}
        for encoder in self._readers():
            done = yield from embed_files(encoder, entries)
            yield from done.told()
            entries, raw = done.entries, raw | self._named(encoder, done.vectors)
        descriptions = yield from self.describe([(entry.path, entry.labels) for entry in entries])
        return entries, self.halves(raw, descriptions)

    def of_held(self, pictures: Sequence[Image.Image]) -> Work[Halves]:
        """Return the descriptors of pictures that are in memory, as `of_files` would for their files."""
        parts = []
        for start in range(0, len(pictures), PICTURE_BATCH):
            yield Progress(start / len(pictures), f"Embedded {start:,} of {len(pictures):,} pictures")
            batch, raw = pictures[start : start + PICTURE_BATCH], dict[str, Tensor]()
            for encoder in self._readers():
                raw |= self._named(encoder, encoder.embed(batch, quick=True))
            parts.append(
                self.halves(raw, [self.describer(each, {}) for each in batch] if self.describer else ())
            )
        return {factor: torch.cat([part[factor] for part in parts]) for factor in HALVES}

    def _readers(self) -> list[Encoder]:
        """Return the encoders to run. One pass gives a picture's vector together with its brushwork."""
        return [with_brushwork(self.model.encoder)] if self.brush else list(self.encoders.values())

    def _named(self, reader: Encoder, rows: Tensor) -> dict[str, Tensor]:
        """Return a reader's rows under the names of `encoders`."""
        if not self.brush:
            return {reader.name: rows}
        vectors, brushwork = parted(self.model.encoder, rows)
        return {self.model.encoder.name: vectors, **brushwork}

    def describe(self, pictures: Sequence[tuple[Path, Mapping[str, str]]]) -> Work[list[Description]]:
        """Return each picture's description, or an empty list if there is no describer."""
        if not self.describer:
            return []
        descriptions = []
        for done, (picture, labels) in enumerate(pictures):
            if not isinstance(self.describer, Columns):
                yield Progress(done / len(pictures), f"Described {done:,} of {len(pictures):,} pictures")
            descriptions.append(self.describer(picture, labels))
        return descriptions

    def _of_picture(self, source: EmbeddedInput, typed: Description | None) -> Halves:
        assert source.picture
        known = {self.model.encoder.name: source.vector, **source.beside}
        if source.members and not set(self.encoders) <= set(known):
            halves = self.of_sources(source.members, typed)
            return {factor: normalize(units.mean(dim=0, keepdim=True)) for factor, units in halves.items()}
        raw = {
            name: (known[name] if name in known else encoder.embed_whole(source.picture))[None]
            for name, encoder in self.encoders.items()
        }
        description = self.describer(source.picture, {}) if self.describer else Description()
        given = {factor: text for factor, text in vars(typed or Description()).items() if text.strip()}
        if given and not self.decoupler:
            raise CatfmError(
                f"Descriptions are StyleDecoupler's. Use decoupler or combined, not {self.method}."
            )
        return self.halves(raw, [replace(description, **given)])

    def _of_words(self, source: EmbeddedInput) -> Halves:
        """Return the descriptors of words. They have no content to project out, and no brushwork."""
        if self.method == "raw":
            return dict.fromkeys(HALVES, normalize(self.model.encoder.embed_text([source.name])))
        decoupled = None
        if self.decoupler:
            text = self.decoupler.encoder.embed_text([source.name])
            placed = source.vector[None] if self.decoupler.encoder is self.model.encoder else text
            decoupled = text, combine(text, placed)
        halves = self._with_flow(source.vector[None], decoupled, faint=True)
        return self._with_brushwork(halves, torch.zeros(1, NUMBERS)) if self.brush else halves

    def _with_brushwork(self, halves: Halves, brushwork: Tensor) -> Halves:
        both = torch.cat(
            [halves["style"], BRUSHWORK_LENGTH * without_scanning(brushwork, self.model.encoder.name)], dim=1
        )
        return halves | {"style": normalize(both)}

    def _with_flow(
        self, vectors: Tensor | None, decoupled: tuple[Tensor, Tensor] | None, faint: bool = False
    ) -> Halves:
        """Return the method's descriptors before brushwork: raw, the flow's, StyleDecoupler's, or the last two
        joined. Set `faint` for words, whose content and style lie near the mean picture and must be lengthened.
        """
        if self.method == "decoupler":
            assert decoupled
            return dict(zip(HALVES, map(normalize, decoupled), strict=True))
        assert vectors is not None
        own = (vectors.float(), vectors.float()) if self.method == "raw" else self.model.separate(vectors)
        if faint:
            own = lengthened(self.model, own[0]), lengthened(self.model, own[1])
        units = map(joined, own, decoupled) if decoupled else map(normalize, own)
        return dict(zip(HALVES, units, strict=True))
