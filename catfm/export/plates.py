"""Lays pictures out in rows and columns, as one figure: strips, comparisons and matrices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import fill

from PIL import Image, ImageDraw, ImageFont, ImageOps

from catfm.export.files import PICTURE_TYPES, save_picture
from catfm.export.plots import INCH, drawing, font_for
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.reading import PictureLike, fit_size, read_picture

VECTOR_TYPES = (".pdf", ".svg")
PLATE_TYPES = (*PICTURE_TYPES, *VECTOR_TYPES)


@dataclass(frozen=True)
class Tile:
    """One cell of a figure: a picture over its caption or, without a picture, its `words`.

    Under the caption stand its `meaning`, in words, and three small pictures that are `nearest` to it.
    """

    picture: PictureLike | Callable[[], Image.Image] | None = (
        None  # A function reads a frame when it is drawn.
    )
    caption: str = ""
    words: str = ""
    meaning: str = ""
    nearest: Sequence[Path] = ()

    @classmethod
    def of(cls, given: EmbeddedInput) -> "Tile":
        return cls(given.picture, given.name) if given.picture else cls(words=f'"{given.name}"')


@dataclass(frozen=True)
class Plate:
    """A figure of tiles. Every picture is fitted, whole, into a cell of the size `cell`."""

    rows: Sequence[Sequence[Tile]]
    cell: tuple[int, int]
    captions: bool = True

    @cached_property
    def letters(self) -> int:
        """The font's size in pixels."""
        return max(6, min(max(self.cell) // 22, self.cell[0] // 14))

    @cached_property
    def pitch(self) -> tuple[int, int, int]:
        """The distances from one cell to the next, across and down, and the gap that they include."""
        gap = max(2, max(self.cell) // 100)
        caption = 2 * self.letters if self.captions else 0
        if self.captions and any(tile.nearest for row in self.rows for tile in row):
            caption += 2 * self.letters + self.cell[0] // 3
        return self.cell[0] + gap, self.cell[1] + gap + caption, gap

    @property
    def size(self) -> tuple[int, int]:
        across, down, gap = self.pitch
        return across * len(self.rows[0]) - gap, down * len(self.rows) - gap

    def _tiles(self) -> Iterator[tuple[Tile, int, int]]:
        for down, row in enumerate(self.rows):
            for across, tile in enumerate(row):
                yield tile, across * self.pitch[0], down * self.pitch[1]

    def pictures(self) -> Iterator[tuple[Image.Image, int, int]]:
        """Yield each picture at its size in the figure, with its top left corner."""
        for tile, left, top in self._tiles():
            if tile.picture:
                picture = read_picture(tile.picture() if callable(tile.picture) else tile.picture)
                shrink = min(room / side for room, side in zip(self.cell, picture.size, strict=True))
                picture = picture.resize(
                    fit_size(picture.size, round(shrink * max(picture.size))), Image.Resampling.LANCZOS
                )
                yield (
                    picture,
                    left + (self.cell[0] - picture.width) // 2,
                    top + (self.cell[1] - picture.height) // 2,
                )
            for place, file in enumerate(tile.nearest[:3] if self.captions else ()):
                third = max(3, self.cell[0] // 3)
                small = ImageOps.fit(read_picture(file), (third - 2, third - 2))
                yield small, left + place * third + 1, top + self.cell[1] + 7 * self.letters // 2

    def texts(self) -> Iterator[tuple[str, float, float]]:
        """Yield each caption, and each tile's words, with the place of its centre."""
        most, (width, height) = max(4, int(1.7 * self.cell[0] / self.letters)), self.cell
        for tile, left, top in self._tiles():
            if tile.words:
                yield fill(tile.words, most), left + width / 2, top + height / 2
            for line, text in enumerate((tile.caption, tile.meaning) if self.captions else ()):
                if caption := " ".join(text.split()):
                    caption = caption if len(caption) <= most else f"{caption[: most - 1]}…"
                    yield caption, left + width / 2, top + height + (1 + 1.4 * line) * self.letters

    def picture(self) -> Image.Image:
        sheet = Image.new("RGB", self.size, "white")
        for picture, left, top in self.pictures():
            sheet.paste(picture, (left, top))
        pen = ImageDraw.Draw(sheet)
        for text, x, y in self.texts():
            pen.text(
                (x, y), text, "#333", ImageFont.truetype(font_for(text), self.letters), "mm", align="center"
            )
        return sheet

    def save(self, path: Path, record: str) -> Path:
        """Save the figure with the text of its record. In a PDF or an SVG, each picture and caption can be edited."""
        if path.suffix.lower() not in VECTOR_TYPES:
            return save_picture(self.picture(), path, record)
        width, height = self.size
        with drawing(path, self.size, record=record) as figure:
            axes = figure.add_axes((0, 0, 1, 1))
            for picture, left, top in self.pictures():
                edges = left, left + picture.width, top + picture.height, top
                axes.imshow(picture, extent=edges, interpolation="none", aspect="auto")
            for text, x, y in self.texts():
                axes.text(
                    x, y, text, ha="center", va="center", color="#333", fontsize=self.letters * 72 / INCH
                )
            axes.set(xlim=(0, width), ylim=(height, 0))
            axes.set_axis_off()
        return path
