"""Ways to spend less time in the encoders: share a real one and remember its answers, or replace it."""

import hashlib
import os
import ssl
import threading
from dataclasses import replace
from functools import cache, wraps
from operator import itemgetter
from pathlib import Path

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


def remembering(tower, name):
    """Return a tower that computes each distinct picture or text once in a run, whichever process asks for it.

    A call that needs gradients, or runs on a GPU, is computed every time.
    """

    def compute(batch, *layers):
        with QuickLinear():
            return tower(batch, *layers)

    @wraps(tower)
    def call(batch, *layers):
        if torch.is_grad_enabled() or batch.device.type != "cpu":
            return compute(batch, *layers)
        settings = repr((name, layers, torch.is_autocast_enabled("cpu"))).encode()
        files = [_answer_to(settings + row.contiguous().numpy().tobytes()) for row in batch]
        new = {file: row for file, row in zip(files, batch, strict=True) if not file.exists()}
        if new:
            answers = compute(torch.stack(list(new.values())), *layers)
            for number, file in enumerate(new):
                _keep(tree_map(torch.clone, tree_map(itemgetter(number), answers)), file)
        return tree_map(lambda *rows: torch.stack(rows), *map(torch.load, files))

    return call


def _answer_to(question):
    """Return the file for the answer to some bytes, in the folder that conftest.py makes anew for each run."""
    return Path(os.environ["CATFM_TEST_ANSWERS"], hashlib.sha1(question).hexdigest())


def _keep(answer, file):
    torch.save(answer, draft := file.with_suffix(f".{threading.get_native_id()}"))
    draft.replace(file)


def once(question, compute):
    """Return the tensors that `compute` makes, unless a process of this run has answered the same bytes before."""
    if not (file := _answer_to(question)).exists():
        _keep(compute(), file)
    return torch.load(file)


def shared(spec):
    """Return `spec` changed so that its real weights load once, and its towers remember their answers."""

    @cache
    def load_real(device):
        towers = spec.load(spec.repository, device)
        names = [name for name in ("picture_tower", "text_tower", "layered_tower") if getattr(towers, name)]
        return replace(
            towers, **{name: remembering(getattr(towers, name), spec.title + name) for name in names}
        )

    def load(source, device):
        return load_real(device) if source == spec.repository else spec.load(source, device)

    return replace(spec, load=load)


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


def remember_work(assign=setattr):
    """Make the bundled mixtures separate each large batch once, and the painter look for each picture's faces once.

    Every new studio separates the same word lists, and most tests paint the same few photographs. Every HTTP client
    would also read the system's certificates anew.
    """
    separate = Model.separate

    def remembered(model, z, steps=1):
        is_plain = isinstance(z, torch.Tensor) and z.is_cpu and not z.requires_grad and z.numel() > 50_000
        if not (is_plain and model.name in ("siglip", "clip") and model.device.type in ("cpu", "pretend")):
            return separate(model, z, steps)
        question = f"{model.fingerprint} {steps}".encode() + z.float().contiguous().numpy().tobytes()
        return once(question, lambda: separate(model, z, steps))

    def faces(layout, find=Layout.faces.func):
        question = str(layout.picture.size).encode() + layout.picture.tobytes()
        return once(question, lambda: torch.from_numpy(find(layout))).numpy()

    assign(Model, "separate", remembered)
    assign(Layout, "faces", property(faces))
    assign(ssl, "create_default_context", cache(ssl.create_default_context))
