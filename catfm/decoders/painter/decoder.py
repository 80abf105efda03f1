"""The painter, as a decoder that a studio can use."""

from collections.abc import Sequence

from catfm.decoders import _pipeline
from catfm.decoders.options import Options
from catfm.decoders.painter.network import FeatureLoader
from catfm.decoders.preview.decoder import PreviewDecoder
from catfm.decoders.targets import Rendering, Target


class PainterDecoder:
    """This decoder starts from the preview's picture, and optimises its pixels with the help of ResNet-18."""

    name = "painter"

    def __init__(self, preview: PreviewDecoder) -> None:
        self.preview = preview
        self.model = preview.model
        self.features = FeatureLoader(self.model.encoder.device)

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Paint each target. Set `series` if they are frames of one animation, which must not flicker.

        If ResNet-18 cannot be loaded and `options.decoder` is "auto", the results are previews.
        """
        return _pipeline.render(self.preview.gallery, targets, options, series, self.features)
