"""The order in which all decoders return a target's variations."""

from collections.abc import Iterable

from catfm.decoders.targets import Rendered


def most_faithful_first(pictures: Iterable[Rendered]) -> list[Rendered]:
    return sorted(pictures, key=lambda rendered: -rendered.fidelity)
