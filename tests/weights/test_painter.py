"""The painter, and what it shares with the preview, with the bundled model and the real ResNet."""

import io
import itertools
import re
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps

import catfm
from catfm import CatfmError, Options
from catfm.actions.records import read_record
from catfm.decoders.painter import finishing, optimiser, pipeline
from catfm.decoders.painter.choosing import named_manner
from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.losses import Pull, subject_likeness
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.pipeline import PainterDecoder
from catfm.decoders.painter.references import Reference
from catfm.decoders.pixels import blur, size_of, to_lab, to_rgb
from catfm.decoders.protocol import Drawn, Rendered
from catfm.decoders.subjects import picture_of
from catfm.progress import complete
from catfm.requests import Matrix
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, starter

PREVIEW = Options(decoder="preview")
BOTH = pytest.mark.parametrize("decoder", ["preview", "painter"])


def made(studio, content, style, options, **settings):
    return complete(studio.merge(content, style, options, **settings)).panels[0].pictures[0]


def hues(picture):
    return blur(to_lab(picture.convert("RGB"), (64, 64))[..., 1:], 1)


def test_the_painting_is_shown_as_it_goes_and_measured_on_its_mirror_image(stand_in_siglip, studio):
    inputs = starter("cat"), starter("temple", "oil strokes")
    outcomes = list(studio.merge(*inputs))
    drafts = list({id(p.draft): p.draft for each in outcomes for p in each.panels if p.draft}.values())
    (panel,) = outcomes[-1].panels
    (painted,) = panel.pictures
    assert len(drafts) == 1 + sum(each.steps for each in optimiser.PASSES) // pipeline.SHOWN_EVERY
    assert levels_apart(drafts[-1], painted.picture) < levels_apart(drafts[0], painted.picture)
    mirrored = studio.model.encoder.embed([ImageOps.mirror(painted.picture)], quick=True)[0]
    assert painted.fidelity == pytest.approx(cosine(mirrored, panel.vector), abs=1e-4)


def test_the_pull_steers_one_and_the_same_painting_towards_a_vector(studio, monkeypatch):
    monkeypatch.setattr(optimiser, "PASSES", [optimiser.OptimiserPass(1, 6, 0.011, [0, 3])])
    goals = studio.model.embed([starter("cat", "pencil"), starter("rocket", "neon")])
    reference = Reference.of(named_manner("Claude Monet"))
    painting = Painting(Layout(Image.open(starter("cat"))), [(reference, 1)])
    features = studio.painter.features.load()

    def pulled_towards(goal):
        manner, pull = reference.manner(studio.model, features), Pull(studio.model, {}, goal, 1, None)
        *_, canvas = optimiser.Optimiser(painting, manner, features, pull).steps()
        return studio.model.embed(canvas)[0]

    a, b = map(pulled_towards, goals)
    assert cosine(a - b, goals[0] - goals[1]) > 0.1


def test_the_content_loss_keeps_the_content_s_features(studio, monkeypatch):
    photo, reference = Image.open(starter("cat")), Reference.of(named_manner("Claude Monet"))
    painting, features = Painting(Layout(photo), [(reference, 1)]), studio.painter.features.load()

    def kept():
        *_, canvas = optimiser.Optimiser(
            painting, reference.manner(studio.model, features), features, None
        ).steps()
        maps = (features(features.prepared(each))[-1] for each in (canvas, to_rgb(photo, size_of(canvas))))
        return subject_likeness(*maps)

    held = kept()
    monkeypatch.setattr(optimiser, "CONTENT_WEIGHT", 0)
    assert held > kept()


@torch.no_grad()
def test_a_seed_repeats_and_another_differs_even_where_gradients_are_switched_off(
    stand_in_siglip, studio, unmeasured, monkeypatch
):
    monkeypatch.setattr(optimiser, "PASSES", [optimiser.OptimiserPass(1, 2, 0.011, [0])])
    first, again, other = (
        made(studio, starter("coins"), starter("cat", "mosaic"), Options(seed=seed, size=128)).picture
        for seed in (1, 1, 2)
    )
    assert levels_apart(first, again) == 0 < levels_apart(first, other)


