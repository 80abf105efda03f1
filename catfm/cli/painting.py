"""Runs a command's request, and saves its results as pictures, as a figure or in a folder, even after Ctrl-C."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from catfm.cli.flags import FILES, OverwriteFlag
from catfm.cli.typer_app import tell
from catfm.decoders.options import DECODER_NAMES
from catfm.errors import CatfmError, one_of, printable
from catfm.limits import MAX_WHOLE_FRAMES
from catfm.requests import Compare, Making, Merge, Separate
from catfm.storage.locations import expand

if TYPE_CHECKING:
    from catfm import Frames, Result, Studio
    from catfm.actions.records import Record


@dataclass(frozen=True)
class FigureFlags:
    """What a figure shows beside its results. By default, it shows both."""

    inputs: Annotated[
        bool | None, Option(help="Show the inputs at a figure's edges.", rich_help_panel=FILES)
    ] = None
    captions: Annotated[bool | None, Option(help="Names and labels in a figure.", rich_help_panel=FILES)] = (
        None
    )


@dataclass(frozen=True)
class PictureFiles:
    """The files that a command writes beside its pictures, and whether it may replace other work."""

    vectors: Annotated[
        Path | None, Option(help="Also save the vectors, as .safetensors or .npy.", rich_help_panel=FILES)
    ] = None
    overwrite: OverwriteFlag = False

    def check(
        self,
        studio: "Studio",
        request: Making,
        pictures: Sequence[Path],
        named: bool,
        same_run: Callable[[Path], bool] = lambda path: False,
        folder: Path | None = None,
        contents: Sequence[Path] = (),
    ) -> None:
        """Refuse, before the work starts, to write over an input or other work. `named` says whether -o was given.

        For a `folder` of results, the `contents` are read beside the request's own inputs.
        """
        from catfm.export.files import NUMBER_TYPES
        from catfm.library.looking import files_read
        from catfm.storage.outputs import check_outputs, check_target

        if not (paints := request.options.decoder != "none") and (named or not self.vectors):
            raise CatfmError("--decoder none paints no picture. Give it --vectors FILE, and no -o.")
        if self.vectors:
            check_target(self.vectors, NUMBER_TYPES)
            check_outputs([self.vectors], [], chain(contents, files_read(studio, request)), self.overwrite)
        if paints:
            check_outputs(
                pictures, [], chain(contents, files_read(studio, request)), self.overwrite, same_run, folder
            )

    def finish(self, results: "Frames") -> bool:
        """Save the vectors if they were asked for, and return whether there are pictures."""
        if self.vectors:
            results.save(self.vectors)
        if not (paints := results[0].outcome.record.request.options.decoder != "none"):
            print(f"{self.vectors}: the vectors, in the space of {results[0].encoder}")
        return paints


def ranked(path: Path, request: Making) -> list[Path]:
    """Return a path for each variation, the most faithful first."""
    return [
        path,
        *(path.with_stem(f"{path.stem}-{rank}") for rank in range(2, request.options.variations + 1)),
    ]


def _run(
    studio: "Studio", request: Making, redone: "Record | None", stopped: Callable[["Frames"], None]
) -> "Frames":
    """Return a request's results, or those that a `redone` file showed. After Ctrl-C, `stopped` gets them so far."""
    from catfm.library.making import shown
    from catfm.library.session import Interrupted, run

    try:
        results = run(studio.run(request)).results
    except Interrupted as stop:
        stopped(shown(redone, stop.results) if redone and stop.results else stop.results)
        raise
    return shown(redone, results) if redone else results


def save_pictures(
    studio: "Studio",
    request: Making,
    paths: list[Path],
    named: bool,
    files: PictureFiles,
    redone: "Record | None" = None,
) -> None:
    """Save each result at its path, with its other variations beside it. After Ctrl-C, the next draft is saved too."""
    from catfm.actions.records import Record
    from catfm.export.files import PICTURE_TYPES, loses_transparency
    from catfm.storage.outputs import check_target

    def save(results: "Frames") -> None:
        for result, path in zip(results, paths, strict=False):
            free = iter(ranked(path, request))
            for each, name in zip(result.variations, free, strict=False):
                print(f"{each.save(name)}: {each.best.label}")
                if loses_transparency(each.best.picture, name):
                    tell([f"A JPEG has no transparency, so {name} is on white. A PNG would keep it."])
            if result.draft and (name := next(free)).exists():
                tell([f"{name} is left as it was."])
            elif result.draft:
                print(f"{result.save_draft(name)}: unfinished, the best so far")
            elif result.outcome.done and (isinstance(request, Separate) or not result.pictures):
                _describe(result)

    check_target(paths[0], PICTURE_TYPES)
    targets = [each for path in paths for each in ranked(path, request)]
    files.check(studio, request, targets, named, lambda path: Record.of(request, studio.model).is_in(path))
    save(results := _run(studio, request, redone, save))
    files.finish(results)


def _describe(result: "Result") -> None:
    for factor, words in result.words.items():
        print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
    if not result.pictures:
        print(f"  nearest pictures: {'; '.join(printable(near.caption) for near in result.neighbours)}")


