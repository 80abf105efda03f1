"""A collection's nearest pictures, with how close they really are."""

from collections.abc import Callable, Sequence

from catfm.collection.gallery import Neighbour
from catfm.search.scoring import Scale
from catfm.ui.parts import markup
from catfm.ui.temp_files import file_url

EXPLAINED = "Closeness is 0% for unrelated pictures, and 100% for the same one. Chance seldom reaches 50%."
NOTHING_CLOSE = "Nothing in the collection is close: no picture reaches 50%. These are only the nearest."


def neighbours(
    found: Sequence[Neighbour],
    scale: Scale | None,
    heading: str = "Nearest pictures",
    does: Callable[[Neighbour], markup.Attributes] = lambda near: {},
    kind: str = "",
) -> str:
    """Draw the nearest pictures, each with its closeness on `scale`.

    Words have no scale, since they never come as close to a picture as another picture does.
    """

    def tile(near: Neighbour) -> str:
        figure = f"{scale.as_percent(near.similarity)}% · " if scale else ""
        return markup.tile(file_url(near.thumbnail), near.caption, figure + near.caption, does(near))

    drawn = markup.section(heading)
    if scale and found and found[0].similarity < scale.close:
        drawn += markup.box("far", markup.hint(NOTHING_CLOSE))
    drawn += markup.tiles(map(tile, found), kind=f"neighbours {kind}")
    return drawn + markup.hint(EXPLAINED) if scale and heading else drawn
