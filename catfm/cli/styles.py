"""The `catfm style` commands, which keep the style of many pictures under a name."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import ModelFlags
from catfm.cli.typer_app import new_app, tell
from catfm.errors import CatfmError
from catfm.limits import STYLE_PREFIX
from catfm.progress import watch
from catfm.storage.locations import expand
from catfm.storage.outputs import check_outputs

app = new_app(f"Save the style of many pictures, to use as {STYLE_PREFIX}NAME or to send to a colleague.")


@app.command()
def save(
    name: Annotated[str, Argument(help="What to call it.")],
    sources: Annotated[
        list[Path],
        Argument(metavar="SOURCE...", help="Pictures and folders, or one style file that you were sent."),
    ],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a saved style of that name.")] = False,
    *,
    model: ModelFlags,
) -> None:
    """Save the style that some pictures share."""
    from catfm.actions.looking import listing
    from catfm.model.styles import Style, exactly_named, place_for, style_name

    if (path := place_for(name)).exists() and not overwrite:
        raise CatfmError(f"There is already a style {path.stem!r}. Choose another name, or add --overwrite.")
    check_outputs([exactly_named(name) if path.exists() else path], overwrite=overwrite)
    listings = [watch(listing(expand(source))) for source in sources]
    tell(note for each in listings for note in each.notes)
    entries = {entry.path.resolve(): entry for each in listings for entry in each.entries}
    style = watch(Style.of(model.load(), list(entries.values())))
    print(f"{style.write(path)}: {style.count:,} pictures. Use it as {style_name(path)}")


@app.command("list")
def list_() -> None:
    """List the saved styles and their files."""
    from catfm.export.sheets import text_table
    from catfm.model.styles import Style, saved_styles

    rows = []
    for name, path in saved_styles().items():
        try:
            style = Style.read(path)
            rows.append([name, f"{style.count:,}", style.encoder, str(path)])
        except CatfmError as error:
            tell([str(error)])
    print(text_table(["name", "pictures", "encoder", "file"], rows))


@app.command()
def remove(name: Annotated[str, Argument(help="The style to delete.")]) -> None:
    """Delete a saved style. Its pictures are not touched."""
    from catfm.model.styles import exactly_named

    (path := exactly_named(name)).unlink()
    print(f"Removed {path}")
