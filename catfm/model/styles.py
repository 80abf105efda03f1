"""A style of many pictures, and the one file that it is saved as.

The file may come from anyone, so only what `Style.write` could have written is accepted.
"""

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import torch
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.brushwork import BRUSHWORK, NUMBERS, parted, with_brushwork
from catfm.encoders.bulk import embed_files
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError, Damaged, printable
from catfm.limits import STYLE_PREFIX
from catfm.model.model import Model
from catfm.pictures.folders import Entry
from catfm.pictures.labels import tidy
from catfm.pictures.reading import read_picture
from catfm.progress import Work
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors, reading, write_tensors
from catfm.storage.locations import cache, expand
from catfm.storage.user_data import check_name, user_data

# A style keeps this many typical pictures at this size, and the vectors of `MOST_KEPT` pictures.
TYPICAL, SIDE, MOST_KEPT = 4, 768, 1000
MOST_BYTES = 50_000_000
# No encoder's vectors come near this length. Those of SigLIP and CLIP are about 20 long.
LONGEST_VECTOR = 10_000

Name = Annotated[str, Field(min_length=1, max_length=2000)]

SUFFIX = ".catfm-style"
# A typical picture is passed over if its raw cosine to another is above this.
TOO_ALIKE = 0.95


class Share(BaseModel):
    manner: Annotated[str, Field(max_length=200)]
    weight: Annotated[float, Field(gt=0, le=1)]


class Header(BaseModel):
    model_config = ConfigDict(strict=True)

    encoder: Name
    identity: Name
    count: Annotated[int, Field(ge=1, le=10**9)]
    names: Annotated[list[Name], Field(min_length=1, max_length=MOST_KEPT)]
    shares: list[Share] = []  # Since version 2.


def read_style(path: Path) -> tuple[Header, Tensor, Tensor, tuple[Image.Image, ...], dict[str, Tensor]]:
    """Return a style's header, mean vector, vectors, typical pictures and brushwork."""
    try:
        with reading(path):
            if path.stat().st_size > MOST_BYTES:
                raise ValueError(f"it is over {MOST_BYTES // 10**6} MB")
            tensors, stored = read_tensors(path, "style", None)
            header = _header(stored)
            vector, vectors = tensors["vector"].float(), tensors["vectors"].float()
            brushwork = {}
            if (key := header.encoder + BRUSHWORK) in tensors:
                brushwork[key] = tensors[key].float().view(len(header.names), NUMBERS)
            names = (f"picture {number}" for number in range(TYPICAL))
            pictures = tuple(_picture(tensors[name]) for name in names if name in tensors)
            dim = ENCODERS[header.identity].dim if header.identity in ENCODERS else vector.numel()
            shapes_fit = vector.shape == (dim,) and vectors.shape == (len(header.names), dim)
            shapes_fit &= len(header.shares) in (0, len(pictures))
            if not shapes_fit or not 0 < len(pictures) <= len(header.names) <= header.count:
                raise ValueError("its parts do not fit together")
            shortest, longest = vectors.norm(dim=1).aminmax()
            plausible = 0 < shortest <= longest < LONGEST_VECTOR and 0 < vector.norm() < 2 * longest
            if not plausible or not all(rows.norm(dim=1).max() < 1.1 for rows in brushwork.values()):
                raise ValueError("it holds numbers that no picture gives")
            return header, vector, vectors, pictures, brushwork
    except Damaged as error:
        reason = str(error).removesuffix("Restore it or make it again.")
        raise Damaged(f"{reason}Save the style again, or ask for another copy.") from error


def _header(stored: object) -> Header:
    try:
        return Header.model_validate(stored)
    except ValidationError as error:
        raise ValueError(f"its field {error.errors()[0]['loc'][0]!r} is not valid") from error


def _picture(data: Tensor) -> Image.Image:
    """Decode a typical picture. Its size is checked first, since a few bytes of WebP can fill gigabytes."""
    file = data.numpy().tobytes()
    if max(_webp_size(file)) > SIDE:
        raise ValueError(f"it holds a picture of more than {SIDE} px")
    picture = Image.open(io.BytesIO(file), formats=["WEBP"])
    picture.load()  # An error here names the style's file, which `read_picture` does not know.
    return read_picture(picture)


def _webp_size(file: bytes) -> tuple[int, int]:
    """Read the size of the plain lossy WebP that we write. Pillow's reader allocates the canvas as it opens."""
    if file[12:16] != b"VP8 ":
        raise ValueError("it holds a picture in another format than ours")
    return int.from_bytes(file[26:28], "little") % 2**14, int.from_bytes(file[28:30], "little") % 2**14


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
