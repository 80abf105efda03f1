"""Defines and checks the options of a training run. docs/reference.md explains each."""

import reprlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cache
from typing import Annotated, Any, Literal, cast, get_args

from pydantic import Field, StrictBool, TypeAdapter, ValidationError

from catfm.errors import CatfmError, whole_number
from catfm.plugins import NAME, is_code
from catfm.settings import check_names

Loss = Literal["contrastive", "infonce", "margin", "multi-similarity", "proxy-anchor"]
LOSSES = get_args(Loss)
# The arguments that each built-in loss takes, with the values of its original paper.
LOSS_ARGUMENTS: dict[str, dict[str, float]] = {
    "contrastive": {"pos_margin": 0, "neg_margin": 1},
    "infonce": {"temperature": 0.1},
    "margin": {"margin": 0.2, "beta": 1.2},
    "multi-similarity": {"alpha": 2, "beta": 50, "base": 0.5},
    "proxy-anchor": {"margin": 0.1, "alpha": 32},
}
Code = Annotated[str, Field(pattern=f"^{NAME.pattern}$")]
Weight = Annotated[float, Field(ge=0, le=1e9)]
_Positive = Annotated[float, Field(ge=1e-6, le=1e6)]
_Signed = Annotated[float, Field(ge=-100, le=100)]
Count = Annotated[int, Field(ge=1, le=10**8)]
FRESH_STARTS = ("linear", "zero")
CONTRASTIVE = {"content_loss", "style_loss", "miners"}
# The options that shape a mixture network's start.
MIXTURE = {
    "subject_temperature",
    "style_temperature",
    "subject_gain",
    "content_rest",
    "style_rest",
    "merge_weights",
}
FLOW = {"flow_weight", "ends", "hard_negatives", "straighten", "start", *MIXTURE}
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

    A mixture network makes prototypes of the source's contents and styles, at the scales `subjects` and `styles`,
    unless that scale is 0. `prior` is how likely each of them is, relative to other sources' prototypes.
    """

    source: str
    share: Weight = 1.0
    jitter: Weight = 0.0
    content: Weight = 1.0
    style: Weight = 1.0
    noise: Weight = 1.0
    optional: StrictBool = False
    subjects: Weight = 0.0
    styles: Weight = 0.0
    prior: _Positive = 1.0

    def __post_init__(self) -> None:
        _check(self)

    @property
    def is_dictionary(self) -> bool:
        """Whether the source gives prototypes and is not trained on. It then has no say in where the data's mean is."""
        return bool(self.subjects or self.styles) and not self.share


@dataclass(frozen=True)
class Recipe:
    """The options of a training run."""

    data: tuple[Data, ...] = ()
    test: str = ""
    encoder: str = ""
    prompt_rounds: Annotated[int, Field(ge=2, le=1000)] = 20
    method: Literal["catfm", "scflow", "discriminative", "linear"] = "catfm"
    seed: Annotated[int, Field(ge=0, le=2**32 - 1)] = 0
    network: dict[str, Any] = field(default_factory=lambda: {"kind": "compact"})
    start: Annotated[str, Field(min_length=1)] = "linear"
    ridge: Weight = 0.5
    content_loss: Loss | Code | dict[str, Any] = "infonce"
    style_loss: Loss | Code | dict[str, Any] = "multi-similarity"
    miners: StrictBool = True
    endpoints: Literal["source", "target", "both"] = "both"
    contrastive_weight: Weight = 0.5
    flow_weight: Weight = 1.0
    hard_negatives: Weight = 0.0
    straighten: Weight = 0.0
    ends: Annotated[float, Field(ge=0, le=1)] = 0.0
    grouped: StrictBool = False
    steps: Annotated[int, Field(ge=0, le=10**8)] = 1000
    batch: Annotated[int, Field(ge=2, le=65536)] = 384
    learning_rate: Annotated[float, Field(ge=1e-12, le=1e12)] = 1e-4
    weight_decay: Weight = 0.0
    schedule: Literal["cosine", "constant"] = "cosine"
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    log_every: Count = 25
    checkpoint_every: Count = 250
    prompt_shaping: Annotated[float, Field(ge=0, le=1)] = 0.0
    hold_out: Literal["rows", "labels"] = "rows"
    subject_temperature: _Positive = 1.0
    style_temperature: _Positive = 1.0
    subject_gain: Weight = 1.0
    content_rest: Weight = 0.0
    style_rest: Weight = 0.0
    merge_weights: Annotated[tuple[_Signed, ...], Field(min_length=6, max_length=6)] = (
        0.0,
        0.0,
        1.0,
        0.0,
        0.0,
        1.0,
    )

    def __post_init__(self) -> None:
        _check(self)
        if not self.data or not any(data.share for data in self.data):
            raise CatfmError(
                "The recipe has nothing to train on. Add a [[data]] table with a source and a share."
            )
        for option in ("content_loss", "style_loss"):
            _check_loss(option, getattr(self, option))
        _check_network(self.network)
        if is_code(self.network["kind"]) and self.method == "discriminative":
            raise CatfmError(
                "A network of your own is a velocity field, and the method discriminative has none."
            )

    @property
    def code(self) -> list[str]:
        """The `module:Class` names of the user's own losses and network."""
        kinds = (kind_and_arguments(given)[0] for given in (self.content_loss, self.style_loss, self.network))
        return [kind for kind in kinds if is_code(kind)]

    @property
    def fine_tunes(self) -> bool:
        """Whether training goes on from the model that `start` names."""
        return self.start not in FRESH_STARTS and "start" not in IDLE[self.method]

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """Return a copy of the recipe with `changes` applied and checked."""
        options = {option.name: getattr(self, option.name) for option in fields(self)}
        return Recipe(**with_changes(options, dict(changes)))

    def settings(self) -> dict[str, Any]:
        """Return the options that affect the recipe's method."""
        return {name: value for name, value in asdict(self).items() if name not in IDLE[self.method]}


