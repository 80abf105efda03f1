"""Stored files: each carries a format version, and is written whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from catfm.errors import CatfmError, first_line

VERSIONS = {
    "model": 1,
    "collection": 1,
    "vectors": 1,
    "map": 1,
    "set": 1,
    "result": 1,
    "checkpoint": 1,
    "recipe": 1,
    "alignment": 1,
    "report": 1,
    "description": 1,
}


@contextmanager
def writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or first_line(error)
        raise CatfmError(
            f"Could not write {target}: {reason}. Free some space, or choose another place."
        ) from error


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` only if the block succeeds."""
    target = target.resolve()
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(tempfile.mkdtemp(prefix=".writing-", dir=target.parent))
        draft, old = scratch / target.name, scratch / f"{target.name}.old"
        try:
            yield draft
            if draft.is_dir() and target.is_dir():
                os.replace(target, old)
            os.replace(draft, target)
        finally:
            if old.exists() and not target.exists():
                os.rename(old, target)
            shutil.rmtree(scratch, ignore_errors=True)


def check_replaceable(folder: Path, kind: str, marker: str, names: Sequence[str]) -> None:
    """Refuse a folder that holds anything but an earlier `kind`, whose files are `names`."""
    if not folder.exists():
        return
    found = {path.name for path in folder.iterdir()} if folder.is_dir() else {folder.name}
    found -= {".DS_Store", "Thumbs.db"}
    try:
        ours = not found or (found <= set(names) and bool(read_json(folder / marker, kind)))
    except CatfmError:
        ours = False
    if not ours:
        raise CatfmError(f"{folder} holds files that are not a CAtFM {kind}'s. Choose a new or empty folder.")


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"catfm-{kind}", "format_version": VERSIONS[kind]}


def check_stamp(header: object, kind: str, path: Path) -> dict[str, Any]:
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
    """Turn whatever a missing or damaged stored file raises into one sentence."""
    try:
        yield
    except CatfmError:
        raise
    except FileNotFoundError as error:
        raise CatfmError(f"{path} is missing. Restore it or make it again.") from error
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        RuntimeError,
        SafetensorError,
        UnpicklingError,
    ) as error:
        raise CatfmError(f"{path} is damaged ({first_line(error)}). Restore it or make it again.") from error


def read_json(path: Path, kind: str) -> dict[str, Any]:
    with reading(path):
        return check_stamp(json.loads(path.read_bytes()), kind, path)


def write_json(path: Path, kind: str, fields: Mapping[str, Any]) -> None:
    with replacing(path) as draft:
        text = json.dumps({**stamp(kind), **fields}, indent=1, ensure_ascii=False)
        draft.write_text(text + "\n", encoding="utf-8")


def read_tensors(path: Path, kind: str, encoder: str | None) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and header of a file, which must belong to `encoder` if one is given."""
    with reading(path), safe_open(path, "pt") as file:
        header = check_stamp(json.loads((file.metadata() or {}).get("catfm", "null")), kind, path)
        if encoder and header["encoder"] != encoder:
            raise CatfmError(
                f"{path} was made with the {header['encoder']} encoder, not {encoder}. "
                f"Embed its pictures again with {encoder}."
            )
        return {name: file.get_tensor(name) for name in file.keys()}, header  # noqa: SIM118


def write_tensors(path: Path, kind: str, encoder: str, tensors: Mapping[str, Tensor], **fields: Any) -> None:
    header = json.dumps({**stamp(kind), "encoder": encoder, **fields})
    with replacing(path) as draft:
        draft.write_bytes(save({name: t.contiguous() for name, t in tensors.items()}, {"catfm": header}))
