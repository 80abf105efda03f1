"""The routes of the HTTP API. They stand apart from the tabs, whose widgets may change."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.context import LocalContext

from catfm.actions import Studio
from catfm.actions.masks import read_mask
from catfm.actions.paths import Course, walk
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Panel
from catfm.decoders.options import Options
from catfm.decoders.targets import Rendered
from catfm.errors import CatfmError, whole_number
from catfm.export.files import ANIMATION_TYPES, _save_rows, save_animation, save_picture
from catfm.export.plates import check_plate
from catfm.limits import AUTOMATIC_MASKS, BEST_METHOD, MAX_WHOLE_FRAMES
from catfm.progress import result_of
from catfm.search.search import parse_filters
from catfm.ui.failures import explain
from catfm.ui.jobs import Job, Work
from catfm.ui.lookups import MOST_RESULTS, embedded, searched
from catfm.ui.temp_files import new_folder, saved_data
from catfm.ui.unchecked import Upload
from catfm.ui.workbench import Workbench

Route = Callable[..., tuple[Any, ...]]
MORE_STOPS = "cdefgh"


def uploaded(value: str | None, what: str) -> Path:
    """Return the path of an `Upload`'s value. A `data:` address is saved to a file first."""
    if not value:
        raise CatfmError(f"There is no {what} yet. Upload one, or pick one from the collection.")
    if not value.startswith("data:"):
        return Path(value)
    return saved_data(value.partition(",")[2], what, f"The {what}")


def file_name(stem: str, rendered: Rendered, suffix: str = ".png") -> str:
    return f"{stem.lower().replace(' ', '-')}-{rendered.decoder}{suffix}"


def add_routes(bench: Workbench) -> None:
    def act(
        job: Callable[..., Iterator[Outcome]],
        action: str,
        arguments: tuple[Any, ...],
        options: Options,
        pictures: int = 1,
        **settings: Any,
    ) -> tuple[Outcome, Record]:
        if options.decoder == "none":
            raise CatfmError("A route returns pictures, so it needs a decoder. Choose another than none.")
        model = bench.studio.model
        outcome, _ = _awaited(bench, bench.run(job, *arguments, pictures=pictures))
        return outcome, Record.of(action, model, outcome.inputs, options, **settings)

    def pictures(outcome: Outcome, record: Record) -> list[str]:
        folder = new_folder()
        return [
            str(save_picture(p.pictures[0], record, folder / file_name(p.title, p.pictures[0])))
            for p in outcome.panels
        ]

    def merge(
        content: str, style: str, strength: float, options: Options, mask: str | None, part: str
    ) -> tuple[Any, ...]:
        if part and (mask or part not in AUTOMATIC_MASKS):
            raise CatfmError("part must be subject or background. Leave it empty if you give a mask.")
        cover = read_mask(uploaded(mask, "mask") if mask else part or None)
        arguments = (
            uploaded(content, "content picture"),
            uploaded(style, "style picture"),
            options,
            None,
            strength,
            cover,
        )
        outcome, record = act(Studio.merge, "merge", arguments, options, strength=strength, mask=cover)
        return *pictures(outcome, record), _details(outcome, record)

    def separate(picture: str, options: Options) -> tuple[Any, ...]:
        outcome, record = act(
            Studio.separate, "separate", (uploaded(picture, "picture"), options), options, 2
        )
        return *pictures(outcome, record), _details(outcome, record)

    def interpolate(
        a: str,
        b: str,
        factor: str,
        frames: int,
        options: Options,
        content: str | None,
        loop: bool,
        grid: int,
        animation: str,
        *more: str | None,
    ) -> tuple[Any, ...]:
        stops = [uploaded(a, "picture A"), uploaded(b, "picture B")]
        stops += [
            uploaded(stop, f"picture {name.upper()}")
            for name, stop in zip(MORE_STOPS, more, strict=True)
            if stop
        ]
        course = Course(len(stops), bool(content), factor, frames, loop, grid)
        if f".{animation}" not in ANIMATION_TYPES:
            raise CatfmError(f"animation must be gif, webp or mp4, not {animation!r}.")
        check_plate(course.grid**2, options.size)
        given = [*stops, uploaded(content, "content picture")] if content else stops
        cost = course.cost(bench.uses_unclip(options))
        outcome, record = act(walk, "interpolate", (given, course, options), options, cost, **course.settings)
        made, folder = [panel.pictures[0] for panel in outcome.panels], new_folder()
        still = _save_rows(outcome.panels, record, folder / file_name("grid" if grid else "strip", made[0]))
        moving = folder / file_name("animation", made[0], f".{animation}")
        return (
            str(still),
            None if grid else str(save_animation(made, moving, record)),
            _details(outcome, record),
        )

    def look_up(job: Callable[..., Iterator[Any]], picture: str, *arguments: Any) -> dict[str, Any]:
        answer, notes = _awaited(bench, bench.run(job, uploaded(picture, "picture"), *arguments))
        return {**answer, "notes": notes}

    def search(
        picture: str, by: str, k: int, method: str, fold: bool, others: bool, apart: bool, where: str
    ) -> dict[str, Any]:
        labels = parse_filters([where] if where else [])
        narrowing = {"fold": fold, "others": others, "apart": apart, "where": labels}
        return look_up(searched, picture, by, whole_number("k", k, 1, MOST_RESULTS), method, narrowing)

    def embed(picture: str) -> dict[str, Any]:
        return look_up(embedded, picture)

    with gr.Column(visible=False):
        _route(bench, merge, ["content", "style"], {"strength": 1.0}, ["merge"], mask=None, part="")
        _route(bench, separate, ["picture"], {}, ["content", "style"])
        later = {"content": None, "loop": False, "grid": 0, "animation": "gif", **dict.fromkeys(MORE_STOPS)}
        _route(
            bench, interpolate, ["a", "b"], {"factor": "style", "frames": 7}, ["strip", "animation"], **later
        )
        narrowing = {"fold": False, "others": False, "apart": True, "where": ""}
        _offer("search", search, ["picture"], {"by": "style", "k": 10, "method": BEST_METHOD, **narrowing})
        _offer("embed", embed, ["picture"], {})


