"""The preview, as a decoder that a studio can use."""

from collections.abc import Sequence

from catfm.collection.gallery import Gallery
from catfm.decoders import _pipeline
from catfm.decoders.options import Options
from catfm.decoders.targets import Rendering, Target


class PreviewDecoder:
    """This decoder repaints a content picture with patches of the style pictures. It downloads nothing."""

    name = "preview"

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self.model = gallery.model

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Paint each target. Set `series` if they are frames of one animation, which must not flicker."""
        return _pipeline.render(self.gallery, targets, options, series)
