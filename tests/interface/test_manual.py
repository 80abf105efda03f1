"""Every example of the manual is run as it is written, and the reference is checked against the code."""

import inspect
import re
import shlex
import subprocess
from dataclasses import fields
from functools import cache, partialmethod
from pathlib import Path

import pytest
import torch
import typer
from PIL import Image

import catfm
from catfm import cli
from catfm.storage.formats import VERSIONS
from tests.support import tiny
from tests.support.manual import ROOT, blocks, executed, quoted, table
from tests.support.samples import picture_folder, starter
from tests.support.unclip import unclip_pipeline
from training import cli as training_cli
from training.settings import Data, Recipe

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
PROGRAMS = {"catfm": cli.app, "catfm-train": training_cli.app}
# These need the Hub, a browser or the test sets, and other tests have them. Here they are only parsed.
NOT_RUN = ("catfm app", "catfm push", "catfm deploy", "catfm convert", "catfm doctor")
# What keeps an example short. A later value of a flag overrides an earlier one.
BRIEFLY = {
    **dict.fromkeys(
        ("merge", "separate", "interpolate", "matrix", "compare", "redo"), "--size 64 --decoder preview"
    ),
    **{"fit": "--steps 2 --set batch=12", "ablate": "--steps 0 --seeds 1", "evaluate": "--no-text"},
}
pytestmark = pytest.mark.usefixtures("among_pictures")


