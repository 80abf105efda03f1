"""How a result was made: kept inside its PNG, and shown as the command that makes it again."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path, PureWindowsPath
from typing import Any

from PIL import Image

from catfm.decoders.options import Options
from catfm.errors import CatfmError, first_line, number, whole_number
from catfm.limits import (
    FACTORS,
    MAX_COMPARED,
    MAX_FRAMES,
    MAX_MATRIX_SIDE,
    MAX_REFERENCES,
    MAX_STRENGTH,
    MAX_WORDS,
    WORDS_PREFIX,
)
from catfm.model.inputs import EmbeddedInput
from catfm.storage import check_stamp, stamp

KEY = "catfm"
OUTPUTS = {
    "merge": "merge.png",
    "separate": "separated",
    "interpolate": "frames.gif",
    "compare": "compare.png",
    "matrix": "matrix.png",
}


@dataclass(frozen=True)
class Record:
    """`inputs` are bare file names, or words behind `WORDS_PREFIX`: a shared PNG gives away no local path.

    `checksums` go with them, and tell a file from another of its name. Version 1 stored none.
    A comparison has its `other_models`, and a matrix says how many of its inputs are `contents`.
    """

    action: str
    model: str
    inputs: tuple[str, ...]
    options: Options
    weights: tuple[float, ...] | None = None
    strength: float = 1.0
    factor: str = "style"
    frames: int = 7
    checksums: tuple[str, ...] = ()
    other_models: tuple[str, ...] = ()
    contents: int = 1

    def __post_init__(self) -> None:
        if self.action not in OUTPUTS or self.factor not in FACTORS:
            raise CatfmError("The action or the factor is unknown.")
        most = 2 * MAX_MATRIX_SIDE if self.action == "matrix" else 1 + MAX_REFERENCES
        if not 1 <= len(self.inputs) <= most or len(self.other_models) >= MAX_COMPARED:
            raise CatfmError("There are too few or too many inputs.")
        if not all(
            isinstance(text, str) and len(text) <= 2 * MAX_WORDS
            for text in (self.model, *self.inputs, *self.checksums, *self.other_models)
        ):
            raise CatfmError("A name is too long, or is not text.")
        number("strength", self.strength, 0, MAX_STRENGTH)
        whole_number("frames", self.frames, 2, MAX_FRAMES)
        object.__setattr__(self, "contents", whole_number("contents", self.contents, 1, MAX_MATRIX_SIDE))
        for weight in self.weights or ():
            number("A weight", weight, 0, 1000)

    @classmethod
    def of(
        cls, action: str, model: str, inputs: Sequence[EmbeddedInput], options: Options, **settings: Any
    ) -> "Record":
        names = (PureWindowsPath(s.name).name if s.picture else WORDS_PREFIX + s.name for s in inputs)
        return cls(
            action, model, tuple(names), options, checksums=tuple(s.checksum for s in inputs), **settings
        )

    def command(self) -> str:
        """Quoted for a POSIX shell."""
        # A file name that starts with a dash would be read as a flag.
        names = [f"./{name}" if name.startswith("-") else name for name in self.inputs]
        if self.action == "matrix":
            flags = ("--content" if place < self.contents else "--style" for place in range(len(names)))
            names = [word for pair in zip(flags, names, strict=True) for word in pair]
        words = ["catfm", self.action, *names, "-o", OUTPUTS[self.action]]
        words += [word for model in (self.model, *self.other_models) for word in ("--model", model)]
        if self.weights and len(set(self.weights)) > 1:
            words += [word for weight in self.weights for word in ("--weight", f"{weight:g}")]
        own = [
            (name, getattr(self, name), getattr(Record, name)) for name in ("strength", "factor", "frames")
        ]
        options = [
            (field.name, getattr(self.options, field.name), field.default) for field in fields(Options)
        ]
        for name, value, default in own + options:
            if value != default:
                flag = f"--{name.replace('_', '-')}"
                words += [flag] if value is True else [flag, str(value)]
        return shlex.join(words)

    def to_json(self, **result: Any) -> str:
        return json.dumps({**stamp("result"), **asdict(self), "result": result})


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
        values = {field.name: stored[field.name] for field in fields(Record) if field.name in stored}
        values["options"] = Options(**values["options"])
        if values["options"].variations > 1 and "seed" in stored.get("result", {}):
            values["options"] = replace(values["options"], seed=stored["result"]["seed"], variations=1)
        for name in {"inputs", "checksums", "other_models"} & set(values):
            values[name] = tuple(values[name])
        values["weights"] = tuple(values.get("weights") or ()) or None
        return Record(**values)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CatfmError(f"The settings in {path.name} are not valid ({first_line(error)}).") from error
