"""Encoders, which turn pictures and words into vectors."""

from catfm.encoders.encoder import (
    DECODE_SIDE,
    LOADING,
    MOST_SQUARES,
    PICTURE_BATCH,
    READERS,
    TEXT_BATCH,
    WIDE,
    Encoder,
    covering_squares,
)

ENOUGH = DECODE_SIDE
__all__ = [
    "DECODE_SIDE",
    "ENOUGH",
    "Encoder",
    "LOADING",
    "MOST_SQUARES",
    "PICTURE_BATCH",
    "READERS",
    "TEXT_BATCH",
    "WIDE",
    "covering_squares",
]
