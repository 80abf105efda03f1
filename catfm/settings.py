"""Settings that describe themselves, so that flags, forms, routes and records all follow from one definition."""

import difflib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator

from catfm.errors import CatfmError, number, one_of, whole_number

ARGUMENT = "argument"


@dataclass(frozen=True)
class About:
    """What a field means, and which values it takes.

    `label` is its name on the page, where a `range` is a slider that moves by `step`. `choices` may map each value to
    its label. `flag` is its spelling in a command if that is not its name, or `ARGUMENT`, and `group` is its heading
    in --help. A field with a `role` holds inputs: pictures, styles or words.
    """

    help: str
    label: str = ""
    range: tuple[float, float] | None = None
    step: float = 1
    choices: Collection[str] = ()
    flag: str = ""
    group: str = ""
    role: str = ""

    @property
    def limits(self) -> str:
        """A sentence about the values that it takes, unless they have no limit worth saying."""
        if self.choices:
            return f"One of: {', '.join(self.choices)}."
        return (
            f"From {self.range[0]:,g} to {self.range[1]:,g}." if self.range and self.range[1] < 10**6 else ""
        )


class Settings(BaseModel):
    """A frozen model whose fields are each annotated with an `About`. A wrong value raises a `CatfmError`."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)

    def __init__(self, **given: Any) -> None:
        check_names((name for name in given if name not in type(self).model_fields), self.names())
        try:
            super().__init__(**given)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), CatfmError):
                raise cause from None
            raise CatfmError(f"{first['loc'][0]} is not valid: {first['msg']}.") from None

    @classmethod
    def names(cls) -> list[str]:
        """Return the names that a user can set."""
        return list(cls.about())

    @classmethod
    @cache
    def about(cls) -> dict[str, About]:
        """Return the description of each field that has one."""
        return {
            name: each
            for name, field in cls.model_fields.items()
            for each in field.metadata
            if isinstance(each, About)
        }

    @classmethod
    def default(cls, name: str) -> Any:
        return cls.model_fields[name].default

    @classmethod
    def takes_many(cls, name: str) -> bool:
        return get_origin(cls.model_fields[name].annotation) is tuple

    @classmethod
    def flag(cls, name: str) -> str:
        """Return a field's spelling in a command."""
        return cls.about()[name].flag or f"--{name.replace('_', '-')}"

    @field_validator("*", mode="before")
    @classmethod
    def _within_limits(cls, value: Any, info: ValidationInfo) -> Any:
        name = info.field_name or ""
        about = cls.about().get(name)
        if not about or (value is None and cls.default(name) is None):
            return value
        if about.choices:
            return one_of(name, value, about.choices)
        if about.range and cls.model_fields[name].annotation is float:
            return number(name, value, *about.range)
        return whole_number(name, value, *map(int, about.range)) if about.range else value

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields changed, which is checked as a new one is."""
        return type(self)(**dict(self) | changes)

    def asked(self, *names: str) -> list[str]:
        """Return those of the named fields that differ from their defaults. A default asks for nothing."""
        return [name for name in names if getattr(self, name) != self.default(name)]


def check_names(given: Iterable[str], known: Sequence[str], where: str = "") -> None:
    """Refuse an option that is not `known`, and suggest the nearest."""
    if unknown := next((name for name in given if name not in known), None):
        close = difflib.get_close_matches(unknown, known, 1)
        fix = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(known)}."
        raise CatfmError(f"There is no option {unknown!r}{where and f' for {where}'}. {fix}")