def test_a_matrix_gets_the_painter_and_says_how_long_is_left(
    stand_in_siglip, studio, unmeasured, monkeypatch
):
    clock = itertools.count(step=20)
    monkeypatch.setattr(
        "catfm.progress.time", SimpleNamespace(monotonic=lambda: time.monotonic() + next(clock))
    )
    outcomes = list(
        studio.run(
            Matrix(
                contents=[starter("cat"), starter("coins")], styles=starter("temple", "oil strokes"), size=64
            )
        )
    )
    assert [panel.pictures[0].decoder for panel in outcomes[-1].panels] == ["painter"] * 2
    assert any(re.match(r"Picture 2 of 2, about \d+ \w+ left", each.message) for each in outcomes)


def test_without_its_weights_auto_gives_the_preview_and_says_so(
    stand_in_siglip, model, unmeasured, monkeypatch, tmp_path
):
    monkeypatch.setenv("CATFM_RESNET", str(tmp_path / "gone.safetensors"))
    studio, inputs = catfm.Studio(model), (starter("coins"), starter("cat", "mosaic"))
    outcome = complete(studio.merge(*inputs, Options(size=64)))
    assert outcome.panels[0].pictures[0].decoder == "preview"
    assert outcome.notes[0].startswith("This is the preview. Could not load the painter's ResNet-18")
    with pytest.raises(CatfmError, match="CATFM_RESNET.*--decoder preview"):
        complete(studio.merge(*inputs, Options(decoder="painter")))


@BOTH
def test_colours_are_kept_on_request(stand_in_siglip, studio, unmeasured, decoder):
    content, options = Image.open(starter("flower")), Options(decoder=decoder)
    kept, taken = (
        made(studio, content, starter("cat", "woodcut"), options.but(keep_colours=keep)).picture
        for keep in (True, False)
    )
    assert np.abs(hues(kept) - hues(content)).mean() < 3 < 9 < np.abs(hues(taken) - hues(content)).mean()
    assert levels_apart(kept, content.resize(kept.size)) > 5


@pytest.mark.parametrize(
    ("words", "caption"),
    [
        ("a cat", "cat, photograph"),
        ("a pagoda", "temple, photograph"),
        ("A Temple", "temple, photograph"),
        ("a cup of coffee", "coffee, photograph"),
        ("my cat", "cat, photograph"),
        ("a kitten", "cat, photograph"),
        ("a woman", "astronaut, photograph"),
        ("a building", "temple, photograph"),
    ],
)
def test_a_subject_in_words_is_painted_from_the_nearest_picture(studio, words, caption):
    assert picture_of(studio.gallery, words).name == caption


def test_the_command_says_which_picture_stood_in_for_words(run, model, tmp_path):
    code, _, errors = run(
        "catfm", "merge", "words:a dog", "words:neon", "--size", 64, "-o", tmp_path / "dog.png"
    )
    assert (
        code == 0 and "“a dog” is painted from the collection's nearest picture, “cat, photograph”" in errors
    )


@BOTH
def test_a_cut_out_comes_back_upright_with_its_transparency_dpi_and_a_profile(
    stand_in_siglip, run, unmeasured, tmp_path, decoder
):
    cut_out, alpha = Image.open(starter("cat")).resize((300, 200)), Image.new("L", (300, 200))
    alpha.paste(255, (20, 30, 160, 170))
    cut_out.putalpha(alpha)
    exif = Image.Exif()
    exif[0x0112] = 6
    cut_out.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "in.png", dpi=(300, 300), exif=exif)
    command = (
        "catfm",
        "merge",
        tmp_path / "in.png",
        starter("rocket", "neon"),
        "--size",
        300,
        "--model",
        "siglip",
    )
    assert run(*command, "--decoder", decoder, "-o", tmp_path / "out.png")[0] == 0
    result = Image.open(tmp_path / "out.png")
    assert result.getchannel("A").tobytes() == alpha.tobytes()
    assert result.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert "sRGB" in ImageCms.getProfileDescription(io.BytesIO(result.info["icc_profile"]))
    if decoder == "preview":
        assert "on white" in run(*command, "--decoder", decoder, "-o", tmp_path / "out.jpg")[2]
        assert min(Image.open(tmp_path / "out.jpg").getpixel((280, 100))) > 250


