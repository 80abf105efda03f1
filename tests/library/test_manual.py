"""The examples of docs/library.md and of the README, run as they are written."""

import re
import shlex
from functools import partialmethod
from pathlib import Path

import pytest
import torch
from PIL import Image

from benchmarks.harness.unclip import unclip_pipeline
from tests.support import tiny

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/library.md").read_text("utf-8"), re.S)
START, LOSS, SCORING, VECTORS, COMMAND, UNCLIP, KANDINSKY, STEPS = BLOCKS
pytestmark = pytest.mark.slow


def executed(code):
    exec(code, names := {})
    return names


def test_the_five_lines(stand_in_siglip, capsys):
    assert START in (ROOT / "README.md").read_text("utf-8")
    executed(START)
    assert capsys.readouterr().out.count("oil-strokes") >= 2
    assert max(Image.open("merge.png").size) == 512


def test_the_style_loss_moves_a_picture_towards_the_style():
    losses = executed(LOSS)["losses"]
    assert losses[-1] < 0.7 * losses[0]


def test_the_other_examples(stand_in_siglip):
    assert len(executed(SCORING)["rows"]) == len(Path("scores.csv").read_text().splitlines()) - 1 == 4
    assert executed(VECTORS)["path"].shape == (7, 768) and Path("bolder.png").is_file()
    assert max(executed(STEPS)["picture"].size) == 512


@pytest.mark.parametrize(
    ("code", "make"), [(UNCLIP, unclip_pipeline), (KANDINSKY, tiny.kandinsky)], ids=["unCLIP", "Kandinsky"]
)
def test_diffusers_pipelines_paint_from_a_merged_vector(code, make, tiny_clip, run, monkeypatch):
    pipeline = make()
    kind = type(pipeline)
    monkeypatch.setattr(kind, "from_pretrained", lambda name: pipeline)
    monkeypatch.setattr(
        kind, "__call__", partialmethod(kind.__call__, num_inference_steps=2, height=128, width=128)
    )
    pictures = []
    for style in ("painting.jpg", "painting.jpg", "words:ink"):
        assert run(*shlex.split(COMMAND.replace("painting.jpg", style)), "--overwrite")[0] == 0
        torch.manual_seed(0)
        pictures.append(executed(code)["picture"].tobytes())
    assert pictures[0] == pictures[1] != pictures[2]
