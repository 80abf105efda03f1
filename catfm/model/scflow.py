"""Reads the SCFlow and CAtFM authors' Lightning checkpoints, without running any pickled code."""

import re
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from catfm.errors import CatfmError
from catfm.flow.networks import build_network
from catfm.model.model import Model, ModelConfig
from catfm.storage.formats import reading

REPOSITORY, CHECKPOINT, DOWNLOAD_GB = "CompVis/SCFlow", "scflow_last.ckpt", 9.9
# The only size that the authors train.
AUTHORS_WIDTH, AUTHORS_HEADS = 2048, 32
# The online weights, which the authors sample with. The EMA copy and the optimiser's state are never read.
PREFIX = "model.net."
OUR_NAMES = {
    "positional_embedding": "positions",
    "prd_emb": "query",
    "time_embed": "time",
    "clip_img_proj": "state",
    "out_proj": "out",
    "final_ln": "norm",
    "transformer.resblocks": "blocks",
    "attn.c_qkv": "qkv",
    "attn.c_proj": "mix",
    "mlp.c_fc": "mlp.0",
    "mlp.c_proj": "mlp.2",
    "ln_1": "attention_norm",
    "ln_2": "mlp_norm",
}


class _Inert:
    """Stands in for OmegaConf's classes: it only holds the attributes that were pickled."""


ALLOWED: dict[str, Any] = {
    **{
        f"omegaconf.{name}": type(name.rpartition(".")[2], (_Inert,), {})
        for name in (
            "dictconfig.DictConfig",
            "listconfig.ListConfig",
            "base.ContainerMetadata",
            "base.Metadata",
            "nodes.AnyNode",
        )
    },
    "typing.Any": Any,
    "collections.defaultdict": defaultdict,
    "builtins.dict": dict,
    "builtins.list": list,
    "builtins.int": int,
}
_ALLOWING = threading.Lock()  # torch keeps one list of allowed classes for the whole process.


def read_checkpoint(path: Path, device: str | torch.device | None = None) -> Model:
    """Convert one of the authors' checkpoints into a model on the CLIP encoder."""
    with reading(path):
        unsafe = set(torch.serialization.get_unsafe_globals_in_checkpoint(path))
        if forbidden := sorted(unsafe - set(ALLOWED)):
            raise CatfmError(
                f"{path} holds pickled objects that could run code ({', '.join(forbidden)[:300]}), so it was "
                "not opened. Save a copy with only its state_dict and hyper_parameters."
            )
        with _ALLOWING, torch.serialization.safe_globals([(value, key) for key, value in ALLOWED.items()]):
            # Memory-mapped, so only the tensors that are used are read from the disk.
            stored = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        state = stored.get("state_dict", {}) if isinstance(stored, dict) else {}
        weights = {_our_name(key): tensor for key, tensor in state.items() if key.startswith(PREFIX)}
        if "state.weight" not in weights:
            raise CatfmError(f"{path} is not an SCFlow or CAtFM checkpoint: it has no {PREFIX}clip_img_proj.")
        settings = _network_settings(weights, stored, path)
        with torch.device("meta"):
            network = build_network(settings)
        # Copied, or the model would change if its file did.
        network.load_state_dict(
            {key: t.to(torch.float32, copy=True) for key, t in weights.items()}, assign=True
        )
    if not all(tensor.isfinite().all() for tensor in network.parameters()):
        raise CatfmError(f"{path} holds NaN or infinity. Use an earlier checkpoint.")
    return Model(
        ModelConfig("clip", settings, {"converted_from": path.name}), network, None, path.stem, device
    )


def _our_name(key: str) -> str:
    return re.sub(
        "|".join(map(re.escape, OUR_NAMES)), lambda found: OUR_NAMES[found[0]], key.removeprefix(PREFIX)
    )


def _network_settings(weights: dict[str, Tensor], stored: dict[str, Any], path: Path) -> dict[str, Any]:
    """Work out the transformer's settings from its weights and the checkpoint's hyperparameters."""
    width, both = weights["state.weight"].shape
    layers = len({key.split(".")[1] for key in weights if key.startswith("blocks.")})
    heads: Any = stored
    # The head count does not show in any shape.
    for key in ("hyper_parameters", "fm_cfg", "params", "net_cfg", "params", "xf_heads"):
        heads = getattr(heads, "_content", heads)
        heads = heads.get(key) if isinstance(heads, dict) else None
    heads = getattr(heads, "_val", heads)
    if heads is None and width == AUTHORS_WIDTH:
        heads = AUTHORS_HEADS
    if not isinstance(heads, int) or heads < 1:
        raise CatfmError(
            f"{path} does not say how many attention heads it has. Keep its hyper_parameters in the file."
        )
    return {"kind": "transformer", "dim": both // 2, "width": width, "layers": layers, "heads": heads}
