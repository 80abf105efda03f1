"""A style of many pictures, and the one file that it is saved as."""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.brushwork import parted, with_brushwork
from catfm.encoders.bulk import embed_files
from catfm.errors import CatfmError, printable
from catfm.limits import STYLE_PREFIX
from catfm.model.model import Model
from catfm.model.style_file import MOST_KEPT, SIDE, TYPICAL, read_style
from catfm.pictures.folders import Entry
from catfm.pictures.labels import tidy
from catfm.pictures.reading import read_picture
from catfm.progress import Work
from catfm.storage.derived import digest
from catfm.storage.formats import write_tensors
from catfm.storage.locations import cache, expand
from catfm.storage.names import check_name
from catfm.storage.user_data import user_data

SUFFIX = ".catfm-style"
# A typical picture is passed over if its raw cosine to another is above this.
TOO_ALIKE = 0.95


@dataclass(frozen=True)
class Style:
    """A style that was learned from many pictures.

    `vector` (d,) is the mean raw vector of `count` pictures, so it serves every model with the same encoder.
    `names` and `vectors` describe up to `MOST_KEPT` of them, starting with the typical `pictures`. `beside` holds
    their brushwork, under its `Brush`'s name. A style from the map has `shares`: for each of its pictures, the key of
    the atlas's manner whose swatch that is, or "", and its weight.
    """

    encoder: str
    identity: str
    count: int
    vector: Tensor
    names: tuple[str, ...]
    vectors: Tensor
    pictures: tuple[Image.Image, ...]
    beside: Mapping[str, Tensor] = field(default_factory=dict)
    shares: tuple[tuple[str, float], ...] = ()

    @classmethod
    def of(cls, model: Model, entries: Sequence[Entry]) -> Work["Style"]:
        """Learn the style that the pictures share. If the only entry is a style file, return that style."""
        if files := list(filter(None, (style_file(entry.path) for entry in entries))):
            if len(entries) > 1:
                raise CatfmError(
                    "A saved style cannot be joined with other sources. Use the pictures themselves."
                )
            return cls.read(files[0])
        journal = cache() / "embedded" / digest(str(entries[0].path.absolute().parent))
        done = yield from embed_files(with_brushwork(model.encoder), entries, journal)
        yield from done.told()
        kept = torch.linspace(0, len(done.entries) - 1, min(MOST_KEPT, len(done.entries))).round().long()
        vectors, brushwork = parted(model.encoder, done.vectors[kept].float())
        typical = _typical(model, vectors)
        order = typical + sorted(set(range(len(kept))) - set(typical))
        paths = [done.entries[row].path for row in kept[order]]
        pictures = tuple(read_picture(path, SIDE) for path in paths[: len(typical)])
        for picture in pictures:
            picture.thumbnail((SIDE, SIDE))
        names = tuple(printable(path.name) for path in paths)
        mean = parted(model.encoder, done.vectors)[0].mean(dim=0, dtype=torch.float32)
        return cls(
            model.encoder.name,
            model.encoder.identity,
            len(done.entries),
            mean,
            names,
            vectors[order],
            pictures,
            {name: rows[order] for name, rows in brushwork.items()},
        )

    @classmethod
    def read(cls, path: Path) -> "Style":
        """Read a style's file. One that `write` could not have made is refused as damaged."""
        header, vector, vectors, pictures, brushwork = read_style(path)
        names = tuple(map(printable, header.names))
        shares = tuple((each.manner, each.weight) for each in header.shares)
        return cls(
            header.encoder, header.identity, header.count, vector, names, vectors, pictures, brushwork, shares
        )

    def write(self, path: Path) -> Path:
        tensors = {"vector": self.vector, "vectors": self.vectors.half()}
        tensors |= {name: rows.half() for name, rows in self.beside.items()}
        for number, picture in enumerate(self.pictures):
            small = read_picture(picture)
            small.thumbnail((SIDE, SIDE))
            small.save(file := io.BytesIO(), "WEBP", quality=90)
            tensors[f"picture {number}"] = torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)
        about = {"identity": _shareable(self.identity), "count": self.count, "names": self.names}
        shares = [{"manner": key, "weight": weight} for key, weight in self.shares]
        write_tensors(path, "style", self.encoder, tensors, **about, shares=shares)
        return path

    def suits(self, encoder: Encoder) -> bool:
        """Return whether the style's vectors were made by this encoder."""
        return (
            _shareable(self.identity) == _shareable(encoder.identity) and len(self.vector) == encoder.spec.dim
        )

    def seen_by(self, encoder: Encoder) -> "Style":
        """Return the style in `encoder`'s space. For another encoder, only the typical pictures can be embedded."""
        if self.suits(encoder):
            return self
        vectors, brushwork = parted(encoder, with_brushwork(encoder).embed(self.pictures))
        style = replace(self, encoder=encoder.name, identity=encoder.identity, vector=vectors.mean(dim=0))
        return replace(style, names=self.names[: len(vectors)], vectors=vectors, beside=brushwork)

    def loss(self, name: str, used: int) -> tuple[str, ...]:
        """Return a note if only `used` of the style's pictures can be used, and otherwise no notes."""
        if used >= self.count:
            return ()
        return (
            f"{name} was saved with {self.encoder}. Here only {used:,} of its {self.count:,} pictures can be used.",
        )


