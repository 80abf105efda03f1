"""What `merge`, `separate`, `interpolate` and `decode` return."""

import io
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from catfm.export import files as exports
from catfm.actions.masks import Mask
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Panel
from catfm.collection.gallery import Neighbour
from catfm.decoders.options import Options
from catfm.decoders.targets import Rendered
from catfm.errors import CatfmError
from catfm.export.plates import VECTOR_TYPES, Plate, Tile, cell_for, check_plate
from catfm.limits import MAX_WHOLE_FRAMES
from catfm.model.inputs import EmbeddedInput, files_of
from catfm.storage import stamp
from catfm.storage.locations import expand
from catfm.storage.outputs import check_outputs, check_target

PathLike = str | os.PathLike[str]
PLATE_TYPES = (".png", ".jpg", ".jpeg", *VECTOR_TYPES)
FRAME_TYPES = (*exports.ANIMATION_TYPES, *PLATE_TYPES)
# A notebook stores what it shows, so a larger picture is reduced to this many pixels across.
SHOWN_SIDE = 1024


@dataclass(frozen=True)
class Decoded:
    """How a vector was painted. It stands in for a `Record`, but no command makes the picture again."""

    model: str
    fingerprint: str
    options: Options
    vectors: list[list[float]]

    def to_json(self, **result: object) -> str:
        return json.dumps({**stamp("result"), "action": "decode", **asdict(self), "result": result})


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """One vector, with its picture, its description in words and its nearest pictures.

    `encoder` names the space that the vector is in.
    """

    encoder: str
    _panel: Panel
    _outcome: Outcome
    _record: Record | Decoded
    _mask: Mask | None = None

    @property
    def image(self) -> Image.Image | None:
        """The picture. It is None with the decoder `none`, or if a subject in words could not be drawn."""
        return self._panel.pictures[0].picture if self._panel.pictures else None

    @property
    def vector(self) -> Tensor:
        """The vector (d,), at the encoder's own scale."""
        return self._panel.vector

    @property
    def words(self) -> dict[str, list[tuple[str, float]]]:
        """The phrases that best describe the "content" and the "style", each with its score."""
        return self._panel.words

    @property
    def neighbours(self) -> list[Neighbour]:
        """The collection's nearest pictures."""
        return self._panel.neighbours

    @property
    def fidelity(self) -> float | None:
        """The cosine between the vector and the picture's own embedding, or None if there is no picture.

        A frame that was blended between two stops is measured when this is first read.
        """
        return self._panel.pictures[0].fidelity if self._panel.pictures else None

    @property
    def manners(self) -> dict[str, float]:
        """The manners that the painter drew on, by name, with their shares. unCLIP uses none."""
        return dict(self._panel.pictures[0].manners) if self._panel.pictures else {}

    @property
    def variations(self) -> list["Result"]:
        """A result for each picture that was painted, the most faithful first."""
        return [replace(self, _panel=replace(self._panel, pictures=[each])) for each in self._panel.pictures]

    @property
    def notes(self) -> tuple[str, ...]:
        """Sentences about anything that was substituted or left out."""
        return self._outcome.notes

    def save(self, path: PathLike) -> Path:
        """Save the picture, or as .safetensors or .npy, the vector. A PNG also keeps the settings."""
        path = _checked(path, (*exports.PICTURE_TYPES, *exports.NUMBER_TYPES), self._outcome.inputs)
        if self._mask and self._mask.file:
            check_outputs([path], reads=[self._mask.file], overwrite=True)
        if path.suffix.lower() in exports.NUMBER_TYPES:
            return save_vectors([self], path)
        return exports.save_picture(self._rendered, self._record, path)

    @property
    def _rendered(self) -> Rendered:
        if not self._panel.pictures:
            why = (
                self.notes[-1]
                if self.notes and self._record.options.decoder != "none"
                else "It was not painted."
            )
            raise CatfmError(f"The result has no picture. {why} Its vector can be saved as .safetensors.")
        return self._panel.pictures[0]

    def __repr__(self) -> str:
        about = [f"{factor}={words[0][0]!r}" for factor, words in self.words.items() if words]
        picture = (
            f"{self.image.width}x{self.image.height}, {self._rendered.label}" if self.image else "no picture"
        )
        return f"Result({', '.join([*about, picture])})"

    def _repr_png_(self) -> bytes | None:
        return _png(self.image) if self.image else None


