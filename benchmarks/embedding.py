"""Times embedding a folder of 12-megapixel JPEGs against a plain loop, and reading them against a DataLoader."""

import os
import tempfile
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader
from transformers import AutoImageProcessor, SiglipModel

from benchmarks.timing import Figure, Figures, scratch_home, seconds
from catfm.collection import Collection
from catfm.collection.collection import Origin
from catfm.collection.updating import update
from catfm.devices import has_fast_bfloat16
from catfm.encoders import Encoder
from catfm.encoders.bulk import embed_files
from catfm.encoders.encoder import PICTURE_BATCH
from catfm.pictures.folders import list_pictures, survey
from catfm.progress import complete
from catfm.requests import Index

PHOTOS = 32


def camera_picture(row: int, path: Path, size: tuple[int, int] = (4000, 3000)) -> Path:
    """Save a starter picture at `path`, enlarged and with sensor noise, and return the path."""
    pixels = np.asarray(Collection.starter().picture(row).resize(size, Image.Resampling.BICUBIC))
    grain = np.random.default_rng(row).integers(-6, 7, (*pixels.shape[:2], 1), dtype=np.int16)
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(path, quality=92)
    return path


def loaded(processor: Any, paths: list[Path]) -> Any:
    return processor([Image.open(path).convert("RGB") for path in paths], return_tensors="pt")["pixel_values"]


def reading(encoder: Encoder, processor: Any, size: tuple[int, int], count: int) -> Figure:
    """Time indexing with an encoder that costs nothing, which is the most that a GPU could be fed."""
    with tempfile.TemporaryDirectory() as folder:
        (art := Path(folder, "art")).mkdir()
        paths: Any = [camera_picture(number % 189, art / f"{number}.jpg", size) for number in range(count)]
        loader = DataLoader(
            paths,
            PICTURE_BATCH,
            num_workers=len(os.sched_getaffinity(0)),
            collate_fn=partial(loaded, processor),
        )
        theirs = seconds(lambda: [len(batch) for batch in loader])
        with patch.object(
            Encoder, "embed_prepared", lambda self, batch, quick: torch.ones(len(batch), self.spec.dim)
        ):
            alone = seconds(lambda: complete(embed_files(encoder, list_pictures(art))))
            whole = seconds(
                lambda: complete(
                    update({Origin(str(art)): survey(art)}, Path(folder, "collection"), encoder, Index())
                )
            )
    measured = f"{count / alone:.0f} a second; {count / whole:.0f} with checksums, trimming and thumbnails"
    return Figure("Reading JPEGs of {} by {} px".format(*size), measured, f"{count / theirs:.0f} a second")


def measure() -> Figures:
    encoder = Encoder("siglip", torch.device("cpu"))
    network = SiglipModel.from_pretrained(encoder.source).eval()
    processor = AutoImageProcessor.from_pretrained(encoder.source)
    vectors = {}

    @torch.no_grad()
    def plain(paths: list[Path]) -> None:
        pixels = (processor(Image.open(path).convert("RGB"), return_tensors="pt") for path in paths)
        vectors["plain"] = torch.cat([network.vision_model(**each).pooler_output for each in pixels])

    with tempfile.TemporaryDirectory() as folder:
        paths = [camera_picture(5 * number, Path(folder, f"{number:02}.jpg")) for number in range(PHOTOS)]
        plain(paths[:1])
        encoder.embed(paths[:1], quick=True)
        ours = seconds(
            lambda: vectors.update(ours=complete(embed_files(encoder, list_pictures(folder))).vectors)
        )
        theirs = seconds(lambda: plain(paths))
    lowest = torch.cosine_similarity(vectors["ours"].float(), vectors["plain"]).min()
    precision = "bfloat16" if has_fast_bfloat16(encoder.device) else "float32"
    measured = (
        f"{PHOTOS / ours:.1f} a second in {precision}, {theirs / ours:.1f} times faster; "
        f"lowest cosine {lowest:.4f}"
    )
    yield Figure("Embedding 12-megapixel JPEGs", measured, f"{PHOTOS / theirs:.1f} a second")
    with scratch_home():
        yield reading(encoder, processor, (4000, 3000), 64)
        yield reading(encoder, processor, (1024, 768), 512)
