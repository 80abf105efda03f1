"""app.py with a stand-in for CLIP, which counts as downloaded."""

import runpy

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from tests.page.notebook import replace_the_tunnel
from tests.support.encoders import stand_in
from tests.support.sharing import remember_work
from tests.support.tiny import paint_briefly, preview_roughly

if __name__ == "__main__":
    ENCODERS["clip"] = stand_in("clip")
    Encoder.on_disk = True
    paint_briefly()
    remember_work()
    preview_roughly()
    replace_the_tunnel()
    runpy.run_path("app.py", run_name="__main__")
