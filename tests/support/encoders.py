"""Stand-ins for the encoders, which answer from the starter's bundled vectors."""

from dataclasses import replace
from functools import cache

import numpy as np
import torch
from PIL import Image

from catfm.collection import Collection
from catfm.encoders import Encoder
from catfm.encoders.brushwork import SHAPES
from catfm.encoders.towers import ENCODERS, Towers
from tests.support.sharing import once

STAND_IN_SIDE = 16


def _small_pixels(picture):
    small = picture.convert("RGB").resize((STAND_IN_SIDE, STAND_IN_SIDE), Image.Resampling.BOX)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1) / 255


@cache
def _starter_pixels():
    starter = Collection.starter()
    pictures = map(starter.picture, range(len(starter)))
    return once(b"starter", lambda: torch.stack([_small_pixels(each).flatten() for each in pictures]))


@cache
def stand_in(name):
    """Return the spec of an instant replacement for "siglip" or "clip" that keeps the real one's name.

    The bundled models, maps and word lists therefore work with it. A starter picture gets the vector that the
    real encoder gave it. Any other picture gets that of the starter picture with the nearest pixels, moved by a
    random projection of the difference. Vectors of words, and brushwork, are arbitrary but repeatable.
    """
    generator = torch.Generator().manual_seed(0)
    known = _starter_pixels()
    vectors = Collection.starter().vectors(Encoder(name, torch.device("cpu"))).float()
    projection = 0.02 * torch.randn(known.shape[1], vectors.shape[1], generator=generator)
    letters = torch.randn(256, vectors.shape[1], generator=generator)
    patches = torch.randn(3 * STAND_IN_SIDE, SHAPES[name][1], generator=generator)

    def picture_tower(batch):
        flat = torch.nn.functional.adaptive_avg_pool2d(batch.cpu(), STAND_IN_SIDE).flatten(1)
        nearest = torch.cdist(flat, known).argmin(dim=1)
        return (vectors[nearest] + (flat - known[nearest]) @ projection).to(batch.device)

    def layered_tower(batch, layers):
        rows = batch.transpose(1, 2).flatten(2) @ patches.to(batch.device)
        return picture_tower(batch), [rows for _ in layers]

    def tokens(texts):
        return torch.tensor([list(text.encode()[:64].ljust(64)) for text in texts])

    def text_tower(batch):
        return letters[batch.cpu()].mean(dim=1)

    towers = Towers(_small_pixels, picture_tower, tokens, text_tower, layered_tower, SHAPES[name])
    return replace(ENCODERS[name], load=lambda source, device: towers)


def knowing_the_starter(spec):
    """Return SigLIP's `spec` changed so that a starter picture gets its bundled vector, without a pass."""

    def load(source, device):
        towers, starter = spec.load(source, device), Collection.starter()
        vectors = starter.vectors(Encoder("siglip", torch.device("cpu"))).float()

        def vector_of(pixels):
            small = torch.nn.functional.adaptive_avg_pool2d(pixels.cpu() / 2 + 0.5, STAND_IN_SIDE)
            row = int((_starter_pixels() - small.flatten()).norm(dim=1).argmin())
            is_known = not pixels.requires_grad and torch.equal(
                pixels.cpu(), towers.pixels(starter.picture(row))
            )
            return vectors[row].to(device) if is_known else towers.picture_tower(pixels[None])[0]

        return replace(towers, picture_tower=lambda batch: torch.stack(list(map(vector_of, batch))))

    return replace(spec, load=load)