def _awaited(bench: Workbench, work: Work) -> tuple[Any, tuple[str, ...]]:
    """Queue the work, and return its last step and its notes. It is cancelled if its client has gone.

    Gradio stops only a generator when its client has gone, and a generator would answer in another form.
    """
    last = []

    def keeping() -> Work:
        last.append((yield from result_of(work)))

    job = bench.queue.add(Job(keeping()))
    blocks, event = LocalContext.blocks.get(None), LocalContext.event_id.get(None)
    while not job.ended.wait(0.1):
        if blocks and (call := blocks._queue.event_ids_to_events.get(event or "")) and not call.alive:
            job.cancel()
    if job.cancelled or job.problem:
        raise CatfmError(job.problem or "The call was cancelled.")
    return last[0], job.notes


def _route(
    bench: Workbench, function: Route, pictures: list[str], own: dict[str, Any], made: list[str], **later: Any
) -> None:
    """Add a route that takes `pictures`, `own` arguments and the fields of `Options`. New ones must go at the end.

    The `later` arguments came after the option `stroke_size`, and stay there when there are more options. Those
    that default to None are pictures.
    """
    options = {field.name: field.default for field in fields(Options)}
    earlier = list(options.items())[: list(options).index("stroke_size") + 1]
    defaults = own | dict(earlier) | later | options

    def answer(*values: Any) -> tuple[Any, ...]:
        given = dict(zip(defaults, values[len(pictures) :], strict=True))
        allowed = bench.allowed(Options(**{name: given[name] for name in options}), patient=True)
        return function(*values[: len(pictures) + len(own)], allowed, *(given[name] for name in later))

    uploads = [name for name, default in later.items() if default is None]
    _offer(function.__name__, answer, pictures, defaults, made, uploads)


def _offer(
    name: str,
    answer: Callable[..., Any],
    pictures: list[str],
    defaults: dict[str, Any],
    made: Sequence[str] = (),
    uploads: Sequence[str] = (),
) -> None:
    """Add a route that takes `pictures` and then `defaults`, and returns the pictures `made` and then its details.

    `uploads` are those of the `defaults` that are pictures too.
    """

    def route(*values: Any) -> Any:
        try:
            return answer(*values)
        except Exception as error:
            raise gr.Error(explain(error), print_exception=False) from error

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(each, kind, default=defaults.get(each, inspect.Parameter.empty))
        for each in (*pictures, *defaults)
    ]
    route.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    widgets: dict[type, Any] = {bool: gr.Checkbox, str: gr.Textbox}
    inputs = [
        Upload(label=f"API {each}", type="filepath", image_mode=None)
        if each in (*pictures, *uploads)
        else widgets.get(type(defaults[each]), gr.Number)(defaults[each], label=f"API {each}")
        for each in (*pictures, *defaults)
    ]
    outputs = [
        *(gr.Image(label=each, type="filepath", image_mode=None) for each in made),
        gr.JSON(label="details"),
    ]
    gr.Button().click(route, inputs, outputs, api_name=name, concurrency_id="routes", concurrency_limit=1)


def _details(outcome: Outcome, record: Record) -> dict[str, Any]:
    def about(panel: Panel) -> dict[str, Any]:
        best = panel.pictures[0]
        nearest = [{"caption": near.caption, "similarity": near.similarity} for near in panel.neighbours]
        # Measuring a blended frame takes several times as long as making it.
        fidelity = None if best._blended and len(outcome.panels) > MAX_WHOLE_FRAMES else best.fidelity
        made = {"decoder": best.decoder, "fidelity": fidelity, "seed": best.seed, "blended": best._blended}
        return {
            "title": panel.title,
            **made,
            "manners": dict(best.manners),
            "words": panel.words,
            "nearest": nearest,
            "vector": panel.vector.tolist(),
        }

    results = [about(panel) for panel in outcome.panels]
    return {"model": record.model, "command": record.command(), "notes": outcome.notes, "results": results}
