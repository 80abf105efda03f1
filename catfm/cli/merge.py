"""Commands that make pictures."""

from collections.abc import Callable, Sequence
from os.path import lexists
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import catfm
from catfm.cli.flags import OR_WORDS, CollectionFlag
from catfm.cli.groups import ModelFlags, PictureFiles, as_input
from catfm.cli.typer_app import tell
from catfm.decoders.options import DECODER_NAMES, Options
from catfm.errors import CatfmError, printable
from catfm.limits import MAX_STRENGTH
from catfm.progress import watch

if TYPE_CHECKING:
    from torch import Tensor

    from catfm import Result, Studio
    from catfm.model.inputs import Input


def merge(
    content: Annotated[
        str, Argument(help=f"The picture to repaint, a folder of them, {OR_WORDS % 'a cat'}.")
    ],
    style: Annotated[
        list[str],
        Argument(help=f"Pictures or folders whose look to use, a saved style:NAME, {OR_WORDS % 'woodcut'}."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", help="By default merge.png, or for a folder, merged, or the next free name."
        ),
    ] = None,
    weight: Annotated[list[float] | None, Option(help="With several styles, give it once for each.")] = None,
    strength: Annotated[float, Option(help=f"0 keeps the content's own look; up to {MAX_STRENGTH}.")] = 1.0,
    collection: CollectionFlag = None,
    *,
    mask: Annotated[
        str | None,
        Option(
            metavar="FILE|subject|background",
            help="Paint only this part. White is painted, and black is kept.",
        ),
    ] = None,
    crop: Annotated[
        list[str] | None,
        Option(
            metavar="LEFT,TOP,RIGHT,BOTTOM",
            help="The part of the style to use, in per cent. Once for each style.",
        ),
    ] = None,
    model: ModelFlags,
    files: PictureFiles,
    options: Options,
) -> None:
    """Paint the content of one picture in the style of another."""
    from catfm.actions.masks import read_mask
    from catfm.actions.restyling import merge_record
    from catfm.export.files import PICTURE_TYPES
    from catfm.storage.outputs import check_target, free_name

    source, styles, paints = as_input(content), list(map(as_input, style)), options.decoder != "none"
    cover, crops = read_mask(mask), list(map(_edges, crop)) if crop else None
    settings: dict[str, Any] = {
        "weights": weight or None,
        "strength": strength,
        "mask": cover,
        "crops": crops,
    }
    reads = [*styles, cover and cover.file]
    if isinstance(source, Path) and source.is_dir():
        _merge_folder(source, styles, reads, output, model.studio(collection), files, options, settings)
        return
    paths = _ranked(
        output or free_name(Path("merge.png"), lambda name: any(map(lexists, _ranked(name, options)))),
        options,
    )
    check_target(paths[0], PICTURE_TYPES)
    studio = model.studio(collection)

    def same_run(path: Path) -> bool:
        return merge_record(studio, [source, *styles], options, **settings).made(path)

    files.check(studio, [source, *reads], bool(output), paths, paints, same_run)
    results = _saved(lambda: [catfm.merge(source, styles, studio, **settings, **vars(options))], [paths])
    files.finish(studio, [each._panel for each in results], paints)


def _edges(text: str) -> list[float]:
    try:
        return [float(edge) for edge in text.replace("%", "").split(",")]
    except ValueError as error:
        raise CatfmError(
            f"--crop takes four numbers in per cent, as in 0,0,50,100, and not {text!r}."
        ) from error


