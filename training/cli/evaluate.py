"""`catfm-train evaluate` and `catfm-train ablate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag
from catfm.limits import MAX_FLOW_STEPS
from catfm.progress import watch
from training.cli.flags import SeedFlag, SetFlag, StepsFlag
from training.cli.launch import launch

METHODS = (
    "Models, raw, raw:ENCODER, decoupler, decoupler-ablation, combined, or .npy and .npz files of vectors."
)


def evaluate(
    methods: Annotated[list[str], Argument(help=METHODS, metavar="MODEL...")],
    data: Annotated[
        list[str], Option(help="A labelled folder, a collection or an .h5 set. Repeat it for several.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="Writes this name as .json and as .html.")],
    style_column: Annotated[str, Option(help="The labels that count as style.")] = "style",
    content_column: Annotated[str, Option(help="The labels that count as content.")] = "content",
    ratings: Annotated[str, Option(help="A column of ratings to correlate style scores with.")] = "",
    seen: Annotated[
        Path | None, Option(help="A text file of the styles seen in training. By default, a seeded half.")
    ] = None,
    style_descriptions: Annotated[
        str, Option(help="StyleDecoupler: a column that describes each style.")
    ] = "",
    content_descriptions: Annotated[
        str, Option(help="StyleDecoupler: a column that describes each content.")
    ] = "",
    alignment: Annotated[
        Path | None, Option(help="StyleDecoupler: an alignment in place of the bundled one.")
    ] = None,
    flow_steps: Annotated[int, Option(min=1, max=MAX_FLOW_STEPS, help="Euler steps of the flow.")] = 1,
    queries: Annotated[int, Option(min=10, help="The most queries; the gallery is always whole.")] = 10_000,
    text: Annotated[
        bool | None, Option(help="Zero-shot figures. By default, if the encoder is downloaded.")
    ] = None,
    maps: Annotated[bool, Option(help="UMAP maps in the report.")] = True,
    seed: SeedFlag = 0,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Compare methods with the raw encoder, on the protocols of both papers."""
    from catfm.decoupler.descriptions import Columns
    from catfm.devices import pick_device
    from catfm.model import loading
    from catfm.storage.outputs import check_outputs, check_target
    from training.datasets.grids.cells import read_phrases
    from training.datasets.sources import files_of
    from training.evaluation.comparing import Comparison
    from training.evaluation.protocols import Protocol
    from training.evaluation.report import report_paths, save_reports

    paths = report_paths(output)
    check_target(paths[0], (".json",))
    reads = [seen, alignment, *(path for name in methods for path in loading.files_of(name))]
    reads += [path for source in data for path in files_of(source)]
    check_outputs(set(paths) & {output}, [path for path in paths if path != output], reads, overwrite)
    protocol = Protocol(
        style_column, content_column, tuple(read_phrases(seen)) if seen else (), ratings, queries, seed
    )
    columns = Columns(style_descriptions, content_descriptions)
    reports = []
    for source in dict.fromkeys(data):
        comparison = Comparison(
            source, protocol, pick_device(device), flow_steps, columns, alignment, text, maps
        )
        reports.append(watch(comparison.run(methods)))
        print(*[source] * (len(data) > 1), reports[-1].text(), "", sep="\n")
        save_reports(reports, output)  # At once, since the next source may be refused.
    print(*paths, sep="\n")


def ablate(
    data: Annotated[list[str], Option(help="A labelled source to score on. Repeat it for several.")],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the tables and the finished runs.")
    ],
    recipe: Annotated[str, Argument(help="The recipe to vary.")] = "ablation",
    only: Annotated[list[str] | None, Option(help="flows, endpoints or baselines. By default, all.")] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="Runs of each variant.")] = 3,
    steps: StepsFlag = None,
    changes: SetFlag = None,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Run the CAtFM paper's ablations. Run it again to resume."""
    from catfm.storage.outputs import check_outputs
    from training.datasets.sources import files_of
    from training.recipe import parse_changes, read_recipe
    from training.running import ablations

    parsed = read_recipe(recipe, parse_changes(changes or []) | ({"steps": steps} if steps else {}))
    reads = (path for source in data for path in files_of(source))
    check_outputs([], [output / "ablations.json", output / "ablations.md"], reads, overwrite)
    groups = list(dict.fromkeys(only or ablations.GROUPS))
    if runs := launch(device, lambda p: ablations.ablate(parsed, data, groups, seeds, output, p)):
        print(ablations.tables(runs), output, sep="\n")
