"""A folder of its own for the page's uploads and results, kept within an age and a size."""

import os
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from catfm.errors import number
from catfm.storage.atomic import writing

SECONDS_BETWEEN = 15
OLDEST = 6 * 3600


def served() -> Path:
    """Gradio serves what is in it to anyone who knows the path."""
    from gradio.utils import get_upload_folder

    return Path(get_upload_folder())


def file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


def new_folder() -> Path:
    """For one result's files, under a name that nobody can guess."""
    folder = served() / secrets.token_hex(16)
    with writing(folder):
        folder.mkdir(parents=True)
    return folder


def sweep(folder: Path, most_bytes: float) -> None:
    """Delete the files that are too old, and then the oldest until the rest fit."""
    files = []
    for root, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                status = Path(root, name).stat()
                files.append((status.st_mtime, status.st_size, Path(root, name)))
    total = 0
    for made, size, path in sorted(files, reverse=True):
        total += size
        if total > most_bytes or made < time.time() - OLDEST:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()


@contextmanager
def swept_uploads() -> Iterator[None]:
    """Enter it before building the page. The folder lies in GRADIO_TEMP_DIR, if that is set."""
    typed = os.environ.get("CATFM_TEMP_MB") or "4000"
    most = 1e6 * number("CATFM_TEMP_MB", int(typed) if typed.isdecimal() else typed, 1, 1e9)
    if parent := os.environ.get("GRADIO_TEMP_DIR"):
        Path(parent).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix="catfm-page-", dir=parent or None, ignore_cleanup_errors=True
    ) as folder:
        os.environ["GRADIO_TEMP_DIR"] = folder
        stop = threading.Event()

        def keep_sweeping() -> None:
            while not stop.wait(SECONDS_BETWEEN):
                sweep(Path(folder), most)

        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
