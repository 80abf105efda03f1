"""Whether the page runs on Hugging Face Spaces. This module must not import torch."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")

if ZERO_GPU:
    import spaces


def on_space() -> bool:
    return bool(os.environ.get("SPACE_ID"))


def gpu(duration: Callable[..., float]) -> Callable[[F], F]:
    """On ZeroGPU the function runs in a forked process, with pickled arguments and results."""
    return spaces.GPU(duration=duration) if ZERO_GPU else lambda function: function  # type: ignore[no-any-return]
