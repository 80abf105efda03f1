"""Groups of flags that several commands take, each with what the commands do with it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from catfm.cli.flags import (
    CaptionsFlag,
    DeviceFlag,
    InputsFlag,
    JsonFlag,
    ModelFlag,
    OverwriteFlag,
    VectorsFlag,
)
from catfm.errors import CatfmError

if TYPE_CHECKING:
    from torch import Tensor

    from catfm.actions import Studio
    from catfm.actions.results import Panel
    from catfm.export.sheets import Findings
    from catfm.model import Model
    from catfm.model.inputs import Input
    from catfm.search.descriptors import Descriptor


def as_input(text: str) -> "Input":
    """Read an argument as words, if it starts with their prefix, and otherwise as a path."""
    from catfm.model.inputs import as_input

    return as_input(text)


def check_by(by: str) -> None:
    if by not in ("style", "content"):
        raise CatfmError(f"--by must be style or content, not {by!r}.")


@dataclass(frozen=True)
class ModelFlags:
    """Which model to load, and where to run it."""

    model: ModelFlag = "auto"
    device: DeviceFlag = None

    def load(self) -> "Model":
        import catfm

        return catfm.load(self.model, self.device)

    def studio(self, collection: Path | None) -> "Studio":
        import catfm

        return catfm.Studio(self.load(), catfm.Collection(collection) if collection else None)


@dataclass(frozen=True)
class PictureFiles:
    """The files that a command writes beside its pictures, and whether it may replace other work."""

    vectors: VectorsFlag = None
    overwrite: OverwriteFlag = False

    def check(
        self,
        studio: "Studio",
        inputs: Iterable[object],
        named: bool,
        pictures: Sequence[Path],
        paints: bool = True,
        same_run: Callable[[Path], bool] = lambda path: False,
        folder: Path | None = None,
    ) -> None:
        """Refuse, before the work starts, to write over an input or other work. `named` says whether -o was given."""
        from catfm.export.files import NUMBER_TYPES
        from catfm.model.inputs import files_of
        from catfm.storage.outputs import check_outputs, check_target

        if not paints and (named or not self.vectors):
            raise CatfmError("--decoder none paints no picture. Give it --vectors FILE, and no -o.")
        reads = [*(path for given in inputs for path in files_of(given)), *studio.gallery.collection.files]
        if self.vectors:
            check_target(self.vectors, NUMBER_TYPES)
            check_outputs([self.vectors], [], reads, self.overwrite)
        if paints:
            check_outputs(pictures, [], reads, self.overwrite, same_run, folder)

    def save(self, studio: "Studio", names: Iterable[str], vectors: Iterable["Tensor"]) -> None:
        """Save the vectors, if they were asked for."""
        import torch

        from catfm.export.files import save_vectors

        if self.vectors:
            save_vectors(torch.stack(list(vectors)), self.vectors, studio.model.config.encoder, list(names))

    def finish(self, studio: "Studio", panels: Sequence["Panel"], paints: bool = True) -> None:
        """Save the panels' vectors, and then fail if a subject could not be drawn."""
        self.save(studio, (panel.title for panel in panels), (panel.vector for panel in panels))
        if not paints:
            print(f"{self.vectors}: the vectors, in the space of {studio.model.config.encoder}")
        elif not all(panel.pictures for panel in panels):
            raise CatfmError("The subject could not be drawn. --vectors saves its vector.")


@dataclass(frozen=True)
class FigureFlags:
    """What a figure shows beside its results."""

    inputs: InputsFlag = True
    captions: CaptionsFlag = True


@dataclass(frozen=True)
class FindingsFlags:
    """The forms in which a command gives its findings."""

    as_json: JsonFlag = False
    table: Annotated[Path | None, Option("--csv", help="Also write the table to this file.")] = None
    sheet: Annotated[
        Path | None, Option("--html", help="Also write one page with thumbnails, to send on.")
    ] = None
    overwrite: OverwriteFlag = False

    def __post_init__(self) -> None:
        from catfm.storage.outputs import check_target

        if self.table:
            check_target(self.table, [".csv"])
        if self.sheet:
            check_target(self.sheet, [".html", ".htm"])

    def check(self, reads: Iterable[object], labels: Path | None = None) -> None:
        """Refuse, before the work starts, to write over other work, or over a file that the command reads."""
        from catfm.storage.outputs import check_outputs

        check_outputs([self.table, self.sheet, labels], reads=reads, overwrite=self.overwrite)

    def give(self, findings: "Findings", to_send: "Findings | None" = None) -> None:
        """Write the files, and print the findings. The files show `to_send`, if that is given."""
        if self.table:
            (to_send or findings).save_csv(self.table)
        if self.sheet:
            (to_send or findings).save_html(self.sheet)
        print(findings.to_json() if self.as_json else findings.text)


@dataclass(frozen=True)
class DecouplerFlags:
    """Where StyleDecoupler gets its descriptions and its alignment."""

    style_descriptions: Annotated[
        str, Option(help="StyleDecoupler: a column of labels.csv that describes styles.")
    ] = ""
    content_descriptions: Annotated[str, Option(help="StyleDecoupler: a column that describes contents.")] = (
        ""
    )
    endpoint: Annotated[
        str, Option(help="StyleDecoupler: send each picture to this OpenAI-compatible address.")
    ] = ""
    endpoint_model: Annotated[
        str, Option(help="The vision model at --endpoint. Its key is read from CATFM_API_KEY.")
    ] = ""
    alignment: Annotated[
        Path | None, Option(help="StyleDecoupler: an alignment in place of the bundled one.")
    ] = None

    def descriptor(self, model: "Model", method: str) -> "Descriptor":
        from catfm.decoupler.descriptions import Columns, Describer, Endpoint
        from catfm.search.descriptors import Descriptor

        columns, endpoint = (
            (self.style_descriptions, self.content_descriptions),
            (self.endpoint, self.endpoint_model),
        )
        describer: Describer | None = None
        if any(columns) and any(endpoint):
            raise CatfmError("Take descriptions from columns or from an endpoint, not both.")
        if any(columns):
            describer = Columns(*columns)
        elif any(endpoint):
            describer = Endpoint(*endpoint)
        return Descriptor(model, method, describer, self.alignment)
