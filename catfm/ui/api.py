"""The routes of the HTTP API. They stand apart from the tabs, whose widgets may change."""

import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from catfm.actions import Studio
from catfm.actions.figures import check_figure
from catfm.actions.results import Frames, Result
from catfm.collection import Collection
from catfm.errors import CatfmError, one_of, printable, whole_number
from catfm.export.findings import Hit
from catfm.limits import AUTOMATIC_MASKS, MAX_WHOLE_FRAMES, MOST_RESULTS
from catfm.model.inputs import notes_on
from catfm.progress import Steps, noted
from catfm.requests import Find, Interpolate, Making, Merge, Options, Separate
from catfm.settings import Settings
from catfm.ui import hosting
from catfm.ui.failures import explain, for_its_reader
from catfm.ui.jobs import Job
from catfm.ui.running import allowed, call, run
from catfm.ui.temp_files import file_url, new_folder, saved_data
from catfm.ui.unchecked import Upload
from catfm.ui.workbench import Workbench

STOPS = "abcdefgh"


def uploaded(value: str | None, what: str) -> Path:
    """Return the path of an `Upload`'s value. A `data:` address is saved to a file first."""
    if not value:
        raise CatfmError(f"There is no {what} yet. Upload one, or pick one from the collection.")
    if not value.startswith("data:"):
        return Path(value)
    return saved_data(value.partition(",")[2], what, f"The {what}")


def add_routes(bench: Workbench) -> None:
    def made(request: Making) -> tuple[Frames, Callable[[str, str], Path]]:
        """Run a request. Return its results, and a function from a title and a suffix to a new file's path."""
        if request.options.decoder == "none":
            raise CatfmError("A route returns pictures, so it needs a decoder. Choose another than none.")
        results = _awaited(bench, run(bench, allowed(bench, request, patient=True))).result.results
        folder = new_folder()
        return results, lambda title, suffix: folder / f"{title.lower()}-{results[0].best.decoder}{suffix}"

    def pictures(request: Making) -> tuple[Any, ...]:
        results, path = made(request)
        return *(str(each.save(path(each.title, ".png"))) for each in results), _details(results)

    def merge(content: str, style: str, mask: str | None, part: str, **settings: Any) -> tuple[Any, ...]:
        if part and (mask or part not in AUTOMATIC_MASKS):
            raise CatfmError("part must be subject or background. Leave it empty if you give a mask.")
        inputs: dict[str, Any] = {
            "content": uploaded(content, "content picture"),
            "styles": uploaded(style, "style picture"),
        }
        return pictures(Merge(**inputs, mask=uploaded(mask, "mask") if mask else part or None, **settings))

    def separate(picture: str, **settings: Any) -> tuple[Any, ...]:
        return pictures(Separate(pictures=(uploaded(picture, "picture"),), **settings))

    def interpolate(content: str | None, grid: int, animation: str, **settings: Any) -> tuple[Any, ...]:
        given = {name: settings.pop(name) for name in STOPS}
        stops = tuple(
            uploaded(stop, f"picture {name.upper()}") for name, stop in given.items() if stop or name in "ab"
        )
        carried = uploaded(content, "content picture") if content else None
        check_figure(
            request := Interpolate(stops=stops, content=carried, grid=grid or None, **settings), False
        )
        one_of("animation", animation, ("gif", "webp", "mp4"))
        results, path = made(request)
        still = results.save(path("grid" if grid else "strip", ".png"), inputs=False)
        moving = None if grid else str(results.save(path("animation", f".{animation}")))
        return str(still), moving, _details(results)

    def search(picture: str, k: int, **settings: Any) -> dict[str, Any]:
        request = Find(
            queries=(uploaded(picture, "picture"),), k=whole_number("k", k, 1, MOST_RESULTS), **settings
        )
        job, collection = _awaited(bench, run(bench, request)), bench.collection
        return {
            "model": bench.studio.model.name,
            "collection": collection.name,
            "method": job.result.method,
            "results": [_about(collection, hit) for hit in job.result],
            "restyled": [_about(collection, hit) for hit in job.result.restyled],
            "notes": list(map(for_its_reader, job.notes)),
        }

    def embed(picture: str) -> dict[str, Any]:
        job = _awaited(bench, call(bench, _embedded, uploaded(picture, "picture")))
        return {**job.result, "notes": list(map(for_its_reader, job.notes))}

    # Callers give arguments by position, so each route's later ones stay where they came in among the options.
    options = _defaults(Options, *Options.about())
    first = dict(list(options.items())[: list(options).index("stroke_size") + 1])
    later = {"content": None, "loop": False, "grid": 0, "animation": "gif", **dict.fromkeys(STOPS[2:])}
    with gr.Column(visible=False):
        masks = {"mask": None, "part": ""}
        _offer(merge, ["content", "style"], _defaults(Merge, "strength") | first | masks | options, ["merge"])
        _offer(separate, ["picture"], options, ["content", "style"])
        way = _defaults(Interpolate, "factor", "frames")
        _offer(interpolate, ["a", "b"], way | first | later | options, ["strip", "animation"])
        _offer(
            search,
            ["picture"],
            _defaults(Find, "by", "k", "method", "fold", "others", "apart") | {"where": ""},
        )
        _offer(embed, ["picture"], {})


