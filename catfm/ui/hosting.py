"""Who the page is for, where it runs, and the variables that Gradio reads. This module must not import torch."""

import math
import os
from collections.abc import Callable
from typing import Any, TypeVar
from urllib.request import getproxies

import httpx

from catfm.errors import CatfmError, failing
from catfm.requests import Options

F = TypeVar("F", bound=Callable[..., Any])

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")

# A visitor who is not logged in has 120 s a day. ZeroGPU refuses a call if 1.5 times its duration is not left.
MOST_SECONDS = 80
# Generous guesses: for starting, for embedding a picture, for a 512 px preview, for painting it, and for an unCLIP
# step at 768 px.
START, EMBEDDING, PREVIEW, PAINTING, UNCLIP_STEP = 8, 0.15, 5, 5, 0.12

if ZERO_GPU:
    os.environ.setdefault("NUMBA_DISABLE_CUDA", "1")
    import spaces

THIS_COMPUTER = "127.0.0.1"
# Each of these would let others reach the page, the computer's files or the page's source code.
OPENINGS = (
    "SERVER_NAME",
    "SHARE",
    "ALLOWED_PATHS",
    "MCP_SERVER",
    "VIBE_MODE",
    "LOCAL_DEV_MODE",
    "NUM_WORKERS",
)


def on_space() -> bool:
    """Return whether the page is hosted, so that all visitors share one model and collection that never change."""
    return ZERO_GPU or bool(os.environ.get("SPACE_ID"))


def is_owner() -> bool:
    """Return whether the page that is being built, or that the present request came to, is the owner's."""
    from gradio.context import Context, LocalContext

    return getattr(LocalContext.blocks.get(None) or Context.root_block, "for_owner", False)


def seconds_for(pictures: int, options: Options | None, unclip: bool) -> int:
    """Return the time to ask ZeroGPU for. Without `options`, the pictures are embedded and not decoded."""
    each = EMBEDDING
    if options and unclip:
        each = options.variations * options.steps * UNCLIP_STEP * max(0.3, (options.unclip_size / 768) ** 2.5)
    elif options:
        each = PREVIEW * max(1, (options.size or 512) / 512)
        if options.decoder != "preview":
            each += PAINTING
        each *= options.variations
    seconds = math.ceil(START + pictures * each)
    if ZERO_GPU and seconds > MOST_SECONDS:
        raise CatfmError(
            "That would take more GPU time than a visitor has. "
            "Ask for fewer pictures, fewer steps or a smaller size."
        )
    return seconds


def gpu(duration: Callable[..., float]) -> Callable[[F], F]:
    """Return a decorator under which, on ZeroGPU, a function runs in a forked process."""
    return spaces.GPU(duration=duration) if ZERO_GPU else lambda function: function


def prepare_environment(host: str) -> None:
    """Turn off Gradio's reporting and its ways in, and keep its calls to the page at `host` away from any proxy."""
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    # Even so, Gradio would summarise all events with pandas after each one.
    os.environ.setdefault("GRADIO_ANALYTICS_CACHE_FREQUENCY", str(10**9))
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for name in OPENINGS:
        os.environ.pop(f"GRADIO_{name}", None)
    if not (proxies := getproxies()):
        return
    proxies["no"] = ",".join(filter(None, (proxies.get("no"), "localhost", THIS_COMPUTER, host.strip("[]"))))
    for scheme, address in proxies.items():
        # GNOME writes socks://, which httpx knows as socks5://.
        os.environ[f"{scheme}_proxy"] = address.replace("socks://", "socks5://")
    fix = "Correct or unset the *_PROXY variables."
    with failing("The proxy settings cannot be used", fix, ValueError, httpx.InvalidURL):
        httpx.Client().close()
