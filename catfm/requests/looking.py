"""The requests that look at pictures: indexing, searches, scores, groups, audits and relations."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import field_validator, model_validator

from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD, MAX_GROUPS
from catfm.requests.base import Many, Request, or_words
from catfm.settings import ARGUMENT, About

METHODS = {
    BEST_METHOD: "Automatic",
    "brushwork": "Brushwork",
    "catfm": "The flow",
    "decoupler": "StyleDecoupler",
    "combined": "The flow and StyleDecoupler",
    "raw": "Raw encoder",
}
DECOUPLER = "StyleDecoupler"
Method = Annotated[str, About(f"{BEST_METHOD} is brushwork where that applies.", "Method", choices=METHODS)]
By = Annotated[str, About("What to compare.", "By", choices={"style": "Style", "content": "Content"})]


class Index(Request):
    """Add pictures to a collection to search, map and pick from. Run it again to update, resume or repair."""

    action = "index"
    source: Annotated[
        str | None,
        About(
            "A folder of pictures, a labels.csv, or hf:OWNER/NAME. By default, all indexed before.",
            flag=ARGUMENT,
        ),
    ] = None
    split: Annotated[str, About("Of a Hub data set.")] = "train"
    limit: Annotated[int | None, About("Take only this many pictures.", range=(1, 10**9))] = None
    maps: Annotated[bool, About("Also arrange the maps, so that the page need not.")] = True
    prune: Annotated[bool, About("Delete the pictures whose files are gone, of any source.")] = False
    restore: Annotated[
        bool | None, About("Bring back the pictures that were set aside, or set those aside again.")
    ] = None
    trim: Annotated[
        bool | None, About("Leave out frames, mounts and borders. A new collection does by default.")
    ] = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.prune and self.restore:
            raise CatfmError(
                "--prune deletes the pictures that --restore would bring back. Choose one of the two."
            )
        return self


class Describing(Request):
    """A request whose method may be StyleDecoupler, with where that gets its descriptions and its alignment."""

    method: Method = BEST_METHOD
    style_descriptions: Annotated[
        str, About("A column of labels.csv that describes styles.", group=DECOUPLER)
    ] = ""
    content_descriptions: Annotated[str, About("A column that describes contents.", group=DECOUPLER)] = ""
    endpoint: Annotated[
        str, About("Send each picture to this OpenAI-compatible address.", group=DECOUPLER)
    ] = ""
    endpoint_model: Annotated[
        str, About("The vision model at --endpoint. Its key is read from CATFM_API_KEY.", group=DECOUPLER)
    ] = ""
    alignment: Annotated[Path | None, About("An alignment in place of the bundled one.", group=DECOUPLER)] = (
        None
    )


class Find(Describing):
    """Find a collection's pictures that have a similar style, or a similar content."""

    action = "search"

    queries: Annotated[
        Many,
        About(
            f"Pictures, folders or a style:NAME to match, {or_words('woodcut')}.",
            flag=ARGUMENT,
            role="picture",
        ),
    ]
    by: By = "style"
    k: Annotated[int, About("How many results.", "Results", (1, 10**9), flag="-k")] = 10
    fold: Annotated[
        bool, About("Make one result of a picture's near-duplicates.", "Fold near-duplicates")
    ] = False
    others: Annotated[
        bool, About("Leave out the query, and copies of it.", "Leave out the picture itself")
    ] = False
    where: Annotated[
        dict[str, str], About("Only pictures with these labels, as in style=Monet.", "Only with the labels")
    ] = {}
    apart: Annotated[
        bool, About("By style, rank no picture with the query's composition.", "Show restyled copies apart")
    ] = True
    style_words: Annotated[
        str,
        About("Your own description of the query's style.", "Describe the pictures' style", group=DECOUPLER),
    ] = ""
    content_words: Annotated[
        str,
        About(
            "Your own description of the query's content.", "Describe the pictures' content", group=DECOUPLER
        ),
    ] = ""

    @field_validator("where", mode="before")
    @classmethod
    def _filters(cls, given: Any) -> Any:
        """Read texts of the form COLUMN=LABEL. A comma starts another filter only if a COLUMN= follows it."""
        if not isinstance(given, str | list | tuple):
            return given or {}
        where: dict[str, str] = {}
        for text in filter(str.strip, [given] if isinstance(given, str) else given):
            for name, equals, label in (each.partition("=") for each in re.split("[,;](?=[^,;=]+=)", text)):
                if not equals or name.strip() in where:
                    raise CatfmError(
                        f"A filter is COLUMN=LABEL, such as style=Monet, one for each column. Check {name!r}."
                    )
                where[name.strip()] = label.strip()
        return where


class Score(Describing):
    """Rate pictures against a reference style, and say how much of the references' subjects leaked in."""

    action = "score"

    pictures: Annotated[Many, About("Pictures, or folders of them.", flag=ARGUMENT, role="picture")]
    like: Annotated[Many, About("A reference, a folder of them, or a style:NAME. Repeat it.", role="picture")]


class Group(Request):
    """Sort a collection into named groups by style or content. It needs no labels."""

    action = "group"

    by: By = "style"
    k: Annotated[
        int | None, About("How many groups. By default, it chooses.", "How many", (1, MAX_GROUPS), flag="-k")
    ] = None
    method: Method = BEST_METHOD


class Audit(Request):
    """List the works whose style disagrees with their label, and duplicates. It is evidence, not an attribution."""

    action = "audit"

    label: Annotated[str | None, About("The column to check. By default, style.")] = None
    method: Method = BEST_METHOD


class Relate(Request):
    """List the nearest of each style or artist of a collection, and draw their heat map."""

    action = "relations"

    label: Annotated[str, About("The column to group pictures by.")] = "style"
    by: By = "style"
    method: Method = BEST_METHOD
