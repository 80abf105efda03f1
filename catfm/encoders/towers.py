"""The encoders that CAtFM knows, any other by its Hub id, and how each is loaded. No code is taken from the Hub."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from catfm.encoders.siglip import siglip_pixels, siglip_towers
from catfm.errors import failing
from catfm.storage.hub import cached_file, load_cached_first
from catfm.subprocesses import fork_safe_lock

# transformers and diffusers import lazily and patch torch while they load, so two loads must never overlap.
LOADING = fork_safe_lock()
CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


@dataclass(frozen=True)
class Towers:
    """A loaded encoder's functions. `pixels` and `tokens` run on the CPU, and the towers run on the device.

    `layered_tower` returns the pictures' vectors and the patch outputs of the given layers, counted from 1. If it
    is set, `shape` is the picture tower's depth and width. `picture_module` is the picture tower, if that is a
    module, which can be copied and moved. `patch_tower` maps the last two layers' patches to a vector for each patch.
    """

    pixels: Callable[[Image.Image], Tensor]
    picture_tower: Callable[[Tensor], Tensor]
    tokens: Callable[[list[str]], Tensor] | None = None
    text_tower: Callable[[Tensor], Tensor] | None = None
    layered_tower: Callable[[Tensor, Sequence[int]], tuple[Tensor, list[Tensor]]] | None = None
    shape: tuple[int, int] | None = None
    picture_module: nn.Module | None = None
    patch_tower: Callable[[list[Tensor]], Tensor] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.picture_tower, nn.Module):
            object.__setattr__(self, "picture_module", self.picture_tower)


class Pooled(nn.Module):
    """A transformers network, as a module from pixels to vectors. `method` names the call that takes the pixels.

    Unless the network is `pooled`, the vector is its first token.
    """

    def __init__(self, network: nn.Module, method: str = "__call__", pooled: bool = True) -> None:
        super().__init__()
        self.network, self.method, self.pooled = network, method, pooled

    def forward(self, batch: Tensor) -> Tensor:
        output = getattr(self.network, self.method)(pixel_values=batch)
        pooled = output.get("pooler_output") if self.pooled else None
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)


_Loader = Callable[[str, torch.device], Towers]


def _cached_first(load: _Loader) -> _Loader:
    """Make a loader read a repository from the Hub's cache, without a request, whenever it is there."""
    return lambda source, device: load_cached_first(source, lambda place: load(place, device))


def from_transformers(
    name: str, source: str, device: torch.device, optional: tuple[str, ...] = ()
) -> tuple[Any, Callable[..., Tensor], bool]:
    """Load a network of transformers' class `name`. Return it, its preprocessing, and whether it has all its weights.

    Only weights whose names start with one of `optional` may be missing.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    network, report = getattr(transformers, name).from_pretrained(
        source, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
    )
    if not all(key.startswith(optional) for key in report["missing_keys"]):
        raise ValueError("its weights are incomplete")

    def pixels(picture: Image.Image) -> Tensor:
        return processor(picture, return_tensors="pt").pixel_values[0]

    return network.to(device).eval(), pixels, not report["missing_keys"]


def load_tokenizer(source: str) -> Any:
    """Load a tokenizer. Where its files are missing, transformers would make one that knows no words."""
    from transformers import AutoTokenizer, logging

    logging.set_verbosity_error()
    tokenizer: Any = AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise ValueError("its tokenizer's files are missing")
    return tokenizer


def padded_tokens(tokenizer: Any, length: int) -> Callable[[list[str]], Tensor]:
    settings = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
    return lambda texts: tokenizer(texts, **settings).input_ids


def _read_siglip(source: str) -> tuple[Any, Any, Callable[[Image.Image], Tensor]]:
    """Return SigLIP's configuration, weights and preprocessing."""
    files = [Path(source, name) for name in ("config.json", "preprocessor_config.json", "model.safetensors")]
    if all(file.is_file() for file in files):
        config, settings = (json.loads(file.read_bytes()) for file in files[:2])
        return config, load_file(files[2]), partial(siglip_pixels, settings)
    # transformers downloads what is missing, and reads weights in other formats.
    network, pixels, _ = from_transformers("SiglipModel", source, torch.device("cpu"))
    load_tokenizer(source)  # Words must work later, when there may be no connection.
    return network.config.to_dict(), network.state_dict(), pixels


