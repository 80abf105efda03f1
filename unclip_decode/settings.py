"""Decoding settings and their limits."""

import reprlib
from dataclasses import dataclass
from numbers import Real
from typing import Any

SAMPLERS = ("ddim", "dpm++")
MAX_SEED = 2**32 - 1
MAX_STEPS = 250
MIN_SIZE, MAX_SIZE = 16, 1536
MAX_PROMPT = 1000


class DecodeError(ValueError):
    """A problem the user can fix. Its message is one line that names the cause and the fix."""


@dataclass(frozen=True)
class Settings:
    """The settings of one decoding run. The defaults are the paper's.

    `size` is a side or (width, height), in multiples of 8. `strength` applies when decoding starts from a
    layout picture: near 0 that picture comes back, and at 1 almost nothing of it is left. With
    `full_precision`, a decoder that was loaded in half precision computes in float32.
    """

    seed: int = 2025
    steps: int = 40
    guidance: float = 10.0
    size: int | tuple[int, int] = 768
    noise_level: int = 0
    prompt: str = "detailed, high-quality, 4k"
    negative_prompt: str = ""
    sampler: str = "ddim"
    strength: float = 0.7
    full_precision: bool = False

    def __post_init__(self) -> None:
        for name, low, high in (("seed", 0, MAX_SEED), ("steps", 1, MAX_STEPS), ("noise_level", 0, 999)):
            object.__setattr__(self, name, whole(name, getattr(self, name), low, high))
        for name, least, most in (("guidance", 1, 30), ("strength", 0.01, 1)):
            value = getattr(self, name)
            if not _within(value, least, most):
                raise DecodeError(
                    f"{name} must be a number from {least} to {most}, not {reprlib.repr(value)}."
                )
        pair = isinstance(self.size, tuple | list) and len(self.size) == 2
        given = self.size if pair and not isinstance(self.size, int) else [self.size]
        sides = [whole("size", side, MIN_SIZE, MAX_SIZE) for side in given]
        if any(side % 8 for side in sides):
            raise DecodeError(f"size must be a multiple of 8, such as 512 or 768, not {self.size!r}.")
        object.__setattr__(self, "size", tuple(sides) if pair else sides[0])
        for text in (self.prompt, self.negative_prompt):
            if not isinstance(text, str) or len(text) > MAX_PROMPT:
                raise DecodeError(f"A prompt must be text of at most {MAX_PROMPT:,} characters.")
        if self.sampler not in SAMPLERS:
            raise DecodeError(f"sampler must be {' or '.join(SAMPLERS)}, not {self.sampler!r}.")

    @property
    def width_height(self) -> tuple[int, int]:
        return (self.size, self.size) if isinstance(self.size, int) else self.size


def whole(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int, or raise `DecodeError` unless it is a whole number from `low` to `high`.

    Floats are accepted because sliders send whole numbers as floats, which diffusers cannot index with.
    """
    if _within(value, low, high) and float(value).is_integer():
        return int(float(value))
    raise DecodeError(f"{name} must be a whole number from {low:,} to {high:,}, not {_shown(value)}.")


def _shown(value: Any) -> str:
    return "empty" if value is None else reprlib.repr(value)


def _within(value: Any, low: float, high: float) -> bool:
    """Return whether `value` is a number in the range. It is not converted, since a huge int has no float."""
    return isinstance(value, Real) and bool(not value < low and value <= high)
