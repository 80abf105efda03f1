"""Reads and writes our JSON and safetensors files. Each carries a format version, and is written atomically."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from catfm.errors import CatfmError, Damaged, first_line, system_failure
from catfm.storage.atomic import check_writable, replacing, tidy_up

if TYPE_CHECKING:  # Importing this package must not load torch, or --help would wait for it.
    from torch import Tensor

VERSIONS = {
    "model": 1,
    "collection": 4,
    "vectors": 1,
    "map": 1,
    "set": 1,
    "result": 8,
    "checkpoint": 1,
    "recipe": 1,
    "alignment": 1,
    "report": 1,
    "description": 1,
    "grid": 1,
    "page": 1,
    "style": 2,
}
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
# The vectors in a file of more bytes than this are read from the disk only as they are used.
_WORTH_MAPPING = 100_000_000


def check_replaceable(folder: Path, kind: str, marker: str, names: Sequence[str]) -> None:
    """Raise an error unless `folder` is new, empty, or holds only an earlier `kind` of ours.

    `names` are the files that a `kind` has, and `marker` is the JSON file that identifies it. That may be damaged.
    """
    tidy_up(folder.resolve().parent)
    check_writable(folder)
    if not folder.exists():
        return
    found = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    found -= SYSTEM_FILES
    if found and not (found <= set(names) and is_ours(folder / marker, kind)):
        raise CatfmError(f"{folder} holds files that are not a CAtFM {kind}'s. Choose a new or empty folder.")


def is_ours(path: Path, kind: str) -> bool:
    """Return whether a JSON file is a `kind` that this release can read, or the truncated start of one."""
    try:
        return bool(read_json(path, kind))
    except Damaged:
        start = json.dumps(stamp(kind), indent=1).encode().partition(b",")[0]
        with path.open("rb") as file:
            return start.startswith(file.read(len(start)).replace(b"\r", b"").rstrip(b"\0"))
    except CatfmError:
        return False


def is_damaged(path: Path, kind: str) -> bool:
    """Return whether one of our JSON files exists but cannot be parsed."""
    try:
        read_json(path, kind)
    except CatfmError as error:
        return isinstance(error, Damaged)
    return False


def stamp(kind: str) -> dict[str, Any]:
    """Return the fields that identify a stored file's kind and format version."""
    return {"format": f"catfm-{kind}", "format_version": VERSIONS[kind]}


def check_stamp(header: object, kind: str, path: Path) -> dict[str, Any]:
    """Return a file's header, after checking that it is of this `kind` and of a version that we can read."""
    if not isinstance(header, dict) or header.get("format") != f"catfm-{kind}":
        raise CatfmError(f"{path} is not a CAtFM {kind} file. Check the path.")
    version = header.get("format_version")
    if version not in range(1, VERSIONS[kind] + 1):
        raise CatfmError(
            f"{path} has format version {version}, and this CAtFM reads up to {VERSIONS[kind]}. "
            "Upgrade CAtFM."
        )
    return header


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the errors that a missing or damaged file causes in the block into a `CatfmError`."""
    try:
        yield
    except CatfmError:
        raise
    except FileNotFoundError as error:
        raise CatfmError(f"{path} is missing. Restore it or make it again.") from error
    except PermissionError as error:
        raise CatfmError(system_failure(error)) from error
    except (
        OSError,
        ValueError,
        LookupError,
        ArithmeticError,
        AttributeError,
        TypeError,
        RuntimeError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        raise Damaged(f"{path} is damaged ({first_line(error)}). Restore it or make it again.") from error


def read_json(path: Path, kind: str) -> dict[str, Any]:
    with reading(path):
        return check_stamp(json.loads(path.read_bytes()), kind, path)


def write_json(path: Path, kind: str, fields: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({**stamp(kind), **fields}, indent=1, ensure_ascii=False) + "\n")


def read_tensors(path: Path, kind: str, encoder: str | None) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
    """Return a file's tensors and its header. If `encoder` is given, the file must have been made with it."""
    with reading(path), safe_open(path, "pt") as file:
        header = check_stamp(json.loads((file.metadata() or {}).get("catfm", "null")), kind, path)
        if encoder and header["encoder"] != encoder:
            raise CatfmError(
                f"{path} was made with the {header['encoder']} encoder, not {encoder}. "
                f"Embed its pictures again with {encoder}."
            )
        mapped = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # Windows cannot replace or delete a file while a tensor is still mapped from it.
        if kind == "vectors" and os.name != "nt" and path.stat().st_size > _WORTH_MAPPING:
            return mapped, header
        return {name: tensor.clone() for name, tensor in mapped.items()}, header


def write_tensors(
    path: Path, kind: str, encoder: str, tensors: Mapping[str, "Tensor"], **fields: Any
) -> None:
    """Write tensors atomically, with a header that holds the format version, the encoder and `fields`."""
    from safetensors.torch import save

    header = json.dumps({**stamp(kind), "encoder": encoder, **fields})
    with replacing(path) as draft:
        draft.write_bytes(save({name: t.contiguous() for name, t in tensors.items()}, {"catfm": header}))


def read_text(path: Path, save_as: str = "UTF-8") -> str:
    """Return the text of a file that the user wrote. `save_as` is what their program calls UTF-8."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise CatfmError(f"{path} is not UTF-8 text. Save it again as {save_as}.") from error
    except OSError as error:
        raise CatfmError(f"Could not read {path}: {error.strerror}. Check the path.") from error


def write_text(path: Path, text: str) -> Path:
    """Write text atomically. The escape of a byte in a file name that is not UTF-8 is also JSON's, so it comes back."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    return path
