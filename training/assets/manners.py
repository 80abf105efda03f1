"""Builds the atlas of manners from paintings and photographs. No work can be rebuilt from what it stores."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

from catfm.decoders.painter import references as atlas
from catfm.decoders.painter.finishing import crisp
from catfm.decoders.painter.layouts import Layout, abstract
from catfm.decoders.painter.manner import Manner, blend, manner_of
from catfm.decoders.painter.network import FeatureLoader, Features
from catfm.decoders.painter.optimiser import Optimiser
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.references import Reference, StoredManner
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.media import STYLES, stylise
from catfm.model import Model
from catfm.pictures.folders import Entry, list_pictures
from catfm.pictures.labels import tidy
from catfm.pictures.reading import read_picture
from catfm.pictures.style_part import part_for_style
from catfm.progress import Progress, Work
from catfm.storage.derived import derived, digest
from catfm.storage.eight_bits import RANGE, packed
from catfm.storage.formats import write_tensors
from catfm.vectors import permutation
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set

ENCODERS = ("siglip", "clip")
# A manner pools this many works. A painter's first is found among the `BEST_KNOWN` that best fit the name.
WORKS, BEST_KNOWN = 5, 9
# The rows that are stored of each of ResNet's layers, of the colours and of the encoder's patches.
ROWS = {"0": 320, "1": 384, "2": 384, "3": 256, "colour": 1024, "patches": 256}
# A medium or a photograph is optimised towards only as part of a mix, so it stores this share of them.
MINOR = 0.4
PATCH_AXES = 96
SWATCH_SIDE = 320
TONES = {
    "photograph": lambda photo: photo,
    "black and white photograph": lambda photo: photo.convert("L").convert("RGB"),
    "sepia photograph": lambda photo: ImageOps.colorize(photo.convert("L"), "#20130a", "#f6e7c8", "#94704a"),
}


@dataclass(frozen=True)
class Pool:
    """The works of one manner, and their mean vector under each of `ENCODERS`."""

    stored: StoredManner
    pictures: list[Image.Image]
    vectors: dict[str, Tensor]


def build_manners(paintings: Sequence[Path], photos: Path, model: Model) -> Work[None]:
    """Write the atlas. The costly steps are cached, so a stopped run resumes."""
    features, pools, manners = FeatureLoader(model.device).load(), [], []
    for pool in (*_painters(paintings, model), *_media(photos, model)):
        yield Progress(0, f"Measuring {pool.stored.name}")
        pools.append(pool)
        manners.append(_pooled(pool, model, features))
    names = [name for name in manners[0] if name.startswith("patches")]
    axes = {name: _principal_axes(torch.cat([each[name].float() for each in manners])) for name in names}
    for stale in (*atlas.FOLDER.glob("*.safetensors"), *atlas.SWATCHES.glob("*")):
        stale.unlink()
    for pool, manner in zip(pools, manners, strict=True):
        write_tensors(
            pool.stored.file,
            "vectors",
            atlas.SEEN_BY,
            _quantised(manner, axes, 1 if pool.stored.kind == "painter" else MINOR),
        )
    vectors = {name: torch.stack([pool.vectors[name] for pool in pools]).half() for name in ENCODERS}
    listed = [asdict(pool.stored) for pool in pools]
    write_tensors(atlas.INDEX, "vectors", atlas.SEEN_BY, packed(axes) | vectors, manners=listed)
    atlas.SWATCHES.mkdir(exist_ok=True)
    for number, pool in enumerate(pools):
        yield Progress(number / len(pools), f"Painting the swatch of {pool.stored.name}")
        swatch = _swatch(pool.stored, number, model, features)
        swatch.resize((SWATCH_SIDE,) * 2, Image.Resampling.LANCZOS).save(
            pool.stored.swatch, quality=60, method=6
        )


def _painters(folders: Sequence[Path], model: Model) -> Iterator[Pool]:
    """Yield two pools for each painter: the works that the name calls to mind, and the next most coherent group."""
    entries = [entry for folder in folders for entry in list_pictures(folder)]
    names = list(dict.fromkeys(entry.labels["style"] for entry in entries))
    vectors = _vectors(model.encoder, entries, range(len(entries)))
    texts = normalize(model.encoder.embed_text([f"a painting by {name}" for name in names]))
    fame = normalize(vectors - vectors.mean(dim=0)) @ (texts - texts.mean(dim=0)).T
    styles = model.separate(vectors)[1]
    styles = normalize(styles - styles.mean(dim=0))
    for number, name in enumerate(names):
        own = [row for row, entry in enumerate(entries) if entry.labels["style"] == name]
        first = _most_coherent(styles, sorted(own, key=lambda row: -fame[row, number])[:BEST_KNOWN])
        unlike = sorted(set(own) - set(first), key=lambda row: styles[row] @ styles[first].mean(dim=0))
        for place, rows in enumerate((first, _most_coherent(styles, unlike[: 2 * len(unlike) // 3])), 1):
            stored = StoredManner(
                _key(name, place), name, "painter", WORKS, entries[rows[0]].labels["movement"]
            )
            pictures = [part_for_style(read_picture(entries[row].path), None)[0] for row in rows]
            means = {
                each: _vectors(model.encoder.companion(each), entries, rows).mean(dim=0) for each in ENCODERS
            }
            yield Pool(stored, pictures, means)


def _media(folder: Path, model: Model) -> Iterator[Pool]:
    """Yield a pool for each styliser and each kind of photograph. Each has other photographs as its works."""
    entries = list_pictures(folder)
    order = permutation(len(entries), 0).tolist()
    for name in (*STYLES, *TONES):
        photos = [read_picture(entries[order.pop()].path).resize((512, 512)) for _ in range(WORKS)]
        works = [stylise(photo, name) if name in STYLES else TONES[name](photo) for photo in photos]
        means = {}
        for encoder in map(model.encoder.companion, ENCODERS):
            # Five subjects do not average out, so the bundled set's pictures in that style count too.
            known = read_set(bundled_set("styled-photos", encoder.name))
            others = known.vectors[torch.tensor([label == name for label in known.column("style")])].float()
            means[encoder.name] = torch.cat([_embedded(encoder, name, works), others]).mean(dim=0)
        kind = "medium" if name in STYLES else "photograph"
        yield Pool(StoredManner(_key(name, 1), name, kind, WORKS), works, means)


def _vectors(encoder: Encoder, entries: Sequence[Entry], rows: Sequence[int]) -> Tensor:
    """Return the vectors of some of the paintings. The bundled set has those of the first folder."""
    known = read_set(bundled_set("paintings", encoder.name))
    if [tidy(name) for name in known.column("style")] != [
        entry.labels["style"] for entry in entries[: len(known)]
    ]:
        raise CatfmError("The first folder must hold the paintings of the bundled set, in the same order.")
    others = [entries[row].path for row in rows if row >= len(known)]
    embedded = _embedded(encoder, str(others), others) if others else known.vectors[:0]
    return torch.cat([known.vectors[[row for row in rows if row < len(known)]].float(), embedded.float()])


def _embedded(encoder: Encoder, name: str, works: Sequence[Image.Image | Path]) -> Tensor:
    key = f"works-{digest(encoder.identity, name, WORKS)}"
    return derived(key, "vectors", encoder.name, lambda: {"vectors": encoder.embed(works, quick=True)})[
        "vectors"
    ]


def _most_coherent(styles: Tensor, rows: list[int]) -> list[int]:
    """Return the `WORKS` rows that lie closest around one of them."""
    near = (styles[rows] @ styles[rows].T).topk(WORKS)
    return [rows[place] for place in near.indices[near.values.sum(dim=1).argmax()]]


def _pooled(pool: Pool, model: Model, features: Features) -> Manner:
    """Return a random sample of the works' rows, in random order."""

    def measure() -> Manner:
        works = Reference(pool.stored.name, pool.pictures).pictures
        whole = blend([manner_of(work, model, features) for work in works], [1.0] * WORKS)
        rng = np.random.default_rng(0)
        return {
            name: rows[
                rng.permutation(len(rows))[: ROWS[name[-1] if name[0].isdigit() else name.partition(".")[0]]]
            ].half()
            for name, rows in whole.items()
            if not name.startswith("subject")
        }

    key = digest(pool.stored.key, ROWS, pool.vectors[atlas.SEEN_BY].sum().item(), model.fingerprint)
    return derived(f"manner-{key}", "vectors", model.encoder.name, measure)


