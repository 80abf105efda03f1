"""Reads and checks recipes, which hold every option of a training run. docs/training.md explains each."""

import difflib
import inspect
import reprlib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import Field, StrictBool, TypeAdapter, ValidationError

from catfm.collection.sources import is_named
from catfm.errors import CatfmError, first_line, whole_number
from catfm.plugins import NAME, is_code
from catfm.storage import VERSIONS
from catfm.storage.locations import expand

RECIPES = Path(__file__).with_name("recipes")
Loss = Literal["contrastive", "infonce", "margin", "multi-similarity", "proxy-anchor"]
LOSSES = get_args(Loss)
Code = Annotated[str, Field(pattern=f"^{NAME.pattern}$")]
Weight = Annotated[float, Field(ge=0, le=1e9)]
Count = Annotated[int, Field(ge=1, le=10**8)]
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
# For each method, the options that have no effect on it.
IDLE = {
    "catfm": set(),
    "scflow": CONTRASTIVE | {"endpoints", "contrastive_weight"},
    "discriminative": FLOW | {"endpoints", "contrastive_weight", "ridge"},
    "linear": CONTRASTIVE | FLOW | LOOP | {"endpoints", "contrastive_weight"},
}


@dataclass(frozen=True)
class Data:
    """One source of training data, which a recipe gives as a `[[data]]` table.

    `share` is its relative share of each batch. `content`, `style` and `noise` weight its three covariances
    in the linear map. Training goes on without an `optional` source that cannot be read.
    """

    source: str
    share: Weight = 1.0
    jitter: Weight = 0.0
    content: Weight = 1.0
    style: Weight = 1.0
    noise: Weight = 1.0
    optional: StrictBool = False

    def __post_init__(self) -> None:
        _check(self)


@dataclass(frozen=True)
class Recipe:
    """The options of a training run.

    Never change a default: a checkpoint's key is made from the options that differ from the defaults.
    """

    data: tuple[Data, ...] = ()
    test: str = ""
    encoder: str = ""
    prompt_rounds: Annotated[int, Field(ge=2, le=1000)] = 20
    method: Literal["catfm", "scflow", "discriminative", "linear"] = "catfm"
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0
    network: dict[str, Any] = field(default_factory=lambda: {"kind": "compact"})
    start: Literal["linear", "zero"] = "linear"
    ridge: Weight = 0.5
    content_loss: Loss | Code = "infonce"
    style_loss: Loss | Code = "multi-similarity"
    miners: StrictBool = True
    endpoints: Literal["source", "target", "both"] = "both"
    contrastive_weight: Weight = 0.5
    flow_weight: Weight = 1.0
    hard_negatives: Weight = 0.0
    straighten: Weight = 0.0
    ends: Annotated[float, Field(ge=0, le=1)] = 0.0
    grouped: StrictBool = False
    steps: Count = 1000
    batch: Annotated[int, Field(ge=2, le=65536)] = 384
    learning_rate: Annotated[float, Field(ge=1e-12, le=1e12)] = 1e-4
    weight_decay: Weight = 0.0
    schedule: Literal["cosine", "constant"] = "cosine"
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    log_every: Count = 25
    checkpoint_every: Count = 250
    prompt_shaping: Annotated[float, Field(ge=0, le=1)] = 0.0
    hold_out: Literal["rows", "labels"] = "rows"

    def __post_init__(self) -> None:
        _check(self)
        if not self.data or not any(data.share for data in self.data):
            raise CatfmError(
                "The recipe has nothing to train on. Add a [[data]] table with a source and a share."
            )
        _check_network(self.network)
        if is_code(self.network["kind"]) and self.method == "discriminative":
            raise CatfmError(
                "A network of your own is a velocity field, and the method discriminative has none."
            )

    @property
    def code(self) -> list[str]:
        """The `module:Class` names of the user's own losses and network."""
        return [name for name in (self.content_loss, self.style_loss, self.network["kind"]) if is_code(name)]

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Return a copy of the recipe with `changes` applied and checked."""
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        return Recipe(**_with_changes(options, dict(changes)))

    def settings(self) -> dict[str, Any]:
        """Return the options that affect the recipe's method."""
        return {name: value for name, value in asdict(self).items() if name not in IDLE[self.method]}

    def changes(self) -> dict[str, Any]:
        """Return the options that differ from the defaults and that a resumed run must share."""
        return {
            name: value
            for name, value in self.settings().items()
            if name not in ("data", "test", "checkpoint_every") and value != getattr(Recipe, name, None)
        }


def _check(table: Data | Recipe) -> None:
    """Check each option against its annotation, and convert it to that type in place."""
    for option in fields(table):
        if option.name in ("data", "network"):
            continue
        value, kind = getattr(table, option.name), cast(Any, option.type)
        # pydantic would accept true as the number 1, but it refuses the text "True".
        given = str(value) if isinstance(value, bool) and kind is not StrictBool else value
        try:
            object.__setattr__(table, option.name, TypeAdapter(kind).validate_python(given))
        except ValidationError as error:
            rule = error.errors()[0]["msg"].replace("Input should", "must").replace("be '", "be one of '")
            raise CatfmError(f"{option.name} {rule}, not {reprlib.repr(value)}.") from error


def _check_network(network: object) -> None:
    from catfm.flow.networks import KINDS

    if isinstance(network, dict) and is_code(network.get("kind")):
        return
    if not isinstance(network, dict) or network.get("kind") not in ("compact", "transformer"):
        raise CatfmError('[network] needs kind = "compact", "transformer" or "module:Class".')
    known = list(inspect.signature(KINDS[network["kind"]]).parameters)[1:]
    _check_names(network, ["kind", *known], f"a {network['kind']} network")
    smallest = 1 if network["kind"] == "transformer" else 0
    for name in set(network) - {"kind"}:
        network[name] = whole_number(name, network[name], smallest, 65536)


def _check_names(given: Mapping[str, Any], known: Sequence[str], where: str) -> None:
    if unknown := next((name for name in given if name not in known), None):
        close = difflib.get_close_matches(unknown, known, 1)
        fix = f"Did you mean {close[0]}?" if close else f"It has {', '.join(known)}."
        raise CatfmError(f"There is no option {unknown!r} for {where}. {fix}")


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
    options = _with_changes(options, _with_absolute_paths(dict(changes or {}), Path()))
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
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise CatfmError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise CatfmError(
            f"{path} is not valid TOML ({first_line(error)}). Use straight quotes, and / in paths."
        ) from error
    except OSError as error:
        raise CatfmError(f"Could not read the recipe {path}: {error.strerror}. Check the path.") from error


def _read(name: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    """Return a recipe file's options on top of those of its `base`. `chain` holds the files that led to it."""
    path = (RECIPES / f"{name}.toml" if name in built_in() else folder / expand(name)).absolute()
    if path.resolve() in chain:
        raise CatfmError(f"{path} is its own base, directly or through other recipes. Remove one base line.")
    options = read_toml(path)
    if (version := options.pop("format_version", 1)) not in range(1, VERSIONS["recipe"] + 1):
        raise CatfmError(f"{path} has format version {version}, which this CAtFM cannot read. Upgrade CAtFM.")
    base = _read(str(options.pop("base")), path.parent, (*chain, path.resolve())) if "base" in options else {}
    return _with_changes(base, _with_absolute_paths(options, path.parent))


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
        _check_names(table, [option.name for option in fields(Data)], "[[data]]")
        table["source"] = locate(table["source"])
    return options | {"test": locate(options["test"])} if "test" in options else options


def _with_changes(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` applied, and refuse a change that is unknown or would have no effect."""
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
