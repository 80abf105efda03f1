"""What the actions that paint give. A result saves itself and shows itself in a notebook, and all of it pickles."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from PIL import Image
from torch import Tensor

from catfm.actions.figures import check_figure, figure_of, types_for
from catfm.actions.records import Record
from catfm.collection.gallery import Neighbour
from catfm.decoders.protocol import Rendered
from catfm.errors import CatfmError
from catfm.export.animations import ANIMATION_TYPES, save_animation
from catfm.export.files import NUMBER_TYPES, PICTURE_TYPES, save_picture, save_vectors
from catfm.export.plates import PLATE_TYPES
from catfm.model.inputs import EmbeddedInput
from catfm.progress import Progress
from catfm.requests import Interpolate
from catfm.storage.locations import expand
from catfm.storage.outputs import check_output, check_outputs

PathLike = str | os.PathLike[str]
# A notebook stores what it shows, so it gets at most this many pixels across, and this many frames.
SHOWN_SIDE, SHOWN_FRAMES = 1024, 9


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """One vector (d,) in the space of an `encoder`, with its pictures, its words and its nearest pictures.

    It is number `row` of its request's results. `pictures` has the most faithful first: each joins them as it is
    finished, and `draft` is the best so far of the one being painted. In a comparison, `measures` says how much of the
    inputs the vector kept. A neighbour explains a dissolved frame only if its cosine is at least `close`.
    `Outcome.results` gives it the `outcome` that it needs to save itself.
    """

    title: str
    vector: Tensor
    encoder: str
    row: int
    words: dict[str, list[tuple[str, float]]]
    neighbours: list[Neighbour]
    draft: Image.Image | None = None
    pictures: Sequence[Rendered] = ()
    measures: dict[str, float] = field(default_factory=dict)
    close: float = math.inf
    outcome: "Outcome" = cast("Outcome", None)

    @property
    def image(self) -> Image.Image | None:
        """The picture. It is None with the decoder `none`."""
        return self.best.picture if self.pictures else None

    @property
    def fidelity(self) -> float | None:
        """The cosine between the vector and the picture's own embedding, or None if there is no picture."""
        return self.best.fidelity if self.pictures else None

    @property
    def manners(self) -> dict[str, float]:
        """The manners that the painter drew on, by name, with their shares. unCLIP uses none."""
        return dict(self.best.manners) if self.pictures else {}

    @property
    def variations(self) -> list["Result"]:
        """A result for each picture that was painted, the most faithful first."""
        return [replace(self, pictures=[each]) for each in self.pictures]

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences about anything that was substituted or left out."""
        return self.outcome.notes

    @property
    def record(self) -> Record:
        return self.outcome.record.part(self.row)

    @property
    def meaning(self) -> str:
        """The best phrase for its content and for its style."""
        return ", ".join(found[0][0] for found in self.words.values())

    @property
    def best(self) -> Rendered:
        """The most faithful picture, which must exist."""
        if not self.pictures:
            raise CatfmError(
                "The result has no picture. It was not painted. Its vector can be saved as .safetensors."
            )
        return self.pictures[0]

    def save(self, path: PathLike) -> Path:
        """Save the picture with its settings or, as .safetensors or .npy, the vector."""
        if (path := self.outcome.checked(path, PICTURE_TYPES)).suffix.lower() in NUMBER_TYPES:
            return Frames([self]).save(path)
        best = self.best
        made = self.record.to_json(
            decoder=best.decoder,
            seed=best.seed,
            blended=best.blended,
            fidelity=None if best.blended else round(best.fidelity, 4),
            manners={name: round(share, 2) for name, share in best.manners},
        )
        return save_picture(best.picture, path, made, best.label)

    def save_draft(self, path: Path) -> Path:
        """Save the `draft`, with the record that makes the finished picture."""
        assert self.draft
        return save_picture(self.draft, path, self.record.to_json(unfinished=True), "Unfinished")

    def __repr__(self) -> str:
        about = [f"{factor}={words[0][0]!r}" for factor, words in self.words.items() if words]
        picture = (
            f"{image.width}x{image.height}, {self.best.label}" if (image := self.image) else "no picture"
        )
        return f"Result({', '.join([*about, picture])})"

    def _repr_png_(self) -> bytes | None:
        return _png(self.best.picture) if self.pictures else None


class Frames(list[Result]):
    """Several results of one request, in order: the frames of a path, or the cells of a figure."""

    def __getitem__(self, index: Any) -> Any:
        return Frames(super().__getitem__(index)) if isinstance(index, slice) else super().__getitem__(index)

    @property
    def vectors(self) -> Tensor:
        """The results' vectors (n, d)."""
        return torch.stack([each.vector for each in self])

    def save(self, path: PathLike, inputs: bool | None = None, captions: bool | None = None) -> Path:
        """Save a figure (.png, .jpg, .pdf, .svg), a path's animation (.mp4, .gif, .webp) or the vectors.

        A figure shows its `inputs` at its edges and has `captions`, unless told otherwise.
        """
        if not self:
            raise CatfmError("There are no results to save.")
        outcome, rows = self[0].outcome, tuple(each.row for each in self)
        request, whole = outcome.record.request, rows == tuple(range(outcome.record.request.count))
        if (path := outcome.checked(path, types_for(request))).suffix.lower() in NUMBER_TYPES:
            return save_vectors(self.vectors, path, self[0].encoder, [each.title for each in self])
        given = {"inputs": inputs, "captions": captions}
        figure = {
            name: (outcome.record.made.figure or {}).get(name, True) if on is None else on
            for name, on in given.items()
        }
        record = outcome.record.to_json(
            decoder=self[0].best.decoder, rows=() if whole else rows, figure=figure
        )
        if path.suffix.lower() in ANIMATION_TYPES and request.moves:
            loop, stops = (
                (request.loop, len(request.stops)) if isinstance(request, Interpolate) else (False, 2)
            )
            return save_animation(
                lambda n: self[n].best.picture, len(self), path, record, stops - 1 + loop, loop
            )
        check_figure(request, figure["inputs"])
        return figure_of(self, **figure).save(path, record)

    def __repr__(self) -> str:
        return f"Frames({len(self)} results, from {self[0]!r} to {self[-1]!r})" if self else "Frames()"

    def _repr_png_(self) -> bytes | None:
        shown = [each for each in self if each.pictures]
        if shown and shown[0].outcome.record.request.moves:
            shown = shown[:: 1 + len(shown) // SHOWN_FRAMES]
        return _png(figure_of(shown, inputs=False).picture()) if shown else None


class Parts(NamedTuple):
    """A picture's content and its style."""

    content: Result
    style: Result

    def save(self, path: PathLike) -> Path:
        """Save content.png and style.png in a folder or, given a file's name, one figure or the two vectors."""
        if (path := expand(path)).suffix.lower() in (*PLATE_TYPES, *NUMBER_TYPES):
            return Frames(self).save(path)
        check_outputs([], files := self.files_in(path))
        for part, file in zip(self, files, strict=True):
            part.save(file)
        return path

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        if folder.is_file():
            raise CatfmError(
                f"{folder} is a file. Name a folder for the two pictures, or a figure such as parts.png."
            )
        return [folder / f"{name}.png" for name in cls._fields]

    def _repr_png_(self) -> bytes | None:
        return Frames(self)._repr_png_()


class Separations(list[Parts]):
    """The parts of several pictures, in order."""

    def save(self, path: PathLike, inputs: bool = True, captions: bool = True) -> Path:
        """Save one figure, with a row for each picture, or the vectors."""
        return Frames(half for parts in self for half in parts).save(path, inputs, captions)


@dataclass(frozen=True, kw_only=True)
class Outcome(Progress):
    """All that a request has made so far, with a panel for each result. The last that an action yields is `done`.

    `inputs` are the request's own, once they are embedded, and `reads` are their files.
    """

    record: Record
    reads: tuple[Path, ...] = ()
    inputs: tuple[EmbeddedInput, ...] = ()
    panels: tuple[Result, ...] = ()
    done: bool = False

    @property
    def results(self) -> Frames:
        return Frames(replace(panel, outcome=self) for panel in self.panels)

    def checked(self, path: PathLike, types: Sequence[str]) -> Path:
        """Return a path to save at, once it is known to be for vectors or one of the `types`, and to be no input."""
        check_output(path := expand(path), (*types, *NUMBER_TYPES), self.reads, overwrite=True)
        return path


def _png(picture: Image.Image) -> bytes:
    shown = picture.copy()
    shown.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    shown.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
