"""Brings what earlier releases stored to today's form and place: results, recipes, and work in the cache."""

import filecmp
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from catfm.errors import CatfmError, first_line
from catfm.storage.atomic import SCRATCH, replacing, tidy_up
from catfm.storage.locations import cache, data_folder
from catfm.storage.outputs import numbered

log = logging.getLogger(__name__)
# Places in the cache that could not be emptied. This process goes on using them.
_unmovable: set[Path] = set()
FOLDERS = ("styles", "models", "collections")
PAGE_CHOICES = "page.json"


def upgraded_result(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a result's record as version 8 has it.

    Until then, the action said which input lay where, and every record had the settings of all actions. Version 1 had
    no checksums, and a folder's was of its files' paths, which are not worth finding it by.
    """
    if stored["format_version"] >= 8:
        return stored
    action, names, result = stored["action"], stored.get("inputs", []), stored.get("result", {})
    carried, contents = int(stored.get("carries_content", False)), stored.get("contents", 1)
    places = {
        "merge": ["content", *["styles"] * (len(names) - 1)],
        "separate": ["pictures"],
        "interpolate": ["stops"] * (len(names) - carried) + ["content"] * carried,
        "compare": ["content", "style"],
        "matrix": ["contents"] * contents + ["styles"] * (len(names) - contents),
        "decode": [],
    }
    checksums = [each if len(each) > 16 else "" for each in stored.get("checksums", ())] or [""] * len(names)
    models = [stored["model"], *stored.get("other_models", ())]
    if "seed" not in result and not result.get("unfinished") and action not in ("merge", "separate"):
        result = result | {"figure": {"inputs": True, "captions": True}}
    ignored = ["keep_colours"] * (action == "separate")  # Today, each of these would be refused.
    ignored += ["layout_strength"] * (not stored["options"].get("keep_layout") and not stored.get("mask"))
    return stored | {
        "options": {name: value for name, value in stored["options"].items() if name not in ignored},
        "inputs": names,
        "places": places[action],
        "checksums": checksums,
        "model": next((name for name in models if name != "none"), "none"),
        "models": models,
        "grid": stored.get("grid") or None,
        "result": result
        | {"earlier_painter": stored["format_version"] < 7 and result.get("decoder") != "unclip"},
    }


# Checkpoints and finished ablations are filed under the options that differ from these, which were the first defaults.
_FIRST_RECIPE = {
    **{
        "encoder": "",
        "prompt_rounds": 20,
        "prompt_shaping": 0,
        "method": "catfm",
        "seed": 0,
        "start": "linear",
    },
    **{"ridge": 0.5, "content_loss": "infonce", "style_loss": "multi-similarity", "miners": True},
    **{
        "endpoints": "both",
        "contrastive_weight": 0.5,
        "flow_weight": 1,
        "hard_negatives": 0,
        "straighten": 0,
    },
    **{"ends": 0, "grouped": False, "steps": 1000, "batch": 384, "learning_rate": 1e-4, "weight_decay": 0},
    **{
        "schedule": "cosine",
        "validation": 0.02,
        "log_every": 25,
        "hold_out": "rows",
        "subject_temperature": 1,
    },
    **{"style_temperature": 1, "subject_gain": 1, "content_rest": 0, "style_rest": 0},
    "merge_weights": (0, 0, 1, 0, 0, 1),
}


def changed_since_first_recipe(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the options by which a training run is known. They do not depend on today's defaults."""
    return {
        name: value
        for name, value in settings.items()
        if name not in ("data", "test", "checkpoint_every") and value != _FIRST_RECIPE.get(name)
    }


def left_in_cache() -> set[Path]:
    """Move the work that earlier releases kept in the cache to the data folder. Return the places that had to stay."""
    if data_folder() != cache():
        for name in (*FOLDERS, PAGE_CHOICES):
            _move_out_of_cache(name)
    return _unmovable


def _move_out_of_cache(name: str) -> None:
    """Move the cache's `name` to the data folder. If that fails, this process uses it where it is."""
    old = cache() / name
    try:
        if old in _unmovable or not _still_to_move(name):
            return
        data_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(data_folder() / ".moving.lock"):
            tidy_up(old)
            for entry in _still_to_move(name):
                log.warning("Moved %s to %s.", entry, _move(entry))
    except (OSError, CatfmError) as error:
        _unmovable.add(old)
        log.warning(
            "Could not move %s to %s (%s), so it is used where it is.", old, data_folder(), first_line(error)
        )


def _still_to_move(name: str) -> list[Path]:
    """List the files and folders that have yet to be moved out of the cache.

    Each is moved and linked on its own, so that `rm -r models/*` in the cache deletes only links.
    """
    old = cache() / name
    entries = sorted(old.glob("[!.]*")) if name in FOLDERS else [old]
    if entries and entries[0].parent.resolve().is_relative_to(data_folder().resolve()):
        return []  # The user has linked the old folder to the new one.
    return [
        entry
        for entry in entries
        if entry.exists() and not (entry.is_symlink() and entry.readlink().is_relative_to(data_folder()))
    ]


def _move(old: Path) -> Path:
    """Move a file or folder to the data folder, and leave a link. A kill at any point leaves one whole copy."""
    wanted = data_folder() / old.relative_to(cache())
    wanted.parent.mkdir(parents=True, exist_ok=True)
    new = next(place for place in numbered(wanted) if not os.path.lexists(place) or _is_copy(old, place))
    if not new.exists():
        _transfer(old, new)
    if old.is_symlink() or old.is_file():
        old.unlink()
    elif old.exists():  # It is renamed first, or a kill would leave half of it under its own name.
        shutil.rmtree(old.rename(old.with_name(f"{SCRATCH}moved-{old.name}")))
    # Windows allows links only in developer mode. `expand` finds the new path without one.
    with suppress(OSError):
        old.symlink_to(new, new.is_dir())
    return new


def _transfer(old: Path, new: Path) -> None:
    """Put `old` at `new` by renaming it, or by copying it if they are on different disks."""
    if old.is_symlink():  # The user keeps it elsewhere, and there it stays.
        new.symlink_to(old.resolve(), old.is_dir())
        return
    try:
        old.rename(new)
    except OSError:  # The two folders are on different disks.
        with replacing(new) as draft:
            copy = shutil.copytree if old.is_dir() else shutil.copy2
            copy(old, draft)


def _is_copy(old: Path, new: Path) -> bool:
    """Return whether `new` holds all that `old` does, and would still do so without `old`."""
    files = [path for path in old.rglob("*") if path.is_file()] if old.is_dir() else [old]
    copies = [new / path.relative_to(old) for path in files]
    if not old.is_symlink() and any(path.resolve().is_relative_to(old.resolve()) for path in (new, *copies)):
        return False
    return all(
        copy.is_file() and filecmp.cmp(path, copy, shallow=False)
        for path, copy in zip(files, copies, strict=True)
    )
