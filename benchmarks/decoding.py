"""Times full-size unCLIP with random weights against diffusers' stock pipeline. It needs CUDA."""

from functools import partial

import torch

from benchmarks.timing import Figure, Figures, seconds
from tests.support.pictures import levels_apart
from tests.support.unclip import VAE, raw_vectors, stock_pictures, unclip_pipeline
from unclip_decode import UnclipDecoder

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


SPEED_UPS = {
    "as by default": None,
    "CUDA graphs": {"channels_last": False, "graphs": True},
    "channels-last": {"channels_last": True, "graphs": False},
    "both": {"channels_last": True, "graphs": True},
}


def measure() -> Figures:
    if not torch.cuda.is_available():
        yield Figure("unCLIP", "not measured: it needs CUDA")
        return
    with torch.device("cuda"):
        pipeline = unclip_pipeline(FULL_UNET, FULL_VAE, FULL_TEXT).to("cuda")
    vector = raw_vectors(1)
    # Both precisions must get the same noise. The pipeline draws the vector's noise first, then the latents.
    generator = torch.Generator().manual_seed(2025)
    torch.randn((1, 768), generator=generator, dtype=torch.float16)
    noise = torch.randn((1, 4, 96, 96), generator=generator, dtype=torch.float16)
    exact = stock_pictures(pipeline, vector, latents=noise.float())
    pipeline.to(dtype=torch.float16)
    stock = seconds(partial(stock_pictures, pipeline, vector), 3)
    expected = stock_pictures(pipeline, vector)
    baseline = f"{stock:.2f} s; {levels_apart(expected, exact):.2f} levels from its own float32 picture"
    for name, settings in SPEED_UPS.items():
        decoder = UnclipDecoder(pipeline)
        if settings:
            decoder.speed_up(**settings)
        ours = seconds(partial(decoder.decode, vector), 3)
        apart = levels_apart(decoder.decode(vector), expected)
        measured = f"{ours:.2f} s, {stock / ours:.2f} times faster; {apart:.2f} levels from the stock picture"
        yield Figure(f"unCLIP on {torch.cuda.get_device_name()}, {name}", measured, baseline)
