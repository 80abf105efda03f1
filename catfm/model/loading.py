"""Finds and loads the model that a user names."""

import os
import sys
from pathlib import Path

import torch

from catfm.devices import pick_device
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.flow.baselines import NoFlow
from catfm.model import scflow
from catfm.model.files import CONFIG, WEIGHTS, read_model, save_model
from catfm.model.model import Model, ModelConfig
from catfm.storage import hub
from catfm.storage.atomic import ASIDE, tidy_up
from catfm.storage.locations import ASSETS, expand
from catfm.storage.user_data import user_data

# Bundled from the start, so nobody has had a model of their own under these names.
FIRST_BUNDLED = ("siglip", "siglip-scflow", "siglip-linear")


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
