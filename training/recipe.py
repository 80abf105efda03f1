"""A recipe: all that decides a training run. docs/training.md explains each option."""

import difflib
import inspect
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from catfm.errors import CatfmError, first_line, number, whole_number
from catfm.locations import expand
from catfm.storage import VERSIONS

RECIPES = Path(__file__).with_name("recipes")
LOSSES = ("contrastive", "infonce", "margin", "multi-similarity", "proxy-anchor")
CHOICES = {
    "encoder": ("", "siglip", "clip", "dinov2", "align"),
    "method": ("catfm", "scflow", "discriminative", "linear"),
    "start": ("linear", "zero"),
    "content_loss": LOSSES,
    "style_loss": LOSSES,
    "endpoints": ("source", "target", "both"),
    "schedule": ("cosine", "constant"),
}
RANGES = {
    "seed": (0, 2**32 - 1),
    "batch": (2, 65536),
    "ends": (0, 1),
    "validation": (0, 0.5),
    "learning_rate": (1e-12, 1e12),
    "prompt_rounds": (2, 1000),
}
RANGES |= dict.fromkeys(("steps", "log_every", "checkpoint_every"), (1, 10**8))
CONTRASTIVE = {"content_loss", "style_loss", "miners"}
FLOW = {"flow_weight", "ends", "hard_negatives", "straighten", "start"}
LOOP = {
    "network",
    "steps",
    "batch",
    "grouped",
    "learning_rate",
    "weight_decay",
    "schedule",
    "log_every",
    "checkpoint_every",
}
# The options that mean nothing to each method.
IDLE = {
    "catfm": set(),
    "scflow": CONTRASTIVE | {"endpoints", "contrastive_weight"},
    "discriminative": FLOW | {"endpoints", "contrastive_weight", "ridge"},
    "linear": CONTRASTIVE | FLOW | LOOP | {"endpoints", "contrastive_weight"},
}


@dataclass(frozen=True)
class Data:
    """`share` is its part of each batch, and `content`, `style` and `noise` its weights in the linear map."""

    source: str
    share: float = 1.0
    jitter: float = 0.0
    content: float = 1.0
    style: float = 1.0
    noise: float = 1.0
    optional: bool = False

    def __post_init__(self) -> None:
        _check(self)


@dataclass(frozen=True)
class Recipe:
    """Checkpoints are found by the options that differ from these defaults, so a default must never change."""

    data: tuple[Data, ...] = ()
    test: str = ""
    encoder: str = ""
    prompt_rounds: int = 20
    method: str = "catfm"
    seed: int = 0
    network: dict[str, Any] = field(default_factory=lambda: {"kind": "compact"})
    start: str = "linear"
    ridge: float = 0.5
    content_loss: str = "infonce"
    style_loss: str = "multi-similarity"
    miners: bool = True
    endpoints: str = "both"
    contrastive_weight: float = 0.5
    flow_weight: float = 1.0
    hard_negatives: float = 0.0
    straighten: float = 0.0
    ends: float = 0.0
    grouped: bool = False
    steps: int = 1000
    batch: int = 384
    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    schedule: str = "cosine"
    validation: float = 0.02
    log_every: int = 25
    checkpoint_every: int = 250

    def __post_init__(self) -> None:
        _check(self)
        if not self.data or not any(data.share for data in self.data):
            raise CatfmError(
                "The recipe has nothing to train on. Add a [[data]] table with a source and a share."
            )
        _check_network(self.network)

    def settings(self) -> dict[str, Any]:
        """The options that its method uses."""
        return {name: value for name, value in asdict(self).items() if name not in IDLE[self.method]}

    def changes(self) -> dict[str, Any]:
        """What a checkpoint must agree on."""
        changed = {
            name: value for name, value in self.settings().items() if value != getattr(Recipe, name, None)
        }
        return {
            name: value for name, value in changed.items() if name not in ("data", "test", "checkpoint_every")
        }


def _check(table: Data | Recipe) -> None:
    for option in fields(table):
        name, value = option.name, getattr(table, option.name)
        low, high = RANGES.get(name, (0, 1e9))
        if option.type in (int, float):
            value = repr(value).lower() if isinstance(value, bool) else value
            checked = (
                whole_number(name, value, int(low), int(high))
                if option.type is int
                else number(name, value, low, high)
            )
            object.__setattr__(table, name, checked)
        elif name in CHOICES and value not in CHOICES[name]:
            raise CatfmError(
                f"{name} must be one of {', '.join(filter(None, CHOICES[name]))}, not {value!r}."
            )
        elif option.type in (bool, str) and type(value) is not option.type:
            raise CatfmError(
                f"{name} must be {'true or false' if option.type is bool else 'text in quotes'}, not {value!r}."
            )


