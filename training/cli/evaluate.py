"""The commands `catfm-train evaluate`, `ablate`, `scorecard` and `export`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag, output_flag
from catfm.plugins import allow_code
from catfm.progress import watch
from catfm.storage.outputs import check_output, check_outputs, check_target, distinct_names
from training.cli.flags import (
    DataFlag,
    FlowStepsFlag,
    SeedFlag,
    SetFlag,
    StepsFlag,
    input_files,
    launch,
    recipe_from_flags,
)

METHODS = (
    "Models, raw, raw:ENCODER, decoupler, decoupler-ablation, combined, brushwork, .npy or .npz files, "
    "or module:Class."
)


def evaluate(
    methods: Annotated[list[str], Argument(help=METHODS, metavar="MODEL...")],
    data: DataFlag,
    output: Annotated[Path, output_flag("The report's name. It is written as .json and as .html.")],
    style_column: Annotated[str, Option(help="The column that holds the style labels.")] = "style",
    content_column: Annotated[str, Option(help="The column that holds the content labels.")] = "content",
    ratings: Annotated[str, Option(help="A column of ratings to correlate style scores with.")] = "",
    seen: Annotated[
        Path | None, Option(help="A text file of the styles seen in training. By default, a random half.")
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
    flow_steps: FlowStepsFlag = 1,
    queries: Annotated[
        int, Option(min=10, help="Use at most this many queries. Each searches all the data.")
    ] = 10_000,
    text: Annotated[
        bool | None,
        Option(help="Add zero-shot scores. By default, only if the encoder is already downloaded."),
    ] = None,
    maps: Annotated[bool, Option(help="Draw UMAP maps in the report.")] = True,
    seed: SeedFlag = 0,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Compare methods with the raw encoder, on the protocols of both papers."""
    from catfm.devices import pick_device
    from catfm.model import loading
    from catfm.search.descriptions import Columns
    from training.datasets.grids.cells import read_phrases
    from training.evaluation.comparing import Comparison, is_class
    from training.evaluation.protocols import Protocol
    from training.evaluation.report import report_paths, save_reports
    from training.evaluation.tables import report_table

    allow_code(*filter(is_class, methods))
    paths = report_paths(output)
    check_target(paths[0], (".json",))
    reads = [seen, alignment, *(path for name in methods for path in loading.files_of(name))]
    reads += input_files(data)
    check_outputs(paths, [], reads, overwrite)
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
        print(report_table(reports[-1].fields()).markdown(), end="\n\n")
        save_reports(reports, output)  # Saved after each source, because the next one may fail.
    print(*paths, sep="\n")


def ablate(
    data: DataFlag,
    output: Annotated[Path, output_flag("The folder for the tables and the finished runs.")],
    recipe: Annotated[str, Argument(help="The recipe to vary.")] = "ablation",
    only: Annotated[
        list[str] | None,
        Option(
            help="flows, endpoints, baselines or ingredients. By default the first three, or only --rows."
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="Train each variant with this many seeds.")] = 3,
    steps: StepsFlag = None,
    changes: SetFlag = None,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
    rows: Annotated[
        Path | None, Option(help="A TOML file of your own variants, with a table of recipe changes for each.")
    ] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Also keep each run's model.")] = False,
) -> None:
    """Run the CAtFM paper's ablations. Run it again to resume."""
    from training.running import ablations

    parsed = recipe_from_flags(recipe, changes, steps=steps)
    check_outputs([], [output / "ablations.json", output / "ablations.md"], input_files(data), overwrite)
    own = ablations.read_rows(rows) if rows else {}
    groups = list(dict.fromkeys(only or (() if own else ablations.GROUPS)))
    if tables := launch(
        device, lambda p: ablations.ablate(parsed, data, groups, seeds, output, p, own, keep_models)
    ):
        print(tables, output, sep="\n")


def scorecard(
    models: Annotated[
        list[str], Argument(help="Models, or raw:ENCODER for an encoder alone.", metavar="MODEL...")
    ],
    data: Annotated[Path, Option(help="A folder with the labelled sets styledrop, pacs and wikiart.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    output: Annotated[Path | None, output_flag("Also write the table, as .csv or .tex.")] = None,
    flow_steps: FlowStepsFlag = 1,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Print the headline figures: nine scores of separating and merging real pictures, and their mean."""
    from catfm.model.loading import load, raw_model
    from training.evaluation import scorecard as scoring
    from training.evaluation.tables import TABLE_TYPES, Table, save_tables

    check_output(output, TABLE_TYPES, data.glob("*/*.csv"), overwrite)
    cards, sets = {}, {}
    for name, title in distinct_names(models).items():
        model = (
            raw_model(name.removeprefix("raw:"), device) if name.startswith("raw:") else load(name, device)
        )
        if model.encoder.name not in sets:
            sets[model.encoder.name] = watch(scoring.read_sets(data, model.encoder))
        cards[title] = scoring.scorecard(model, sets[model.encoder.name], flow_steps)
    rows = [[figure, *(f"{card[figure]:.1f}" for card in cards.values())] for figure in cards[title]]
    table = Table(["", *cards], rows)
    if output:
        save_tables([table], output)
    print(json.dumps(cards, indent=2) if as_json else table.markdown())


def export(
    results: Annotated[
        Path, Argument(help="A report's JSON, ablations.json, or a training run's curves.csv.")
    ],
    output: Annotated[
        Path,
        output_flag("A .csv or .tex file for tables, or a .png, .pdf or .svg file for curves."),
    ],
    size: Annotated[
        int, Option(min=200, max=6000, help="The curves' width in pixels, at 96 to the inch.")
    ] = 1200,
    captions: Annotated[bool, Option(help="Put a title over each plot.")] = True,
    overwrite: OverwriteFlag = False,
) -> None:
    """Write stored results as tables or plots for a paper."""
    from catfm.export.plots import FIGURE_TYPES, save_lines
    from training.evaluation.tables import TABLE_TYPES, read_curves, read_tables, save_tables

    check_output(output, (*TABLE_TYPES, *FIGURE_TYPES), [results], overwrite)
    if output.suffix.lower() in TABLE_TYPES:
        print(save_tables(read_tables(results), output))
    else:
        print(save_lines(read_curves(results), output, size, captions))
