"""The requests that make pictures."""

import math
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, field_validator, model_validator

from catfm.errors import CatfmError, number
from catfm.limits import (
    ANY_PATH_SIZE,
    FACTORS,
    MAX_COMPARED,
    MAX_FRAMES,
    MAX_GRID,
    MAX_MATRIX_SIDE,
    MAX_PAINTED_PIXELS,
    MAX_REFERENCES,
    MAX_STRENGTH,
    MAX_WHOLE_FRAMES,
)
from catfm.requests.base import Many, Request, or_words
from catfm.requests.options import Options
from catfm.settings import ARGUMENT, About

Box = tuple[float, float, float, float]
"""The left, top, right and bottom of a part, in per cent of the picture's width and height."""
NO_MODEL = "none"


def _box(given: Any) -> Box | None:
    """Read four numbers, or text that has commas between them. The whole picture is None."""
    wrong = CatfmError(
        f"A crop is left, top, right and bottom in per cent, as in 0,0,50,100, and not {given!r}."
    )
    try:
        edges = list(map(float, given.replace("%", "").split(","))) if isinstance(given, str) else given
        left, top, right, bottom = (0, 0, 100, 100) if given is None else edges
    except (TypeError, ValueError):
        raise wrong from None
    left, top, right, bottom = (
        number("A crop's edge, in per cent,", e, 0, 100) for e in (left, top, right, bottom)
    )
    if left >= right or top >= bottom:
        raise wrong
    return None if (right - left, bottom - top) == (100, 100) else (left, top, right, bottom)


Crop = Annotated[Box | None, BeforeValidator(_box)]


def _check_count(what: str, count: int, least: int, most: int) -> None:
    if not least <= count <= most:
        raise CatfmError(f"Give from {least} to {most} {what}, not {count}.")


