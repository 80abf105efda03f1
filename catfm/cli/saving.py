"""Runs a command's request, and saves its results as pictures, as a figure or in a folder, even after Ctrl-C."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, groupby, islice
from os.path import lexists
from pathlib import Path
from typing import Any

import torch

from catfm.actions import Studio
from catfm.actions.figures import check_figure, dissolves, types_for
from catfm.actions.folders import folder_jobs, merge_each
from catfm.actions.records import Record
from catfm.actions.results import Frames, Parts, Result
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError, one_of, printable
from catfm.export.animations import ANIMATION_TYPES
from catfm.export.files import NUMBER_TYPES, PICTURE_TYPES, loses_transparency, save_vectors
from catfm.export.plates import PLATE_TYPES
from catfm.export.sheets import text_table
from catfm.library.making import shown
from catfm.library.session import Interrupted, run
from catfm.limits import MAX_WHOLE_FRAMES
from catfm.pictures.folders import walk
from catfm.requests import Compare, Making, Merge, Separate
from catfm.requests.options import DECODER_NAMES
from catfm.storage.locations import expand
from catfm.storage.outputs import check_output, check_outputs, check_target, free_name, numbered


@dataclass
class Saver:
    """Saves at the `output` that -o named, or else at a default name. `flags` are the command's `PaintingFlags`.

    If a file is being `redone`, only the results that it showed are saved.
    """

    studio: Studio
    output: Path | None
    flags: Any
    redone: Record | None = None

    def picture(self, request: Making, default: str) -> None:
        """Save one result, with its other variations beside it."""
        path = self.output or free_name(Path(default), lambda name: any(map(lexists, _ranked(name, request))))
        self._pictures(request, [path], bool(self.output))

    def halves(self, request: Separate) -> None:
        """Save one picture's content and style in a folder, unless there are several or a figure was named."""
        if len(request.pictures) > 1 or (self.output and self.output.suffix.lower() in PLATE_TYPES):
            self.figure(request, "separated.png")
        else:
            self._pictures(request, Parts.files_in(self.output or free_name(Path("separated"))), False)

    def _pictures(self, request: Making, paths: list[Path], named: bool) -> None:
        """Save each result at its path. After Ctrl-C, the next draft is saved too."""

        def save(results: Frames) -> None:
            for result, path in zip(results, paths, strict=False):
                free = iter(_ranked(path, request))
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
        targets = [each for path in paths for each in _ranked(path, request)]
        self._check(
            request, targets, named, same_run=lambda path: Record.of(request, self.studio.model).is_in(path)
        )
        save(results := self._run(request, save))
        self._save_vectors(request, results)

    def figure(self, request: Making, default: str) -> None:
        """Save all the results in one figure or animation. After Ctrl-C, the finished ones go in a folder beside it."""

        def save_finished(results: Frames) -> None:
            folder = free_name(path.with_name(f"{path.stem.replace('.', '-')}-unfinished"))
            digits = max(2, len(str(request.count)))
            if saved := [
                each.save(folder / f"{each.row + 1:0{digits}}.png") for each in results if each.pictures
            ]:
                print(f"{folder}: the pictures that were finished, {len(saved)} in all")

        if request.options.variations > 1:
            raise CatfmError(
                "variations are for single pictures, not a figure. Choose a picture by its seed."
            )
        check_target(path := self.output or free_name(Path(default)), types_for(request))
        if still := not (request.moves and path.suffix.lower() in ANIMATION_TYPES):
            check_figure(request, self.flags.inputs is not False)
        self._check(request, [path], bool(self.output))
        self._save_vectors(request, results := self._run(request, save_finished))
        if request.options.decoder == "none":
            return
        try:
            results.save(path, self.flags.inputs, self.flags.captions)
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

    def folder(self, request: Merge, kind: str) -> None:
        """Merge each picture of the folder that is the request's content. The same run resumes where it was stopped."""
        suffix = "." + one_of(
            "--format", kind.lower().lstrip(".").replace("jpeg", "jpg"), ("png", "jpg", "webp")
        )
        listing, decoder = walk(folder := expand(request.content)), self.studio.decoder(request).name
        model, file = self.studio.model, self.flags.vectors

        def same_run(picture: Path, result: Path) -> bool:
            return Record.of(request.but(content=picture), model).is_in(result)

        def holds_other_work(name: Path) -> bool:
            nonlocal listing
            if not name.is_dir() or folder.resolve().is_relative_to(name.resolve()):
                return lexists(name)
            listing = listing.outside(name)  # An earlier run's results are not pictures to paint.
            found = [same_run(*job) for job in folder_jobs(listing, name, suffix) if job[1].exists()]
            return not (found and all(found))

        target = self.output or free_name(Path("merged"), holds_other_work)
        jobs = folder_jobs(listing, target, suffix)
        sources, request = {result: picture for picture, result in jobs}, request.but(content=jobs[0][0])
        checks = {"same_run": lambda path: same_run(sources[path], path), "folder": target}
        self._check(request, list(sources), bool(self.output), sources.values(), **checks)
        tell(listing.outside(target).notes)
        vectors = run(merge_each(self.studio, request, jobs, resume=not self.flags.overwrite))
        if file:
            names = [path.relative_to(folder).as_posix() for path in vectors]
            save_vectors(torch.stack(list(vectors.values())), file, model.config.encoder, names)
        count, by = f"{len(vectors)} of {len(jobs)} pictures", DECODER_NAMES.get(decoder)
        print(f"{target}: {count}, by {by}" if by else f"{file}: the vectors of {count}")

    def _check(
        self, request: Making, pictures: list[Path], named: bool, reads: Iterable[Path] = (), **checks: Any
    ) -> None:
        """Refuse, before the work starts, to write over other work, an input or one of the further `reads`."""
        vectors, overwrite = self.flags.vectors, self.flags.overwrite
        if not (paints := request.options.decoder != "none") and (named or not vectors):
            raise CatfmError("--decoder none paints no picture. Give it --vectors FILE, and no -o.")
        check_output(vectors, NUMBER_TYPES, chain(reads, self.studio.files_read(request)), overwrite)
        if paints:
            check_outputs(pictures, [], chain(reads, self.studio.files_read(request)), overwrite, **checks)

    def _run(self, request: Making, stopped: Callable[[Frames], None]) -> Frames:
        """Return a request's results. After Ctrl-C, `stopped` gets those that there are."""
        try:
            results = run(self.studio.run(request)).results
        except Interrupted as stop:
            stopped(shown(self.redone, stop.results) if self.redone and stop.results else stop.results)
            raise
        return shown(self.redone, results) if self.redone else results

    def _save_vectors(self, request: Making, results: Frames) -> None:
        if self.flags.vectors:
            results.save(self.flags.vectors)
        if request.options.decoder == "none":
            print(f"{self.flags.vectors}: the vectors, in the space of {results[0].encoder}")


def _ranked(path: Path, request: Making) -> list[Path]:
    """Return a path for each variation, the most faithful first."""
    return list(islice(numbered(path), request.options.variations))


def _describe(result: Result) -> None:
    for factor, words in result.words.items():
        print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
    if not result.pictures:
        print(f"  nearest pictures: {'; '.join(printable(near.caption) for near in result.neighbours)}")


def _report(path: Path, request: Making, results: Frames) -> None:
    """Print what a figure holds, and whatever its pictures alone do not say."""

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
