"""Makes a grid from prompts alone. It is cheap, and a model trained on it also works on pictures."""

import random
from collections.abc import Generator, Sequence

from catfm.encoders import Encoder
from catfm.progress import Progress
from training.datasets.grids.cells import deal
from training.datasets.prompts import Prompts
from training.datasets.sets import VectorSet

TEMPLATES = ("{style} of {subject}", "{subject}, {style}", "{subject} in the style of {style}")


def prompt_grid(
    encoder: Encoder, subjects: Sequence[str], styles: Sequence[str], rounds: int
) -> Generator[Progress, None, VectorSet]:
    """Embed prompts for each subject in `rounds` different styles.

    The prompts depend only on the words, so runs with other seeds or more rounds reuse the cached vectors.
    """
    return grid_prompts(subjects, styles, rounds).embedded(encoder)


def grid_prompts(subjects: Sequence[str], styles: Sequence[str], rounds: int) -> Prompts:
    chance = random.Random(0)
    cells = {
        (subject, style): chance.choice(TEMPLATES).format(subject=subject, style=style)
        for subject, style in deal(subjects, styles, rounds, chance)
    }
    labels = {"style": [style for _, style in cells], "content": [subject for subject, _ in cells]}
    return Prompts(list(cells.values()), labels)
