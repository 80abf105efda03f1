"""app.py with decoders that only return the layout, unless the file that REAL_PREVIEWS names exists.

While the file that HELD names exists, it stays at a draft: the first,
or that of the picture whose number the file holds.
"""

import gc
import os
import runpy
import time
from contextlib import suppress
from pathlib import Path

from catfm.actions import showing
from catfm.collection import atlas
from catfm.decoders.painter.pipeline import PreviewDecoder
from catfm.decoders.protocol import Drawn, Rendered
from catfm.encoders.towers import ENCODERS
from catfm.pictures.reading import fit_size
from tests.page.notebook import replace_the_tunnel
from tests.support.encoders import knowing_the_starter
from tests.support.sharing import remember_work, shared
from tests.support.tiny import paint_briefly


def is_held(number):
    with suppress(FileNotFoundError):
        return number >= int(Path(os.environ["HELD"]).read_text() or 0)
    return False


def quick_render(self, targets, options):
    for number, target in enumerate(targets):
        given = [
            each.picture for each in (*target.layouts, *(style for style, _ in target.styles)) if each.picture
        ]
        picture = given[0] if given else self.gallery.collection.picture(0)
        picture = picture.resize(fit_size(picture.size, options.size or 512))
        yield Drawn(
            number / len(targets), f"Painting preview {number + 1} of {len(targets)}", (), number, picture
        )
        time.sleep(0.02)
        while is_held(number):
            yield Drawn(number / len(targets), "Held")
            time.sleep(0.05)
        for seed in options.seeds:
            yield Drawn(
                (number + 1) / len(targets),
                "Painted",
                row=number,
                finished=Rendered(picture, self.name, seed),
            )


def switched(real):
    return lambda *given: (real if os.path.exists(os.environ["REAL_PREVIEWS"]) else quick_render)(*given)


if __name__ == "__main__":
    PreviewDecoder.render = switched(PreviewDecoder.render)
    measure = showing.fidelity
    showing.fidelity = lambda *given: measure(*given) if os.path.exists(os.environ["REAL_PREVIEWS"]) else 1.0
    ENCODERS["siglip"] = knowing_the_starter(shared(ENCODERS["siglip"]))
    paint_briefly()
    remember_work()
    atlas.FEWEST_FOR_UMAP = 10**6  # Compiling UMAP takes a minute. The starter's maps are bundled.
    replace_the_tunnel()
    gc.freeze()
    runpy.run_path("app.py", run_name="__main__")
