"""Has costly work done once in a run: real weights load once in a process, and all processes share answers."""

import hashlib
import os
import ssl
import threading
from dataclasses import replace
from functools import cache, partialmethod, wraps
from operator import itemgetter
from pathlib import Path

import torch
from PIL import Image
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from catfm.decoders.painter.layouts import Layout
from catfm.model import Model


class QuickLinear(TorchFunctionMode):
    """Runs float32 linear layers in oneDNN. On AMD processors with AVX-512, that is twice as fast as MKL."""

    usable = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"

    def __torch_function__(self, function, types, arguments=(), settings=None):
        if function is torch.nn.functional.linear and self.usable and not torch.is_autocast_enabled("cpu"):
            given, *parameters = arguments
            if given.is_cpu and given.dtype == torch.float32:
                return function(given.to_mkldnn(), *parameters, **settings or {}).to_dense()
        return function(*arguments, **settings or {})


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


def remember_work(assign=setattr):
    """Make the bundled mixtures separate each large batch once, and the painter look for each picture's faces once.

    Every new studio separates the same word lists, and most tests paint the same few photographs. Every HTTP client
    would also read the system's certificates anew, and PNG files need not be small.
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
    assign(Image.Image, "save", partialmethod(Image.Image.save, compress_level=1))
    assign(ssl, "create_default_context", cache(ssl.create_default_context))
