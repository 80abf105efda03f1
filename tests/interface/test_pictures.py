"""Files as users really save them."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageOps

from catfm import CatfmError
from catfm.limits import MAX_BYTES
from catfm.pictures.reading import read_picture
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, starter


@pytest.fixture(scope="module")
def clean():
    return Image.open(starter("cat")).convert("RGB")


def swapped_profile():
    """A profile far from sRGB whose effect is known: it swaps red and blue."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red : red + 4], profile[blue : blue + 4] = b"bXYZ", b"rXYZ"
    return bytes(profile)


def rotated(picture, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(path, exif=exif, quality=95)


def animated(picture, path):
    picture.quantize().save(path, save_all=True, append_images=[picture.rotate(180)])


TWINS = {
    "rotated.jpg": rotated,
    "phone.heic": lambda p, path: p.save(path, quality=90),
    "really-heic.jpg": lambda p, path: p.save(path, "HEIF", quality=90),
    "new.avif": lambda p, path: p.save(path, quality=90),
    "web.webp": lambda p, path: p.save(path, quality=95),
    "scan.tiff": lambda p, path: p.save(path, compression="tiff_lzw"),
    "print.jpg": lambda p, path: p.convert("CMYK").save(path, quality=95),
    "wide gamut.png": lambda p, path: Image.merge("RGB", p.split()[::-1]).save(
        path, icc_profile=swapped_profile()
    ),
    "LOUD.JPG": lambda p, path: p.save(path, quality=95),
    "猫 кот café.png": lambda p, path: p.save(path),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_file_gives_its_clean_twin_s_vector(name, clean, model, tmp_path):
    TWINS[name](clean, tmp_path / name)
    assert levels_apart(read_picture(tmp_path / name), clean) < 3
    assert cosine(*model.embed([tmp_path / name, clean])) >= 0.98


def test_grey_and_palette_files(clean, tmp_path):
    grey = clean.convert("L")
    grey.save(tmp_path / "8.png")
    for name in ("16.png", "16.tif"):
        Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / name)
    for name in ("8.png", "16.png", "16.tif"):
        assert levels_apart(read_picture(tmp_path / name), grey.convert("RGB")) == 0
    clean.quantize().save(tmp_path / "palette.gif")
    animated(clean, tmp_path / "animated.gif")
    for name in ("palette.gif", "animated.gif"):
        assert levels_apart(read_picture(tmp_path / name), clean.quantize().convert("RGB")) == 0


@pytest.mark.parametrize(
    ("mode", "name"), [("RGBA", "art.png"), ("LA", "art.png"), ("RGBA", "art.gif"), ("RGBA", "art.tif")]
)
def test_black_line_art_on_transparency_lies_on_white(tmp_path, mode, name):
    art, twin = Image.new(mode, (64, 64)), Image.new("RGB", (64, 64), "white")
    for picture in (art, twin):
        ImageDraw.Draw(picture).ellipse((8, 8, 56, 56), outline="black", width=3)
    art.save(tmp_path / name)
    assert levels_apart(read_picture(tmp_path / name), twin) == 0


def test_an_opened_picture_is_read_like_its_file_and_only_turned_once(clean, tmp_path):
    rotated(clean, tmp_path / "r.jpg")
    assert (
        levels_apart(
            read_picture(read_picture(Image.open(tmp_path / "r.jpg"))), read_picture(tmp_path / "r.jpg")
        )
        == 0
    )


def test_a_subject_at_the_end_of_a_panorama_is_seen(model):
    panoramas = [Image.new("RGB", (1200, 300), "skyblue") for _ in range(2)]
    for panorama, subject in zip(panoramas, ("cat", "coffee"), strict=True):
        panorama.paste(Image.open(starter(subject)).resize((300, 300)))
    (cat, coffee), (words, _) = model.embed(panoramas), model.embed_text(["a cat", "coffee"])
    assert cosine(cat, words) > cosine(coffee, words) + 0.05


def claiming(width, height):
    """A PNG whose header alone is that large."""
    buffer = io.BytesIO()
    Image.new("1", (1, 1)).save(buffer, "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + buffer.getvalue()[24:29]
    return buffer.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + buffer.getvalue()[33:]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"shopping list", "is not a picture"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 1 1\n", "is not a picture"),
        (starter("cat").read_bytes()[:3000], "damaged or cut short"),
        (claiming(13_000, 13_000), "limit of 160 megapixels"),
        (claiming(90_000, 90_000), "limit of 160 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, message):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(CatfmError, match=f"bad.png .*{message}"):
        read_picture(tmp_path / "bad.png")


def test_the_limits_lie_above_what_users_bring(tmp_path):
    Image.new("L", (12_000, 10_100), 200).save(tmp_path / "large.jpg")
    assert read_picture(tmp_path / "large.jpg", 448).getpixel((5, 5)) == (200, 200, 200)
    with (tmp_path / "large.jpg").open("ab") as file:
        file.truncate(101_000_000)
        assert read_picture(tmp_path / "large.jpg", 448).width == 1500
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(CatfmError, match="limit of 200 MB"):
        read_picture(tmp_path / "large.jpg")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("mode", "suffix"), [("RGBA", "png"), ("P", "png"), ("I;16", "png"), ("F", "tif")])
def test_a_large_picture_read_in_strips_equals_the_whole_one_reduced(
    tmp_path, monkeypatch, mode, suffix, orientation
):
    values = np.random.default_rng(0).integers(0, 256, (60, 90, 4), np.uint8)
    deep = {"I;16": values[..., 0].astype(np.uint16) * 257, "F": values[..., 0].astype(np.float32)}
    picture = Image.fromarray(deep[mode]) if mode in deep else Image.fromarray(values).convert(mode)
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture.save(path := tmp_path / f"large.{suffix}", exif=exif)
    picture.save(plain := tmp_path / f"plain.{suffix}")
    whole, upright = read_picture(path), read_picture(plain)
    upright.info["exif"] = exif.tobytes()
    assert np.array_equal(whole, ImageOps.exif_transpose(upright))
    monkeypatch.setattr("catfm.pictures.reading.LARGE", 600)
    monkeypatch.setattr("catfm.pictures.reading.STRIP", 200)
    assert np.array_equal(read_picture(path, 8), whole.reduce(3))