def load_siglip(source: str, device: torch.device) -> Towers:
    config, weights, pixels = load_cached_first(source, _read_siglip)
    pictures, text = siglip_towers(config, weights)

    @cache
    def tokenizer() -> Callable[[list[str]], Tensor]:
        fix = "Check the connection to huggingface.co, or set CATFM_SIGLIP to a folder that holds it."
        with LOADING, failing(f"Could not load SigLIP's tokenizer from {source}", fix):
            return padded_tokens(load_cached_first(source, load_tokenizer), text.length)

    return Towers(
        pixels,
        pictures.to(device),
        lambda texts: tokenizer()(texts),
        text.to(device),
        pictures.layered,
        pictures.shape,
        patch_tower=pictures.patch_vectors,
    )


@_cached_first
def _load_dinov2(source: str, device: torch.device) -> Towers:
    network, pixels, _ = from_transformers("Dinov2Model", source, device)
    return Towers(pixels, Pooled(network))


@_cached_first
def _load_align(source: str, device: torch.device) -> Towers:
    network, pixels, _ = from_transformers("AlignModel", source, device)

    def text_tower(tokens: Tensor) -> Tensor:
        mask = tokens != network.config.text_config.pad_token_id
        return network.text_projection(
            network.text_model(tokens, attention_mask=mask).last_hidden_state[:, 0]
        )

    return Towers(pixels, Pooled(network.vision_model), padded_tokens(load_tokenizer(source), 64), text_tower)


class _Uninitialised(TorchFunctionMode):
    """Skips the random initialisation of weights that a checkpoint replaces, which is most of CLIP's loading time."""

    def __torch_function__(self, function: Any, types: Any, given: Any = (), named: Any = None) -> Any:
        if function.__name__ in ("uniform_", "normal_", "kaiming_uniform_"):
            return given[0] if given else named["tensor"]
        return function(*given, **named or {})


def _load_clip(source: str, device: torch.device) -> Towers:
    import open_clip

    # OpenAI's weights need QuickGELU; plain "ViT-L-14" would only warn and give other vectors.
    name, weights = "ViT-L-14-quickgelu", str(cached_file(source, *CLIP_WEIGHTS) or "openai")
    if source != ENCODERS["clip"].repository:
        # A folder with open_clip_config.json, or a bare weights file of that architecture.
        name, weights = (f"local-dir:{source}", "") if Path(source).is_dir() else (name, source)
    # Unlike create_model_and_transforms, this raises rather than return random weights.
    with _Uninitialised():
        network, preprocess = open_clip.create_model_from_pretrained(
            name, pretrained=weights, device=device, force_quick_gelu=True
        )
    network.eval()

    def text_tower(tokens: Tensor) -> Tensor:
        """Do what `encode_text` does, but skip the padding, which cannot affect a causal tower's result."""
        last = tokens.argmax(dim=1)  # The end-of-text token has the highest number.
        length = int(last.max()) + 1
        x = network.token_embedding(tokens[:, :length]) + network.positional_embedding[:length]
        x = network.transformer(x, attn_mask=network.attn_mask[:length, :length])
        return network.ln_final(x[torch.arange(len(x)), last]) @ network.text_projection

    def layered_tower(batch: Tensor, layers: Sequence[int]) -> tuple[Tensor, list[Tensor]]:
        found = network.visual.forward_intermediates(batch, [n - 1 for n in layers], output_fmt="NLC")
        return found["image_features"], found["image_intermediates"]

    def patch_tower(layers: list[Tensor]) -> Tensor:
        """Project each patch's value in the last block as if the class token attended to it alone (MaskCLIP)."""
        block, width = network.visual.transformer.resblocks[-1], layers[0].shape[-1]
        attention = block.attn
        values = block.ln_1(layers[0]) @ attention.in_proj_weight[-width:].T + attention.in_proj_bias[-width:]
        return network.visual.ln_post(attention.out_proj(values)) @ network.visual.proj

    blocks = getattr(network.visual, "transformer", None)
    shape = blocks and (blocks.layers, blocks.width)
    tokenizer = cache(partial(open_clip.get_tokenizer, name))  # It is slow to build, and only words need it.
    return Towers(
        preprocess,
        network.visual,
        lambda texts: tokenizer()(texts),
        text_tower,
        layered_tower,
        shape,
        patch_tower=patch_tower,
    )


