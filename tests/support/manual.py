"""Reads the examples and the tables of the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


def table(heading, number=0):
    """Return the cells of one of the tables that follow a heading of the reference."""
    found = re.findall(r"^\|---.*\n((?:\|.*\n)+)", REFERENCE.partition(f"# {heading}\n")[2], re.M)[number]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in found.splitlines()]


def quoted(cell):
    return re.findall("`([^`]+)`", cell)


def executed(code):
    exec(code, names := {})
    return names
