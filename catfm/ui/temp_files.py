"""The files that the page serves: its uploads and results, kept within an age and a size, and the folders it shows."""

import base64
import os
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, Response

from catfm.errors import CatfmError
from catfm.storage.atomic import temporary_folder, writing
from catfm.storage.derived import evict, size_limit

SECONDS_BETWEEN = 15
OLDEST = 6 * 3600
_SHOWN: dict[Path, str] = {}


def served() -> Path:
    """Return the folder whose files Gradio serves to anyone who knows their paths."""
    from gradio.utils import get_upload_folder

    return Path(get_upload_folder())


def show_folder(folder: Path) -> None:
    """Serve a folder's files at addresses that do not say where it is."""
    _SHOWN.setdefault(folder, secrets.token_hex(8))


def file_url(path: Path) -> str:
    """Return the address of a file in the page's own folder, or in one that is shown."""
    for folder in (path.parent, path, *path.parents[1:]):
        if alias := _SHOWN.get(folder):
            return f"shown/{alias}/{quote(path.relative_to(folder).as_posix())}".removesuffix("/.")
    return f"gradio_api/file={quote(path.as_posix())}"


def shown_file(request: Request) -> Response:
    """Answer a request for such an address. A collection may be a stranger's, so none of its files runs as a page."""
    for folder, alias in list(_SHOWN.items()):
        file = Path(os.path.realpath(folder / request.path_params["name"].replace("\0", "")))
        if (
            alias == request.path_params["alias"]
            and file.is_relative_to(folder.resolve())
            and os.path.isfile(file)
        ):
            return FileResponse(
                file, headers={"Content-Security-Policy": "sandbox", "X-Content-Type-Options": "nosniff"}
            )
    return Response(status_code=404)


def new_folder() -> Path:
    """Make a folder for one result's files, under a name that nobody can guess."""
    folder = served() / secrets.token_hex(16)
    with writing(folder):
        folder.mkdir(parents=True)
    return folder


def saved_data(text: str, what: str, name: str) -> Path:
    """Save what a client sent in base64 as the file `name`. An error calls it `what`."""
    try:
        data = base64.b64decode(text)
    except ValueError as error:
        raise CatfmError(f"The {what} is not valid base64. Encode it again.") from error
    (path := new_folder() / name).write_bytes(data)
    return path


def sweep(folder: Path, most_bytes: float) -> None:
    """Delete the files that are too old, and then the oldest until the rest fit."""
    evict([folder], most_bytes, OLDEST)


@contextmanager
def swept_uploads() -> Iterator[None]:
    """Give Gradio a temporary folder that is swept, and deleted at the end. Enter this before building the page.

    The folder lies in GRADIO_TEMP_DIR, if that is set.
    """
    most = size_limit("CATFM_TEMP_MB")
    with temporary_folder(os.environ.get("GRADIO_TEMP_DIR")) as folder:
        os.environ["GRADIO_TEMP_DIR"] = str(folder)
        stop = threading.Event()

        def keep_sweeping() -> None:
            while not stop.wait(SECONDS_BETWEEN):
                sweep(folder, most)

        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield
        finally:
            stop.set()
