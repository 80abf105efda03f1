"""Velocity networks, by the `kind` that a model's config names."""

import inspect
from typing import Any

from torch import nn

from catfm.errors import CatfmError
from catfm.flow.baselines import NoFlow, TwoEncoders
from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from catfm.flow.protocol import Network
from catfm.flow.sharpened import Sharpened
from catfm.flow.transformer import TransformerFlow
from catfm.plugins import built, is_code

KINDS: dict[str, type[Network]] = {
    "compact": CompactFlow,
    "mixture": MixtureFlow,
    "transformer": TransformerFlow,
    "sharpened": Sharpened,
    "two-encoders": TwoEncoders,
    "none": NoFlow,
}


def build_network(settings: dict[str, Any]) -> Network:
    """Build the network that a config's "network" describes: a `kind` or `module:Class`, and its arguments."""
    arguments = dict(settings)
    kind = arguments.pop("kind")
    if is_code(kind):
        own = built(kind, nn.Module, **arguments)
        own.__class__ = type(
            type(own).__name__, (Network, type(own)), {}
        )  # A researcher writes only the field.
        return own
    if kind not in KINDS:
        raise CatfmError(
            f"This model's network is of the kind {kind!r}, which is unknown here. Upgrade CAtFM."
        )
    if kind == "sharpened":
        arguments["flow"] = build_network(arguments["flow"])
    return KINDS[kind](**arguments)


def flow_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of a network's flow, without any sharpening."""
    return settings["flow"] if settings["kind"] == "sharpened" else settings


def default_sizes(kind: str) -> dict[str, int]:
    """Return the sizes that a recipe may choose for a kind of network. The data decides the others."""
    parameters = inspect.signature(KINDS[kind]).parameters.values()
    return {each.name: each.default for each in parameters if each.name not in ("dim", "subjects", "styles")}
