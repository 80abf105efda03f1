"""app.py with decoders that only return the layout, unless the file that REAL_PREVIEWS names exists.

While the file that HELD names exists, it stays at a draft: the first,
or that of the picture whose number the file holds.
"""

import os
import runpy
import time
from contextlib import suppress
from pathlib import Path

from catfm.collection import atlas
from catfm.decoders.painter.pipeline import PreviewDecoder
from catfm.decoders.targets import Rendered
from catfm.encoders.towers import ENCODERS
from catfm.pictures import fit_size
from catfm.progress import Progress
from tests.support.encoders import shared
from tests.support.tiny import paint_briefly


def is_held(number):
    with suppress(FileNotFoundError):
        return number >= int(Path(os.environ["HELD"]).read_text() or 0)
    return False


def quick_render(self, targets, options, series=False):
    made = []
    for number, target in enumerate(targets):
        given = [
            each.picture for each in (*target.layouts, *(style for style, _ in target.styles)) if each.picture
        ]
        picture = given[0] if given else self.gallery.collection.picture(0)
        picture = picture.resize(fit_size(picture.size, options.size or 512))
        yield Progress(
            number / len(targets), f"Painting preview {number + 1} of {len(targets)}", number, picture
        )
        time.sleep(0.02)
        while is_held(number):
            yield Progress(number / len(targets), "Held", number)
            time.sleep(0.05)
        made.append([Rendered(picture, target.vector, 1.0, self.name, seed) for seed in options.seeds])
        yield Progress((number + 1) / len(targets), "Painted", number, finished=made[-1][0])
    return made


def switched(real):
    return lambda *given: (real if os.path.exists(os.environ["REAL_PREVIEWS"]) else quick_render)(*given)


if __name__ == "__main__":
    PreviewDecoder.render = switched(PreviewDecoder.render)
    ENCODERS["siglip"] = shared(ENCODERS["siglip"])
    paint_briefly()
    atlas.FEWEST_FOR_UMAP = 10**6  # Compiling UMAP takes a minute. The starter's maps are bundled.
    runpy.run_path("app.py", run_name="__main__")
