"""Reads a style's file, which may come from anyone. Only what `Style.write` could have written is accepted."""

import io
from pathlib import Path
from typing import Annotated

from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from catfm.encoders.brushwork import BRUSHWORK, NUMBERS
from catfm.encoders.towers import ENCODERS
from catfm.errors import Damaged
from catfm.pictures.reading import read_picture
from catfm.storage.formats import read_tensors, reading

# A style keeps this many typical pictures at this size, and the vectors of `MOST_KEPT` pictures.
TYPICAL, SIDE, MOST_KEPT = 4, 768, 1000
MOST_BYTES = 50_000_000
# No encoder's vectors come near this length. Those of SigLIP and CLIP are about 20 long.
LONGEST_VECTOR = 10_000

Name = Annotated[str, Field(min_length=1, max_length=2000)]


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
