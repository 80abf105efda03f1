"""The stylisers keep size and subject, repeat exactly, and differ from one another."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from PIL import Image, ImageFilter

from catfm import media as stylisers
from catfm.media import STYLES, stylise
from catfm.media.colour import glaze, nearest, palette, ramp
from catfm.media.fields import Array, along
from catfm.media.structure import flow
from training.assets.starter import photographs

every_style = pytest.mark.parametrize("style", STYLES)


@cache
def portrait() -> Image.Image:
    return next(p.picture for p in photographs() if p.subject == "astronaut").resize((224, 224))


@cache
def styled(style: str) -> Image.Image:
    return stylise(portrait(), style)


def layout(picture: Image.Image) -> Array:
    """Coarse light and dark, without the marks."""
    return np.asarray(picture.convert("L").resize((24, 24), Image.Resampling.BOX), float).ravel()


@pytest.fixture
def small_canvas(monkeypatch: pytest.MonkeyPatch) -> None:
    """The same code on far fewer pixels, for properties that do not depend on the look."""
    monkeypatch.setattr(stylisers, "CANVAS_SIDE", 96)


def test_there_are_twenty_styles_with_lower_case_names() -> None:
    assert len(STYLES) == 20
    assert all(name == name.lower() for name in STYLES)


def test_unknown_style_names_the_choices() -> None:
    with pytest.raises(ValueError, match=r"crayon.*ink wash.*stained glass"):
        stylise(portrait(), "crayon")


@every_style
def test_subject_is_kept_but_the_picture_changes(style: str) -> None:
    # Neon lights up the subject's edges; the others keep its light and dark.
    subject = portrait().filter(ImageFilter.FIND_EDGES) if style == "neon" else portrait()
    assert np.corrcoef(layout(styled(style)), layout(subject))[0, 1] > 0.6
    assert np.abs(np.asarray(styled(style), float) - np.asarray(portrait())).mean() > 12


def test_styles_differ_pairwise() -> None:
    for a, b in combinations(STYLES, 2):
        assert np.abs(np.asarray(styled(a), float) - np.asarray(styled(b))).mean() > 12, (a, b)


@pytest.mark.parametrize("style", ["engraving", "pointillism"])
def test_marks_scale_with_the_picture(style: str) -> None:
    large = stylise(portrait().resize((1024, 1024)), style).resize((224, 224), Image.Resampling.LANCZOS)
    assert np.corrcoef(np.asarray(large).ravel(), np.asarray(styled(style)).ravel())[0, 1] > 0.9


@every_style
@pytest.mark.usefixtures("small_canvas")
def test_seed_decides_the_result(style: str) -> None:
    first, again, *others = (stylise(portrait(), style, seed).tobytes() for seed in (0, 0, 1, 2))
    assert first == again
    assert any(other != first for other in others)


@every_style
@pytest.mark.usefixtures("small_canvas")
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_odd_sizes_modes_and_flat_pictures(style: str) -> None:
    for picture in (
        portrait().resize((8, 8)),
        portrait().resize((301, 37)).convert("L"),
        portrait().resize((3, 97)).convert("RGBA"),
        Image.new("RGB", (1, 1), "black"),
        Image.new("RGB", (40, 30), "white"),
    ):
        result = stylise(picture, style)
        assert (result.size, result.mode) == (picture.size, "RGB")


@pytest.mark.parametrize("degrees", [20, 70, 135])
def test_flow_runs_along_stripes(degrees: int) -> None:
    angle = flow(np.sin(along(np.zeros((64, 64)), degrees) / 3), 3)[32, 32]
    assert (np.degrees(angle) - degrees) % 180 == pytest.approx(90, abs=2)


def test_colours_mix_as_expected() -> None:
    yellow_on_cyan = glaze(palette("00ffff")[None], "ffff00", np.ones((1, 1)))
    assert yellow_on_cyan.ravel().tolist() == [0, 1, 0]
    assert ramp(np.array([0.5]), "ff0000 0000ff")[0] == pytest.approx([0.5, 0, 0.5], abs=0.01)
    assert nearest(palette("e01010 202020")[None], palette("000000 ffffff ff0000")).tolist() == [[2, 0]]


def test_photographs_are_small_distinct_and_credited() -> None:
    samples = photographs()
    assert len({p.subject for p in samples}) == len(samples) >= 8
    for p in samples:
        assert p.picture.mode == "RGB" and max(p.picture.size) <= 512
        assert p.credit and p.licence
