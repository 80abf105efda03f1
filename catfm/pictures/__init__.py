"""Reading the pictures, folders and tables that users have."""

from catfm.pictures.reading import (
    ANIMATED,
    FIRST_OF_MANY,
    FORMATS,
    LARGE,
    STRIP,
    TURNS,
    PictureLike,
    decode_picture,
    first_frames,
    fit_size,
    is_cut_short,
    is_first_of_many,
    is_picture_like,
    look_alike,
    read_picture,
)

__all__ = [
    "ANIMATED",
    "FIRST_OF_MANY",
    "FORMATS",
    "LARGE",
    "PictureLike",
    "STRIP",
    "TURNS",
    "decode_picture",
    "first_frames",
    "fit_size",
    "is_cut_short",
    "is_first_of_many",
    "is_picture_like",
    "look_alike",
    "read_picture",
]
