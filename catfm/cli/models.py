"""Commands that look after models and the installation."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag
from catfm.errors import CatfmError
from catfm.progress import watch
from catfm.storage.locations import expand
from catfm.storage.outputs import check_outputs, free_name

PublicFlag = Annotated[
    bool, Option("--public", help="Let anyone see it. A repository that is public already needs this too.")
]


def doctor(
    model: Annotated[str | None, Option(help="Check this model alone, and download what it needs.")] = None,
    device: DeviceFlag = None,
) -> None:
    """Say what each model still needs, and check that its encoder and decoder match."""
    from catfm.devices import pick_device
    from catfm.setup.doctor import examine

    failed = False
    for line, well in examine(pick_device(device), model):
        print(line, flush=True)
        failed |= not well
    raise Exit(int(failed))


def convert(
    checkpoint: Annotated[
        str | None, Argument(help="A SCFlow or CAtFM .ckpt file, or scflow for the authors' own.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="The model's folder. By default, the file's name.")
    ] = None,
    model: Annotated[str | None, Option(help="The same as CHECKPOINT.")] = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Turn one of the authors' Lightning checkpoints into a model folder."""
    import torch

    import catfm
    from catfm.model.loading import WEIGHTS, check_model_target, files_of, save_model

    name = checkpoint or model
    if not name or (checkpoint and model):
        raise CatfmError("Name one checkpoint to convert.")
    folder = output or free_name(Path(Path(name).stem))
    check_model_target(folder)
    check_outputs([folder / WEIGHTS], reads=files_of(name), overwrite=overwrite, folder=folder)
    save_model(catfm.load(name, "cpu"), folder, torch.float32)
    print(folder)


def push(
    model: Annotated[str, Argument(help="A model's name or folder.")],
    repository: Annotated[str, Argument(help="OWNER/NAME on the Hugging Face Hub.")],
    public: PublicFlag = False,
) -> None:
    """Upload a model to the Hub, from where --model OWNER/NAME loads it."""
    from catfm.model.loading import CONFIG, named_models, self_contained
    from catfm.storage.hub import push_model

    folder = named_models().get(model, expand(model))
    if not (folder / CONFIG).is_file():
        raise CatfmError(f"There is no model {model!r}. Use {', '.join(named_models())} or a model's folder.")
    with self_contained(folder) as whole:
        push_model(whole, repository, not public)
    print(repository)


def deploy(
    space: Annotated[str, Argument(help="OWNER/NAME of the Space.")],
    model: Annotated[str, Option(help="The model that the Space opens with.")] = "clip",
    hardware: Annotated[
        str, Option(help="The default is ZeroGPU, which alone needs no paid plan. For a CPU, give cpu-basic.")
    ] = "zero-a10g",
    public: PublicFlag = False,
) -> None:
    """Put the page on Hugging Face Spaces, with one of the models at hand."""
    from catfm.setup import deploying

    print(watch(deploying.deploy(space, model, hardware, not public)))
