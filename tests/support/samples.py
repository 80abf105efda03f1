"""Small inputs with known answers."""

import io
import os
from functools import cache
from pathlib import Path

import pytest
import torch
from PIL import Image

from catfm.flow.networks import build_network
from catfm.model import Model
from catfm.model.model import ModelConfig
from catfm.storage.locations import ASSETS
from training.datasets.sets import VectorSet

BUNDLED = [encoder + method for encoder in ("siglip", "clip") for method in ("", "-scflow", "-linear")]


def starter(content, style="photograph"):
    return ASSETS / "starter" / "pictures" / f"{content}-{style}.webp".replace(" ", "-")


def grid(contents=12, styles=8, dim=32, noise=0.1, seed=0, encoder="clip"):
    """A set in which each vector is its content's plus its style's, in halves of the space that are rotated."""
    generator = torch.Generator().manual_seed(seed)
    of_content, of_style = (torch.randn(n, dim // 2, generator=generator) for n in (contents, styles))
    cells = [(c, s) for c in range(contents) for s in range(styles)]
    vectors = torch.stack([torch.cat([of_content[c], of_style[s]]) for c, s in cells])
    vectors += noise * torch.randn(vectors.shape, generator=generator)
    rotation = torch.linalg.qr(torch.randn(dim, dim, generator=generator)).Q
    labels = {"content": [f"thing {c}" for c, _ in cells], "style": [f"look {s}" for _, s in cells]}
    return VectorSet(encoder, (vectors @ rotation).half(), labels)


def cosine(first, second):
    return float(torch.cosine_similarity(first.flatten().float(), second.flatten().float(), dim=0))


def shared(*parts):
    """A file of the reference material, which lies beside the checkout for some and is absent for most."""
    path = ASSETS.parent.parent.joinpath("shared", *parts)
    if not path.exists():
        pytest.skip(f"needs ../shared/{'/'.join(parts)}")
    return path


@cache
def _as_jpeg(content, style):
    (picture := Image.open(starter(content, style))).thumbnail((288, 288))
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def picture_folder(folder, contents=("cat", "rocket", "temple"), styles=("pencil", "neon", "mosaic")):
    """STYLE/CONTENT.jpg, from the starter pictures."""
    for style in styles:
        (folder / style).mkdir(parents=True, exist_ok=True)
        for content in contents:
            (folder / style / f"{content}.jpg").write_bytes(_as_jpeg(content, style))
    return folder


def random_model(dim=768, encoder="clip", seed=0, **network):
    config = ModelConfig(
        encoder,
        {"kind": "compact", "dim": dim, "hidden": 8, "mixer": 4} if not network else {"dim": dim, **network},
    )
    torch.manual_seed(seed)
    built = build_network(config.network)
    for parameter in built.parameters():
        parameter.data.normal_(0, 0.03)
    return Model(config, built, device="cpu")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forbid(monkeypatch, folder):
    """Make `folder` unreadable, which permissions cannot do to root, or on Windows."""

    def guarded(listing):
        def call(path="."):
            if not isinstance(path, int) and Path(path) == folder:
                raise PermissionError(13, "Permission denied", str(path))
            return listing(path)

        return call

    for name in ("scandir", "listdir"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
