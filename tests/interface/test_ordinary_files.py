"""Files that every viewer shows are read, and masks are read as their makers meant them."""

import io
import unicodedata

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter
from PIL.PngImagePlugin import PngInfo

from catfm import CatfmError
from catfm.actions.masks import read_mask
from catfm.pictures.folders import survey
from catfm.pictures.reading import read_picture
from tests.support.samples import starter

CAT = Image.open(starter("cat")).convert("RGB")


def saved(kind, **settings):
    CAT.save(file := io.BytesIO(), kind, **settings)
    return file.getvalue()


def read(tmp_path, data, enough=None):
    (tmp_path / "picture").write_bytes(data)
    return read_picture(tmp_path / "picture", enough).tobytes()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif", [b"garbage!" * 9, b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff\1\x12", b"II"]
)
def test_garbled_exif_is_passed_over(tmp_path, kind, exif):
    assert read(tmp_path, saved(kind, exif=b"Exif\0\0" + exif, dpi=(72, 96))) == read(tmp_path, saved(kind))


@pytest.mark.parametrize(
    "settings", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}]
)
@pytest.mark.parametrize("enough", [None, 32])
def test_a_jpeg_may_lack_its_end_marker_but_nothing_else(tmp_path, settings, enough):
    whole = saved("JPEG", **settings)
    assert read(tmp_path, whole[:-2], enough) == read(tmp_path, whole, enough)
    for share in (0.01, 0.2, 0.5, 0.8, 0.99):
        with pytest.raises(CatfmError, match="cut short|not a picture"):
            read(tmp_path, whole[: int(share * len(whole))], enough)


@pytest.mark.parametrize("add", [PngInfo.add_text, PngInfo.add_itxt])
def test_a_png_may_hold_a_large_workflow(tmp_path, add):
    add(text := PngInfo(), "workflow", "node " * 1_000_000, zip=True)
    assert read(tmp_path, saved("PNG", pnginfo=text)) == CAT.tobytes()


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_accents_match_however_they_are_composed(tmp_path, on_disk, typed):
    file, name = (unicodedata.normalize(form, "Cézanne/été.png") for form in (on_disk, typed))
    (tmp_path / file).parent.mkdir()
    CAT.save(tmp_path / file)
    (tmp_path / "labels.csv").write_text(f"path,style\n{name},Cézanne\n", encoding="utf-8")
    listing = survey(tmp_path)
    assert ([entry.path.is_file() for entry in listing.entries], listing.notes) == ([True], [])
    assert read_picture(tmp_path / name).size == CAT.size


def disc(feather=0):
    ImageDraw.Draw(mask := Image.new("L", (300, 200))).ellipse((90, 40, 210, 160), 255)
    return mask.filter(ImageFilter.GaussianBlur(feather))


@pytest.mark.parametrize("feather", [0, 3, 12, 40])
@pytest.mark.parametrize("hole", [(0, 0, 1, 200), (5, 5, 9, 9), (0, 0, 20, 200)])
def test_a_little_transparency_does_not_turn_a_feathered_mask_into_a_cut_out(feather, hole):
    mask, expected = disc(feather).convert("RGBA"), disc(feather)
    mask.paste((255, 255, 255, 0), hole)
    expected.paste(0, hole)
    assert read_mask(mask).picture.tobytes() == expected.tobytes()


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("subject", ["cat", "astronaut", "coffee"])
def test_a_cut_out_photograph_is_still_its_outline(mode, subject):
    cut_out = Image.open(starter(subject)).resize((300, 200)).convert(mode)
    cut_out.putalpha(disc(3))
    assert read_mask(cut_out).picture.tobytes() == disc(3).tobytes()


def test_labels_of_every_kind_are_painted_in_full(tmp_path):
    ones = np.asarray(disc()) // 255
    palettes = {
        "voc": [0, 0, 0, 128, 0, 0],
        "levels": [0, 0, 0, 1, 1, 1],
        "viridis": [68, 1, 84, 253, 231, 37],
    }
    for name, palette in palettes.items():
        (picture := Image.fromarray(ones).convert("P")).putpalette(palette)
        picture.save(tmp_path / f"{name}.png")
    (white_first := Image.fromarray(1 - ones).convert("P")).putpalette([255] * 3 + [0] * 3)
    white_first.save(tmp_path / "white-first.png")
    for kind, suffix in ((np.uint8, "png"), (np.uint16, "png"), (np.int32, "tif"), (np.float32, "tif")):
        Image.fromarray(ones.astype(kind)).save(tmp_path / f"{kind.__name__}.{suffix}")
    arrays = [
        ones,
        ones.astype(np.int64),
        255 * ones.astype(np.int32),
        ones[..., None],
        ones.astype(np.uint16),
    ]
    tensors = [torch.tensor(ones)[None, None].to(kind) for kind in (torch.bool, torch.long, torch.half)]
    for number, given in enumerate([*tmp_path.iterdir(), *arrays, *tensors]):
        assert read_mask(given).picture.tobytes() == disc().tobytes(), (number, getattr(given, "name", ""))
