"""Versioned file formats, atomic writes, caches, and access to the Hugging Face Hub."""

from catfm.storage.atomic import replacing, writing
from catfm.storage.formats import (
    SYSTEM_FILES,
    VERSIONS,
    check_replaceable,
    check_stamp,
    is_damaged,
    is_ours,
    read_json,
    read_tensors,
    reading,
    stamp,
    write_json,
    write_tensors,
)

__all__ = [
    "SYSTEM_FILES",
    "VERSIONS",
    "check_replaceable",
    "check_stamp",
    "is_damaged",
    "is_ours",
    "read_json",
    "read_tensors",
    "reading",
    "replacing",
    "stamp",
    "write_json",
    "write_tensors",
    "writing",
]
