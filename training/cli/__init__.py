"""The `catfm-train` command. Commands import the library inside their bodies, so that --help is instant."""

from catfm.cli.running import new_app, run
from training.cli import data, evaluating, fitting, grids

app = new_app("Make data for CAtFM, train it and evaluate it.")
for command in (data.embed, fitting.fit, fitting.align, evaluating.evaluate, evaluating.ablate):
    app.command()(command)
app.add_typer(grids.app, name="grid")


def main() -> None:
    run(app, "catfm-train")
