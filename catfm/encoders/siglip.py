"""SigLIP's two towers (Zhai et al., 2023) in plain torch, since importing transformers takes seconds.

The layers have the names that transformers' files give them.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import gelu, interpolate, scaled_dot_product_attention

_Settings = Mapping[str, Any]
# config.json leaves out the settings that have these values.
_DEFAULTS = {
    "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12,
    "layer_norm_eps": 1e-6, "hidden_act": "gelu_pytorch_tanh", "image_size": 224, "patch_size": 16,
    "vocab_size": 32000, "max_position_embeddings": 64,
}  # fmt: skip


def siglip_pixels(settings: _Settings, picture: Image.Image) -> Tensor:
    """Resize and normalise a picture by the `settings` of preprocessor_config.json, as transformers does."""
    levels = torch.from_numpy(np.array(picture.convert("RGB")))[None].permute(0, 3, 1, 2)
    size, mode = settings["size"], {2: "bilinear", 3: "bicubic"}[settings["resample"]]
    levels = interpolate(levels, (size["height"], size["width"]), mode=mode, antialias=True)
    mean, spread = (255 * torch.tensor(settings[name]).view(-1, 1, 1) for name in ("image_mean", "image_std"))
    return (levels[0].contiguous() - mean) / spread


def _table(rows: int, width: int) -> nn.Embedding:
    """Return an embedding that is not initialised. To initialise one, torch would import its compiler."""
    return nn.Embedding(rows, width, _weight=torch.empty(rows, width))


def _norm(config: _Settings) -> nn.LayerNorm:
    return nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])


class _Mlp(nn.Module):
    def __init__(self, config: _Settings) -> None:
        super().__init__()
        if config["hidden_act"] != _DEFAULTS["hidden_act"]:
            raise ValueError(f"its activation is {config['hidden_act']}, which is not SigLIP's")
        width, hidden = config["hidden_size"], config["intermediate_size"]
        self.fc1, self.fc2 = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc2(gelu(self.fc1(x), approximate="tanh"))


class _Layer(nn.Module):
    def __init__(self, config: _Settings) -> None:
        super().__init__()
        width, self.heads = config["hidden_size"], config["num_attention_heads"]
        names = "q_proj", "k_proj", "v_proj", "out_proj"
        self.self_attn = nn.ModuleDict({name: nn.Linear(width, width) for name in names})
        self.layer_norm1, self.layer_norm2, self.mlp = _norm(config), _norm(config), _Mlp(config)

    def forward(self, x: Tensor) -> Tensor:
        *inward, outward = self.self_attn.values()
        normed = self.layer_norm1(x)
        q, k, v = (each(normed).unflatten(2, (self.heads, -1)).transpose(1, 2) for each in inward)
        if (
            q.requires_grad and q.is_cpu and q.dtype == torch.bfloat16
        ):  # There the fused kernel's backward is slow.
            attended = (q / q.shape[3] ** 0.5 @ k.mT).softmax(dim=3) @ v
        else:
            attended = scaled_dot_product_attention(q, k, v)
        x = x + outward(attended.transpose(1, 2).flatten(2))
        return x + self.mlp(self.layer_norm2(x))


class _AttentionPool(nn.Module):
    def __init__(self, config: _Settings) -> None:
        super().__init__()
        width = config["hidden_size"]
        self.probe = nn.Parameter(torch.empty(1, 1, width))
        self.attention = nn.MultiheadAttention(width, config["num_attention_heads"], batch_first=True)
        self.layernorm, self.mlp = _norm(config), _Mlp(config)

    def forward(self, x: Tensor) -> Tensor:
        x = self.attention(self.probe.repeat(len(x), 1, 1), x, x)[0][:, 0]
        return x + self.mlp(self.layernorm(x))


def _network(config: _Settings, embeddings: dict[str, nn.Module], **ends: nn.Module) -> Any:
    layers = nn.Sequential(*(_Layer(config) for _ in range(config["num_hidden_layers"])))
    return nn.ModuleDict(
        {"embeddings": nn.ModuleDict(embeddings), "encoder": nn.ModuleDict({"layers": layers}), **ends}
    )


class _PictureTower(nn.Module):
    """Maps normalised pixels (n, 3, h, w) to vectors (n, d)."""

    def __init__(self, config: _Settings) -> None:
        super().__init__()
        width, patch = config["hidden_size"], config["patch_size"]
        self.shape = config["num_hidden_layers"], width
        embeddings: dict[str, nn.Module] = {
            "patch_embedding": nn.Conv2d(3, width, patch, patch),
            "position_embedding": _table((config["image_size"] // patch) ** 2, width),
        }
        self.network = _network(config, embeddings, post_layernorm=_norm(config), head=_AttentionPool(config))

    def forward(self, batch: Tensor) -> Tensor:
        return self.layered(batch, ())[0]

    def layered(self, batch: Tensor, layers: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
        """Return the vectors, and the outputs (n, patches, d) of the given layers, counted from 1."""
        # The painter pulls through this many times, and autocast would convert every weight each time.
        repeated = layers and batch.requires_grad and batch.is_cpu and torch.is_autocast_enabled("cpu")
        network = self._in_bfloat16[0] if repeated else self.network
        patches, positions = network.embeddings.values()
        x, kept = patches(batch.to(patches.weight.dtype)).flatten(2).transpose(1, 2) + positions.weight, {}
        for number, layer in enumerate(network.encoder.layers, 1):
            x = layer(x)
            if number in layers:
                kept[number] = x
        return network.head(network.post_layernorm(x)), [kept[number] for number in layers]

    def patch_vectors(self, layers: list[Tensor]) -> Tensor:
        """Return the vectors (n, patches, d) that the head gives each of the last layer's patches alone."""
        last = self.network.post_layernorm(layers[-1].float())
        return self.network.head(last.flatten(0, 1)[:, None]).unflatten(0, last.shape[:2])

    @cached_property
    def _in_bfloat16(self) -> list[Any]:
        """A copy of the network, in a list so that it is not taken for a part of this module."""
        return [deepcopy(self.network).bfloat16().requires_grad_(False)]


class _TextTower(nn.Module):
    """Maps tokens (n, length) to vectors (n, d). It pools the last position, so the text must be fully padded."""

    def __init__(self, config: _Settings) -> None:
        super().__init__()
        width, self.length = config["hidden_size"], config["max_position_embeddings"]
        embeddings: dict[str, nn.Module] = {
            "token_embedding": _table(config["vocab_size"], width),
            "position_embedding": _table(self.length, width),
        }
        head = nn.Linear(width, config.get("projection_size") or width)
        self.network = _network(config, embeddings, final_layer_norm=_norm(config), head=head)

    def forward(self, tokens: Tensor) -> Tensor:
        words, positions = self.network.embeddings.values()
        x = self.network.encoder.layers(words(tokens) + positions.weight)
        return self.network.head(self.network.final_layer_norm(x[:, -1]))


def siglip_towers(config: _Settings, weights: Mapping[str, Tensor]) -> tuple[_PictureTower, _TextTower]:
    """Return the towers that config.json describes, which take over the `weights` without copying them."""
    with torch.device("meta"):
        pictures = _PictureTower(_DEFAULTS | config.get("vision_config", {}))
        text = _TextTower(_DEFAULTS | config.get("text_config", {}))
    both = nn.ModuleDict({"vision_model": pictures.network, "text_model": text.network})
    if both.load_state_dict(weights, strict=False, assign=True).missing_keys:
        raise ValueError("its weights are incomplete")
    return pictures.float().eval(), text.float().eval()
