"""Paths, loops and grids: what is painted, what is blended, and how they are saved."""

import gc
import pickle
import shlex
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torch.testing import assert_close

import catfm
from catfm import CatfmError
from catfm.actions import paths
from catfm.actions.paths import Handover
from catfm.actions.records import read_record
from catfm.decoders.painter.pipeline import PainterDecoder, PreviewDecoder
from catfm.decoders.protocol import Drawn, Rendered
from tests.support.pictures import contrast, flicker, frames_in, levels_apart
from tests.support.samples import cosine, random_model, starter

RED, GREEN, BLUE = COLOURS = (200, 40, 40), (40, 200, 40), (40, 40, 200)
STOPS = ["red.png", "green.png", "blue.png"]


@pytest.fixture
def flat(stand_in_siglip, monkeypatch, tmp_path):
    """Three stops of one colour each, and decoders that paint a stop by copying its style picture."""

    def render(self, targets, options):
        for number, target in enumerate(targets):
            picture = target.styles[0][0].picture.resize(target.layouts[0].picture.size)
            yield Drawn(0.5, "Painted", row=number, finished=Rendered(picture, self.name, options.seed))

    monkeypatch.chdir(tmp_path)
    for decoder in (PreviewDecoder, PainterDecoder):
        monkeypatch.setattr(decoder, "render", render)
    for name, colour in zip(STOPS, COLOURS, strict=True):
        Image.new("RGB", (65, 49), colour).save(name)


def colours(pictures):
    return np.array([np.asarray(each).mean(axis=(0, 1)) for each in pictures])


def test_stops_are_merges_and_the_frames_between_do_not_flicker(model):
    photo, stops, small = starter("astronaut"), [starter("temple", "mosaic"), "words:woodcut"], {"size": 160}
    frames = catfm.interpolate(stops, photo, frames=24, model=model, **small)
    pictures = [frame.image for frame in frames]
    for stop, picture in zip(stops, pictures[::23], strict=True):
        assert levels_apart(picture, catfm.merge(photo, stop, model=model, **small).image) < 0.5
    assert frames[0].best.decoder == "painter"
    assert frames[0].notes[0] == "Painted in the manner of: woodcut."
    assert flicker(pictures) <= 2
    shares = [frame.manners.get("woodcut", 0) for frame in frames]
    assert (
        shares == sorted(shares)
        and 0.3 < shares[12] < 0.7
        and sum(frames[12].manners.values()) == pytest.approx(1)
    )


def test_marks_keep_their_contrast_half_way_and_their_places_at_the_ends():
    rng = np.random.default_rng(0)
    ends = [Image.fromarray(rng.integers(60, 200, (200, 200, 3), np.uint8)) for _ in range(2)]
    handover = Handover(*ends, seed=0)
    assert [handover.at(share).tobytes() for share in (0, 1)] == [end.tobytes() for end in ends]
    assert contrast(Image.blend(*ends, 0.5), ends) < 0.72 < 0.88 < contrast(handover.at(0.5), ends)


def test_every_stop_has_a_frame_and_a_loop_has_no_frame_twice(flat):
    path = colours(frame.image for frame in catfm.interpolate(STOPS, frames=8))
    assert path[[0, 4, 7]].tolist() == [list(colour) for colour in COLOURS]
    loop = catfm.interpolate(STOPS, frames=6, loop=True)
    halves = [(120, 120, 40), (40, 120, 120), (120, 40, 120)]
    expected = [colour for pair in zip(COLOURS, halves, strict=True) for colour in pair]
    assert np.abs(colours(frame.image for frame in loop) - expected).max() <= 1
    assert_close(loop[5].vector, (loop[4].vector + loop[0].vector) / 2)


def test_the_flow_s_vectors_set_the_mix(flat, monkeypatch):
    def hasty(self, stops, *_, **__):
        return torch.lerp(stops[0], stops[1], torch.tensor([0, 0.75, 1]).view(3, 1, 1))

    monkeypatch.setattr(catfm.Model, "path", hasty)
    assert catfm.interpolate(STOPS[:2], frames=3)[1].image.getpixel((9, 9)) == (80, 160, 40)


@pytest.mark.parametrize("kind", ["mp4", "gif", "webp"])
def test_an_animation_has_each_frame_in_its_colours(flat, kind):
    frames = catfm.interpolate(STOPS, frames=40, loop=True)
    saved = frames_in(frames.save(f"walk.{kind}"))
    assert np.abs(colours(saved) - colours(frame.image for frame in frames)).max() < 8
    assert saved[0].size == ((66, 50) if kind == "mp4" else (65, 49))
    if kind == "mp4":
        with av.open("walk.mp4") as video:
            codec = video.streams.video[0].codec_context
            assert (codec.name, codec.pix_fmt, video.duration) == ("h264", "yuv420p", 6_000_000)
    else:
        assert Image.open(f"walk.{kind}").info["loop"] == 0


