"""Paints several variations as separate runs, so that each one's own seed makes it again."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

from catfm.decoders.options import Options
from catfm.decoders.targets import Rendered, Rendering
from catfm.progress import Progress, part_of


def with_each_seed(
    render: Callable[[Options], Generator[Progress, None, list[Rendered]]], options: Options
) -> Rendering:
    """Call `render`, which returns a picture for each target, once for each variation."""
    runs = []
    for number, seed in enumerate(options.seeds):
        title = f"Variation {number + 1} of {options.variations}" if options.variations > 1 else ""
        run = render(replace(options, seed=seed, variations=1))
        runs.append((yield from part_of(run, number, options.variations, title)))
    return [most_faithful_first(variations) for variations in zip(*runs, strict=True)]


def most_faithful_first(pictures: Iterable[Rendered]) -> list[Rendered]:
    return sorted(pictures, key=lambda rendered: -rendered.fidelity)
