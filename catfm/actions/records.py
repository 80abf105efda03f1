"""Records how a result was made. A record is kept inside its PNG, and gives the command that makes it again."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Annotated, Any

from PIL import Image
from pydantic import Field, TypeAdapter, ValidationError

from catfm.actions.masks import Mask
from catfm.decoders.options import Options
from catfm.errors import CatfmError, first_line
from catfm.limits import (
    AUTOMATIC_MASKS,
    FACTORS,
    MAX_COMPARED,
    MAX_FRAMES,
    MAX_GRID,
    MAX_MATRIX_SIDE,
    MAX_REFERENCES,
    MAX_STORED_MASK,
    MAX_STRENGTH,
    MAX_WORDS,
)
from catfm.model import Model
from catfm.model.inputs import Input, recorded_as
from catfm.storage import check_stamp, stamp

KEY = "catfm"
ACTIONS = ("merge", "separate", "interpolate", "compare", "matrix")
_Name = Annotated[str, Field(max_length=2 * MAX_WORDS)]
_Edge = Annotated[float, Field(ge=0, le=100)]


@dataclass(frozen=True)
class Record:
    """The action, the model, the inputs and the settings that made a result.

    `inputs` are bare file names, or words behind `WORDS_PREFIX`, so a shared PNG gives away no local path. `checksums`
    tell each file from another of its name; version 1 stored none. A comparison has its `other_models`, and a matrix
    says how many of its inputs are `contents`. `fingerprint` identifies the model's weights, since version 5. If an
    interpolation `carries_content`, its last input is that content.

    Since version 6, a merge has a `mask`, which is "subject", "background" or a bare file name, and `crops`, with a box
    for each style. `mask_png` holds a mask that was a picture, in base64, unless it is too large. An interpolation may
    close its `loop`, or be a `grid` of that many cells each way.
    """

    action: Annotated[str, Field(pattern=f"^({'|'.join(ACTIONS)})$")]
    model: _Name
    inputs: Annotated[tuple[_Name, ...], Field(min_length=1, max_length=2 * MAX_MATRIX_SIDE)]
    options: Options
    weights: tuple[Annotated[float, Field(ge=0, le=1000)], ...] | None = None
    strength: Annotated[float, Field(ge=0, le=MAX_STRENGTH)] = 1.0
    factor: Annotated[str, Field(pattern=f"^({'|'.join(FACTORS)})$")] = "style"
    frames: Annotated[int, Field(ge=2, le=MAX_FRAMES)] = 7
    checksums: tuple[_Name, ...] = ()
    other_models: Annotated[tuple[_Name, ...], Field(max_length=MAX_COMPARED - 1)] = ()
    contents: Annotated[int, Field(ge=1, le=MAX_MATRIX_SIDE)] = 1
    fingerprint: _Name = ""
    carries_content: bool = False
    mask: _Name = ""
    mask_png: Annotated[str, Field(max_length=MAX_STORED_MASK, pattern="^[A-Za-z0-9+/=]*$")] = ""
    crops: Annotated[tuple[tuple[_Edge, _Edge, _Edge, _Edge], ...], Field(max_length=MAX_REFERENCES)] = ()
    loop: bool = False
    grid: Annotated[int, Field(ge=0, le=MAX_GRID)] = 0

    def __post_init__(self) -> None:
        """Check each field against its annotation, and give it that type."""
        for name, adapter in _ADAPTERS.items():
            try:
                object.__setattr__(self, name, adapter.validate_python(getattr(self, name)))
            except ValidationError as error:
                raise CatfmError(f"A result's {name} is not valid: {error.errors()[0]['msg']}.") from error

    @classmethod
    def of(
        cls,
        action: str,
        model: str | Model,
        inputs: Sequence[Input],
        options: Options,
        **settings: Any,
    ) -> "Record":
        """Return the record of an action on its inputs. `settings` are the other fields.

        Given only a model's name, the record cannot identify its weights.
        """
        if isinstance(model, Model):
            settings["fingerprint"], model = model.fingerprint, model.name
        if isinstance(mask := settings.pop("mask", None) or "", Mask):
            # A file that is named like an automatic mask must not be taken for one.
            clashes = mask.picture and mask.name in AUTOMATIC_MASKS
            settings["mask_png"], mask = mask.text, f"./{mask.name}" if clashes else mask.name
        settings["mask"] = mask
        names, checksums = zip(*map(recorded_as, inputs), strict=True)
        return cls(action, model, names, options, checksums=checksums, **settings)

    def made(self, path: Path) -> bool:
        """Return whether the file at `path` is a PNG of this very run, finished or not."""
        return _stored(path) | {"result": {}} == json.loads(self.to_json())

    def _caution(self, model: Model) -> str:
        """Return a sentence that says why `model` may not make the same picture again, or "" if it will."""
        if self.fingerprint == model.fingerprint:
            return ""
        if self.model != model.name:
            return f"It was made with the model {self.model}, which is not the one in use."
        if self.fingerprint:
            return f"It was made with other weights of {self.model}, so the picture may differ."
        return f"It does not say which weights of {self.model} made it, so the picture may differ."

    def command(self) -> str:
        """Return the command that makes the result again, quoted for a POSIX shell."""
        # A file name that starts with a dash would be read as a flag.
        names = [f"./{name}" if name.startswith("-") else name for name in self.inputs]
        if self.action == "matrix":
            flags = ("--content" if place < self.contents else "--style" for place in range(len(names)))
            names = [word for pair in zip(flags, names, strict=True) for word in pair]
        if self.carries_content:
            names.insert(-1, "--content")
        words = ["catfm", self.action, *names]
        words += [word for model in (self.model, *self.other_models) for word in ("--model", model)]
        if self.weights and len(set(self.weights)) > 1:
            words += [word for weight in self.weights for word in ("--weight", f"{weight:g}")]
        words += [word for box in self.crops for word in ("--crop", ",".join(f"{edge:g}" for edge in box))]
        names = ["strength", "factor", "frames", "mask", "loop", "grid"]
        own = [(name, getattr(self, name), getattr(Record, name)) for name in names]
        options = [
            (field.name, getattr(self.options, field.name), field.default) for field in fields(Options)
        ]
        for name, value, default in own + options:
            if value != default:
                flag = f"--{name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        return shlex.join(words)

    def to_json(self, **result: Any) -> str:
        """Return the text that a PNG stores. `result` says how the picture came out."""
        return json.dumps({**stamp("result"), **asdict(self), "result": result})


_ADAPTERS: dict[str, TypeAdapter[Any]] = {
    name: TypeAdapter(kind) for name, kind in Record.__annotations__.items() if name != "options"
}


def _stored(path: Path) -> dict[str, Any]:
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return dict(json.loads(picture.info[KEY]))
    except (OSError, KeyError, ValueError, TypeError, RecursionError, Image.DecompressionBombError):
        return {}


def read_record(path: Path) -> Record:
    """Return the record in a PNG that CAtFM made. It is only data: nothing it names is opened or downloaded.

    One of several variations gets its own seed, so that the record makes that very picture.
    """
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            text = picture.info[KEY]
    except (OSError, KeyError, ValueError, Image.DecompressionBombError) as error:
        raise CatfmError(
            f"{path.name} holds no CAtFM settings. Use a PNG just as CAtFM saved it: editors strip them."
        ) from error
    try:
        stored = check_stamp(json.loads(text), "result", Path(path.name))
        if stored.get("action") == "decode":
            raise CatfmError(
                f"{path.name} was painted from a vector. Give that vector to catfm.decode again."
            )
        values = {field.name: stored[field.name] for field in fields(Record) if field.name in stored}
        values["options"] = Options(**values["options"])
        if values["options"].variations > 1 and "seed" in stored.get("result", {}):
            values["options"] = replace(values["options"], seed=stored["result"]["seed"], variations=1)
        if decoder := stored.get("result", {}).get(
            "decoder"
        ):  # Earlier releases stored what it had ignored, too.
            values["options"] = values["options"].as_used_by(decoder)
        return Record(**values)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CatfmError(f"The settings in {path.name} are not valid ({first_line(error)}).") from error
