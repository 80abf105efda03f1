"""Prompts laid out as the CAtFM paper's data is: a few dozen styles, and thousands of contents."""

import random
from collections.abc import Sequence

from catfm.model.wordlists import bundled_words
from training.datasets.grids.words import grid_prompts
from training.datasets.prompts import Prompts

SEEN_STYLES, UNSEEN_STYLES = 51, 14
CONTENTS, STYLES_EACH = 2000, 8
TEST_CONTENTS = 30


def scene_words(test: bool) -> tuple[list[str], list[str]]:
    """Return the contents and the styles of the training grid or of the test grid.

    The test grid shares no subject with the training grid. It has the training styles and unseen ones.
    """
    chance = random.Random(0)
    media = [style for style in bundled_words("style") if not style.startswith("art by ")]
    styles = chance.sample(media, SEEN_STYLES + UNSEEN_STYLES)
    subjects = chance.sample(bundled_words("content"), len(bundled_words("content")))
    held_out, trained = subjects[: 2 * TEST_CONTENTS], subjects[2 * TEST_CONTENTS :]
    if test:
        return _scenes(held_out, TEST_CONTENTS, chance), styles
    return _scenes(trained, CONTENTS, chance), styles[:SEEN_STYLES]


def _scenes(subjects: Sequence[str], count: int, chance: random.Random) -> list[str]:
    """Return `count` different pairs of subjects, with every subject used about equally often."""
    scenes: dict[frozenset[str], str] = {}
    while len(scenes) < count:
        order = chance.sample(subjects, len(subjects))
        for pair in zip(order[::2], order[1::2], strict=False):
            scenes.setdefault(frozenset(pair), " and ".join(pair))
    return list(scenes.values())[:count]


def scene_prompts(test: bool) -> Prompts:
    """Return the training grid, or the test grid, in which every content has every style."""
    contents, styles = scene_words(test)
    return grid_prompts(contents, styles, len(styles) if test else STYLES_EACH)
