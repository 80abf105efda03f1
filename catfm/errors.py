"""The error that users are meant to read."""

from numbers import Real


class CatfmError(ValueError):
    """A problem the user can fix. Its message is one line that names the cause and the fix."""


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """`value` as an int within bounds. Sliders and JSON send whole numbers as floats, so 4.0 passes."""
    if isinstance(value, Real) and low <= float(value) <= high and float(value).is_integer():
        return int(float(value))
    raise CatfmError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")


def number(name: str, value: object, low: float, high: float) -> float:
    if isinstance(value, Real) and low <= float(value) <= high:
        return float(value)
    raise CatfmError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote inside one of our sentences."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".")[:200] if lines else type(error).__name__
