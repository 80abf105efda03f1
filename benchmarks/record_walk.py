"""python -m benchmarks.record_walk records docs/pictures/walk.webp from the real page, on the starter collection.

The pointer waits for each draft, so the animation does not depend on the computer's speed.
"""

import io
from itertools import pairwise

import numpy as np
from PIL import Image

from benchmarks.map import CHART, browsing, open_map
from benchmarks.timing import scratch_home
from tests.support.serving import ROOT

STOPS = ("pencil", "halftone pop art", "pointillism", "swirling impasto", "woodcut", "neon", "stained glass")
STEPS, STEP_MS, PAUSE_MS = 5, 200, 800
PLACE_OF = f"""name => {{
  const chart = {CHART}, box = chart.plot.getBoundingClientRect();
  const spot = chart.tiles.concat(chart.pictures).find(spot => spot.name === name);
  return [box.left + spot.left, box.top + spot.top];
}}"""
# These leave only the map, the draft and its pictures, and give the draft more room.
FRAMING = """#map-side, #walk form, #map-about-stage, #map .tip { display: none !important; }
#map-tab > #walk-side { flex-grow: 5 !important; }
#map .plot { height: 470px !important; }
#walk-side .frame { height: 320px !important; }"""

if __name__ == "__main__":
    with scratch_home(), browsing() as page:
        page.set_viewport_size({"width": 1140, "height": 800})
        page.add_style_tag(content=FRAMING)
        open_map(page)
        page.wait_for_selector("#map .plot[aria-busy=false]")
        places = [page.evaluate(PLACE_OF, name) for name in (*STOPS, STOPS[0])]
        tab = page.locator("#map-tab").bounding_box()
        assert tab
        page.mouse.move(*places[1])
        page.mouse.down()
        frames = []
        for leg in pairwise(places):
            for place in np.linspace(*leg, STEPS, endpoint=False).tolist():
                page.mouse.move(*place)
                page.wait_for_timeout(100)
                page.wait_for_selector("#walk [aria-busy=false]")
                page.wait_for_function(
                    "[...document.querySelectorAll('#walk img')].every(img => img.complete)"
                )
                clip = {"x": tab["x"] - 6, "y": tab["y"] - 6, "width": tab["width"] + 12, "height": 512}
                frames.append(Image.open(io.BytesIO(page.screenshot(clip=clip))))  # type: ignore[arg-type]
    durations = [STEP_MS if number % STEPS else PAUSE_MS for number in range(len(frames))]
    path = ROOT / "docs" / "pictures" / "walk.webp"
    frames[0].save(
        path,
        save_all=True,
        append_images=frames[1:],
        duration=durations,
        quality=70,
        method=6,
        minimize_size=True,
    )
    print(f"{path}: {len(frames)} frames, {path.stat().st_size / 1e6:.2f} MB")
