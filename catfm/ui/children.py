"""`catfm-train` as a child process, which ends when this one does."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path

from catfm.errors import CatfmError
from catfm.progress import Progress

HEARTBEAT_SECONDS = 1.0


def run_trainer(*arguments: object) -> Generator[Progress, None, None]:
    """Its progress, at least once a second, so that closing the generator can end it at any time."""
    here = str(Path(__file__).parents[2])
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [here, os.environ.get("PYTHONPATH")]))
    }
    command = [sys.executable, "-P", "-m", "training", *map(str, arguments), "--attached"]
    lines: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, env=environment
        ) as child,
    ):

        def listen() -> None:
            for line in child.stdout or ():
                lines.put(line)
            lines.put(None)

        listener = threading.Thread(target=listen, daemon=True)
        listener.start()
        try:
            yield from _steps(lines)
            code = child.wait()
        finally:
            child.kill()
            listener.join()
        if code:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().splitlines()[-1:] if code > 0 else []
            raise CatfmError(
                said[0].removeprefix("catfm-train: ")
                if said
                else "The trainer was killed, perhaps for memory. Start it again to resume."
            )


def _steps(lines: "queue.SimpleQueue[bytes | None]") -> Generator[Progress, None, None]:
    latest = Progress(0, "Starting the trainer")
    while True:
        try:
            line = lines.get(timeout=HEARTBEAT_SECONDS)
        except queue.Empty:
            yield latest
            continue
        if line is None:
            return
        with suppress(ValueError, TypeError):  # A library may print something too.
            step = Progress(**json.loads(line))
            latest = latest if step.lasting else step
            if step.lasting or lines.empty():
                yield step