def _principal_axes(rows: Tensor) -> Tensor:
    return torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -PATCH_AXES:].contiguous()


def _quantised(manner: Manner, axes: dict[str, Tensor], share: float) -> dict[str, Tensor]:
    """Keep the colours at 8 bits, and at 4 the patches' coordinates and the square roots of ResNet's features."""
    tensors = {"colour": (255 * manner["colour"].float()).round().to(torch.uint8)}
    for name in sorted(manner.keys() - {"colour"}):
        rows = manner[name].float() @ axes[name] if name in axes else manner[name].float().sqrt()
        tensors[name], tensors[name + RANGE] = atlas.to_four_bits(rows[: round(share * len(rows))])
    return tensors


def _swatch(stored: StoredManner, seed: int, model: Model, features: Features) -> Image.Image:
    """Paint shapes that depict nothing in a stored manner."""
    shapes = abstract(seed)
    if stored.kind != "painter":
        return stylise(shapes, stored.name) if stored.kind == "medium" else TONES[stored.name](shapes)
    painting = Painting(Layout(shapes), [(Reference(stored.name, [shapes], stored=stored), 1.0)])
    *_, canvas = Optimiser(
        painting, atlas.read_manner(stored, model.encoder), features, None, False, 1.5
    ).steps()
    return crisp(canvas)


def _key(name: str, number: int) -> str:
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    return f"{re.sub('[^a-z]+', '-', plain)}-{number}"
