"""The real app, in a process of its own."""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
TOKEN = secrets.token_hex(16)
AS_OWNER = {"Authorization": f"Bearer {TOKEN}"}
# Made once: making a client for each question takes a third of a core from the app that is starting.
CLIENT = httpx.Client(timeout=30, trust_env=False, headers={"Connection": "close"})


@dataclass
class Server:
    url: str
    process: "subprocess.Popen[bytes]"
    temporary: Path

    @property
    def owner_url(self) -> str:
        return f"{self.url}/?token={TOKEN}"


@contextmanager
def serving(*command: str | Path, folder: Path = ROOT, **variables: object) -> Iterator[Server]:
    port = free_port()
    with tempfile.TemporaryDirectory() as temporary:
        own = {"GRADIO_SERVER_PORT": port, "TMPDIR": temporary, "CATFM_TOKEN": TOKEN, **variables}
        environment = os.environ | {name: str(value) for name, value in own.items()}
        command = command or (sys.executable, "app.py")
        # What the app prints goes to the error stream, out of the benchmarks' table.
        with subprocess.Popen(command, cwd=folder, env=environment, stdout=2) as process:
            try:
                url = f"http://127.0.0.1:{port}"
                wait_until(lambda: process.poll() is not None or answers(url), 180)
                assert process.poll() is None, "the app ended at once"
                yield Server(url, process, Path(temporary))
            finally:
                process.kill()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return CLIENT.get(url).status_code == 200
    return False


def wait_until(
    condition: Callable[[], object], seconds: float = 60, failure: str = "it never happened"
) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, failure
        time.sleep(0.05)
