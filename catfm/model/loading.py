"""Finds, reads and saves models. On disk, a model is a folder with `config.json` and `model.safetensors`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path

import torch

from catfm.devices import pick_device
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.flow.networks import KINDS, NoFlow, build_network, flow_settings
from catfm.model import scflow
from catfm.model.model import Model, ModelConfig
from catfm.model.words import Anchors
from catfm.storage import hub
from catfm.storage.atomic import ASIDE, replacing, set_aside, temporary_folder, tidy_up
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
from catfm.storage.locations import ASSETS, expand
from catfm.storage.user_data import user_data

CONFIG, WEIGHTS = "config.json", "model.safetensors"
log = logging.getLogger(__name__)

# Bundled from the start, so nobody has had a model of their own under these names.
FIRST_BUNDLED = ("siglip", "siglip-scflow", "siglip-linear")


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


def named_models() -> dict[str, Path]:
    """Return the folders of the bundled models and then of the user's own, by name.

    If the user's model has a bundled model's name, it keeps that name, and ours becomes NAME-bundled.
    """
    tidy_up(user_data("models"))
    found = _models_in(ASSETS / "models")
    own = _models_in(user_data("models"))
    for name, folder in own.items():
        if name not in FIRST_BUNDLED and not name.endswith(ASIDE):
            if name in found and f"{name}-bundled" not in own:
                found[f"{name}-bundled"] = found[name]
            found[name] = folder
    return found


def _models_in(root: Path) -> dict[str, Path]:
    return dict(sorted((config.parent.name, config.parent) for config in root.glob(f"[!.]*/{CONFIG}")))


def auto_model(device: torch.device) -> str:
    """Return the name of the model that "auto" stands for on a device."""
    return "siglip" if device.type == "cpu" else "clip"


def load(model: str | os.PathLike[str] = "auto", device: str | torch.device | None = None) -> Model:
    """Load a model by name, folder, Hub id or `.ckpt` file. Its encoder loads on first use, and nothing is trained.

    "auto" is `clip` on a GPU, and `siglip` on a CPU. `device` defaults to the best there is.
    """
    device = pick_device(device)
    names = named_models()
    if model == "auto":
        model = auto_model(device)
    if isinstance(model, str) and model in names:
        return read_model(names[model], model, device)
    path = expand(model)
    if not path.exists():
        tidy_up(path.resolve().parent)  # This restores a model whose replacement was interrupted.
    if (path / CONFIG).is_file():
        return read_model(path, path.resolve().name, device)
    if path.suffix.lower() == ".ckpt":
        return scflow.read_checkpoint(path, device)
    if model == "none":
        return raw_model(load("auto", device).config.encoder, device)
    if model == "scflow":
        return read_model(prepare_scflow(), "scflow", device)
    if path.exists():
        raise CatfmError(f"{path} is not a model. Name a folder that holds {CONFIG} and {WEIGHTS}.")
    if isinstance(model, str) and hub.HUB_ID.fullmatch(model) and not path.parent.is_dir():
        return read_model(hub.download_model(model), model, device)
    raise CatfmError(
        f"There is no model {str(model)!r}. Use {', '.join(names)}, a model's folder, a Hub id or a .ckpt file."
    )


def files_of(model: str) -> list[Path]:
    """Return the local files that `load` reads for that name."""
    place = named_models().get(model, expand(model))
    return [place, place / CONFIG, place / WEIGHTS]


def prepare_scflow() -> Path:
    """Download the authors' checkpoint and convert it, once."""
    print(f"Fetching the authors' checkpoint ({scflow.DOWNLOAD_GB} GB). This is done once.", file=sys.stderr)
    folder = user_data("models") / "scflow"
    model = scflow.read_checkpoint(hub.download_file(scflow.REPOSITORY, scflow.CHECKPOINT), "cpu")
    save_model(model, folder, torch.float32)
    return folder


def raw_model(encoder: str, device: str | torch.device | None = None, dim: int | None = None) -> Model:
    """Return a model with no flow. It merges by taking the mean, and separates nothing."""
    dim = dim or Encoder(encoder, pick_device(device)).spec.dim
    return Model(ModelConfig(encoder, {"kind": "none", "dim": dim}), NoFlow(dim), None, "none", device)
