"""Makes a grid from prompts alone. It is cheap, and a model trained on it also works on pictures."""

import random
from collections.abc import Sequence

from training.datasets.grids.cells import deal
from training.datasets.prompts import Prompts

TEMPLATES = ("{style} of {subject}", "{subject}, {style}", "{subject} in the style of {style}")


def grid_prompts(subjects: Sequence[str], styles: Sequence[str], rounds: int) -> Prompts:
    """Return prompts for each subject in `rounds` styles. They depend only on the words, so their cache is reused."""
    chance = random.Random(0)
    cells = {
        (subject, style): chance.choice(TEMPLATES).format(subject=subject, style=style)
        for subject, style in deal(subjects, styles, rounds, chance)
    }
    labels = {"style": [style for _, style in cells], "content": [subject for subject, _ in cells]}
    return Prompts(list(cells.values()), labels)