@cache
def commands():
    def within(name, command):
        if not hasattr(command, "commands"):
            yield name, command
        for child, below in getattr(command, "commands", {}).items():
            yield from within(f"{name} {child}", below)

    return dict(each for name, app in PROGRAMS.items() for each in within(name, typer.main.get_command(app)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_link_leads_somewhere_and_every_command_parses(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (file or page.name)
        assert target.exists()
        headings = re.findall("^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    for line in re.findall("^catfm.*", "".join(blocks(page, "sh")), re.M):
        name, command = next(each for each in commands().items() if f"{line} ".startswith(f"{each[0]} "))
        command.make_context(name, shlex.split(line.removeprefix(name)))


@pytest.mark.parametrize("page", ["tutorial", "guides/painting", "guides/collections", "guides/training"])
def test_a_page_s_commands_run_in_order(page, stand_in_siglip, run):
    Path("assets").symlink_to(ROOT / "assets")
    picture_folder(Path("paintings")).joinpath("neon").rename("paintings/Monet")
    Path("holiday").mkdir()
    for subject in ("cat", "rocket", "temple"):
        Image.open(starter(subject)).resize((96, 96)).save(f"holiday/{subject}.jpg")
    for name, source in {"a.jpg": starter("coins", "neon"), "b.jpg": starter("cat", "mosaic")}.items():
        Image.open(source).save(name)
    Image.linear_gradient("L").resize(Image.open("photo.jpg").size).save("sky.png")
    for text in blocks(f"docs/{page}.md", "toml"):
        Path(text.split()[1]).write_text(text)
    for line in "".join(blocks(f"docs/{page}.md", "sh")).splitlines():
        if line.startswith(("mkdir", "cp")):
            subprocess.run(line, shell=True, check=True)
        elif line.startswith("catfm") and not line.startswith(NOT_RUN):
            code, _, errors = run(*shlex.split(f"{line} {BRIEFLY.get(line.split()[1], '')}"))
            assert code == 0, f"{line}: {errors}"
            assert all(
                Path(each).exists() or Path(f"{each}.json").exists()
                for each in re.findall(r" -o (\S+)", line)
            )


def test_the_library_s_examples(stand_in_siglip, capsys):
    start, again, _, scoring, vectors, _, _, steps = blocks("docs/guides/library.md", "python")
    assert start in (ROOT / "README.md").read_text("utf-8")
    executed(start + again)
    assert capsys.readouterr().out.count("oil-strokes") >= 2
    assert [max(Image.open(name).size) for name in ("merge.png", "again.png")] == [512, 256]
    assert len(executed(scoring)["rows"]) == len(Path("scores.csv").read_text().splitlines()) - 1 == 4
    assert executed(vectors)["path"].shape == (7, 768) and Path("bolder.png").is_file()
    assert max(executed(steps)["picture"].size) == 512


def test_the_style_loss_moves_a_picture_towards_the_style():
    losses = executed(blocks("docs/guides/library.md", "python")[2])["losses"]
    assert losses[-1] < 0.7 * losses[0]


@pytest.mark.parametrize(
    ("number", "make"), [(5, unclip_pipeline), (6, tiny.kandinsky)], ids=["unCLIP", "Kandinsky"]
)
def test_diffusers_pipelines_paint_from_a_merged_vector(number, make, tiny_clip, run, monkeypatch):
    (command,) = blocks("docs/guides/library.md", "sh")
    code = blocks("docs/guides/library.md", "python")[number]
    kind, pictures = type(pipeline := make()), []
    monkeypatch.setattr(kind, "from_pretrained", lambda name: pipeline)
    monkeypatch.setattr(
        kind, "__call__", partialmethod(kind.__call__, num_inference_steps=2, height=128, width=128)
    )
    for style in ("painting.jpg", "words:ink"):
        assert run(*shlex.split(command.replace("painting.jpg", style)), "--overwrite")[0] == 0
        torch.manual_seed(0)
        pictures.append(executed(code)["picture"].tobytes())
    assert pictures[0] != pictures[1]


def test_the_reference_has_each_command_s_arguments_and_flags():
    groups = {"options": {f"--{name.replace('_', '-')}" for name in catfm.Options.about()}}

    def flags(cell):
        words = re.findall(r"[a-z]+", re.sub(r"`.*?`|\[painting|\(.*?\)", "", cell))
        return set(quoted(cell)).union(*(groups.get(word, ()) for word in words))

    for name, cell in table("Commands"):
        groups[name] = flags(cell)
    real = {}
    for name, command in commands().items():
        arguments = [each.name.upper() for each in command.params if each.opts[0][0] != "-"]
        real[" ".join([name, *arguments])] = {
            each.opts[0] for each in command.params if each.opts[0][0] == "-"
        }
    assert {quoted(usage)[0]: flags(cell) | {"--allow-code"} for usage, cell in table("Commands", 1)} == real


def test_the_reference_has_each_function_s_signature():
    shown = [quoted(usage)[0] for usage, _ in table("Functions")]
    functions = [
        name for name in catfm.__all__ if name.islower() and name not in ("load", "unload", "allow_code")
    ]

    def usage(name):
        given = inspect.signature(getattr(catfm, name)).parameters.values()
        plain = (
            each.replace(annotation=each.empty) for each in given if each.kind is each.POSITIONAL_OR_KEYWORD
        )
        return f"{name}({', '.join(map(str, plain))})"

    assert sorted(shown) == sorted(map(usage, functions))


def test_the_reference_has_each_default():
    recipe = Recipe(data=(Data("starter"),))
    for rows, real in (
        (table("Painting options"), dict(catfm.Options())),
        (
            table("Recipes"),
            {f.name: getattr(recipe, f.name) for f in fields(Recipe)[1:]} | {"network": "compact"},
        ),
        (table("Recipes", 1), {f.name: f.default for f in fields(Data)[1:]}),
    ):
        assert sorted(name for names, *_ in rows for name in quoted(names)) == sorted(real)
        for names, defaults, _ in rows:
            assert ", ".join(str(real[name]) for name in quoted(names)).strip(", ") == defaults


def test_the_reference_has_each_format_and_variable():
    assert {
        name: int(version) for names, version, _ in table("Formats") for name in names.split(", ")
    } == VERSIONS
    source = "".join(path.read_text("utf-8") for path in (ROOT / "catfm").rglob("*.py"))
    listed = {name for names, _ in table("Formats", 1) for name in quoted(names)}
    assert set(re.findall(r"CATFM_[A-Z_]*[A-Z]\b", source)) <= listed
