"""A studio runs requests. The library, the command line and the page all go through one."""

import warnings
import weakref
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

from catfm import requests
from catfm.actions import looking, making, paths
from catfm.actions.showing import Showings
from catfm.collection import Collection
from catfm.collection.gallery import Gallery
from catfm.decoders.painter.pipeline import PainterDecoder, PreviewDecoder
from catfm.decoders.protocol import Decoder, NoDecoder
from catfm.decoders.unclip import UnclipRenderer
from catfm.errors import CatfmError
from catfm.limits import FLOW_METHOD, HALVES
from catfm.model import Model
from catfm.model.inputs import Input, InputCache, files_of
from catfm.model.words import Vocabulary
from catfm.progress import Progress, Steps
from catfm.requests import Options
from catfm.search import Search
from catfm.search.descriptors import Descriptor, chosen_method
from catfm.search.scoring import Scale, Scorer

ACTIONS: dict[type[requests.Request], Callable[["Studio", Any], Steps]] = {
    requests.Merge: making.merge,
    requests.Separate: making.separate,
    requests.Interpolate: paths.interpolate,
    requests.Matrix: making.matrix,
    requests.Compare: making.compare,
    requests.Decode: making.decode,
    requests.Find: looking.find,
    requests.Score: looking.score,
    requests.Group: looking.group,
    requests.Audit: looking.audit,
    requests.Relate: looking.relate,
}
NEVER_RUN = (
    "A studio's {} was never run. Loop over its steps, or call a function such as catfm.merge for the result."
)


class Studio:
    """A model with a collection and its decoders. Functions such as `catfm.merge` run its actions for you."""

    def __init__(self, model: Model, collection: Collection | None = None) -> None:
        self.model = model
        self.gallery = Gallery(model, collection or Collection.starter())
        self.inputs = InputCache(model)
        self.preview = PreviewDecoder(self.gallery)
        self.painter = PainterDecoder(self.gallery, self.preview.chooser)
        self.unclip = UnclipRenderer(model) if model.config.encoder == "clip" else None
        self._finders: dict[str, Search] = {}
        self._scorers: dict[str, Scorer] = {}

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """The phrases that name a content and a style. An encoder that reads no text has none."""
        factors = HALVES if self.model.encoder.spec.reads_text else ()
        return {factor: Vocabulary(self.model, factor) for factor in factors}

    def finder(self, method: str = FLOW_METHOD, by: str = "style") -> Search:
        """Return the search over this collection for a method. By content, it computes no brushwork."""
        if (method := chosen_method(self.model, method, by)) not in self._finders:
            self._finders[method] = Search(self.gallery, Descriptor(self.model, method))
        return self._finders[method]

    def scorer(self, method: str = FLOW_METHOD) -> Scorer:
        """Return the scorer for a method."""
        return self._scorers.setdefault(method, Scorer(self.finder(method).descriptor))

    def scale(self, space: str) -> Scale:
        """Return how alike unrelated pictures are in the space "raw", "content" or "style"."""
        return self.scorer("raw").scale("style") if space == "raw" else self.scorer().scale(space)

    def with_model(self, model: Model, collection: Collection | None = None) -> "Studio":
        """Return a studio for another model of the same encoder, or another collection, sharing what is loaded."""
        if model.config.encoder != self.model.config.encoder:
            raise CatfmError(
                f"{model.name} and {self.model.name} use different encoders. Choose models of one encoder."
            )
        model = copy(model)
        model.encoder = self.model.encoder
        other = Studio(model, collection or self.gallery.collection)
        other.inputs, other.unclip = self.inputs, self.unclip
        other.painter.features = self.painter.features
        other.painter.chooser.saved = self.painter.chooser.saved
        return other

    def decoder(self, request: requests.Making) -> Decoder:
        """Return the decoder that can honour a request."""
        unclip = self.unclip
        name = request.options.choose_decoder(bool(unclip), bool(unclip and unclip.preferred), request.masked)
        return next(
            each for each in (self.preview, self.painter, unclip, NoDecoder()) if each and each.name == name
        )

    def run(self, request: requests.Request) -> Steps:
        """Return a request's steps, as a generator that returns the result, and that stops when it is closed.

        The steps of a request that paints are `Outcome`s.
        """

        def steps() -> Steps:
            warning.detach()
            return (yield from ACTIONS[type(request)](self, request))

        warning = weakref.finalize(
            work := steps(), warnings.warn, NEVER_RUN.format(request.action), RuntimeWarning, 3
        )
        warning.atexit = False
        return work

    def merge(self, content: Input, style: Any, options: Options | None = None, **settings: Any) -> Showings:
        """Return the steps of a merge. The arguments are those of `catfm.merge`."""
        return self.run(
            requests.Merge(content=content, styles=style, options=options or Options(), **settings)
        )

    def files_read(self, request: requests.Request) -> Iterator[Path]:
        """Yield the files that a request reads, none of which its results may replace."""
        for given in (*request.inputs, getattr(request, "mask", None), getattr(request, "alignment", None)):
            yield from files_of(given)
        yield from self.gallery.collection.files()

    def reading(self) -> Progress:
        """Return the step that comes before any input is embedded."""
        encoder = self.model.encoder
        if encoder.loaded:
            return Progress(0, "Reading the pictures")
        download = "" if encoder.on_disk else f" (this downloads {encoder.spec.download_gb} GB)"
        return Progress(0, f"Loading {encoder.spec.title}{download}")