def save_figure(
    studio: "Studio",
    request: Making,
    output: Path | None,
    default: str,
    files: PictureFiles,
    figure: FigureFlags,
    redone: "Record | None" = None,
) -> None:
    """Save all the results in one figure or animation. After Ctrl-C, the finished ones go in a folder beside it."""
    from catfm.actions.figures import check_figure, types_for
    from catfm.export.plates import PLATE_TYPES
    from catfm.storage.outputs import check_target, free_name

    def save_finished(results: Iterable["Result"]) -> None:
        folder = free_name(path.with_name(f"{path.stem.replace('.', '-')}-unfinished"))
        digits = max(2, len(str(request.count)))
        if saved := [
            each.save(folder / f"{each.row + 1:0{digits}}.png") for each in results if each.pictures
        ]:
            print(f"{folder}: the pictures that were finished, {len(saved)} in all")

    if request.options.variations > 1:
        raise CatfmError("variations are for single pictures, not a figure. Choose a picture by its seed.")
    check_target(path := output or free_name(Path(default)), types_for(request))
    if still := path.suffix.lower() in PLATE_TYPES and not (request.moves and path.suffix.lower() == ".webp"):
        check_figure(request, figure.inputs is not False)
    files.check(studio, request, [path], bool(output))
    if not files.finish(results := _run(studio, request, redone, save_finished)):
        return
    try:
        results.save(path, figure.inputs, figure.captions)
    except KeyboardInterrupt:
        save_finished(results)
        raise
    if results[0].best.picture.mode == "RGBA":
        tell([f"{path} shows the pictures on white. A merge saved as a PNG keeps the transparency."])
    if still and request.moves and len(results) > MAX_WHOLE_FRAMES:
        tell(
            [
                f"A strip of more than {MAX_WHOLE_FRAMES} frames shows them smaller. An animation keeps their size."
            ]
        )
    _report(path, request, results)


def _report(path: Path, request: Making, results: "Frames") -> None:
    """Print what a figure holds, and whatever its pictures alone do not say."""
    from catfm.actions.figures import dissolves
    from catfm.export.sheets import text_table

    painted = [each.best for each in results if not each.best.blended] or [results[0].best]
    blended = f", of which {len(results) - len(painted)} are blended" * (len(painted) < len(results))
    fidelities = ", ".join([painted[0].label, *(f"{each.fidelity:.2f}" for each in painted[1:])])
    print(f"{path}: {len(results)} {'frames' if request.moves else 'cells'}{blended}. {fidelities}")
    if isinstance(request, Compare):
        lines = (
            [each.title, *(f"{x:.3f}" for x in each.measures.values()), each.best.label] for each in results
        )
        print(text_table(["model", *results[0].measures, "picture"], lines))
    elif isinstance(request, Separate):
        names = (each.name for each in results[0].outcome.inputs)
        rows = (
            [name, a.meaning, b.meaning]
            for name, a, b in zip(names, results[::2], results[1::2], strict=False)
        )
        print(text_table(["picture", "content", "style"], rows))
    elif dissolves(results):  # Frames that say the same share a line.
        runs = groupby(
            results, lambda each: (each.meaning, "; ".join(n.caption for n in each.neighbours[:3]))
        )
        print(
            text_table(
                ["from", "in words", "nearest pictures"], ([next(run).title, *said] for said, run in runs)
            )
        )


def save_folder(
    studio: "Studio", request: Merge, output: Path | None, kind: str, files: PictureFiles
) -> None:
    """Merge each picture of the folder that is the request's content. The same run resumes where it was stopped."""
    import torch

    from catfm.actions.folders import folder_jobs, merge_each
    from catfm.actions.records import Record
    from catfm.export.files import save_vectors
    from catfm.library.session import run
    from catfm.pictures.folders import walk
    from catfm.storage.outputs import free_name

    suffix = "." + one_of("--format", kind.lower().lstrip(".").replace("jpeg", "jpg"), ("png", "jpg", "webp"))
    listing, decoder = walk(folder := expand(request.content)), studio.decoder(request).name

    def same_run(picture: Path, result: Path) -> bool:
        return Record.of(request.but(content=picture), studio.model).is_in(result)

    def holds_other_work(name: Path) -> bool:
        nonlocal listing
        if not name.is_dir() or folder.resolve().is_relative_to(name.resolve()):
            return lexists(name)
        listing = listing.outside(name)  # An earlier run's results are not pictures to paint.
        found = [same_run(*job) for job in folder_jobs(listing, name, suffix) if job[1].exists()]
        return not (found and all(found))

    target = output or free_name(Path("merged"), holds_other_work)
    sources = {result: picture for picture, result in folder_jobs(listing, target, suffix)}
    contents, results = list(sources.values()), list(sources)
    request = request.but(content=contents[0])
    files.check(
        studio, request, results, bool(output), lambda path: same_run(sources[path], path), target, contents
    )
    tell(listing.outside(target).notes)
    vectors = run(
        merge_each(studio, request, list(zip(contents, results, strict=True)), resume=not files.overwrite)
    )
    if files.vectors:
        names = [path.relative_to(folder).as_posix() for path in vectors]
        save_vectors(torch.stack(list(vectors.values())), files.vectors, studio.model.config.encoder, names)
    count, by = f"{len(vectors)} of {len(sources)} pictures", DECODER_NAMES.get(decoder)
    print(f"{target}: {count}, by {by}" if by else f"{files.vectors}: the vectors of {count}")
