"""Makes a grid as the paper does (section 7.3): with Stable Diffusion, guided by each photo's outlines.

The paper names neither its checkpoints nor how it drew the scribbles. Ours are thickened Canny edges of the
photo's main shapes, which need no further model.
"""

import random
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps

from catfm.encoders import LOADING
from catfm.errors import CatfmError, first_line
from catfm.pictures import read_picture
from catfm.pictures.folders import Entry
from catfm.progress import Progress, noted
from catfm.storage.hub import load_cached_first
from training.datasets.grids.cells import cell_path, deal, file_names, is_filled, save_cell
from training.datasets.grids.register import register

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
        try:
            with LOADING:
                controlnet = load_cached_first(
                    self.controlnet, partial(library.ControlNetModel.from_pretrained, dtype=dtype)
                )
                load = library.StableDiffusionControlNetPipeline.from_pretrained
                pipeline = load_cached_first(self.pipeline, partial(load, controlnet=controlnet, dtype=dtype))
        except Exception as error:  # Hub, network and file errors share no base class.
            raise CatfmError(
                f"Could not load {self.pipeline} with {self.controlnet} ({first_line(error)}). "
                "Check the connection to huggingface.co, or name folders that hold them."
            ) from error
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
) -> Generator[Progress, None, list[str]]:
    """Paint each photo in `per_photo` of the `styles`, and return messages about the cells left empty.

    Cells that exist are kept, so a stopped run resumes.
    """
    contents = register(folder, "content", [entry.path.stem for entry in photos], photos)
    if copies := len(photos) - len(contents):
        yield from noted(f"Passed over {copies:,} of the pictures, because they are copies of others.")
    yield Progress(0, "Loading Stable Diffusion")
    pipeline = painter.load(device)
    prompts = dict(zip(file_names(styles), styles, strict=True))
    cells = list(deal(list(contents), list(prompts), per_photo, random.Random(seed)))
    problems: dict[str, None] = {}
    for number, (content, style) in enumerate(cells):
        yield Progress(number / len(cells), f"Painted {number:,} of {len(cells):,} pictures")
        if is_filled(path := cell_path(folder, style, content)):
            continue
        try:
            lines = scribble(read_picture(contents[content].path, painter.size), painter.size)
        except CatfmError as error:
            problems[str(error)] = None
            continue
        made = pipeline(
            PROMPT.format(content=caption(contents[content]), style=prompts[style]),
            image=lines,
            num_inference_steps=painter.steps,
            generator=torch.Generator().manual_seed(seed + number),
        )
        if any(made.nsfw_content_detected or ()):  # The pipeline then returns a black picture.
            problems[f"The safety checker withheld {content} in the style {style}."] = None
        else:
            save_cell(made.images[0], path)
    return list(problems)