def _merge_folder(
    folder: Path,
    styles: list["Input"],
    reads: Sequence[object],
    output: Path | None,
    studio: "Studio",
    files: PictureFiles,
    options: Options,
    settings: dict[str, Any],
) -> None:
    from catfm.actions.restyling import folder_jobs, merge_record, restyle
    from catfm.pictures.folders import walk
    from catfm.storage.outputs import free_name

    options.check_single("a folder")
    paints, listing = options.decoder != "none", walk(folder)
    decoder = studio.decoder(options, masked=bool(settings["mask"])).name

    def same_run(picture: Path, result: Path) -> bool:
        return merge_record(studio, [picture, *styles], options, **settings).made(result)

    def holds_other_work(name: Path) -> bool:
        nonlocal listing
        if not name.is_dir() or folder.resolve().is_relative_to(name.resolve()):
            return lexists(name)
        listing = listing.outside(name)  # An earlier run's results are not pictures to paint.
        found = [same_run(*job) for job in folder_jobs(listing, name) if job[1].exists()]
        return not (found and all(found))

    target = output or free_name(Path("merged"), holds_other_work)
    jobs, vectors = folder_jobs(listing, target), dict[Path, "Tensor"]()
    sources = {result: picture for picture, result in jobs}
    named, reads = bool(output), [*sources.values(), *reads]
    files.check(
        studio, reads, named, list(sources), paints, lambda path: same_run(sources[path], path), target
    )
    tell(listing.outside(target).notes)
    watch(restyle(studio, jobs, styles, options, vectors=vectors, resume=not files.overwrite, **settings))
    files.save(studio, (path.relative_to(folder).as_posix() for path in vectors), vectors.values())
    count = f"{len(vectors)} of {len(jobs)} pictures"
    print(
        f"{target}: {count}, by {DECODER_NAMES[decoder]}"
        if paints
        else f"{files.vectors}: the vectors of {count}"
    )


def separate(
    picture: Annotated[str, Argument(help="The picture to take apart.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="The folder for the two pictures. By default separated, or the next free name.",
        ),
    ] = None,
    collection: CollectionFlag = None,
    *,
    model: ModelFlags,
    files: PictureFiles,
    options: Options,
) -> None:
    """Take a picture apart into its content and its style, as pictures and in words."""
    from catfm.actions.records import Record
    from catfm.storage.outputs import free_name

    folder = output or free_name(Path("separated"))
    if folder.is_file():
        raise CatfmError(f"{folder} is a file. Name a folder for the two pictures.")
    paths = [_ranked(folder / name, options) for name in ("content.png", "style.png")]
    source, studio, paints = as_input(picture), model.studio(collection), options.decoder != "none"

    def same_run(path: Path) -> bool:
        return Record.of("separate", studio.model, [source], options).made(path)

    files.check(studio, [source], False, paths[0] + paths[1], paints, same_run)
    parts = _saved(lambda: catfm.separate(source, studio, **vars(options)), paths, in_words=True)
    files.finish(studio, [each._panel for each in parts], paints)


def _ranked(path: Path, options: Options) -> list[Path]:
    """Return a path for each variation, the most faithful first."""
    return [path, *(path.with_stem(f"{path.stem}-{rank}") for rank in range(2, options.variations + 1))]


def _saved(
    make: Callable[[], Sequence["Result"]], paths: list[list[Path]], in_words: bool = False
) -> Sequence["Result"]:
    """Make results, and save each one's pictures to its `paths`. Ctrl-C saves the finished ones and the next draft."""
    from catfm.export.files import loses_transparency, save_draft
    from catfm.library.making import Interrupted

    def save(result: "Result", ranked: list[Path]) -> None:
        for each, path in zip(result.variations, ranked, strict=False):
            print(f"{each.save(path)}: {each._rendered.label}")
            if loses_transparency(each._rendered.picture, path):
                tell([f"A JPEG has no transparency, so {path} is on white. A PNG would keep it."])

    try:
        results = make()
    except Interrupted as stop:
        for result, ranked in zip(stop.results, paths, strict=False):
            save(result, ranked)
            if (draft := result._panel.draft) and (path := ranked[len(result.variations)]).exists():
                tell([f"{path} is left as it was."])
            elif draft:
                print(f"{save_draft(draft, result._record, path)}: unfinished, the best so far")
        raise
    for result, ranked in zip(results, paths, strict=True):
        save(result, ranked)
        if in_words or not result.image:
            for factor, words in result.words.items():
                print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
        if not result.image:
            print(f"  nearest pictures: {'; '.join(printable(near.caption) for near in result.neighbours)}")
    return results
