"""Models and files on the Hugging Face Hub."""

import logging
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from catfm.errors import CatfmError, failing, is_out_of_memory

MODEL_FILES = ["config.json", "model.safetensors"]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
# How long to wait for the Hub to say whether a cached model has a newer version.
_SECONDS_TO_ANSWER = 3
_T = TypeVar("_T")
_log = logging.getLogger(__name__)


def is_cached(repository: str, name: str) -> bool:
    """Return whether that file of a repository is in the Hub's cache."""
    return cached_file(repository, name) is not None


def cached_file(repository: str, *names: str) -> Path | None:
    """Return the first of those files that is in the Hub's cache. No request is made."""
    from huggingface_hub import try_to_load_from_cache

    if not HUB_ID.fullmatch(repository):
        return None
    for name in names:
        if isinstance(path := try_to_load_from_cache(repository, name), str):
            return Path(path)
    return None


def load_cached_first(source: str, load: Callable[[str], _T]) -> _T:
    """Call `load` on the cached copy of a Hub repository, and on `source` itself only if that copy is incomplete.

    Given a repository's name, the libraries ask the Hub about every file, and wait minutes if it does not answer.
    """
    config = cached_file(source, "open_clip_config.json", "model_index.json", "config.json")
    if config and not Path(source).is_dir():
        try:
            return load(str(config.parent))
        except Exception as error:  # The libraries share no class of error for a missing file.
            if is_out_of_memory(error):
                raise
    return load(source)


def cached_files(repositories: Iterable[str]) -> list[Path]:
    """List the repositories' files in the Hub's cache, including unfinished downloads."""
    from huggingface_hub import constants

    names = (f"models--{name.replace('/', '--')}" for name in repositories if HUB_ID.fullmatch(name))
    return [path for name in names for path in Path(constants.HF_HUB_CACHE, name).glob("blobs/*")]


def hub_file(repository: str, name: str) -> Path:
    """Return the path of a repository's file, which is downloaded unless it is in the cache."""
    import huggingface_hub

    return cached_file(repository, name) or Path(huggingface_hub.hf_hub_download(repository, name))


def download_file(repository: str, name: str) -> Path:
    """Do what `hub_file` does, and explain a failure."""
    with failing(f"Could not download {name} from {repository}", "Check the connection to huggingface.co."):
        return hub_file(repository, name)


def download_model(repository: str) -> Path:
    """Return the folder of a model on the Hub.

    Its author may push a new version, so the Hub is asked once. Without an answer, the cached version is used.
    """
    import huggingface_hub

    config, weights = (cached_file(repository, name) for name in MODEL_FILES)
    if config and weights:
        try:
            if huggingface_hub.model_info(repository, timeout=_SECONDS_TO_ANSWER).sha == config.parent.name:
                return config.parent
        except Exception:  # Hub and network errors share no base class.
            _log.warning(
                "The Hub did not say whether %s has changed, so the cached copy is used.", repository
            )
            return config.parent
    with failing(
        f"{repository} is no folder here and could not be downloaded",
        "Check the name and the connection to huggingface.co.",
    ):
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=MODEL_FILES))


def open_repository(api: Any, name: str, private: bool, kind: str = "model", **settings: Any) -> Any:
    """Create a repository unless it exists, and return its address. One of another visibility is refused."""
    made = api.create_repo(name, repo_type=kind, private=private, exist_ok=True, **settings)
    found = api.repo_info(made.repo_id, repo_type=kind)
    # Anyone can use a protected Space, although its files are private.
    visibility = getattr(found, "visibility", None) or ("private" if found.private else "public")
    if (visibility == "private") != private:
        fix = "Add --public" if private else "Leave out --public"
        raise CatfmError(
            f"{made.repo_id} exists and is {visibility}, so nothing was uploaded. "
            f"{fix}, choose another name, or change its visibility on the Hub."
        )
    return made


def push_model(folder: Path, repository: str, private: bool = True) -> None:
    """Upload a model's folder to the Hub, creating the repository if needed."""
    import huggingface_hub

    with failing(f"Could not push to {repository}", "Check the name, and log in with: hf auth login"):
        api = huggingface_hub.HfApi()
        repository = open_repository(api, repository, private).repo_id
        api.upload_folder(repo_id=repository, folder_path=folder, allow_patterns=MODEL_FILES)
