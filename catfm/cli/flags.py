"""Turns a command's parameters into flags: a request's fields, a dataclass's, and those that commands share."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, is_dataclass
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import catfm
from catfm.requests import Interpolate, Making, Merge, Options
from catfm.settings import ARGUMENT, Settings
from catfm.storage.outputs import reserving

if TYPE_CHECKING:
    from catfm import Model, Studio

MODEL, FILES, PAINTING = "The model", "Files", "Painting"
MODEL_HELP = "auto, siglip, clip, scflow, a model's folder, a Hub id or a .ckpt file."
ModelFlag = Annotated[str, Option(help=MODEL_HELP, rich_help_panel=MODEL)]
DeviceFlag = Annotated[
    str | None, Option(help="cpu, cuda or mps. By default, the best there is.", rich_help_panel=MODEL)
]
CollectionFlag = Annotated[
    Path | None, Option(help="A collection to use in place of the starter one.", rich_help_panel=MODEL)
]
OverwriteFlag = Annotated[
    bool, Option("--overwrite", help="Replace what an output's name already holds.", rich_help_panel=FILES)
]
AllowCodeFlag = Annotated[
    list[str] | None,
    Option(metavar="MODULE:CLASS", help="Let a model import this class of yours.", rich_help_panel=MODEL),
]
# Flags have these types. Any other field is given as text, which its request reads.
PLAIN_TYPES = (bool, int, float, str, bool | None, int | None, str | None, Path | None)
REPEATED: dict[Any, Any] = {tuple[float, ...]: list[float], dict[str, str]: list[str]}


def output_flag(help_text: str) -> Any:
    return Option("--output", "-o", help=help_text, rich_help_panel=FILES)


@dataclass(frozen=True)
class ModelFlags:
    """Which model to load, and where to run it."""

    model: ModelFlag = "auto"
    device: DeviceFlag = None

    def load(self) -> "Model":
        return catfm.load(self.model, self.device)

    def studio(self, collection: Path | None = None) -> "Studio":
        return catfm.Studio(self.load(), catfm.Collection(collection) if collection else None)


class Changes(dict[str, Any]):
    """The settings of any request that paints, as far as their flags were given."""


def _flags_of(kind: type[Settings], optional: bool = False) -> Iterator[Parameter]:
    """Yield a parameter for each field. If they are `optional`, none has a default, and inputs are left out."""
    for name, about in kind.about().items():
        if optional and about.role:
            continue
        field, flag = kind.model_fields[name], kind.flag(name)
        takes: Any = field.annotation
        default = Parameter.empty if field.is_required() else field.default
        if takes not in PLAIN_TYPES:
            takes = REPEATED.get(takes, list[str] if kind.takes_many(name) else str)
            default = default if field.is_required() else None
        if takes in (bool, bool | None) and (optional or default is not False):
            flag += f"/--no-{flag[2:]}"
        text = f"{about.help} {about.limits}".rstrip()
        group = about.group or (PAINTING if kind is Options else None)
        shown = Argument(help=text) if flag == ARGUMENT else Option(flag, help=text, rich_help_panel=group)
        default = None if optional else default
        annotation: Any = Annotated[takes | None if default is None else takes, shown]
        yield Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
    if issubclass(kind, Making) and not optional:
        yield from _flags_of(Options)


def _expanded(kind: Any) -> list[Parameter] | None:
    """Return the parameters that one of this type stands for, if it stands for several."""
    if kind is Changes:
        return [flag for each in (Merge, Interpolate, Options) for flag in _flags_of(each, optional=True)]
    if is_dataclass(kind):
        return [
            Parameter(f.name, Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type)
            for f in fields(kind)
        ]
    return list(_flags_of(kind)) if isinstance(kind, type) and issubclass(kind, Settings) else None


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of its requests and its dataclasses, and add --allow-code.

    Any command may open a model whose network is its author's own code.
    """
    own = signature(command).parameters.values()
    groups = {each.name: (each.annotation, flags) for each in own if (flags := _expanded(each.annotation))}

    @functools.wraps(command)
    def gathered(allow_code: list[str] | None = None, **given: Any) -> None:

        catfm.allow_code(*allow_code or ())
        for group, (kind, flags) in groups.items():
            values = {flag.name: given.pop(flag.name) for flag in flags}
            given[group] = kind(**{name: each for name, each in values.items() if each is not None})
        with reserving():
            command(**given)

    every = (flag for each in own for flag in (groups[each.name][1] if each.name in groups else [each]))
    parameters = [flag.replace(kind=Parameter.KEYWORD_ONLY) for flag in every]
    parameters.append(Parameter("allow_code", Parameter.KEYWORD_ONLY, default=None, annotation=AllowCodeFlag))
    # A command without a docstring has that of its request.
    gathered.__doc__ = command.__doc__ or groups["request"][0].__doc__
    gathered.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
