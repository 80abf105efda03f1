"""Makes a grid as the paper does (section 7.3): with Stable Diffusion, guided by each photo's outlines.

The paper names neither its checkpoints nor how it drew the scribbles. Ours are thickened Canny edges of the
photo's main shapes, which need no further model.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps

from catfm.encoders.towers import LOADING
from catfm.errors import CatfmError, failing
from catfm.pictures.folders import Entry
from catfm.pictures.reading import read_picture
from catfm.progress import Progress, Work
from catfm.storage.hub import load_cached_first
from training.datasets.grids.cells import deal, file_names, fill, register

PROMPT = "An image depicting {content}, in the style of {style}"
CAPTION_COLUMNS = ("caption", "content", "title")


@dataclass(frozen=True)
class Painter:
    """The Stable Diffusion and ControlNet checkpoints that paint a grid, and their settings."""

    pipeline: str = "stable-diffusion-v1-5/stable-diffusion-v1-5"
    controlnet: str = "lllyasviel/control_v11p_sd15_scribble"
    steps: int = 30
    size: int = 512

    def load(self, device: torch.device) -> Any:
        import diffusers

        library: Any = diffusers
        dtype = torch.float32 if device.type == "cpu" else torch.float16
        fix = "Check the connection to huggingface.co, or name folders that hold them."
        with LOADING, failing(f"Could not load {self.pipeline} with {self.controlnet}", fix):
            load = partial(library.ControlNetModel.from_pretrained, dtype=dtype)
            controlnet = load_cached_first(self.controlnet, load)
            load = partial(library.StableDiffusionControlNetPipeline.from_pretrained, dtype=dtype)
            pipeline = load_cached_first(self.pipeline, partial(load, controlnet=controlnet))
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(device)


def scribble(photo: Image.Image, size: int) -> Image.Image:
    """Return a photo's outlines as white strokes on black, which is what the scribble ControlNet reads."""
    pixels = np.asarray(ImageOps.autocontrast(ImageOps.fit(photo, (size, size))))
    lines = cv2.Canny(cv2.GaussianBlur(pixels, (0, 0), size / 170), 25, 60)
    thickness = max(1, size // 170)
    return Image.fromarray(cv2.dilate(lines, np.ones((thickness, thickness), np.uint8))).convert("RGB")


def caption(entry: Entry) -> str:
    """Return what a photo shows, from its labels or else from its file name."""
    named = (entry.labels[column] for column in CAPTION_COLUMNS if column in entry.labels)
    return next(named, entry.path.stem).replace("_", " ")


def controlnet_grid(
    photos: Sequence[Entry],
    styles: Sequence[str],
    folder: Path,
    per_photo: int,
    painter: Painter,
    device: torch.device,
    seed: int = 0,
) -> Work[None]:
    """Paint each photo in `per_photo` of the `styles`."""
    contents = yield from register(folder, "content", [entry.path.stem for entry in photos], photos)
    yield Progress(0, "Loading Stable Diffusion")
    pipeline, prompts = painter.load(device), dict(zip(file_names(styles), styles, strict=True))
    cells = deal(list(contents), list(prompts), per_photo, random.Random(seed))
    seeds = {cell: seed + number for number, cell in enumerate(cells)}

    def paint(content: str, style: str) -> Image.Image:
        made = pipeline(
            PROMPT.format(content=caption(contents[content]), style=prompts[style]),
            image=scribble(read_picture(contents[content].path, painter.size), painter.size),
            num_inference_steps=painter.steps,
            generator=torch.Generator().manual_seed(seeds[content, style]),
        )
        if any(made.nsfw_content_detected or ()):  # The pipeline then returns a black picture.
            raise CatfmError(f"The safety checker withheld {content} in the style {style}.")
        return made.images[0]

    yield from fill(folder, list(seeds), paint)
