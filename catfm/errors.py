"""The errors that users are meant to read, and the checks and phrases that go into them."""

import re
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any

OUT_OF_MEMORY = "The memory ran out. Choose a smaller size, or close other programs."


class CatfmError(ValueError):
    """A problem the user can fix. Its message is one line that names the cause and the fix."""


class Damaged(CatfmError):
    """A stored file that is there, and cannot be understood."""


class WeightsMissing(CatfmError):
    """A decoder's weights could not be had. Its arguments are the `decoder` and the `reason`."""

    def __str__(self) -> str:
        decoder, reason = self.args
        return (
            f"{reason} To paint without it, use --decoder {'painter' if decoder == 'unclip' else 'preview'}."
        )


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Return `value` as an int within bounds, or raise an error. Sliders and JSON send floats, so 4.0 passes."""
    if _within(value, low, high) and float(value).is_integer():
        return int(float(value))
    raise CatfmError(f"{name} must be a whole number from {low:,} to {high:,}, not {_shown(value)}.")


def number(name: str, value: Any, low: float, high: float) -> float:
    """Return `value` as a float within bounds, or raise an error."""
    if _within(value, low, high):
        return float(value)
    raise CatfmError(f"{name} must be a number from {low:g} to {high:g}, not {_shown(value)}.")


def one_of(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of the `choices`, or raise an error."""
    if isinstance(value, str) and value in choices:
        return value
    *others, last = choices
    raise CatfmError(f"{name} must be {', '.join(others)} or {last}, not {_shown(value)}.")


def _shown(value: Any) -> str:
    return "empty" if value is None else reprlib.repr(value)


def _within(value: Any, low: float, high: float) -> bool:
    """Return whether `value` is a number within bounds. It is not converted, since a huge int overflows a float."""
    return isinstance(value, Real) and bool(not value < low and value <= high)


def printable(text: object) -> str:
    """Escape the bytes of a file name that are not UTF-8, so that a page, table or terminal can show it."""
    return str(text).encode(errors="backslashreplace").decode()


def system_failure(error: OSError) -> str:
    """Return a message for an operation that the operating system refused."""
    subject = f"Could not use {error.filename}" if error.filename else "The system refused"
    return f"{subject}: {error.strerror or first_line(error)}. Check the path and its permissions."


def first_line(error: BaseException) -> str:
    """Return the first sentence of a library's error, to quote in ours, or its class if that is empty or long."""
    sentence = " ".join(re.split(r"[.:]\s*\n|\.\s", str(error).strip() + "\n")[0].split())
    return sentence if 0 < len(sentence) <= 200 else type(error).__name__


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether an error says that no memory was left. MPS and the CPU say so only in a RuntimeError's words."""
    said = re.search("out of memory|Invalid buffer size|can't allocate memory|not enough memory", str(error))
    return type(error).__name__.endswith("MemoryError") or bool(said and isinstance(error, RuntimeError))


@contextmanager
def failing(failure: str, fix: str, *kinds: type[Exception]) -> Iterator[None]:
    """Turn errors of those `kinds` in the block into a `CatfmError` that says `failure`, the cause and `fix`.

    Without `kinds` it takes any, since the errors of the Hub, the network and the user's code share no class.
    """
    caught = kinds or (Exception,)
    try:
        yield
    except caught as error:
        if isinstance(error, CatfmError) or is_out_of_memory(error):
            raise
        raise CatfmError(f"{failure} ({first_line(error)}). {fix}") from error