_adapter = cache(TypeAdapter)


def _check(table: Data | Recipe) -> None:
    """Check each option against its annotation, and convert it to that type in place."""
    for option in fields(table):
        if option.name in ("data", "network"):
            continue
        value, kind = getattr(table, option.name), cast(Any, option.type)
        # pydantic would accept true as the number 1, but it refuses the text "True".
        given = str(value) if isinstance(value, bool) and kind is not StrictBool else value
        try:
            object.__setattr__(table, option.name, _adapter(kind).validate_python(given))
        except ValidationError as error:
            rule = error.errors()[0]["msg"].replace("Input should", "must").replace("be '", "be one of '")
            raise CatfmError(f"{option.name} {rule}, not {reprlib.repr(value)}.") from error


def kind_and_arguments(given: str | Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Split a loss or a network, which is a name or a table with a `kind`, into that and its other keys."""
    arguments = {"kind": given} if isinstance(given, str) else dict(given)
    return arguments.pop("kind", None), arguments


def _check_loss(option: str, loss: str | Mapping[str, Any]) -> None:
    kind, arguments = kind_and_arguments(loss)
    if is_code(kind):
        return
    if kind not in LOSSES:
        raise CatfmError(f'{option} needs kind = "module:Class", or one of {", ".join(LOSSES)}.')
    check_names(arguments, list(LOSS_ARGUMENTS[kind]), f"the loss {kind}")
    for name, value in arguments.items():
        may_be_zero = name.endswith("margin") or name == "base"
        if type(value) not in (int, float) or not (0 < value < 1e9 or (may_be_zero and value == 0)):
            raise CatfmError(f"The {name} of {option} must be a positive number, not {reprlib.repr(value)}.")


def _check_network(network: object) -> None:
    from catfm.flow.networks import default_sizes

    if isinstance(network, dict) and is_code(network.get("kind")):
        return
    if not isinstance(network, dict) or network.get("kind") not in ("compact", "mixture", "transformer"):
        raise CatfmError('[network] needs kind = "compact", "mixture", "transformer" or "module:Class".')
    check_names(network, ["kind", *default_sizes(network["kind"])], f"a {network['kind']} network")
    for name in set(network) - {"kind"}:
        smallest = 0 if name in ("hidden", "mixer") else 1
        network[name] = whole_number(name, network[name], smallest, 65536)


def with_changes(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` applied, and refuse a change that is unknown or would have no effect."""
    check_names(changes, [option.name for option in fields(Recipe)], "a recipe")
    options = base | changes
    old, new = base.get("network", {"kind": "compact"}), changes.get("network")
    if isinstance(new, dict) and new.get("kind", old["kind"]) == old["kind"]:
        options["network"] = old | new
    method = str(options.get("method", Recipe.method))
    if idle := sorted(set(changes) & IDLE.get(method, set())):
        raise CatfmError(
            f"{idle[0]} has no effect with the method {method}. Remove it, or choose another method."
        )
    fixed = sorted({"network", "ridge", *MIXTURE} & set(changes))
    if fixed and options.get("start", "linear") not in FRESH_STARTS:
        raise CatfmError(f"{fixed[0]} has no effect when training starts from a model. Remove it.")
    network = options.get("network", old)
    if (
        (idle := sorted(MIXTURE & set(changes)))
        and isinstance(network, dict)
        and network.get("kind") != "mixture"
    ):
        raise CatfmError(f'{idle[0]} has no effect unless [network] has kind = "mixture". Remove it.')
    if isinstance(new, dict) and new.get("kind") == "transformer" and {"start", "ridge"} & set(changes):
        raise CatfmError("start and ridge have no effect on a transformer. Remove them.")
    return options
