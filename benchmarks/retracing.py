"""Measures what retracing adds to the scorecard, on the test sets that CATFM_CHECK names."""

import os
from pathlib import Path
from unittest.mock import patch

import catfm
from benchmarks.timing import Figure, Figures
from catfm.progress import complete
from training.evaluation.scorecard import read_sets, scorecard


def measure() -> Figures:
    folder = Path(os.environ.get("CATFM_CHECK", "../shared/data/check"))
    for name in ("siglip", "clip"):
        model = catfm.load(name)
        sets = complete(read_sets(folder, model.encoder))
        for steps in (4, 16):
            kept = scorecard(model, sets, steps)["mean"]
            with patch.object(type(model.network), "retrace", lambda self, middle, e, t: (middle, 0 * t)):
                dropped = scorecard(model, sets, steps)["mean"]
            yield Figure(
                f"Mean of `{name}` at {steps} steps", f"{kept:.1f}", f"{dropped:.1f} without retracing"
            )
