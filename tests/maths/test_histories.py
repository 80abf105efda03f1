"""Seeded random histories of a user's files, after each step of which the collection must match an obvious model."""

import os
import random
import shutil
from contextlib import closing
from itertools import count, islice

import pytest
import torch
from PIL import Image

from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.encoders import Encoder
from catfm.progress import complete
from catfm.requests import Index
from tests.support.samples import random_model


class World:
    """Two folders, of which `usb` is a drive. Each picture is one flat colour, whose red is its number.

    The model: in use are the real files that the collection can know of, and no picture is lost except by pruning.
    """

    def __init__(self, root, seed):
        self.root, self.chance, self.numbers, self.seen = root, random.Random(seed), count(1), set()
        self.plugged, self.away, self.done = True, {}, []
        for name in ("disk", "usb"):
            (root / name).mkdir()
            self.paint(root / name / "stays.png")  # A source that loses all its files counts as out of reach.
        (root / "usb" / ".mounted").touch()

    def paint(self, path):
        number = next(self.numbers)
        Image.new("RGB", (16, 16), (number, 0, 0)).save(path)
        os.utime(path, (number, number))

    def folders(self):
        return [self.root / name for name in ("disk", "usb")[: 1 + self.plugged]]

    def new_path(self):
        (folder := self.chance.choice(self.folders()) / self.chance.choice("ab")).mkdir(exist_ok=True)
        return folder / f"{self.chance.getrandbits(30)}.png"

    def files(self):
        return sorted(path for folder in self.folders() for path in folder.rglob("*.png") if path.exists())

    def step(self):
        action = self.chance.choice(
            ["add", "add", "edit", "move", "copy", "link", "hard link", "delete", "plug"]
        )
        files = [path for path in self.files() if path.stem != "stays" and not path.is_symlink()]
        self.done.append(action)
        if action == "plug":
            self.away = (
                {key: value for key, value in self.pictures().items() if "usb" in key} if self.plugged else {}
            )
            (self.root / ("usb" if self.plugged else "away")).rename(
                self.root / ("away" if self.plugged else "usb")
            )
            self.plugged = not self.plugged
        elif action == "add" or not files:
            self.paint(self.new_path())
        elif action == "edit":
            (path := self.chance.choice(files)).unlink()
            self.paint(path)
        elif action == "delete":
            self.chance.choice(files).unlink()
        else:
            old = self.chance.choice(files)
            new = old.with_name(self.new_path().name) if "link" in action else self.new_path()
            {"move": move, "copy": shutil.copy, "link": os.symlink, "hard link": os.link}[action](old, new)
        for path in (
            path for folder in self.folders() for path in folder.rglob("*.png") if not path.exists()
        ):
            path.unlink()

    def pictures(self):
        """Return the number of each real file, by its folder and inode."""
        return {
            f"{path.relative_to(self.root).parts[0]} {path.stat().st_ino}": red(path) for path in self.files()
        }


def move(old, new):
    """Move a file as a system does, which between two drives is to copy and delete it."""
    if old.parents[1] == new.parents[1]:
        old.rename(new)
    else:
        shutil.copy2(old, new)
        old.unlink()


def red(path):
    return Image.open(path).convert("RGB").getpixel((0, 0))[0]


def numbers(collection):
    return sorted(round(255 * float(vector[0])) for vector in collection.stored_vectors)


@pytest.mark.parametrize("seed", [0, 3, 6, 8])
def test_no_history_loses_or_doubles_a_picture(tmp_path, monkeypatch, tiny_clip, seed):
    ismount, world, model = os.path.ismount, World(tmp_path, seed), random_model()
    monkeypatch.setattr(os.path, "ismount", lambda path: os.path.exists(f"{path}/.mounted") or ismount(path))
    monkeypatch.setattr(
        Encoder, "pixels", lambda self, picture: torch.full((768,), picture.getpixel((0, 0))[0] / 255)
    )
    monkeypatch.setattr(Encoder, "embed_prepared", lambda self, pixels, quick: torch.stack(pixels))
    monkeypatch.setattr("catfm.collection.indexing.prepare_views", lambda *_: iter(()))

    def indexing(source, name="own", **settings):
        return index_source(Index(source=source and str(source), **settings), tmp_path / name, model)

    for folder in world.folders():
        complete(indexing(folder))
    for _ in range(30):
        world.step()
        with closing(indexing(None)) as killed:
            list(islice(killed, world.chance.randrange(8)))
        prune = world.plugged and world.chance.random() < 0.15
        own = complete(indexing(None, prune=prune)).collection
        expected = sorted((world.pictures() | world.away).values())
        assert numbers(own) == expected, " ".join(world.done)
        assert all(
            red(item.path) == round(255 * float(z[0]))
            for item, z in zip(own.items, own.stored_vectors, strict=True)
            if os.path.exists(item.path)
        )
        assert not any(os.path.islink(item.path) for item in own.items)
        world.seen = set(expected) if prune else world.seen | set(expected)
        shutil.copytree(own.folder, copy := tmp_path / "copy", dirs_exist_ok=True)
        assert set(numbers(complete(indexing(None, "copy", restore=True)).collection)) == world.seen
        shutil.rmtree(copy)
        if world.chance.random() < 0.4:
            joined = complete(indexing(own.folder, "joined"))
            assert (numbers(Collection(joined.collection.folder)), joined.new) == (expected, 0)