def test_frames_are_kept_on_disk_and_measured_only_when_asked(flat, monkeypatch):
    measured, measure = [], paths.fidelity
    monkeypatch.setattr(paths, "fidelity", lambda *given: measured.append(1) or measure(*given))
    frames = catfm.interpolate(STOPS[:2], frames=128)
    assert Image.open(frames.save("strip.png", inputs=False, captions=False)).size == (128 * 35 - 2, 25)
    frames[9].save("frame.png")
    made = frames[9].best
    assert (made.label, measured) == ("Painter, blended", [])
    assert not any(isinstance(value, Image.Image) for value in vars(made).values())
    mirrored = catfm.load("siglip").embed(ImageOps.mirror(made.picture))
    assert frames[9].fidelity == pytest.approx(cosine(mirrored, frames[9].vector), abs=1e-4)
    copy = pickle.loads(pickle.dumps(made))
    assert (copy.picture, copy.fidelity, measured) == (made.picture, made.fidelity, [1])
    file = made.source.reel.file
    del frames, made, copy
    gc.collect()
    assert file.closed


def test_unclip_decodes_every_frame_and_keeps_it_on_disk(tiny_clip):
    frames = catfm.interpolate(
        [starter("cat"), starter("coins")], model=random_model(), grid=3, size=64, steps=1
    )
    made = [frame.best for frame in frames]
    assert {(each.decoder, each.seed, each.blended) for each in made} == {("unclip", 2025, False)}
    assert (len({each.picture.tobytes() for each in made}), frames[0].notes) == (9, ())


def test_a_grid_has_style_across_and_content_down(flat):
    cells, model = catfm.interpolate(STOPS[:2], grid=3), catfm.load("siglip")
    a, b = model.embed(STOPS[:2])
    plane = cells.vectors.view(3, 3, -1)
    for line, factor in ((plane[0], "style"), (plane[:, 0], "content")):
        assert_close(line, model.interpolate(a, b, factor, 3), atol=1e-4, rtol=0)
    assert_close(plane[2, 2], model.interpolate(a, b, "both", 3)[2], atol=1e-4, rtol=0)
    assert np.abs(colours(cell.image for cell in cells) - [RED, (120, 120, 40), GREEN] * 3).max() <= 1
    assert Image.open(cells.save("grid.png", captions=False)).size == (3 * 67 - 2, 3 * 51 - 2)
    with pytest.raises(CatfmError, match=r"must end in one of \.png"):
        cells.save("grid.mp4")


def test_content_dissolves_and_says_so_with_words_and_nearest_pictures(flat, run):
    Image.open(starter("cat")).save("cat.png")
    frames = catfm.interpolate(["red.png", "cat.png"], factor="both", frames=3)
    first, middle, last = (frame.image for frame in frames)
    assert levels_apart(middle, Image.blend(first, last.resize(first.size), 0.5)) < 0.6
    assert frames[0].notes[-2:] == (paths.DISSOLVED, paths.CROPPED.format("red.png", "cat.png"))
    _, out, err = run(
        "catfm", "interpolate", "red.png", "cat.png", "--factor", "both", "--frames", 3, "-o", "s.svg"
    )
    assert "Only unCLIP can draw" in err
    assert frames[2].words["content"][0][0] in out
    assert frames[2].neighbours[0].caption in out
    assert Path("s.svg").read_text().count("<image") == 2 + 3 * (1 + 3)
    far = catfm.Frames(replace(frame, close=1.01) for frame in frames)
    assert far.save("far.svg").read_text().count("<image") == 2 + 3


@pytest.mark.parametrize(
    "flags", ["blue.png --content red.png --frames 6 --loop -o out.png", "--grid 2 -o out.png"]
)
def test_a_result_s_command_makes_it_again(flat, run, flags):
    assert run("catfm", "interpolate", *STOPS[:2], *flags.split())[0] == 0
    command = shlex.split(read_record(Path("out.png")).command())
    assert run(*command, "-o", "again.png")[0] == 0
    assert Path("again.png").read_bytes() == Path("out.png").read_bytes()


def test_ctrl_c_while_saving_keeps_every_frame(flat, run, monkeypatch):
    def stopped(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("catfm.export.animations.write_mp4", stopped)
    assert run("catfm", "interpolate", *STOPS, "-o", "walk.mp4")[0] == 130
    assert (len(list(Path("walk-unfinished").iterdir())), Path("walk.mp4").exists()) == (7, False)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"frames": 241}, "frames must be a whole number from 2 to 240"),
        ({"grid": 10}, "grid must be a whole number from 2 to 9"),
        ({"grid": 3, "loop": True}, "Leave out the factor, frames and loop"),
        ({"grid": 3, "content": "c.png"}, "no content picture"),
        ({"loop": "often"}, "loop is not valid"),
        ({"frames": 240, "size": 2049}, "size must be at most 2048"),
    ],
)
def test_what_cannot_be_made_is_refused_before_a_picture_is_read(stand_in_siglip, settings, said):
    with pytest.raises(CatfmError, match=said):
        catfm.interpolate(["a.png", "b.png"], **settings)


def test_a_stored_loop_and_grid_open():
    folder = Path(__file__).parents[1] / "stored" / "6"
    loop, grid = (read_record(folder / f"{name}.png").request for name in ("loop", "grid"))
    assert (loop.loop, bool(loop.content), loop.frames, grid.grid) == (True, True, 4, 2)
