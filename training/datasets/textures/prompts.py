"""Prompts for a pattern or a material that fills the picture, and so has a style and no content."""

import random

from training.datasets.prompts import Prompts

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
TEMPLATES = (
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


def surfaces() -> list[str]:
    return [surface.strip() for surface in SURFACES.split(",")]


def texture_prompts() -> Prompts:
    """Return several prompts for each surface, in different colours, with the surface as their style."""
    chance = random.Random(0)
    styles, texts = [], []
    for surface in surfaces():
        for number, colour in enumerate(chance.sample(COLOURS, EACH)):
            styles.append(surface)
            texts.append(TEMPLATES[number % len(TEMPLATES)].format(colour=colour, surface=surface))
    return Prompts(texts, {"style": styles})
