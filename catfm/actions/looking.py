"""Searching, scoring, grouping, auditing and relating. Each returns findings, which can show and save themselves."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from catfm import requests
from catfm.collection.sources import is_named, parse_source, pictures_of
from catfm.encoders.encoder import DECODE_SIDE
from catfm.errors import CatfmError
from catfm.export.findings import Hits, of_audit, of_groups, of_scores, of_search
from catfm.export.relations import Relations
from catfm.export.sheets import Findings
from catfm.model.inputs import as_input, notes_on
from catfm.model.styles import style_file
from catfm.pictures.folders import Entry, Listing
from catfm.pictures.reading import read_picture
from catfm.progress import Progress, Work, noted
from catfm.requests.looking import Describing
from catfm.search import Search
from catfm.search import audit as auditing
from catfm.search import groups as grouping
from catfm.search.descriptions import Columns, Describer, Description, Endpoint
from catfm.search.descriptors import Descriptor, chosen_method
from catfm.search.scoring import Score, Scorer, rate
from catfm.storage.locations import expand

if TYPE_CHECKING:
    from catfm.actions import Studio


def _own_descriptor(studio: "Studio", request: Describing, method: str) -> Descriptor | None:
    """Return the descriptor of a request that gives StyleDecoupler its descriptions or its alignment."""
    columns = request.style_descriptions, request.content_descriptions
    endpoint = request.endpoint, request.endpoint_model
    if any(columns) and any(endpoint):
        raise CatfmError("Take descriptions from columns or from an endpoint, not both.")
    describer: Describer | None = (
        Columns(*columns) if any(columns) else Endpoint(*endpoint) if any(endpoint) else None
    )
    return (
        Descriptor(studio.model, method, describer, request.alignment)
        if describer or request.alignment
        else None
    )


def find(studio: "Studio", request: requests.Find) -> Work[Hits]:
    yield Progress(0, "Reading the query")
    queries = studio.gallery.as_indexed(request.queries)
    yield from noted(*notes_on(queries))
    method = chosen_method(studio.model, request.method, request.by, queries)
    if own := _own_descriptor(studio, request, method):
        Columns(request.style_descriptions, request.content_descriptions).check(
            studio.gallery.collection.label_names
        )
    finder = Search(studio.gallery, own) if own else studio.finder(method)
    yield from finder.preparing()
    typed = Description(request.style_words, request.content_words)
    narrowing = {name: getattr(request, name) for name in ("fold", "others", "where", "apart")}
    found = finder.find(queries, request.by, request.k, typed, **narrowing)
    return of_search(studio.gallery.collection, queries, request.but(method=method), found)


def score(studio: "Studio", request: requests.Score) -> Work[Findings[Score]]:
    sides: list[list[Entry | tuple[str, Image.Image]]] = [[], []]
    names, held, columns = dict[str, str](), {}, set[str]()
    for side, given, kind in zip(
        sides, (request.pictures, request.like), ("picture", "reference"), strict=True
    ):
        for number, each in enumerate(map(as_input, given)):
            if isinstance(each, os.PathLike):
                listed = yield from listing(expand(each))
                yield from noted(*listed.notes)
                side += listed.entries
                names |= _short_names(listed)
                columns.update(*(entry.labels for entry in listed.entries))
            elif isinstance(each, Image.Image):
                held[name := f"{kind} {number}"] = read_picture(each, DECODE_SIDE)
                side.append((name, held[name]))
            else:
                raise CatfmError(f"A score compares pictures, folders or saved styles, and not {each!r:.60}.")
        if not side:
            raise CatfmError(f"There is no {kind} to score with. Give at least one.")
    Columns(request.style_descriptions, request.content_descriptions).check(sorted(columns))
    own = _own_descriptor(studio, request, request.method)
    return of_scores(
        (yield from rate(Scorer(own) if own else studio.scorer(request.method), *sides)), names, held
    )


def listing(path: Path) -> Work[Listing]:
    """List the pictures that a path stands for. A file that the user named must be readable."""
    if file := style_file(path):
        return Listing(file.parent, entries=[Entry(file, {})])
    if path.is_dir() or path.suffix.lower() == ".csv" or is_named(path.as_posix()):
        return (yield from pictures_of(parse_source(path.as_posix())))
    read_picture(path, DECODE_SIDE)
    return Listing(path.parent, entries=[Entry(path, {})])


def _short_names(found: Listing) -> dict[str, str]:
    """Map each picture's path to a name that starts at the listing's folder, and gives away nothing above it."""
    above = found.root.parent if len(found.entries) > 1 else found.root
    paths = [entry.path for entry in found.entries]
    return {str(p): p.relative_to(above).as_posix() if above in p.parents else p.name for p in paths}


def group(studio: "Studio", request: requests.Group) -> Work[Findings[grouping.Group]]:
    groups = yield from grouping.group(studio.finder(request.method, request.by), request.by, request.k)
    return of_groups(studio.gallery.collection, request.by, groups)


def audit(studio: "Studio", request: requests.Audit) -> Work[Findings[auditing.Doubt]]:
    finder = studio.finder(request.method, auditing.judged_by(request.label))
    return of_audit(studio.gallery.collection, (yield from auditing.audit(finder, request.label)))


def relate(studio: "Studio", request: requests.Relate) -> Work[Relations]:
    labels = studio.gallery.collection.column(request.label)
    yield from (finder := studio.finder(request.method, request.by)).preparing()
    return Relations(finder.units(request.by), labels, request.label)