def _defaults(kind: type[Settings], *names: str) -> dict[str, Any]:
    return {name: kind.default(name) for name in names}


def _awaited(bench: Workbench, work: Steps) -> Job:
    """Queue the work, and return its job once that has a result. It is cancelled if its client has gone.

    Gradio stops only a generator when its client has gone, and a generator would answer in another form.
    """
    job = bench.queue.add(Job(work))
    blocks, event = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    while not job.ended.wait(0.1):
        if blocks and (asked := blocks._queue.event_ids_to_events.get(event or "")) and not asked.alive:
            job.cancel()
    if job.cancelled or job.problem:
        raise CatfmError(job.problem or "The call was cancelled.")
    return job


def _offer(
    answer: Callable[..., Any], pictures: list[str], defaults: dict[str, Any], made: Sequence[str] = ()
) -> None:
    """Add a route that takes `pictures` and then `defaults`, and returns the pictures `made` and then its details.

    An argument that defaults to None is a picture too, unless it is an option.
    """
    names = [*pictures, *defaults]

    def route(*values: Any) -> Any:
        try:
            return answer(**dict(zip(names, values, strict=True)))
        except Exception as error:
            raise gr.Error(for_its_reader(explain(error)), print_exception=False) from error

    kind, needed = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [inspect.Parameter(each, kind, default=defaults.get(each, needed)) for each in names]
    route.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    widgets: dict[type, Any] = {bool: gr.Checkbox, str: gr.Textbox}
    inputs = [
        Upload(label=f"API {each}", type="filepath", image_mode=None)
        if defaults.get(each) is None and each not in Options.about()
        else widgets.get(type(defaults[each]), gr.Number)(defaults[each], label=f"API {each}")
        for each in names
    ]
    outputs = [
        *(gr.Image(label=each, type="filepath", image_mode=None) for each in made),
        gr.JSON(label="details"),
    ]
    gr.Button().click(
        route, inputs, outputs, api_name=answer.__name__, concurrency_id="routes", concurrency_limit=1
    )


def _details(results: Frames) -> dict[str, Any]:
    def about(result: Result) -> dict[str, Any]:
        best = result.best
        return {
            "title": result.title,
            "decoder": best.decoder,
            # Measuring a blended frame takes several times as long as making it.
            "fidelity": None if best.blended and len(results) > MAX_WHOLE_FRAMES else best.fidelity,
            "seed": best.seed,
            "blended": best.blended,
            "manners": result.manners,
            "words": result.words,
            "nearest": [
                {"caption": near.caption, "similarity": near.similarity} for near in result.neighbours
            ],
            "vector": result.vector.tolist(),
        }

    record, notes = results[0].outcome.record, results[0].notes
    return {
        "model": record.model,
        "command": record.command(),
        "notes": list(map(for_its_reader, notes)),
        "results": list(map(about, results)),
    }


def _embedded(studio: Studio, picture: Path) -> Steps:
    """Embed a picture as the collection would."""
    (source,) = studio.gallery.as_indexed([picture])
    yield from noted(*notes_on([source]))
    (content,), (style,) = studio.model.separate(source.vector)
    vectors = {"vector": source.vector.tolist(), "content": content.tolist(), "style": style.tolist()}
    return {"model": studio.model.name, "encoder": studio.model.encoder.name, **vectors}


def _about(collection: Collection, hit: Hit) -> dict[str, Any]:
    paths = map(collection.original, (hit.row, *hit.copies))
    file, *copies = (printable(path if hosting.is_owner() else path.name) for path in paths)
    return {
        "file": file,  # gradio_client would try to download whatever has a "path".
        "similarity": hit.similarity,
        "caption": hit.caption,
        "labels": hit.labels,
        "copies": copies,
        "thumbnail": file_url(hit.thumbnail) if hit.thumbnail.exists() else None,
    }
