"""Embeds queries as a collection embeds its pictures: with their brushwork, and without borders if it trims."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PIL import Image

from catfm.encoders.brushwork import parted, with_brushwork
from catfm.encoders.encoder import WIDE
from catfm.model import Model
from catfm.model.inputs import TRIMMED, EmbeddedInput, Input, InputCache, fingerprint_of
from catfm.pictures.borders import inside_borders

# What `TRIMMED` is set to in a picture that lost its borders here.
AS_QUERY = "as a query"


class Queries(InputCache):
    """The recent queries to one collection. `take` also accepts inputs that were embedded whole."""

    def __init__(self, model: Model, trim: bool) -> None:
        super().__init__(model)
        self.trim = trim

    def take(self, inputs: Sequence[Input]) -> list[EmbeddedInput]:
        return [self._without_borders(each) if self.trim else each for each in super().take(inputs)]

    def _of_picture(self, picture: Image.Image) -> EmbeddedInput:
        return self._seen(_cropped(picture) if self.trim else picture)

    def _seen(self, picture: Image.Image) -> EmbeddedInput:
        """Embed a picture. One pass of the encoder gives both its vector and its brushwork."""
        encoder = self.model.encoder
        if encoder.spec.crops and max(picture.size) > WIDE * min(picture.size):
            # The mean over a wide picture's squares is scaled to the length of the vectors alone.
            return super()._of_picture(picture)
        vector, brushwork = parted(encoder, with_brushwork(encoder).embed_whole(picture)[None])
        beside = {name: rows[0] for name, rows in brushwork.items()}
        return EmbeddedInput("", vector[0], picture, beside=beside)

    def _without_borders(self, source: EmbeddedInput) -> EmbeddedInput:
        """Return a query without its frame or borders, and with a note, or the query itself if it has none."""
        if not source.picture:
            return source
        if source.members:
            return self._style_without_borders(source)
        if (part := _cropped(source.picture)) is not source.picture:
            made = self._remembered(fingerprint_of(part), lambda: self._seen(part))
            source = replace(source, vector=made.vector, picture=part, beside=made.beside)
        note = f"A frame or border around {source.name} was left out, as it is for the collection's pictures."
        if part.info.get(TRIMMED) != AS_QUERY or note in source.notes:
            return source
        return replace(source, notes=(*source.notes, note))

    def _style_without_borders(self, style: EmbeddedInput) -> EmbeddedInput:
        """Trim a style's typical pictures, which are all that it holds, and move its means as far as theirs move."""
        members = tuple(map(self._without_borders, style.members))
        pairs = [pair for pair in zip(style.members, members, strict=True) if pair[0] is not pair[1]]
        if not pairs:
            return style
        vector = style.vector
        beside = dict(style.beside)
        for old, new in pairs:
            whole = old.picture
            assert whole
            vector = vector + (new.vector - old.vector) / len(members)
            before = self._remembered((AS_QUERY, fingerprint_of(whole)), partial(self._seen, whole)).beside
            for name in beside.keys() & before.keys() & new.beside.keys():
                beside[name] = beside[name] + (new.beside[name] - before[name]) / len(members)
        note = (
            f"Borders were left out of {len(pairs)} of the {len(members)} typical pictures of {style.name}."
        )
        style = replace(style, vector=vector, beside=beside, notes=(*style.notes, note))
        return replace(style, picture=members[0].picture, members=members)


def _cropped(picture: Image.Image) -> Image.Image:
    """Return the part of a picture inside its borders, or the picture itself if it has none or was trimmed before."""
    if picture.info.get(TRIMMED) or (box := inside_borders(picture)) == (0, 0, *picture.size):
        return picture
    part = picture.crop(box)
    part.info = picture.info | {TRIMMED: AS_QUERY}
    return part
