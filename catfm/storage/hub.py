"""Models and files on the Hugging Face Hub."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from catfm.errors import CatfmError, first_line

MODEL_FILES = ["config.json", "model.safetensors"]
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@contextmanager
def reaching(
    failure: str, fix: str = "Check the name and the connection to huggingface.co."
) -> Iterator[None]:
    try:
        yield
    except CatfmError:
        raise
    except Exception as error:  # Hub, network and file errors share no base class.
        raise CatfmError(f"{failure} ({first_line(error)}). {fix}") from error


def is_cached(repository: str, name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return bool(HUB_ID.fullmatch(repository)) and isinstance(try_to_load_from_cache(repository, name), str)


def cached_files(repositories: Iterable[str]) -> list[Path]:
    """What has been downloaded of them, finished or not."""
    from huggingface_hub import constants

    names = (f"models--{name.replace('/', '--')}" for name in repositories if HUB_ID.fullmatch(name))
    return [path for name in names for path in Path(constants.HF_HUB_CACHE, name).glob("blobs/*")]


def download_file(repository: str, name: str) -> Path:
    import huggingface_hub

    with reaching(f"Could not download {name} from {repository}", "Check the connection to huggingface.co."):
        return Path(huggingface_hub.hf_hub_download(repository, name))


def download_model(repository: str) -> Path:
    import huggingface_hub

    with reaching(f"{repository} is no folder here and could not be downloaded"):
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=MODEL_FILES))


def push_model(folder: Path, repository: str, private: bool = True) -> None:
    import huggingface_hub

    with reaching(f"Could not push to {repository}", "Check the name, and log in with: hf auth login"):
        api = huggingface_hub.HfApi()
        repository = api.create_repo(repository, private=private, exist_ok=True).repo_id
        api.upload_folder(repo_id=repository, folder_path=folder, allow_patterns=MODEL_FILES)