@BOTH
def test_a_print_looks_like_the_small_picture_and_is_as_sharp_as_its_content(
    stand_in_siglip, studio, unmeasured, decoder
):
    content = Image.open(starter("rocket")).resize((2400, 800))
    content.paste("white", (800, 200, 1600, 600))
    content.paste("black", (1200, 200, 1600, 600))
    small, large = (
        made(studio, content, starter("cat", "watercolour"), Options(decoder=decoder, size=size)).picture
        for size in (None, 2400)
    )
    assert large.size == content.size
    assert levels_apart(large.resize(small.size, Image.Resampling.LANCZOS), small) < 4
    rises = [
        np.abs(np.diff(np.asarray(each.convert("L"), float)[300:500, 1190:1210].mean(axis=0))).max()
        for each in (large, small.resize(large.size, Image.Resampling.LANCZOS))
    ]
    assert rises[0] > 2 * rises[1]


@BOTH
def test_larger_strokes_are_coarser(stand_in_siglip, studio, unmeasured, decoder):
    def fineness(size):
        options = Options(decoder=decoder, stroke_size=size)
        tones = to_lab(
            made(studio, starter("cat"), starter("rocket", "pointillism"), options).picture, (512, 512)
        )
        return (tones - blur(tones, 1)).std() / (tones - blur(tones, 4)).std()

    assert fineness(0.6) > 1.1 * fineness(2)


def test_ctrl_c_keeps_the_best_so_far_but_replaces_nothing(
    stand_in_siglip, run, model, monkeypatch, tmp_path
):
    def stopped(*_):
        yield Drawn(0.5, "Painting", draft=Image.new("RGB", (8, 8), "teal"))
        raise KeyboardInterrupt

    monkeypatch.setattr(PainterDecoder, "render", stopped)
    command = (
        "catfm",
        "merge",
        starter("cat"),
        starter("coins"),
        "--model",
        "siglip",
        "-o",
        tmp_path / "a.png",
    )
    assert run(*command)[0] == 130
    assert Image.open(tmp_path / "a.png").getpixel((0, 0)) == (0, 128, 128)
    assert read_record(tmp_path / "a.png").request.action == "merge"
    assert "left as it was" in run(*command)[2]


def test_too_many_prints_at_once_are_refused(studio):
    with pytest.raises(CatfmError, match="32 pictures at once, size must be at most 3307"):
        catfm.interpolate([starter("cat"), starter("coins")], frames=32, size=6000)


def test_ctrl_c_keeps_a_finished_variation_whose_own_seed_makes_it_again(
    stand_in_siglip, run, model, unmeasured, monkeypatch, tmp_path
):
    def stopped_at_seed_9(painting, *arguments, finished=finishing.finished):
        if painting.options.seed == 9:
            raise KeyboardInterrupt
        return finished(painting, *arguments)

    monkeypatch.setattr(finishing, "finished", stopped_at_seed_9)
    command = "catfm", "merge", starter("cat"), starter("coins", "neon"), "--size", 64
    assert run(*command, "--seed", 7, "--variations", 3, "-o", tmp_path / "a.png")[0] == 130
    kept = {
        read_record(path).request.options.seeds[0]: path
        for path in sorted(tmp_path.glob("a*.png"))
        if path.name != "a-3.png"
    }
    assert (sorted(kept), read_record(kept[8]).request.options.variations) == ([7, 8], 1)
    run(*command, "--seed", 8, "-o", tmp_path / "b.png")
    assert Image.open(tmp_path / "b.png").tobytes() == Image.open(kept[8]).tobytes()


def test_ctrl_c_keeps_a_strip_s_finished_frames(stand_in_siglip, run, model, monkeypatch, tmp_path):
    def stopped(self, targets, *_):
        yield Drawn(0.5, "", row=1, finished=Rendered(Image.new("RGB", (8, 8)), "preview", 0))
        raise KeyboardInterrupt

    monkeypatch.setattr(PainterDecoder, "render", stopped)
    assert (
        run("catfm", "interpolate", starter("cat"), starter("coins"), "-o", tmp_path / "walk.gif")[0] == 130
    )
    assert list(tmp_path.rglob("*.*")) == [tmp_path / "walk-unfinished" / "07.png"]
