"""A record is a request as a result's file keeps it. It gives the form, the command and the run that make it again."""

import json
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter

from catfm.actions.masks import read_mask
from catfm.errors import CatfmError, first_line
from catfm.export.files import stored_text
from catfm.limits import AUTOMATIC_MASKS, MAX_STORED_MASK, MAX_WORDS
from catfm.model import Model
from catfm.model.inputs import recorded_as
from catfm.requests import MAKING, Compare, Decode, Making, Merge, Options
from catfm.settings import ARGUMENT
from catfm.storage.formats import check_stamp, stamp
from catfm.storage.migrations import upgraded_result

Name = Annotated[str, Field(max_length=2 * MAX_WORDS)]
EARLIER_PAINTER = "An earlier painter made it, so today's picture will differ."


@dataclass(frozen=True)
class Named:
    """An input as a record knows it: by its bare file name or its words, so that no local path is given away.

    The `checksum` tells its file from any other. A mask also has its picture as a `png` in base64, unless that is huge.
    """

    name: Name
    checksum: Name = ""
    png: Annotated[str, Field(max_length=MAX_STORED_MASK, pattern="^[A-Za-z0-9+/=]*$")] = ""

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Made:
    """What one file shows of its request's results, and how they came out.

    `rows` number those results, unless it has them all. `figure` has the arguments with which a figure was saved.
    """

    decoder: Name = ""
    seed: int | None = None
    fidelity: float | None = None
    manners: dict[str, float] = field(default_factory=dict)
    rows: tuple[Annotated[int, Field(ge=0)], ...] = ()
    figure: dict[str, bool] | None = None
    blended: bool = False
    unfinished: bool = False
    earlier_painter: bool = False


MADE, NAMED = TypeAdapter(Made), TypeAdapter(Named)


@dataclass(frozen=True)
class Record:
    """A request whose inputs are `Named`, with the name of its model and the `fingerprint` of that model's weights."""

    request: Making
    model: str
    fingerprint: str = ""
    made: Made = field(default_factory=Made)

    @classmethod
    def of(cls, request: Making, model: Model) -> "Record":
        """Return the record of a request, whatever form its inputs have. Nothing is embedded for this."""
        request = request.with_inputs(Named(*recorded_as(each)) for each in request.inputs)
        if isinstance(request, Merge) and (mask := read_mask(request.mask)):
            # A file that is named like an automatic mask must not be taken for one.
            name = f"./{mask.name}" if mask.picture and mask.name in AUTOMATIC_MASKS else mask.name
            request = request.but(mask=Named(name, png=mask.text))
        return cls(request, model.name, model.fingerprint)

    @property
    def is_one_picture(self) -> bool:
        """Whether its file is known to show one result alone, and no figure."""
        return not self.made.figure and (len(self.made.rows) or self.request.count) == 1

    def part(self, row: int) -> "Record":
        """Return the record of one of the results."""
        request, own = self.request.part(row)
        return replace(self, request=request, made=Made(rows=(own,) if request.count > 1 else ()))

    def to_json(self, **made: Any) -> str:
        """Return the text that a file stores. `made` are further fields of `Made`."""
        request = self.request
        settings = {
            name: value for name, value in request if not request.holds_inputs(name) and name != "mask"
        }
        mask = getattr(request, "mask", None) or Named("")
        result = MADE.dump_python(replace(self.made, **made), exclude_defaults=True)
        return json.dumps(
            {
                **stamp("result"),
                "action": request.action,
                "model": self.model,
                "fingerprint": self.fingerprint,
                "inputs": [each.name for each in request.inputs],
                "checksums": [each.checksum for each in request.inputs],
                "places": request.places,
                **settings,
                "mask": mask.name,
                "mask_png": mask.png,
                "result": result,
            },
            default=dict,
        )

    def is_in(self, path: Path) -> bool:
        """Return whether the file at `path` is of this very run, finished or not."""
        with suppress(ValueError, TypeError, RecursionError):
            return json.loads(stored_text(path)) | {"result": {}} == json.loads(self.to_json()) | {
                "result": {}
            }
        return False

    def cautions(self, model: Model) -> list[str]:
        """Return a sentence for each reason why `model` may not make the same picture again."""
        said = [EARLIER_PAINTER] if self.made.earlier_painter else []
        if self.fingerprint == model.fingerprint:
            return said
        if self.model != model.name:
            return [f"It was made with the model {self.model}, which is not the one in use.", *said]
        if self.fingerprint:
            return [f"It was made with other weights of {self.model}, so the picture may differ.", *said]
        return [f"It does not say which weights of {self.model} made it, so the picture may differ.", *said]

    def command(self) -> str:
        """Return the command that makes the result again, quoted for a POSIX shell."""
        request, words = self.request, ["catfm", self.request.action]
        if isinstance(request, Decode):
            return "catfm redo RESULT"
        for place, each in zip(request.places, request.inputs, strict=True):
            name = f"./{each}" if each.name.startswith("-") else each.name  # It would be read as a flag.
            words += [name] if request.flag(place) == ARGUMENT else [request.flag(place), name]
        if not isinstance(request, Compare):
            words += ["--model", self.model]
        for settings in (request, request.options):
            for name in settings.asked(*(name for name, about in settings.about().items() if not about.role)):
                value, flag = getattr(settings, name), settings.flag(name)
                for each in value if settings.takes_many(name) else [value]:
                    words += [flag] if each is True else [flag, _typed(each)]
        return shlex.join(words)


def _typed(value: object) -> str:
    """Return a setting as it is typed. Among several crops, None is the whole picture."""
    if isinstance(value, tuple | None):
        return ",".join(map(_typed, value or (0, 0, 100, 100)))
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_record(path: Path) -> Record:
    """Return the record in a file that CAtFM made. It is only data: nothing that it names is opened or downloaded.

    One of several variations gets its own seed, so that the record makes that very picture.
    """
    if not (text := stored_text(path)):
        raise CatfmError(
            f"{path.name} holds no CAtFM settings. Use a picture or a video just as CAtFM saved it, since editors "
            "strip them. If it came in a zip file, take it out first."
        )
    try:
        stored = upgraded_result(check_stamp(json.loads(text), "result", Path(path.name)))
        kind, made = MAKING[stored["action"]], MADE.validate_python(stored["result"])
        checked = NAMED.validate_python
        names = zip(stored["inputs"], stored["checksums"], strict=True)
        given = {
            name: stored[name] for name in kind.model_fields if name in stored and not kind.holds_inputs(name)
        }
        given |= kind.placed(
            stored["places"], [checked({"name": name, "checksum": own}) for name, own in names]
        )
        if given.pop("mask", None):
            given["mask"] = checked({"name": stored["mask"], "png": stored.get("mask_png", "")})
        options = Options(**stored["options"])
        if options.variations > 1:
            options = options.but(seed=options.seed if made.seed is None else made.seed, variations=1)
        # Earlier releases also stored the settings that the decoder had ignored.
        given["options"] = options.as_used_by(made.decoder) if made.decoder else options
        model, fingerprint = (checked({"name": stored.get(key, "")}).name for key in ("model", "fingerprint"))
        return Record(kind(**given), model, fingerprint, made)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CatfmError(f"The settings in {path.name} are not valid ({first_line(error)}).") from error
