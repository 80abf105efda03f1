"""Lays a request's results out as one figure: a strip, a grid, a matrix, a comparison or rows of separations."""

import math
from collections.abc import Sequence
from typing import Any

from catfm.errors import CatfmError
from catfm.export.animations import ANIMATION_TYPES
from catfm.export.plates import PLATE_TYPES, Plate, Tile
from catfm.limits import MAX_PIXELS, MAX_WHOLE_FRAMES
from catfm.requests import Compare, Interpolate, Making, Matrix, Separate

# A JPEG can be little wider than this.
WIDEST = 60_000


def types_for(request: Making) -> tuple[str, ...]:
    """Return the types of file that can hold all of a request's pictures."""
    return (*ANIMATION_TYPES, *PLATE_TYPES) if request.moves else PLATE_TYPES


def arranged(request: Making, cells: list[Tile], edges: list[Tile]) -> list[list[Tile]]:
    """Return rows of the tiles of all a request's results. `edges` are those of its inputs, if they are shown."""

    def in_rows(across: int, starts: Sequence[Tile] = ()) -> list[list[Tile]]:
        return [
            [*starts[n : n + 1], *cells[n * across : (n + 1) * across]] for n in range(len(cells) // across)
        ]

    match request:
        case Interpolate(grid=int(across)):
            return in_rows(across)
        case Interpolate() if edges:
            return [[edges[0], *cells, edges[0 if request.loop else len(request.stops) - 1]]]
        case Matrix():
            top = [[Tile(), *edges[len(request.contents) :]]] if edges else []
            return top + in_rows(len(request.styles), edges)
        case Separate():
            return in_rows(2, edges)
        case Compare():
            return [edges + cells]
    return [cells]


def check_figure(request: Making, inputs: bool) -> None:
    """Refuse a figure that would be too large. This needs nothing to be painted."""
    count = min(request.count, MAX_WHOLE_FRAMES) if request.moves else request.count
    cells = sum(map(len, arranged(request, [Tile()] * count, [Tile()] * len(request.inputs) * inputs)))
    if cells * (request.options.size or 0) ** 2 > MAX_PIXELS:
        raise CatfmError(
            f"For a figure of {cells} pictures, size must be at most {math.isqrt(MAX_PIXELS // cells)}."
        )


def dissolves(results: Sequence[Any]) -> bool:
    """Return whether frames only dissolve between subjects, so that words and nearest pictures must explain them."""
    request = results[0].outcome.record.request
    blended = any(made.blended for each in results for made in each.pictures)
    return blended and isinstance(request, Interpolate) and request.moves_subject


def figure_of(results: Sequence[Any], inputs: bool = True, captions: bool = True) -> Plate:
    """Return the figure of some `Result`s. Unless they are all that their request made, it is a plain strip."""
    outcome, explained = results[0].outcome, dissolves(results)
    request = outcome.record.request
    cells = [
        Tile(
            each.best.source,
            each.title if isinstance(request, Compare | Separate) else each.best.label,
            meaning=each.meaning * explained,
            nearest=[
                near.thumbnail
                for near in each.neighbours
                if near.similarity >= each.close and near.thumbnail.exists()
            ],
        )
        for each in results
    ]
    whole = [each.row for each in results] == list(range(request.count))
    rows = arranged(request, cells, list(map(Tile.of, outcome.inputs)) * inputs) if whole else [cells]
    painted = [each for each in results if not each.best.blended] or results[:1]
    width, height = map(max, zip(*(each.best.picture.size for each in painted), strict=True))
    shrink = 1.0
    if len(rows) == 1 and len(cells) > MAX_WHOLE_FRAMES:  # The strip then keeps the area of that many frames.
        shrink = min((MAX_WHOLE_FRAMES / len(cells)) ** 0.5, WIDEST / len(cells) / width)
    return Plate(rows, (math.ceil(shrink * width), math.ceil(shrink * height)), captions)
