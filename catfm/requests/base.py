"""What all requests share: their inputs, each with its role."""

from collections.abc import Iterable
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator

from catfm.limits import WORDS_PREFIX
from catfm.settings import Settings

Many = Annotated[
    tuple[Any, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
]
"""Several inputs, or one alone."""


def or_words(example: str) -> str:
    return f'or words, as in "{WORDS_PREFIX}{example}"'


class Request(Settings):
    """An action, with its inputs and its settings.

    Inputs are held in whatever form their holder knows: paths and pictures from a caller, choices on the page, names
    in a record, and embedded ones during a run.
    """

    action: ClassVar[str]

    @classmethod
    def holds_inputs(cls, name: str) -> bool:
        return name in cls.about() and bool(cls.about()[name].role)

    @property
    def places(self) -> list[str]:
        """The field that each of the `inputs` lies in."""
        return [name for name in self.about() if self.holds_inputs(name) for _ in self.held(name)]

    @property
    def inputs(self) -> list[Any]:
        return [each for name in dict.fromkeys(self.places) for each in self.held(name)]

    @property
    def roles(self) -> list[str]:
        """What each of the `inputs` is taken as: a "content", a "style" or a whole "picture"."""
        return [self.about()[name].role for name in self.places]

    @property
    def boxes(self) -> list[Any]:
        """The part of each of the `inputs` that is used, in per cent, or None for all of it."""
        return [None] * len(self.places)

    def held(self, name: str) -> tuple[Any, ...]:
        """Return the inputs in a field, whether it takes one or many."""
        value = getattr(self, name)
        return (
            value
            if self.takes_many(name)
            else ()
            if value is None and self.default(name) is None
            else (value,)
        )

    @classmethod
    def placed(cls, places: Iterable[str], inputs: Iterable[Any]) -> dict[str, Any]:
        """Return the fields that hold these inputs at these places."""
        fields: dict[str, Any] = {}
        for name, each in zip(places, inputs, strict=True):
            fields[name] = (*fields.get(name, ()), each) if cls.takes_many(name) else each
        return fields

    def with_inputs(self, inputs: Iterable[Any]) -> Self:
        """Return the same request with its inputs in another form."""
        return self.but(**self.placed(self.places, inputs))
