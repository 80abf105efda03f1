"""Velocity networks by the `kind` that a model's config names, and the baselines, which merge by taking the mean."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from catfm.errors import CatfmError
from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from catfm.flow.protocol import Network
from catfm.flow.sharpened import Sharpened
from catfm.flow.transformer import TransformerFlow
from catfm.plugins import built, is_code


class NoFlow(Network):
    """The raw encoder: a field of zeros, so both halves of a separation are the vector itself."""

    has_flow = False

    def __init__(self, dim: int) -> None:
        super().__init__()

    def forward(self, x_t: Tensor, t: Tensor) -> Tensor:
        return torch.zeros_like(x_t)


class TwoEncoders(NoFlow):
    """The paper's discriminative baselines: one network for content and one for style, and no flow.

    Each is the papers' transformer if `transformer` gives its settings, and otherwise an MLP.
    """

    keeps_space, stored_dtype = False, torch.float16

    def __init__(self, dim: int, hidden: int = 768, transformer: dict[str, Any] | None = None) -> None:
        super().__init__(dim)
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, dim))
            if transformer is None
            else _TransformerEncoder(dim, **transformer)
            for _ in range(2)
        )

    def separate(self, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        return self.encoders[0](z).to(z.dtype), self.encoders[1](z).to(z.dtype)


class _TransformerEncoder(TransformerFlow):
    def forward(self, z: Tensor, t: Tensor | None = None) -> Tensor:
        return super().forward(z.repeat(1, 2), z.new_ones(len(z)))[:, : z.shape[1]]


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
