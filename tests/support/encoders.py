"""Ways to spend less time in the encoders: share a real one and remember its answers, or replace it."""

import hashlib
from dataclasses import replace
from functools import cache, wraps
from operator import itemgetter

import numpy as np
import torch
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from catfm.collection import Collection
from catfm.decoders.painter.layouts import Layout
from catfm.encoders import Encoder
from catfm.encoders.brushwork import SHAPES
from catfm.encoders.towers import ENCODERS, Towers
from catfm.model import Model

STAND_IN_SIDE = 16


class QuickLinear(TorchFunctionMode):
    """Runs float32 linear layers in oneDNN. On AMD processors with AVX-512, that is twice as fast as MKL."""

    usable = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"

    def __torch_function__(self, function, types, arguments=(), settings=None):
        if function is torch.nn.functional.linear and self.usable and not torch.is_autocast_enabled("cpu"):
            given, *parameters = arguments
            if given.is_cpu and given.dtype == torch.float32:
                return function(given.to_mkldnn(), *parameters, **settings or {}).to_dense()
        return function(*arguments, **settings or {})


def remembering(tower):
    """Return a tower that computes each distinct picture or text once.

    A call that needs gradients, or runs on a GPU, is computed every time.
    """
    known = {}

    def compute(batch, *layers):
        with QuickLinear():
            return tower(batch, *layers)

    @wraps(tower)
    def call(batch, *layers):
        if torch.is_grad_enabled() or batch.device.type != "cpu":
            return compute(batch, *layers)
        settings = repr(layers), torch.is_autocast_enabled("cpu")
        keys = [(hashlib.sha1(row.contiguous().numpy()).digest(), settings) for row in batch]
        new = {key: row for key, row in zip(keys, batch, strict=True) if key not in known}
        if new:
            answers = compute(torch.stack(list(new.values())), *layers)
            for number, key in enumerate(new):
                known[key] = tree_map(itemgetter(number), answers)
        return tree_map(lambda *rows: torch.stack(rows), *(known[key] for key in keys))

    return call


def shared(spec):
    """Return `spec` changed so that its real weights load once, and its towers remember their answers."""

    @cache
    def load_real(device):
        towers = spec.load(spec.repository, device)
        return replace(
            towers,
            picture_tower=remembering(towers.picture_tower),
            text_tower=towers.text_tower and remembering(towers.text_tower),
            layered_tower=towers.layered_tower and remembering(towers.layered_tower),
        )

    def load(source, device):
        return load_real(device) if source == spec.repository else spec.load(source, device)

    return replace(spec, load=load)


def _small_pixels(picture):
    small = picture.convert("RGB").resize((STAND_IN_SIDE, STAND_IN_SIDE), Image.Resampling.BOX)
    return torch.from_numpy(np.array(small)).permute(2, 0, 1) / 255


@cache
def _starter_pixels():
    starter = Collection.starter()
    return torch.stack([_small_pixels(starter.picture(row)).flatten() for row in range(len(starter))])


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


def remember_work(assign=setattr):
    """Make the bundled mixtures separate each large batch once, and the painter look for each picture's faces once.

    Every new studio separates the same word lists, and most tests paint the same few photographs.
    """
    separate, known = Model.separate, {}

    def remembered(model, z, steps=1):
        is_plain = isinstance(z, torch.Tensor) and z.is_cpu and not z.requires_grad and z.numel() > 50_000
        if not (is_plain and model.name in ("siglip", "clip") and model.device.type == "cpu"):
            return separate(model, z, steps)
        key = model.fingerprint, steps, hashlib.sha1(z.float().contiguous().numpy()).digest()
        if key not in known:
            known[key] = separate(model, z, steps)
        return tuple(half.clone() for half in known[key])

    def faces(layout, find=Layout.faces.func):
        if (key := (layout.picture.size, hashlib.sha1(layout.picture.tobytes()).digest())) not in known:
            known[key] = find(layout)
        return known[key]

    assign(Model, "separate", remembered)
    assign(Layout, "faces", property(faces))