@dataclass(frozen=True)
class EncoderSpec:
    """What is known of an encoder before it is loaded."""

    title: str
    repository: str
    dim: int
    download_gb: float
    load: Callable[[str, torch.device], Towers]
    crops: bool = True  # Whether it sees only a picture's centre square.
    reads_text: bool = True


ENCODERS = {
    "siglip": EncoderSpec(
        "SigLIP B/16", "google/siglip-base-patch16-224", 768, 0.8, load_siglip, crops=False
    ),
    "clip": EncoderSpec("CLIP ViT-L/14", "timm/vit_large_patch14_clip_224.openai", 768, 1.7, _load_clip),
    "dinov2": EncoderSpec("DINOv2 small", "facebook/dinov2-small", 384, 0.1, _load_dinov2, reads_text=False),
    "align": EncoderSpec("ALIGN base", "kakaobrain/align-base", 640, 0.7, _load_align),
}


def load_any(source: str, device: torch.device) -> Towers:
    """Load the encoder at a Hub id or in a folder. Its configuration files say which library it is for."""
    return load_cached_first(source, lambda place: _by_its_library(place, device))


def _by_its_library(source: str, device: torch.device) -> Towers:
    if config := _config(source, "open_clip_config.json"):
        if "trust_remote_code" in json.dumps(config):
            raise ValueError("it asks to run code of its own")
        return _by_open_clip(_located(source), device)
    if not (config := _config(source, "config.json")):
        raise ValueError("it has no config.json")
    if "architecture" in config:
        return _by_timm(_located(source), device)
    return _by_transformers(source, device)


def _config(source: str, name: str) -> dict[str, Any]:
    import huggingface_hub

    try:
        path = Path(source, name)
        if not Path(source).is_dir():
            path = Path(huggingface_hub.hf_hub_download(source, name))
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (FileNotFoundError, huggingface_hub.errors.EntryNotFoundError):
        if name == "config.json":
            raise
        return {}


def _located(source: str) -> str:
    return f"{'local-dir' if Path(source).is_dir() else 'hf-hub'}:{source}"


def _by_open_clip(name: str, device: torch.device) -> Towers:
    import open_clip

    network, pixels = open_clip.create_model_from_pretrained(name, device=device)
    return Towers(pixels, network.eval().visual, open_clip.get_tokenizer(name), network.encode_text)


def _by_timm(name: str, device: torch.device) -> Towers:
    import timm

    network = timm.create_model(name, pretrained=True, num_classes=0).to(device).eval()
    return Towers(timm.data.create_transform(**timm.data.resolve_model_data_config(network)), network)


def _by_transformers(source: str, device: torch.device) -> Towers:
    # A classifier's checkpoint lacks the pooler, which would then be random. Its first token is the vector.
    network, pixels, has_pooler = from_transformers("AutoModel", source, device, optional=("pooler.",))
    if not hasattr(network, "get_text_features"):
        return Towers(pixels, Pooled(network, pooled=has_pooler))
    tokenizer = load_tokenizer(source)
    length = min(77, network.config.text_config.max_position_embeddings)
    masks = (
        "attention_mask" in tokenizer.model_input_names and tokenizer.pad_token_id != tokenizer.eos_token_id
    )

    def text_tower(tokens: Tensor) -> Tensor:
        mask = (tokens != tokenizer.pad_token_id).long() if masks else None
        return network.get_text_features(input_ids=tokens, attention_mask=mask).pooler_output

    return Towers(
        pixels,
        Pooled(network, "get_image_features"),
        padded_tokens(tokenizer, length),
        text_tower,
    )
