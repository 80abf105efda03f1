"""Prepares the environment variables that Gradio reads, before it is imported."""

import os
from urllib.request import getproxies

import httpx

from catfm.errors import failing

THIS_COMPUTER = "127.0.0.1"
# Each of these would let others reach the page, the computer's files or the page's source code.
OPENINGS = (
    "SERVER_NAME",
    "SHARE",
    "ALLOWED_PATHS",
    "MCP_SERVER",
    "VIBE_MODE",
    "LOCAL_DEV_MODE",
    "NUM_WORKERS",
)


def prepare_environment(host: str) -> None:
    """Turn off Gradio's reporting and its ways in, and keep its calls to the page at `host` away from any proxy."""
    os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for name in OPENINGS:
        os.environ.pop(f"GRADIO_{name}", None)
    if not (proxies := getproxies()):
        return
    proxies["no"] = ",".join(filter(None, (proxies.get("no"), "localhost", THIS_COMPUTER, host.strip("[]"))))
    for scheme, address in proxies.items():
        # GNOME writes socks://, which httpx knows as socks5://.
        os.environ[f"{scheme}_proxy"] = address.replace("socks://", "socks5://")
    fix = "Correct or unset the *_PROXY variables."
    with failing("The proxy settings cannot be used", fix, ValueError, httpx.InvalidURL):
        httpx.Client().close()
