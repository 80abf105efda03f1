"""The commands `catfm-train fit` and `catfm-train align`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag, output_flag
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError
from catfm.storage.outputs import check_outputs, check_target, numbered
from catfm.storage.user_data import user_data
from training.cli.flags import (
    AttachedFlag,
    SeedFlag,
    SetFlag,
    StepsFlag,
    input_files,
    launch,
    recipe_from_flags,
)


def fit(
    recipe: Annotated[
        str, Argument(help="siglip, clip, paper, another built-in recipe, a .toml file, a set or a folder.")
    ],
    output: Annotated[Path | None, output_flag("The model's folder. A built-in recipe needs none.")] = None,
    steps: StepsFlag = None,
    seed: Annotated[int | None, Option(min=0, help="The random seed, in place of the recipe's.")] = None,
    changes: SetFlag = None,
    device: DeviceFlag = None,
    views: Annotated[bool, Option("--views", help="Also prepare the page's maps for the model.")] = False,
    attached: AttachedFlag = False,
    overwrite: OverwriteFlag = False,
    start: Annotated[str | None, Option(help="A model to fine-tune, by name or folder.")] = None,
) -> None:
    """Train a model. Run it again to resume."""
    from catfm.model.loading import FIRST_BUNDLED, files_of
    from training.recipe import built_in
    from training.running import fitting
    from training.running.checkpoints import curves_of

    parsed = recipe_from_flags(recipe, changes, steps=steps, seed=seed, start=start)
    # The page passes --attached with a recipe that a visitor typed, which must not be able to run code.
    if attached and parsed.code:
        raise CatfmError(f"The recipe would import {parsed.code[0]}. Train it with: catfm-train fit")
    if not output and recipe not in built_in():
        raise CatfmError("Name the model's folder with -o.")

    def is_finished(model: Path) -> bool:
        return model.exists() and not any(curves_of(model).parent.glob("checkpoint-*"))

    folder = output or next(name for name in numbered(user_data("models") / recipe) if not is_finished(name))
    if parsed.fine_tunes and folder.resolve() == files_of(parsed.start)[0].resolve():
        raise CatfmError(f"{folder} is the model that training starts from. Name another folder with -o.")
    sources = [*(data.source for data in parsed.data), parsed.test]
    check_outputs([], [curves_of(folder)], input_files(sources), overwrite)
    if not output and folder.name in FIRST_BUNDLED:
        tell([f"The name {recipe} stays the bundled model's. Open this one with: --model {folder}"])
    if launch(device, lambda p: fitting.fit(parsed, folder, p, views or not output, overwrite), attached):
        print(folder)


def align(
    sources: Annotated[
        list[str], Argument(help="Pictures with a caption, title or content label; or DINOv2 sets of them.")
    ],
    output: Annotated[Path, output_flag("The .safetensors file to write.")],
    encoder: Annotated[str, Option(help="The space to align to: siglip or clip.")] = "siglip",
    steps: Annotated[int, Option(min=1, help="Training steps.")] = 1500,
    batch: Annotated[int, Option(min=4, help="Pictures in each step, over all processes.")] = 512,
    learning_rate: Annotated[float, Option(min=1e-9, help="The peak learning rate.")] = 1e-3,
    seed: SeedFlag = 0,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Align DINOv2 to an encoder's space, for StyleDecoupler. Run it again to resume."""
    from training.running import aligning
    from training.running.checkpoints import curves_of
    from training.running.trainer import Schedule

    check_target(output, (".safetensors",))
    check_outputs([output], [curves_of(output)], input_files(sources), overwrite)
    schedule = Schedule(steps=steps, learning_rate=learning_rate, weight_decay=0.05, seed=seed)
    if scores := launch(device, lambda p: aligning.align(sources, output, encoder, schedule, batch, p)):
        print(f"{output}: {', '.join(f'{name} {value:.4g}' for name, value in scores.items())}")
