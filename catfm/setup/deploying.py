"""Putting the page on Hugging Face Spaces."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from catfm.collection.atlas import prepare_views, view_files
from catfm.errors import CatfmError, failing
from catfm.model.loading import load, named_models
from catfm.progress import Work, noted
from catfm.storage import hub
from catfm.storage.atomic import temporary_folder

ROOT = Path(__file__).parents[2]
FILES = ("app.py", "requirements.txt", "README.md", "LICENSE")
FOLDERS = ("catfm", "unclip_decode", "assets", "docs")


def stage(folder: Path, model: str) -> Work[None]:
    """Fill `folder` with a Space: the page, a named model, and all that the page would compute for it."""
    if not all((ROOT / name).exists() for name in (*FILES, *FOLDERS)):
        raise CatfmError("Deploying needs the repository, not the wheel. Clone it, and run this there.")
    loaded = load(model)
    if model not in named_models():
        raise CatfmError(
            f"Deploy one of {', '.join(named_models())}. "
            "Any other can be named in the Space's variable CATFM_MODEL."
        )
    yield from prepare_views(loaded)
    for name in FILES:
        shutil.copy(ROOT / name, folder)
    for name in FOLDERS:
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    shutil.copytree(named_models()[model], folder / "assets" / "models" / model, dirs_exist_ok=True)
    for path in view_files(loaded):
        shutil.copy(path, folder / "assets" / "derived")


def deploy(space: str, model: str, hardware: str, private: bool) -> Work[str]:
    """Upload the page to a Space, and return its address. It uses the API, as the Hub refuses binary files in plain
    git.
    """
    import huggingface_hub

    with temporary_folder() as folder:
        yield from stage(folder, model)
        yield from noted(f"Uploading to {space}, to run on {hardware}")
        with (
            failing(
                f"Could not deploy to {space}",
                "Check the name and the hardware, and log in with: hf auth login",
            ),
            _within_plan(space),
        ):
            api = huggingface_hub.HfApi()
            made = hub.open_repository(
                api,
                space,
                private,
                "space",
                space_sdk="gradio",
                space_hardware=huggingface_hub.SpaceHardware(hardware),
            )
            # `create_repo` gives hardware only to a Space that is new.
            api.request_space_hardware(made.repo_id, huggingface_hub.SpaceHardware(hardware))
            api.add_space_variable(made.repo_id, "CATFM_MODEL", model)
            stale = [f"{name}/**" for name in FOLDERS]
            api.upload_folder(
                repo_id=made.repo_id, repo_type="space", folder_path=folder, delete_patterns=stale
            )
    return str(made)


@contextmanager
def _within_plan(space: str) -> Iterator[None]:
    """Explain the status 402, with which the Hub refuses a Space that the account's plan does not cover."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code != 402:
            raise
        raise CatfmError(
            f"Could not deploy to {space}, because the Hub asks for a paid plan. "
            "A free personal account can host two Gradio Spaces, and only on ZeroGPU (--hardware zero-a10g)."
        ) from error
