"""unCLIP at full size with random weights, beside diffusers' stock pipeline: python -m benchmarks.decoding"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from PIL import Image

from tests.tiny import VAE, unclip_pipeline

FULL_UNET = {
    "sample_size": 96,
    "attention_head_dim": (5, 10, 20, 20),
    "cross_attention_dim": 1024,
    "use_linear_projection": True,
}
FULL_VAE = VAE | {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2, "norm_num_groups": 32}
FULL_TEXT = {
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 23,
    "num_attention_heads": 16,
}


def full_pipeline() -> Any:
    with torch.device("cuda"):
        return unclip_pipeline(FULL_UNET, FULL_VAE, FULL_TEXT).to("cuda")


def timed(make: Callable[[], list[Image.Image]], repeats: int = 3) -> tuple[float, float, list[Image.Image]]:
    """Seconds for the first call, the median of later ones, and the pictures."""
    seconds = []
    for _ in range(1 + repeats):
        began = time.perf_counter()
        pictures = make()
        seconds.append(time.perf_counter() - began)
    return seconds[0], statistics.median(seconds[1:]), pictures


def distance(first: list[Image.Image], second: list[Image.Image]) -> float:
    """The mean absolute difference, in levels of 255."""
    return float(np.abs(np.array(first, np.float32) - np.array(second, np.float32)).mean())
