"""A model on disk: a folder with `config.json` and `model.safetensors`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path

import torch

from catfm.errors import CatfmError
from catfm.flow.networks import KINDS, build_network, flow_settings
from catfm.model.anchors import Anchors
from catfm.model.model import Model, ModelConfig
from catfm.storage.atomic import replacing, set_aside, temporary_folder
from catfm.storage.eight_bits import unpacked
from catfm.storage.formats import (
    check_replaceable,
    is_damaged,
    read_json,
    read_tensors,
    reading,
    write_json,
    write_tensors,
)
from catfm.storage.locations import ASSETS

CONFIG, WEIGHTS = "config.json", "model.safetensors"
log = logging.getLogger(__name__)


def check_model_target(folder: Path) -> None:
    """Raise an error if saving a model in `folder` would replace anything but an earlier model."""
    check_replaceable(folder, "model", marker=CONFIG, names=(CONFIG, WEIGHTS))


def save_model(model: Model, folder: Path, dtype: torch.dtype = torch.float16) -> None:
    check_model_target(folder)
    tensors = {f"flow.{name}": tensor.cpu().to(dtype) for name, tensor in model.network.state_dict().items()}
    if model.stored_anchors:
        tensors |= {f"anchors.{name}": tensor for name, tensor in vars(model.stored_anchors).items()}
    with replacing(folder) as draft:
        write_tensors(draft / WEIGHTS, "model", model.config.encoder, tensors)
        write_json(draft / CONFIG, "model", asdict(model.config))
        if is_damaged(folder / CONFIG, "model"):
            log.warning("%s was damaged, and is kept as %s.", folder, set_aside(folder.resolve()))


def read_config(folder: Path) -> ModelConfig:
    stored = read_json(folder / CONFIG, "model")
    with reading(folder / CONFIG):
        return ModelConfig(**{field.name: stored[field.name] for field in fields(ModelConfig)})


def read_model(folder: Path, name: str, device: str | torch.device | None) -> Model:
    config = read_config(folder)
    tensors, header = read_tensors(folder / WEIGHTS, "model", config.encoder)
    if shared := header.get("dictionary"):
        tensors |= _read_dictionary(str(shared), config.encoder, folder)
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise CatfmError(f"{folder / WEIGHTS} holds NaN or infinity. Restore it or train it again.")

    def part(prefix: str) -> dict[str, torch.Tensor]:
        return {key.removeprefix(prefix): t.float() for key, t in tensors.items() if key.startswith(prefix)}

    with reading(folder):
        # A network of the user's own may hold tensors that are not stored, or not floats.
        ours = flow_settings(config.network)["kind"] in KINDS
        with torch.device("meta" if ours else "cpu"):
            network = build_network(config.network)
        network.load_state_dict(part("flow."), assign=ours)
        anchors = Anchors(**part("anchors.")) if part("anchors.") else None
    return Model(config, network, anchors, name, device)


def dictionary_file(name: str) -> Path:
    return ASSETS / "dictionaries" / f"{Path(name).name}.safetensors"


def _read_dictionary(name: str, encoder: str, folder: Path) -> dict[str, torch.Tensor]:
    """Return the prototypes that the bundled models of one encoder share. Every other model holds its own."""
    if not dictionary_file(name).is_file():
        raise CatfmError(
            f"{folder} is a copy of another release's bundled model, without the dictionary that belongs to it. "
            f"Copy that release's {name}.safetensors to {dictionary_file(name).parent}."
        )
    return unpacked(read_tensors(dictionary_file(name), "vectors", encoder)[0])


@contextmanager
def self_contained(folder: Path) -> Iterator[Path]:
    """Check the model in `folder`, and yield that folder, or a copy with its dictionary if it is bundled."""
    model = read_model(folder, folder.name, "cpu")
    if not folder.resolve().is_relative_to(ASSETS):
        yield folder
        return
    with temporary_folder() as copy:
        save_model(model, copy / folder.name)
        yield copy / folder.name