def _shareable(identity: str) -> str:
    """Return an encoder's identity with any local folder hashed, since a style file may be sent to others."""
    return f"local-{digest(identity)}" if ":" in identity else identity


def _typical(model: Model, vectors: Tensor) -> list[int]:
    """Return the rows that are closest to the mean style, skipping near-duplicates of those already chosen."""
    styles, units = normalize(model.separate(vectors)[1]), normalize(vectors)
    chosen: list[int] = []
    for row in (styles @ styles.mean(dim=0)).argsort(descending=True, stable=True).tolist():
        if len(chosen) < TYPICAL and not (units[chosen] @ units[row] > TOO_ALIKE).any():
            chosen.append(row)
    return chosen


def saved_styles() -> dict[str, Path]:
    """Return the files of the user's saved styles, by name."""
    return {tidy(path.stem): path for path in sorted(user_data("styles").glob(f"*{SUFFIX}"))}


def bare_name(name: str) -> str:
    return tidy(name.removeprefix(STYLE_PREFIX))


def place_for(name: str) -> Path:
    """Return where the style of that name is, or would be. The exact name comes first, then one in another case."""
    name = bare_name(name)
    saved = saved_styles()
    alike = [path for known, path in saved.items() if known.casefold() == name.casefold()]
    if alike:
        return saved.get(name, alike[0])
    check_name(name, "style")
    return user_data("styles") / f"{name}{SUFFIX}"


def saved_style(name: str) -> Path:
    """Return the file of a saved style, which must exist."""
    if not (path := place_for(name)).is_file():
        known = (
            f"There are {', '.join(saved_styles())}." if saved_styles() else "Make one with: catfm style save"
        )
        raise CatfmError(f"There is no saved style {path.stem!r}. {known}")
    return path


def exactly_named(name: str) -> Path:
    """Return the file of a style that is to be deleted or replaced. For that, the name's case must be right too."""
    if (known := tidy((path := saved_style(name)).stem)) != bare_name(name):
        raise CatfmError(
            f"The saved style is {known!r}, not {bare_name(name)!r}. If you mean it, spell it so."
        )
    return path


def style_file(given: object) -> Path | None:
    """Return the file that `style:NAME` or a style file's path stands for, or None for any other input.

    A path that exists takes precedence over a name.
    """
    if not isinstance(given, str | os.PathLike):
        return None
    if os.fspath(given).startswith(STYLE_PREFIX) and not os.path.exists(given):
        return saved_style(os.fspath(given))
    return path if (path := expand(given)).suffix.lower() == SUFFIX else None


def style_name(path: Path) -> str:
    """Return the name to show for a style file: `style:NAME` if it is a saved style, and otherwise its file name."""
    return STYLE_PREFIX + tidy(path.stem) if path in saved_styles().values() else printable(path.name)
