"""Masks, and crops of a style picture."""

import base64
import io
import shlex

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image, ImageDraw, ImageOps
from skimage import data

import catfm
from catfm import CatfmError, Options
from catfm.actions.masks import read_mask
from catfm.actions.records import read_record
from catfm.actions.subject import find_subject
from catfm.decoders.painter.pipeline import PreviewDecoder
from catfm.decoders.protocol import Drawn, Rendered
from catfm.decoders.unclip import MASKED
from catfm.encoders import Encoder
from tests.support.samples import cosine, starter

RED, STYLE = (255, 0, 0), starter("temple", "neon")


def left_half(size=(150, 100)):
    mask = Image.new("L", size)
    mask.paste(255, (0, 0, size[0] // 2, size[1]))
    return mask


@pytest.fixture
def photo(tmp_path):
    Image.open(starter("cat")).resize((300, 200)).save(tmp_path / "cat.png")
    return tmp_path / "cat.png"


@pytest.fixture
def quick(stand_in_siglip):
    return catfm.Studio(catfm.load("siglip", "cpu"))


@pytest.fixture
def red(quick, monkeypatch):
    """A studio whose preview paints a red square, whatever it is given."""

    def render(self, targets, options):
        picture = Image.new("RGB", (options.size or 512,) * 2, RED)
        yield Drawn(0.5, "Drafting", draft=picture.resize((90, 90)))
        yield from (
            Drawn(1, "Painted", finished=Rendered(picture, "preview", seed)) for seed in options.seeds
        )

    monkeypatch.setattr(PreviewDecoder, "render", render)
    return quick


def test_white_is_painted_grey_mixes_and_black_keeps_every_byte_of_a_large_original(red, tmp_path):
    original = np.random.default_rng(0).integers(0, 256, (1203, 3201, 3), np.uint8)
    Image.fromarray(original).save(tmp_path / "noise.jpg", dpi=(300, 300))
    original, mask = np.asarray(Image.open(tmp_path / "noise.jpg")), np.zeros((1203, 3201), np.uint8)
    mask[:, :1000], mask[:, 2500:] = 255, 128
    image = catfm.merge(
        tmp_path / "noise.jpg",
        STYLE,
        model=red,
        mask=mask,
        size=3201,
        decoder="preview",
    ).image
    made = np.asarray(image)
    assert (made[:, :950] == RED).all() and (made[:, 1000:2500] == original[:, 1000:2500]).all()
    assert np.abs(made[:, 2550:] - (original[:, 2550:] / 2 + np.array(RED) / 2)).max() <= 1.5
    shares = 1 - made[:, 980:1000, 1].mean(axis=0) / original[:, 980:1000, 1].mean(axis=0)
    assert shares[0] > 0.95 and shares[-1] < 0.1 and np.abs(np.diff(shares)).max() < 0.15
    assert image.info["dpi"] == (300, 300)


@pytest.mark.parametrize("decoder", ["preview", "painter"])
def test_drafts_and_variations_are_masked_and_fidelity_is_the_delivered_picture_s(quick, photo, decoder):
    options = Options(size=300, variations=2, decoder=decoder)
    panels = [p for step in quick.merge(photo, STYLE, options, mask=left_half()) for p in step.panels]
    drafts = [panel.draft for panel in panels if panel.draft]
    assert drafts and len(panels[-1].pictures) == 2
    for picture in [*drafts, *(made.picture for panel in panels for made in panel.pictures)]:
        apart = np.asarray(picture, int) - np.asarray(Image.open(photo).resize(picture.size, Image.LANCZOS))
        assert not apart[:, picture.width // 2 + 3 :].any() and np.abs(apart[:, :100]).mean() > 10
    for made in panels[-1].pictures:
        seen = ImageOps.mirror(made.picture) if made.decoder == "painter" else made.picture
        assert made.fidelity == pytest.approx(cosine(quick.model.embed(seen), panels[-1].vector), abs=1e-4)
    assert panels[-1].pictures[0].fidelity >= panels[-1].pictures[1].fidelity


def test_with_unclip_a_mask_keeps_the_layout(tiny_clip, photo):
    model, settings = catfm.load("clip", "cpu"), {"size": 66, "steps": 2, "mask": left_half()}
    result = catfm.merge(photo, STYLE, model=model, **settings)
    assert result.image == catfm.merge(photo, STYLE, model=model, keep_layout=True, **settings).image
    apart = np.asarray(result.image, int) - np.asarray(Image.open(photo).resize((66, 44), Image.LANCZOS))
    assert apart[:, :30].any() and not apart[:, 35:].any()
    assert result.notes[:2] == ("The mask painted 50% of the picture.", MASKED)


def cut_out(colour):
    picture = Image.new("RGBA", (150, 100), colour)
    picture.putalpha(left_half())
    return picture


def test_masks_of_every_kind_read_alike(tmp_path):
    mask, exif = left_half(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    partly_clear = mask.convert("RGBA")
    partly_clear.paste((255, 255, 255, 0), (140, 0, 150, 100))
    kinds = {
        "1-bit.png": mask.convert("1"),
        "16-bit.png": Image.fromarray(np.asarray(mask).astype(np.uint16) * 257),
        "palette.gif": mask.convert("P"),
        "opaque.png": mask.convert("RGBA"),
        "black-cut-out.png": cut_out("black"),
        "green-cut-out.png": cut_out("green"),
        "partly-clear.png": partly_clear,
    }
    for name, picture in kinds.items():
        picture.save(tmp_path / name)
    mask.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    for given in [*tmp_path.iterdir(), np.asarray(mask) > 0, torch.tensor(np.array(mask))[None] / 255]:
        assert read_mask(given).picture.tobytes() == mask.tobytes(), given
    assert "cut-out" in read_mask(cut_out("black")).notes[0] and not read_mask(mask).notes
    assert "in colour" in read_mask(Image.new("RGB", (9, 9), "red")).notes[0]


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (
            left_half((100, 100)),
            "another shape than cat.png: it is 1.00 times as wide as it is high, and not 1.50",
        ),
        (left_half((200, 300)), "turned on its side"),
        (Image.new("L", (150, 100), 3), r"black all over \(its highest level is 3 of 255\)"),
        (Image.new("RGBA", (150, 100)), "transparent all over"),
        ("subjects", "no mask at subjects. Give a picture, or the word subject"),
    ],
)
def test_a_mask_is_refused_before_any_work(quick, photo, mask, message):
    with pytest.raises(CatfmError, match=message):
        next(quick.merge(photo, STYLE, mask=mask))


def test_words_take_no_mask_and_nor_does_a_vector(quick, photo):
    with pytest.raises(CatfmError, match="not words"):
        catfm.merge("words:a cat", STYLE, model=quick, mask="subject")
    with pytest.raises(CatfmError, match="cannot use a mask"):
        catfm.merge(photo, STYLE, model=quick, mask="subject", decoder="none")


def test_a_cut_out_is_its_own_subject_and_keeps_its_half_clear_pixels(red):
    content = cut_out((10, 200, 30))
    content.paste((10, 200, 30, 51), (70, 0, 75, 100))

    def made(mask):
        return np.asarray(
            catfm.merge(content, STYLE, model=red, mask=mask, size=150, decoder="preview").image
        )

    subject, ground = made("subject"), made("background")
    assert (subject[:, :75, :3] == RED).all() and (subject[..., 3] == np.asarray(content)[..., 3]).all()
    assert ground[50, [69, 72, 75]].tolist() == [[10, 200, 30], [206, 40, 6], [*RED]]
    assert (made(ImageOps.invert(left_half()))[:, :75] == np.asarray(content)[:, :75]).all()


def test_the_subject_is_found_in_photographs_and_on_white_and_not_in_a_texture():
    dino = Encoder("dinov2", torch.device("cpu"))
    astronaut = find_subject(Image.fromarray(data.astronaut()), dino).resize((512, 512))
    face, suit, wall = (225, 120), (170, 370), (330, 100)
    assert [astronaut.getpixel(point) for point in (face, suit, wall)] == [255, 255, 0]
    logo = Image.new("RGB", (640, 480), "white")
    ImageDraw.Draw(logo).ellipse((200, 60, 440, 300), outline="crimson", width=50)
    ImageDraw.Draw(logo).text((320, 380), "ACME", "navy", anchor="mm", font_size=110, stroke_width=3)
    found, ink = np.asarray(find_subject(logo, dino)) > 127, np.asarray(logo.convert("L")) < 200
    assert (found & ink).sum() / (found | ink).sum() > 0.9
    for nothing in (Image.fromarray(data.brick()), Image.new("L", (300, 20), 90)):
        assert find_subject(nothing.convert("RGB"), dino) is None


def test_the_command_in_a_record_makes_a_masked_and_cropped_result_again(run, quick, photo, monkeypatch):
    monkeypatch.chdir(photo.parent)
    Image.open(STYLE).save("neon.png")
    settings = {"mask": left_half(), "crops": [(0, 25, 50, 100)], "size": 96, "decoder": "preview"}
    result = catfm.merge(photo, "neon.png", model=quick, **settings)
    record = read_record(result.save("first.png"))
    assert "--crop 0,25,50,100 --mask mask.png" in record.command()
    Image.open(io.BytesIO(base64.b64decode(record.request.mask.png))).save("mask.png")
    assert run(*shlex.split(record.command()))[0] == 0
    assert Image.open("merge.png").tobytes() == result.image.tobytes()

    code, _, errors = run("catfm", "merge", photo, STYLE, "--mask", "mask.png", "-o", "mask.png")
    assert code == 1 and "mask.png" in errors
    with pytest.raises(CatfmError):
        catfm.merge(photo, STYLE, model=quick, mask="mask.png", size=64, decoder="preview").save("mask.png")
    assert Image.open("mask.png").tobytes() == left_half().tobytes()


def test_a_folder_gets_a_mask_for_each_picture_and_skips_those_with_no_subject(run, red, tmp_path):
    (folder := tmp_path / "in").mkdir()
    cut_out("green").save(folder / "a.png")
    Image.new("RGB", (90, 60), "grey").save(folder / "b.png")
    code, said, errors = run("catfm", "merge", folder, STYLE, "--mask", "background", "-o", tmp_path / "out")
    assert code == 0 and "1 of 2 pictures" in said and "Skipped: No subject stands out" in errors
    made = Image.open(tmp_path / "out" / "a.png")
    assert [made.getpixel((x, 9)) for x in (9, 500)] == [(0, 128, 0), RED]
    assert read_record(tmp_path / "out" / "a.png").request.mask.name == "background"


def test_a_crop_is_the_style_of_that_part(quick, photo):
    width, height = Image.open(STYLE).size
    part = Image.open(STYLE).crop((round(width / 2), 0, width, height))
    cropped = catfm.merge(photo, STYLE, model=quick, crops=[(50, 0, 100, 100)], size=64, decoder="preview")
    by_hand = catfm.merge(photo, part, model=quick, size=64, decoder="preview")
    assert torch.equal(cropped.vector, by_hand.vector) and cropped.image.tobytes() == by_hand.image.tobytes()
    for style, crops, message in (
        (STYLE, [(50, 0, 50, 100)], "left, top, right and bottom"),
        (STYLE, [(0, 0, 300, 200)], "from 0 to 100"),
        (STYLE, [(0, 0, 1, 1)], "Choose a larger one"),
        (STYLE, (0, 0, 50, 50), "a list with a box for each style"),
        (STYLE, [None, None], "2 crops for 1 styles"),
        ("words:ink", [(0, 0, 50, 50)], "Only a single picture"),
    ):
        with pytest.raises(CatfmError, match=message):
            catfm.merge(photo, style, model=quick, crops=crops, decoder="none")
