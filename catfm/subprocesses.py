"""Long work in a child process, which reports its progress, can be killed, and ends when its parent does."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from catfm.errors import CatfmError
from catfm.progress import Progress, Work

HEARTBEAT_SECONDS = 1.0


def run_trainer(*arguments: object, **flags: object) -> Work[None]:
    """Run `catfm-train` with these arguments and flags in a child process, and yield its progress."""
    typed = (f"--{name}={value}" for name, value in flags.items())
    return run_module("training", [*arguments, *typed, "--attached"], "the trainer")


def run_module(module: str, arguments: Sequence[object], title: str) -> Work[None]:
    """Run a module in a child process, and yield its progress.

    A step is yielded at least once a second, so that the caller can kill the child at any time by closing the
    generator.
    """
    here = str(Path(__file__).parents[1])
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, [here, os.environ.get("PYTHONPATH")]))
    }
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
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
            yield from _steps(lines, Progress(0, f"Starting {title}"))
            code = child.wait()
        finally:
            child.kill()
            listener.join()
        if code:
            errors.seek(0)
            last_line = errors.read().decode(errors="replace").strip().splitlines()[-1:]
            if code > 0 and last_line:  # A negative code is a signal.
                raise CatfmError(last_line[0].removeprefix("catfm-train: "))
            raise CatfmError(
                f"{title.capitalize()} was killed, perhaps for memory. Start it again to resume."
            )


def _steps(lines: "queue.SimpleQueue[bytes | None]", latest: Progress) -> Work[None]:
    """Yield the progress in the child's lines, repeating the latest step while the child is silent."""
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
            latest = latest if step.notes else step
            if step.notes or lines.empty():
                yield step


def report(step: Progress) -> None:
    """Send a step of progress from the child process to its parent."""
    print(json.dumps({"fraction": step.fraction, "message": step.message, "notes": step.notes}), flush=True)


def end_with_parent() -> None:
    """Make this child process exit when its parent closes standard input. Its writes are atomic, so nothing is
    lost.

    On Windows, loading a library such as SciPy's queries standard input, and hangs while a thread reads it.
    So the pipe moves to a descriptor of its own.
    """
    pipe = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)

    def wait() -> None:
        while os.read(pipe, 4096):
            pass
        os._exit(130)

    threading.Thread(target=wait, daemon=True).start()


def fork_safe_lock() -> "threading.RLock":
    """Return a reentrant lock that a fork waits for.

    A child that inherited a lock while another thread held it could never acquire it.
    """
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    return lock