def _check_network(network: object) -> None:
    from catfm.networks import KINDS

    if not isinstance(network, dict) or network.get("kind") not in ("compact", "transformer"):
        raise CatfmError('[network] needs kind = "compact" or kind = "transformer".')
    known = list(inspect.signature(KINDS[network["kind"]]).parameters)[1:]
    _check_names(network, ["kind", *known], f"a {network['kind']} network")
    for name in set(network) - {"kind"}:
        network[name] = whole_number(name, network[name], int(network["kind"] == "transformer"), 65536)


def _check_names(given: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    if unknown := next((name for name in given if name not in known), None):
        close = difflib.get_close_matches(unknown, known, 1)
        fix = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
        raise CatfmError(f"There is no option {unknown!r} for {where}. {fix}")


def built_in() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def read_recipe(name: str, changes: Mapping[str, Any] | None = None) -> Recipe:
    """A built-in recipe, a TOML file, or the `default` recipe on one set or SOURCE; then `changes`."""
    path = expand(name)
    if name in built_in() or path.suffix.lower() == ".toml":
        options = _read(name, Path(), ())
    elif name.startswith("hf:") or path.exists():
        options = _read("default", Path(), ())
        options["data"] = [
            {**options["data"][0], "source": name if name.startswith("hf:") else str(path.absolute())}
        ]
    else:
        raise CatfmError(
            f"There is no recipe or set {name!r}. Use {', '.join(built_in())}, a .toml or an .h5 file."
        )
    options = _layered(options, _located(dict(changes or {}), Path()))
    return Recipe(**{**options, "data": tuple(Data(**table) for table in options.get("data", ()))})


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """`option=value` or `network.option=value`, where text needs no quotes."""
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


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    path = (RECIPES / f"{name}.toml" if name in built_in() else folder / expand(name)).absolute()
    if path.resolve() in chain:
        raise CatfmError(f"{path} is its own base. Remove one base line.")
    try:
        options = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise CatfmError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise CatfmError(
            f"{path} is not valid TOML ({first_line(error)}). Use straight quotes, and / in paths."
        ) from error
    except OSError as error:
        raise CatfmError(f"Could not read the recipe {path}: {error.strerror}. Check the path.") from error
    if (version := options.pop("format_version", 1)) not in range(1, VERSIONS["recipe"] + 1):
        raise CatfmError(f"{path} has format version {version}, which this CAtFM cannot read. Upgrade CAtFM.")
    base = _read(str(options.pop("base")), path.parent, (*chain, path.resolve())) if "base" in options else {}
    return _layered(base, _located(options, path.parent))


def _located(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With each source that is a path made absolute: in a file, paths are relative to that file."""

    def locate(source: object) -> object:
        named = (
            not isinstance(source, str)
            or source in ("", "prompts", "starter")
            or source.startswith(("bundled:", "scflow:", "hf:"))
        )
        return source if named else str((folder / expand(str(source).replace("\\", "/"))).absolute())

    tables = options.get("data", [])
    if not isinstance(tables, list) or not all(
        isinstance(table, dict) and "source" in table for table in tables
    ):
        raise CatfmError("Each [[data]] table needs double brackets and a source.")
    for table in tables:
        _check_names(table, [option.name for option in fields(Data)], "[[data]]")
        table["source"] = locate(table["source"])
    return options | {"test": locate(options["test"])} if "test" in options else options


def _layered(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    _check_names(changes, [option.name for option in fields(Recipe)], "a recipe")
    options = base | changes
    old, new = base.get("network", {"kind": "compact"}), changes.get("network")
    if isinstance(new, dict) and new.get("kind", old["kind"]) == old["kind"]:
        options["network"] = old | new
    method = str(options.get("method", Recipe.method))
    if idle := sorted(set(changes) & IDLE.get(method, set())):
        raise CatfmError(
            f"{idle[0]} has no effect with the method {method}. Remove it, or choose another method."
        )
    if isinstance(new, dict) and new.get("kind") == "transformer" and {"start", "ridge"} & set(changes):
        raise CatfmError("start and ridge have no effect on a transformer. Remove them.")
    return options
