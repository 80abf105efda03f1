"""app.py with a stand-in for CLIP, which counts as downloaded."""

import runpy

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from tests.support.encoders import remember_separations, stand_in
from tests.support.tiny import paint_briefly, preview_roughly

if __name__ == "__main__":
    ENCODERS["clip"] = stand_in("clip")
    Encoder.on_disk = True
    paint_briefly()
    remember_separations()
    preview_roughly()
    runpy.run_path("app.py", run_name="__main__")
