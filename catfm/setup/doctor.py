"""Checking that this computer has what each model needs, and that encoder and decoder match."""

import platform
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from catfm import __version__
from catfm.actions import Studio
from catfm.collection import Collection
from catfm.decoders.protocol import Target
from catfm.decoders.unclip import download_gb, unclip_on_disk
from catfm.devices import fallback_notice
from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.model import scflow
from catfm.model.loading import load, named_models, read_config
from catfm.progress import Work, complete
from catfm.requests import Options
from catfm.storage import hub
from catfm.storage.locations import cache, data_folder

# Two of the starter pictures that have nothing in common, as (content, style).
PROBES = (("cat", "photograph"), ("rocket", "woodcut"))
# A decoder that ignores its vector has no lead at all.
LEAST_LEAD = 0.05


@dataclass(frozen=True)
class RoundTrip:
    """The result of decoding vectors and embedding the pictures again.

    `fidelity` is the mean cosine to the vectors that were decoded, and `unrelated` is that to another picture's
    vector.
    """

    decoder: str
    fidelity: float
    unrelated: float
    seconds: float

    @property
    def passed(self) -> bool:
        return self.fidelity - self.unrelated >= LEAST_LEAD

    def __str__(self) -> str:
        verdict = "encoder and decoder match" if self.passed else "ENCODER AND DECODER DO NOT MATCH"
        return (
            f"fidelity {self.fidelity:.2f}, unrelated picture {self.unrelated:.2f}: {verdict} "
            f"({self.decoder}, {self.seconds:.1f} s a picture)"
        )


def round_trip(studio: Studio, options: Options | None = None) -> RoundTrip:
    """Encode two pictures, decode their vectors alone, and measure the results against those vectors."""
    return complete(round_trip_steps(studio, options))


def round_trip_steps(studio: Studio, options: Options | None = None) -> Work[RoundTrip]:
    options = options or Options()
    starter = Collection.starter()
    labels = [(item.labels["content"], item.labels["style"]) for item in starter.items]
    sources = studio.inputs.take([starter.thumbnail(labels.index(probe)) for probe in PROBES])
    # Not the painter, which would optimise the very test. The preview gets each vector's subject, and not its style.
    decoder = studio.unclip or studio.preview
    plain = studio.inputs.take(
        [starter.thumbnail(labels.index((content, "photograph"))) for content, _ in PROBES]
    )
    targets = [
        Target("Probe", each.vector, "picture", (layout,))
        for each, layout in zip(sources, plain, strict=True)
    ]
    if studio.unclip:
        studio.unclip.load()
    began = time.monotonic()
    made = []
    for step in decoder.render(targets, options):
        made += [step.finished.picture] if step.finished else []
        yield step
    results = torch.stack(list(map(studio.model.encoder.embed_whole, made)))
    originals = torch.stack([source.vector for source in sources])
    own = float(torch.cosine_similarity(results, originals).mean())
    other = float(torch.cosine_similarity(results, originals.flip(0)).mean())
    return RoundTrip(decoder.name, own, other, (time.monotonic() - began) / len(sources))


def device_name(device: torch.device) -> str:
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return f"{card.name}, {card.total_memory / 2**30:.0f} GB"
    return "Apple GPU" if device.type == "mps" else f"CPU, {torch.get_num_threads()} threads"


def idle_gpu_notice() -> str:
    """Return advice if there is an NVIDIA driver that torch cannot use, and otherwise an empty string.

    This is common on Windows, where pip installs a torch without CUDA.
    """
    if not shutil.which("nvidia-smi") or torch.cuda.is_available():
        return ""
    if torch.version.cuda:
        return f"torch cannot use the NVIDIA driver. Update the driver to one for CUDA {torch.version.cuda}."
    return (
        "There is an NVIDIA driver, but this torch is built for the CPU alone. Run: pip uninstall torch "
        "torchvision, and then the command for CUDA at https://pytorch.org/get-started/locally"
    )


def needs(name: str, device: torch.device) -> list[str]:
    """Return the downloads that a model still needs on this computer."""
    folder = named_models().get(name)
    missing = []
    if not folder and name == "scflow" and not hub.is_cached(scflow.REPOSITORY, scflow.CHECKPOINT):
        missing.append(f"the authors' checkpoint ({scflow.DOWNLOAD_GB} GB)")
    encoder = Encoder(read_config(folder).encoder if folder else "clip", device)
    if not encoder.on_disk:
        missing.append(f"{encoder.spec.title} ({encoder.spec.download_gb} GB)")
    if encoder.name == "clip" and not unclip_on_disk():
        missing.append(f"unCLIP ({download_gb(device)} GB)")
    return missing


def examine(device: torch.device, only: str | None = None) -> Iterator[tuple[str, bool]]:
    """Yield the lines of the doctor's report, each with whether it is good news.

    Nothing is downloaded, unless `only` names a model.
    """
    yield f"CAtFM {__version__}, Python {platform.python_version()}, torch {torch.__version__}", True
    yield f"Device: {device} ({device_name(device)})", True
    if sentence := fallback_notice() or idle_gpu_notice():
        yield f"GPU: {sentence}", True
    yield f"Your styles, models and collections: {data_folder()}", True
    yield f"Cache: {cache()}", True
    cached = [spec.title for name, spec in ENCODERS.items() if Encoder(name, device).on_disk]
    if unclip_on_disk():
        cached.append("unCLIP")
    yield f"Downloaded: {', '.join(cached) or 'nothing yet'}", True
    studios: dict[str, Studio] = {}
    for name in [only] if only else dict.fromkeys([*named_models(), "scflow"]):
        try:
            if not only and (missing := needs(name, device)):
                yield f"{name}: needs {', '.join(missing)}", True
                continue
            model = load(name, device)
            if not only and model.config.encoder == "clip" and device.type == "cpu":
                advice = f"On a CPU its round trip takes minutes: catfm doctor --model {name}"
                yield f"{name}: ready. {advice}", True
                continue
            first = studios.setdefault(model.config.encoder, Studio(model))
            trip = round_trip(first.with_model(model))
            yield f"{name}: {trip}", trip.passed
        except CatfmError as error:
            yield f"{name}: {error}", False
