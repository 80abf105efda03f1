"""The `catfm-train` command. Commands import the library inside their bodies, so that --help is instant."""

from catfm.cli.typer_app import new_app, run
from training.cli import embed, evaluate, fit, grid

app = new_app("Make data for CAtFM, train it and evaluate it.")
for command in (
    embed.embed,
    fit.fit,
    fit.align,
    evaluate.evaluate,
    evaluate.ablate,
    evaluate.scorecard,
    evaluate.export,
):
    app.command()(command)
app.command("import")(embed.import_)
app.add_typer(grid.app, name="grid")


def main() -> None:
    run(app, "catfm-train")
