"""The `catfm` command. Commands import the library inside their bodies, so that --help is instant."""

import atexit
import gc
import os
import sys
from typing import Annotated

from typer import Option

from catfm.cli import looking, making, models, styles
from catfm.cli.flags import MODEL_HELP, CollectionFlag, DeviceFlag
from catfm.cli.typer_app import new_app, run

app = new_app("Take pictures apart into content and style, and put them back together.")
for command in (
    *(making.merge, making.separate, making.interpolate, making.compare, making.matrix, making.redo),
    *(looking.index, looking.search, looking.score, looking.relations, looking.group, looking.audit),
    *(models.doctor, models.convert, models.push, models.deploy),
):
    app.command()(command)
app.command("map")(looking.map_)
app.add_typer(styles.app, name="style")


@app.command("app")
def page(
    model: Annotated[
        str | None, Option(envvar="CATFM_MODEL", help=f"{MODEL_HELP} By default, the page's last, or auto.")
    ] = None,
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    port: Annotated[
        int | None, Option(min=1, max=65535, help="By default GRADIO_SERVER_PORT, or 7860.")
    ] = None,
    host: Annotated[
        str | None, Option(help="The address to listen on. By default, this computer only.")
    ] = None,
    share: Annotated[
        bool, Option("--share", help="Also open a public link through Gradio, as from a hosted notebook.")
    ] = False,
) -> None:
    """Start the page, and print the link that opens it as its owner."""
    from catfm.ui import serve

    serve(model, device, collection, host, port, share)
    # All is tidied away. If Python shut down with an action still inside torch, the process would abort.
    sys.stdout.flush()
    os._exit(0)


def main() -> None:
    run(app, "catfm")
