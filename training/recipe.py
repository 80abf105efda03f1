"""Reads recipes, the TOML files that hold the options of a training run."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from catfm.collection.sources import is_named
from catfm.errors import CatfmError, failing
from catfm.model.loading import named_models
from catfm.settings import check_names
from catfm.storage.formats import VERSIONS, read_text
from catfm.storage.locations import expand
from training.settings import FRESH_STARTS, Data, Recipe, with_changes

RECIPES = Path(__file__).with_name("recipes")


def built_in() -> list[str]:
    """Return the names of the built-in recipes."""
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def read_recipe(name: str, changes: Mapping[str, Any] | None = None) -> Recipe:
    """Read a recipe and apply `changes` to it.

    `name` is a built-in recipe or a TOML file. It may also be a set or a source of pictures, which is then
    trained on with the `default` recipe.
    """
    path = expand(name)
    if name in built_in() or path.suffix.lower() == ".toml":
        options = _read(name, Path(), ())
    elif path.exists() or is_named(name):
        options = _read("default", Path(), ())
        options["data"] = [{**options["data"][0], "source": str(path.absolute()) if path.exists() else name}]
    else:
        raise CatfmError(
            f"There is no recipe or set {name!r}. Use {', '.join(built_in())}, a .toml or an .h5 file."
        )
    options = with_changes(options, _with_absolute_paths(dict(changes or {}), Path()))
    return Recipe(**{**options, "data": tuple(Data(**table) for table in options.get("data", ()))})


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """Parse `option=value` and `network.option=value` assignments. Text values need no quotes."""
    changes: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise CatfmError(f"--set takes option=value, such as method=scflow, not {assignment!r}.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        if name.startswith("network."):
            changes.setdefault("network", {})[name.removeprefix("network.")] = value
        else:
            changes[name] = value
    return changes


def read_toml(path: Path) -> dict[str, Any]:
    with failing(
        f"{path} is not valid TOML", "Use straight quotes, and / in paths.", tomllib.TOMLDecodeError
    ):
        return tomllib.loads(read_text(path))


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    """Return a recipe file's options on top of those of its `base`. `chain` holds the files that led to it."""
    path = (RECIPES / f"{name}.toml" if name in built_in() else folder / expand(name)).absolute()
    if path.resolve() in chain:
        raise CatfmError(f"{path} is its own base, directly or through other recipes. Remove one base line.")
    options = read_toml(path)
    if (version := options.pop("format_version", 1)) not in range(1, VERSIONS["recipe"] + 1):
        raise CatfmError(f"{path} has format version {version}, which this CAtFM cannot read. Upgrade CAtFM.")
    base = _read(str(options.pop("base")), path.parent, (*chain, path.resolve())) if "base" in options else {}
    return with_changes(base, _with_absolute_paths(options, path.parent))


def _with_absolute_paths(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Return `options` with every source that is a path made absolute, starting from `folder`."""

    def locate(source: object) -> object:
        if not isinstance(source, str) or not source or is_named(source):
            return source
        return str((folder / expand(source.replace("\\", "/"))).absolute())

    tables = options.get("data", [])
    if not isinstance(tables, list) or not all(
        isinstance(table, dict) and "source" in table for table in tables
    ):
        raise CatfmError("Each [[data]] table needs double brackets and a source.")
    for table in tables:
        check_names(table, [option.name for option in fields(Data)], "[[data]]")
        table["source"] = locate(table["source"])
    start = options.get("start")
    if (
        isinstance(start, str)
        and start not in (*FRESH_STARTS, *named_models())
        and (folder / expand(start)).exists()
    ):
        options = options | {"start": str((folder / expand(start)).absolute())}
    return options | {"test": locate(options["test"])} if "test" in options else options