class Parts(NamedTuple):
    """A picture's content and its style."""

    content: Result
    style: Result

    def save(self, path: PathLike) -> Path:
        """Save content.png and style.png in a folder, or as .safetensors or .npy, the two vectors."""
        path, inputs = expand(path), self.content._outcome.inputs
        if path.suffix.lower() in exports.NUMBER_TYPES:
            return save_vectors(self, _checked(path, exports.NUMBER_TYPES, inputs))
        if path.is_file() or path.suffix.lower() in exports.PICTURE_TYPES:
            raise CatfmError(
                f"Name a folder for the two pictures, and not {path}. Each part can also save itself."
            )
        files = [path / f"{name}.png" for name in self._fields]
        check_outputs([], files)
        for part, file in zip(self, files, strict=True):
            part.save(file)
        return path

    def _repr_png_(self) -> bytes | None:
        return _side_by_side(self)


class Frames(list[Result]):
    """The results along a path, in order."""

    @property
    def vectors(self) -> Tensor:
        """The frames' vectors (n, d)."""
        return torch.stack([frame.vector for frame in self])

    def save(self, path: PathLike, inputs: bool = True, captions: bool = True) -> Path:
        """Save an animation (.mp4, .gif, .webp), a strip or grid (.png, .jpg, .pdf, .svg) or the vectors.

        A strip shows the stops where it starts and ends if `inputs` is set, and its labels if `captions` is.
        Past 32 frames, it shows them smaller. Vectors are saved as .safetensors or .npy.
        """
        given, record = self[0]._outcome.inputs, self[0]._record
        grid = isinstance(record, Record) and record.grid
        path = _checked(path, (*(PLATE_TYPES if grid else FRAME_TYPES), *exports.NUMBER_TYPES), given)
        if path.suffix.lower() in exports.NUMBER_TYPES:
            return save_vectors(self, path)
        pictures = [frame._rendered for frame in self]
        if path.suffix.lower() in exports.ANIMATION_TYPES:
            return exports.save_animation(pictures, path, record)
        ends = []
        if inputs and isinstance(record, Record) and not grid:
            ends = [given[0], given[0 if record.loop else -2 if record.carries_content else -1]]
        check_plate(len(self) if grid else min(len(self), MAX_WHOLE_FRAMES) + len(ends), record.options.size)
        return exports._save_rows([frame._panel for frame in self], record, path, ends, captions)

    def __repr__(self) -> str:
        return f"Frames({len(self)} results, from {self[0]!r} to {self[-1]!r})" if self else "Frames()"

    def _repr_png_(self) -> bytes | None:
        return _side_by_side(self[:: 1 + len(self) // 9])


def save_vectors(results: Sequence[Result], path: Path) -> Path:
    vectors, names = torch.stack([each.vector for each in results]), [each._panel.title for each in results]
    return exports.save_vectors(vectors, path, results[0].encoder, names)


def _checked(path: PathLike, types: Sequence[str], inputs: Sequence[EmbeddedInput]) -> Path:
    """Return a path to save at, once it is known to have one of the `types` and to be none of the inputs."""
    check_target(path := expand(path), types)
    check_outputs([path], reads=[file for each in inputs for file in files_of(each.original)], overwrite=True)
    return path


def _side_by_side(results: Sequence[Result]) -> bytes | None:
    tiles = [Tile(each.image, each._panel.title) for each in results if each.image]
    pictures = [each.image for each in results if each.image]
    return _png(Plate([tiles], cell_for(pictures), True).picture()) if tiles else None


def _png(picture: Image.Image) -> bytes:
    shown = picture.copy()
    shown.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
    shown.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
