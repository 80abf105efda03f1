"""Downloads the encoders and unCLIP with progress, in a child process: the Hub's client cannot be stopped."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

import torch

from catfm.decoders.unclip import download_gb, unclip_missing
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.progress import Progress, Work
from catfm.storage import hub
from catfm.subprocesses import end_with_parent, run_module
from unclip_decode import DecodeError
from unclip_decode.loading import REPOSITORIES, download_pipeline, usual_dtype

_WEIGHTS = {"clip": "open_clip_model.safetensors", "align": "pytorch_model.bin"}


def download_encoder(name: str) -> Work[None]:
    """Download the weights of one of `ENCODERS`. Its small files follow when it is loaded."""
    spec = ENCODERS[name]
    return _watched([name], spec.title, spec.download_gb, [spec.repository])


def download_unclip(device: torch.device) -> Work[None]:
    """Download unCLIP into the Hub's cache, in the precision that `device` uses."""
    repositories = [source] if (source := os.environ.get("CATFM_UNCLIP")) else REPOSITORIES
    try:
        yield from _watched(["unclip", device], "unCLIP", download_gb(device), repositories)
    except CatfmError as error:
        raise unclip_missing(error) from error


def _watched(
    arguments: Sequence[object], title: str, gigabytes: float, repositories: Sequence[str]
) -> Work[None]:
    """Run a download in a child process, and yield its progress. Closing the generator cancels it.

    Progress is measured by the size of the files in the Hub's cache. The Hub's `tqdm_class` would not serve,
    because diffusers does not pass it on.
    """

    def parts() -> set[Path]:
        return {path for path in hub.cached_files(repositories) if path.suffix == ".incomplete"}

    earlier = parts()
    try:
        with closing(run_module(__name__, arguments, "the download")) as child:
            for _ in child:
                done = 0.0
                for path in set(hub.cached_files(repositories)) - earlier:
                    with suppress(FileNotFoundError):  # It was finished, and renamed.
                        done += path.stat().st_size / 1e9
                done = min(done, gigabytes)
                yield Progress(done / gigabytes, f"Downloading {title}: {done:.1f} of {gigabytes} GB")
    except GeneratorExit:
        for path in parts() - earlier:  # The client never resumes one, and would leave it for good.
            path.unlink(missing_ok=True)
        raise


def _main(what: str, device: str = "cpu") -> None:
    """Download an encoder or unCLIP. This runs in the child process."""
    end_with_parent()
    try:
        if what in ENCODERS:
            hub.download_file(ENCODERS[what].repository, _WEIGHTS.get(what, "model.safetensors"))
        else:
            download_pipeline(os.environ.get("CATFM_UNCLIP") or None, usual_dtype(device))
    except (CatfmError, DecodeError) as error:
        sys.exit(f"\n{error}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
