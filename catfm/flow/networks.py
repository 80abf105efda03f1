"""Velocity networks, by the `kind` that a model's config names."""

from typing import Any

from torch import Tensor, nn

from catfm.errors import CatfmError
from catfm.flow import solver
from catfm.flow.baselines import NoFlow, TwoEncoders
from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from catfm.flow.transformer import TransformerFlow
from catfm.plugins import built, is_code

KINDS: dict[str, type[nn.Module]] = {
    "compact": CompactFlow,
    "mixture": MixtureFlow,
    "transformer": TransformerFlow,
    "two-encoders": TwoEncoders,
    "none": NoFlow,
}


def build_network(settings: dict[str, Any]) -> nn.Module:
    """Build the network that a config's "network" describes: a `kind` or `module:Class`, and its arguments."""
    arguments = dict(settings)
    kind = arguments.pop("kind")
    if is_code(kind):
        return built(kind, nn.Module, **arguments)
    if kind not in KINDS:
        raise CatfmError(
            f"This model's network is of the kind {kind!r}, which is unknown here. Upgrade CAtFM."
        )
    return KINDS[kind](**arguments)


def separate(field: solver.Field, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
    """Return the content and style of z with any network of `KINDS`, including those with no flow to solve."""
    return field.separate(z) if isinstance(field, TwoEncoders) else solver.separate(field, z, steps)