class Making(Request):
    """A request that paints `count` results. The fields of its `options` may also be given beside its own."""

    # Only an action with few results `varies` them, and only a `series` keeps its pictures on disk.
    varies: ClassVar[bool] = False
    series: ClassVar[bool] = False

    options: Options = Options.model_construct()

    def __init__(self, **given: Any) -> None:
        if changes := {name: given.pop(name) for name in Options.model_fields if name in given}:
            given["options"] = given.get("options", Options()).but(**changes)
        super().__init__(**given)
        options, count = self.options, self.count * self.options.variations
        if options.variations > 1 and not self.varies:
            raise CatfmError(
                f"variations are for merge and separate, not {self.action}. Choose a picture by its seed."
            )
        most = max(math.isqrt(MAX_PAINTED_PIXELS // count), ANY_PATH_SIZE if self.series else 0)
        if (options.size or 0) > most:
            raise CatfmError(
                f"For {count} pictures at once, size must be at most {most}, not {options.size}."
            )

    @classmethod
    def names(cls) -> list[str]:
        return [*cls.about(), *Options.about()]

    @property
    def count(self) -> int:
        return 1

    @property
    def masked(self) -> bool:
        return False

    @property
    def moves(self) -> bool:
        """Whether its results follow one another, as the frames of an animation do."""
        return False

    def cost(self, draws_subjects: bool) -> int:
        """Return the work, counted in pictures, for a decoder that does or does not draw subjects."""
        return self.count

    def part(self, row: int) -> tuple["Making", int]:
        """Return the smallest request that makes one of the results, and that result's number in it."""
        return self, row


class Merge(Making):
    """Paint the content of one picture in the style of another."""

    action, varies = "merge", True

    content: Annotated[
        Any,
        About(
            f"The picture to repaint, a folder of them, {or_words('a cat')}.", flag=ARGUMENT, role="content"
        ),
    ]
    styles: Annotated[
        Many,
        About(
            f"Pictures or folders whose look to use, a style:NAME, {or_words('Klee')}.",
            flag=ARGUMENT,
            role="style",
        ),
    ]
    weights: Annotated[tuple[float, ...], About("With several styles, once for each.", flag="--weight")] = ()
    crops: Annotated[
        tuple[Crop, ...],
        About("The part of each style to use: LEFT,TOP,RIGHT,BOTTOM in per cent.", flag="--crop"),
    ] = ()
    content_crop: Annotated[Crop, About("The part of the content to paint, as for --crop.")] = None
    strength: Annotated[
        float, About("At 0, the content keeps its own look.", "Style strength", (0, MAX_STRENGTH), 0.05)
    ] = 1.0
    mask: Annotated[Any, About("Paint only the subject, the background, or the white part of this file.")] = (
        None
    )

    @field_validator("weights", mode="before")
    @classmethod
    def _weights(cls, given: Any) -> list[float]:
        return [] if given is None else [number("A weight", float(weight), 0, 1000) for weight in given]

    @field_validator("crops", mode="before")
    @classmethod
    def _crops(cls, given: Any) -> Any:
        if not isinstance(given, list | tuple | None) or any(
            isinstance(box, int | float) for box in given or ()
        ):
            raise CatfmError("crops must be a list with a box for each style, as in [(0, 0, 50, 100)].")
        return given or ()

    @model_validator(mode="after")
    def _one_for_each_style(self) -> Self:
        _check_count("styles", len(self.styles), 1, MAX_REFERENCES)
        for name, given in (("weights", self.weights), ("crops", self.crops)):
            if len(given) not in (0, len(self.styles)):
                raise CatfmError(
                    f"There are {len(given)} {name} for {len(self.styles)} styles. Give one for each."
                )
        if self.weights and not any(self.weights):
            raise CatfmError("Every style has the weight 0. Raise at least one.")
        # Equal weights and whole pictures ask for nothing, and a record should say so.
        vars(self).update(
            weights=self.weights * (len(set(self.weights)) > 1), crops=self.crops * any(self.crops)
        )
        return self

    @property
    def masked(self) -> bool:
        return self.mask is not None

    @property
    def boxes(self) -> list[Box | None]:
        return [self.content_crop, *(self.crops or [None] * len(self.styles))]


class Separate(Making):
    """Take pictures apart into their content and their style, as pictures and in words."""

    action, varies = "separate", True

    pictures: Annotated[Many, About("The pictures to take apart.", flag=ARGUMENT, role="content")]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.pictures:
            raise CatfmError("There is nothing to take apart. Give a picture.")
        if asked := self.options.asked("keep_colours", "colours_only"):
            raise CatfmError(f"{asked[0]} is for a merge, and not for a separation. Leave it out.")
        return self

    @property
    def count(self) -> int:
        return 2 * len(self.pictures)

    def part(self, row: int) -> tuple[Making, int]:
        return self.but(pictures=[self.pictures[row // 2]]), row % 2


class Interpolate(Making):
    """Move from one picture's style, or content, to another's, and on through any further ones."""

    action, series = "interpolate", True

    stops: Annotated[
        Many,
        About(
            f"2 to {MAX_REFERENCES} pictures, style:NAME, {or_words('woodcut')}.", flag=ARGUMENT, role="style"
        ),
    ]
    content: Annotated[
        Any,
        About("A picture to carry through the styles, in place of the first stop's subject.", role="content"),
    ] = None
    factor: Annotated[str, About("What changes.", choices=FACTORS)] = "style"
    frames: Annotated[int, About("At least one for each stop.", "Frames", (2, MAX_FRAMES))] = 7
    loop: Annotated[bool, About("Lead from the last stop back to the first.", "Close the loop")] = False
    grid: Annotated[
        int | None,
        About(
            "Cells each way, with the style changing across and the content down.",
            "Cells each way",
            (2, MAX_GRID),
        ),
    ] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_count("stops", len(self.stops), 2, MAX_REFERENCES)
        if self.frames < len(self.stops):
            raise CatfmError(
                f"frames must be at least {len(self.stops)}, one for each stop, not {self.frames}."
            )
        if self.content is not None and self.factor != "style":
            raise CatfmError("A content picture is carried through styles, so the factor must be style.")
        if self.grid and (len(self.stops) > 2 or self.content is not None):
            raise CatfmError("A grid lies between two pictures. Give it two stops, and no content picture.")
        if self.grid and self.asked("factor", "frames", "loop"):
            raise CatfmError("A grid changes both content and style. Leave out the factor, frames and loop.")
        return self

    @property
    def count(self) -> int:
        return self.grid**2 if self.grid else self.frames

    @property
    def moves(self) -> bool:
        return not self.grid

    @property
    def moves_subject(self) -> bool:
        return bool(self.grid) or self.factor != "style"

    @property
    def roles(self) -> list[str]:
        if self.moves_subject:
            return ["content"] * len(self.stops)
        return super().roles if self.content is not None else ["content", *super().roles[1:]]

    def cost(self, draws_subjects: bool) -> int:
        """Unless every frame is drawn, blending sixty of them counts as one picture."""
        return self.count if draws_subjects else (4 if self.grid else len(self.stops)) + self.count // 60


class Matrix(Making):
    """Paint every content in every style, with the styles along the top and the contents down the side."""

    action = "matrix"

    contents: Annotated[
        Many,
        About(
            f"A row: a picture, a folder of them, {or_words('a cat')}. Repeat it.",
            flag="--content",
            role="content",
        ),
    ]
    styles: Annotated[
        Many,
        About(f"A column, likewise. Each side has {MAX_MATRIX_SIDE} at most.", flag="--style", role="style"),
    ]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_count("content pictures", len(self.contents), 1, MAX_MATRIX_SIDE)
        _check_count("style pictures", len(self.styles), 1, MAX_MATRIX_SIDE)
        return self

    @property
    def count(self) -> int:
        return len(self.contents) * len(self.styles)

    def part(self, row: int) -> tuple[Merge, int]:
        down, across = divmod(row, len(self.styles))
        return Merge(content=self.contents[down], styles=(self.styles[across],), options=self.options), 0


class Compare(Making):
    """Show one merge through several models, side by side. The first one measures them all."""

    action = "compare"

    content: Annotated[
        Any, About(f"The picture to repaint, {or_words('a cat')}.", flag=ARGUMENT, role="content")
    ]
    style: Annotated[
        Any, About(f"The picture whose look to use, {or_words('woodcut')}.", flag=ARGUMENT, role="style")
    ]
    models: Annotated[
        tuple[str, ...],
        About(f"Repeat it. {NO_MODEL} takes the mean. By default, all of auto's encoder.", flag="--model"),
    ] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_count("models", self.count, 1, MAX_COMPARED)
        return self

    @property
    def count(self) -> int:
        return len(self.models) or MAX_COMPARED

    @property
    def first_model(self) -> str:
        """The model whose encoder the comparison uses."""
        return next((name for name in self.models if name != NO_MODEL), "auto")

    def part(self, row: int) -> tuple[Making, int]:
        return self.but(models=[self.models[row]]), 0


class Decode(Making):
    """Paint any vectors."""

    action, varies = "decode", True

    vectors: list[list[float]]
    styles: Annotated[
        Many, About("Their manners, in place of those nearest to each vector.", role="style")
    ] = ()
    content: Annotated[Any, About("The picture whose layout the painter takes.", role="content")] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_count("vectors at once", self.count, 1, MAX_WHOLE_FRAMES)
        return self

    @property
    def count(self) -> int:
        return len(self.vectors)

    @property
    def moves(self) -> bool:
        return True

    def part(self, row: int) -> tuple[Making, int]:
        """The painter's layout may come from the first vector, so only a content picture lets one stand alone."""
        return (self, row) if self.content is None else (self.but(vectors=[self.vectors[row]]), 0)


MAKING: dict[str, type[Making]] = {
    each.action: each for each in (Merge, Separate, Interpolate, Matrix, Compare, Decode)
}
