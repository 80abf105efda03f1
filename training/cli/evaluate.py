"""`catfm-train evaluate`, `ablate`, `scorecard` and `export`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag
from catfm.limits import MAX_FLOW_STEPS
from catfm.plugins import allow_code
from catfm.progress import watch
from training.cli.flags import SeedFlag, SetFlag, StepsFlag
from training.cli.launch import launch

METHODS = (
    "Models, raw, raw:ENCODER, decoupler, decoupler-ablation, combined, brushwork, .npy or .npz files, "
    "or module:Class."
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
    from training.evaluation.comparing import Comparison, is_class
    from training.evaluation.protocols import Protocol
    from training.evaluation.report import report_paths, save_reports

    allow_code(*filter(is_class, methods))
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
    only: Annotated[
        list[str] | None,
        Option(
            help="flows, endpoints, baselines or ingredients. By default the first three, or only --rows."
        ),
    ] = None,
    seeds: Annotated[int, Option(min=1, max=100, help="Runs of each variant.")] = 3,
    steps: StepsFlag = None,
    changes: SetFlag = None,
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
    rows: Annotated[
        Path | None, Option(help="A TOML file of your own rows: a table of changes for each.")
    ] = None,
    keep_models: Annotated[bool, Option("--keep-models", help="Also keep each run's model.")] = False,
) -> None:
    """Run the CAtFM paper's ablations. Run it again to resume."""
    from catfm.storage.outputs import check_outputs
    from training.datasets.sources import files_of
    from training.recipe import parse_changes, read_recipe
    from training.running import ablations

    parsed = read_recipe(recipe, parse_changes(changes or []) | ({"steps": steps} if steps else {}))
    reads = (path for source in data for path in files_of(source))
    check_outputs([], [output / "ablations.json", output / "ablations.md"], reads, overwrite)
    own = ablations.read_rows(rows) if rows else {}
    groups = list(dict.fromkeys(only or (() if own else ablations.GROUPS)))
    if runs := launch(
        device, lambda p: ablations.ablate(parsed, data, groups, seeds, output, p, own, keep_models)
    ):
        print(ablations.tables(runs), output, sep="\n")


def scorecard(
    models: Annotated[
        list[str], Argument(help="Models, or raw:ENCODER for an encoder alone.", metavar="MODEL...")
    ],
    data: Annotated[Path, Option(help="A folder with the labelled sets styledrop, pacs and wikiart.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Also write the table, as .csv or .tex.")
    ] = None,
    flow_steps: Annotated[int, Option(min=1, max=MAX_FLOW_STEPS, help="Euler steps of the flow.")] = 1,
    device: DeviceFlag = None,
) -> None:
    """The headline figures: nine scores of separating and merging real pictures, and their mean."""
    from catfm.model.loading import load, raw_model
    from catfm.storage.outputs import check_outputs, check_target
    from training.evaluation import scorecard as scoring
    from training.evaluation.report import markdown
    from training.evaluation.tables import TABLE_TYPES, Table, save_tables

    if output:
        check_target(output, TABLE_TYPES)
        check_outputs([output], reads=data.glob("*/*.csv"))
    cards, sets = {}, {}
    for name in dict.fromkeys(models):
        model = (
            raw_model(name.removeprefix("raw:"), device) if name.startswith("raw:") else load(name, device)
        )
        if model.encoder.name not in sets:
            sets[model.encoder.name] = watch(scoring.read_sets(data, model.encoder))
        cards[name] = scoring.scorecard(model, sets[model.encoder.name], flow_steps)
    rows = [[figure, *(f"{card[figure]:.1f}" for card in cards.values())] for figure in cards[models[0]]]
    table = Table(["", *cards], rows)
    if output:
        save_tables([table], output)
    print(json.dumps(cards, indent=2) if as_json else markdown(table.header, table.rows))


def export(
    results: Annotated[
        Path, Argument(help="A report's JSON, ablations.json, or a training run's curves.csv.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", help="Its tables as .csv or .tex, or its curves as .png, .pdf or .svg."),
    ],
    size: Annotated[
        int, Option(min=200, max=6000, help="The curves' width in pixels, at 96 to the inch.")
    ] = 1200,
    captions: Annotated[bool, Option(help="A title over each plot.")] = True,
) -> None:
    """Write stored results as a paper takes them."""
    from catfm.storage.outputs import check_outputs, check_target
    from catfm.studio.plots import FIGURE_TYPES, save_lines
    from training.evaluation.tables import TABLE_TYPES, read_curves, read_tables, save_tables

    check_target(output, (*TABLE_TYPES, *FIGURE_TYPES))
    check_outputs([output], reads=[results])
    if output.suffix.lower() in TABLE_TYPES:
        print(save_tables(read_tables(results), output))
    else:
        print(save_lines(read_curves(results), output, size, captions))
