"""Any picture encoder of transformers, timm or open_clip, by its Hub id. No code is taken from the Hub."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from catfm.encoders.towers import Pooled, Towers, from_transformers, load_tokenizer, padded_tokens
from catfm.storage.hub import load_cached_first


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
