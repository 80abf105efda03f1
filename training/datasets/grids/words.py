"""Labelled prompts, which are cheap to embed. A model that is trained on them also works on pictures.

There are grids of any words, scenes laid out as the CAtFM paper's data is, nouns that give a mixture network its
prototypes of subjects, and surfaces, which have a style and no content.
"""

import random
from collections.abc import Sequence
from pathlib import Path

from catfm.model.words import bundled_words
from training.datasets.grids.cells import deal
from training.datasets.prompts import Prompts

TEMPLATES = ("{style} of {subject}", "{subject}, {style}", "{subject} in the style of {style}")
NOUNS = Path(__file__).parents[1] / "wordnet" / "nouns.txt"
NOUN_TEMPLATES = ("{}", "a painting of {}", "a 3D render of {}")

SEEN_STYLES, UNSEEN_STYLES = 51, 14
CONTENTS, STYLES_EACH = 2000, 8
TEST_CONTENTS = 30

# Model-written.
SURFACES = """
    striped, pinstriped, banded, chequered, gingham, houndstooth, argyle, grid, lattice, wavy, concentric circle,
    sunburst, triangle, diamond, maze, Greek key, star, floral, damask, paisley, arabesque, ikat, tribal, batik,
    herringbone, parquet, brick, tiled, cobblestone, shingle, terrazzo, knitted, crocheted, lace, quilted, pleated,
    ruffled, corduroy, denim, burlap, velvet, satin, felt, fleece, carpet, sequin, beaded, glitter, tinsel, fringed,
    mesh, chain-link, chain mail, perforated, studded, embossed, ribbed, corrugated, grooved, waffle, hammered metal,
    brushed metal, rust, foil, diamond plate, carbon fibre, circuit, pebble, gravel, sand, granite, slate, stucco,
    concrete, asphalt, lava, crystal, frost, ice, snow, sponge, cork, pitted, bumpy, spiky, peeling paint, scratched,
    smeared, splattered, dripping, speckled, freckled, mottled, leopard print, zebra print, giraffe print, cowhide,
    camouflage, veined, wood grain, bark, straw, grass, moss, lichen, leafy, fur, feather, hair, leather, wrinkled,
    cobweb, gauze, rippled water, raindrop, cloudy, smoky, flame, bokeh, holographic, tie-dye, confetti, static noise
"""
SURFACE_TEMPLATES = (
    "a {colour} {surface} texture",
    "a close-up of a {colour} {surface} surface",
    "a {colour} {surface} pattern",
    "{colour} {surface} background",
)
COLOURS = (
    "red",
    "orange",
    "yellow",
    "green",
    "teal",
    "blue",
    "purple",
    "pink",
    "brown",
    "grey",
    "black",
    "white",
)
EACH = 6


def grid_prompts(subjects: Sequence[str], styles: Sequence[str], rounds: int) -> Prompts:
    """Return prompts for each subject in `rounds` styles. They depend only on the words, so their cache is reused."""
    chance = random.Random(0)
    cells = {
        (subject, style): chance.choice(TEMPLATES).format(subject=subject, style=style)
        for subject, style in deal(subjects, styles, rounds, chance)
    }
    labels = {"style": [style for _, style in cells], "content": [subject for subject, _ in cells]}
    return Prompts(list(cells.values()), labels)


def noun_prompts() -> Prompts:
    """Return every noun in each template, with the noun as the content and the template as the style."""
    nouns = NOUNS.read_text(encoding="utf-8").splitlines()
    subjects = [f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}" for noun in nouns]
    cells = [(subject, template) for template in NOUN_TEMPLATES for subject in subjects]
    labels = {"content": [subject for subject, _ in cells], "style": [template for _, template in cells]}
    return Prompts([template.format(subject) for subject, template in cells], labels)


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


def surfaces() -> list[str]:
    return [surface.strip() for surface in SURFACES.split(",")]


def texture_prompts() -> Prompts:
    """Return several prompts for each surface, in different colours, with the surface as their style."""
    chance = random.Random(0)
    styles, texts = [], []
    for surface in surfaces():
        for number, colour in enumerate(chance.sample(COLOURS, EACH)):
            styles.append(surface)
            texts.append(
                SURFACE_TEMPLATES[number % len(SURFACE_TEMPLATES)].format(colour=colour, surface=surface)
            )
    return Prompts(texts, {"style": styles})
