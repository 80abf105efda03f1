"""A recipe: all that decides a training run. docs/training.md explains each option."""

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
    """Checkpoints are found by the options that differ from these defaults, so a default must never change."""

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
        """The classes of the user's own that it names."""
        return [name for name in (self.content_loss, self.style_loss, self.network["kind"]) if is_code(name)]

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        return Recipe(**_layered(options, dict(changes)))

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
    """Each option against its type. To pydantic true is the number 1, so it is given as text."""
    for option in (option for option in fields(table) if option.name not in ("data", "network")):
        value, kind = getattr(table, option.name), cast(Any, option.type)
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
    elif path.exists() or is_named(name):
        options = _read("default", Path(), ())
        options["data"] = [{**options["data"][0], "source": str(path.absolute()) if path.exists() else name}]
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
    path = (RECIPES / f"{name}.toml" if name in built_in() else folder / expand(name)).absolute()
    if path.resolve() in chain:
        raise CatfmError(f"{path} is its own base. Remove one base line.")
    options = read_toml(path)
    if (version := options.pop("format_version", 1)) not in range(1, VERSIONS["recipe"] + 1):
        raise CatfmError(f"{path} has format version {version}, which this CAtFM cannot read. Upgrade CAtFM.")
    base = _read(str(options.pop("base")), path.parent, (*chain, path.resolve())) if "base" in options else {}
    return _layered(base, _located(options, path.parent))


def _located(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """With each source that is a path made absolute: in a file, paths are relative to that file."""

    def locate(source: object) -> object:
        named = not isinstance(source, str) or not source or is_named(source)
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
