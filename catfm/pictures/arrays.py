"""Reads NumPy arrays and tensors as pictures. docs/guides/library.md lists the layouts and ranges."""

from typing import Any, TypeGuard

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from catfm.errors import CatfmError

Array = NDArray[Any] | torch.Tensor
CHANNELS = (1, 3, 4)
# Floats may overshoot 0 and 1 by this much, as rounding makes them do.
TOLERANCE = 0.02


def is_array(value: object) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray | torch.Tensor)


def is_batch(value: object) -> bool:
    """Return whether a value is an array of several pictures."""
    return is_array(value) and value.ndim == 4


def array_picture(array: Array) -> Image.Image:
    """Return the picture in an array (h, w), (h, w, channels) or (channels, h, w)."""
    shape = tuple(array.shape)
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    if array.ndim == 3:
        first, last = shape[0] in CHANNELS, shape[2] in CHANNELS
        if first and last:
            raise CatfmError(
                f"An array of the shape {shape} could have its channels first or last. Give it as a PIL image."
            )
        if not first and not last:
            raise CatfmError(
                f"An array of the shape {shape} has no axis of 1, 3 or 4 channels, first or last. "
                "A batch of grey pictures needs the shape (n, 1, h, w)."
            )
        array = array.transpose(1, 2, 0) if first else array
        array = array[..., 0] if array.shape[2] == 1 else array
    elif array.ndim != 2:
        raise CatfmError(f"One picture is needed here, as (3, h, w) or (h, w, 3), and not an array {shape}.")
    if not array.size:
        raise CatfmError(f"An array of the shape {shape} has no pixels.")
    return Image.fromarray(_eight_bits(array))


def _eight_bits(array: NDArray[Any]) -> NDArray[np.uint8]:
    if array.dtype == np.uint8:
        return array
    if array.dtype == np.uint16:
        array = array / 65535
    elif array.dtype.kind != "f":
        raise CatfmError(
            f"An array of {array.dtype} does not say which value is white. Give uint8, or floats from 0 to 1."
        )
    check_range(float(array.min()), float(array.max()), TOLERANCE)
    return (array.astype(np.float32).clip(0, 1) * 255).round().astype(np.uint8)


def check_range(low: float, high: float, tolerance: float) -> None:
    """Refuse float pixels that are not from 0 to 1, and name the likely cause."""
    if not np.isfinite([low, high]).all():
        raise CatfmError("The pixels hold NaN or infinity.")
    if -tolerance <= low and high <= 1 + tolerance:
        return
    if low >= 0 and high > 2:
        advice = "If they are from 0 to 255, divide them by 255."
    else:
        advice = "If they are from -1 to 1, give (x + 1) / 2. Undo any other normalisation, and clamp an overshoot."
    raise CatfmError(
        f"Float pixels must be from 0 to 1, and these run from {low:.3g} to {high:.3g}. {advice}"
    )
