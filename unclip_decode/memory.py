"""Recognises running out of memory on any device. Importing this module does not load torch."""

# Only CUDA has an exception class for it. MPS and the CPU raise a RuntimeError with one of these phrases.
PHRASES = ("out of memory", "Invalid buffer size", "can't allocate memory", "not enough memory")


def is_out_of_memory(error: BaseException) -> bool:
    """Return whether `error` says that the CPU, CUDA or MPS had no memory left."""
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in PHRASES)
