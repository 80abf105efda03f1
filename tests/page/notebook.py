"""The surroundings of a hosted notebook, whose variables would have Gradio open the page to everyone."""

import os
from pathlib import Path

import httpx
import psutil

from catfm.model.loading import save_model
from catfm.ui import hosting
from tests.support.samples import random_model
from tests.support.serving import AS_OWNER, ROOT


def notebook(folder):
    """Return the variables of an app as on Kaggle, whose home in `folder` holds a model that is its owner's secret."""
    save_model(random_model(encoder="siglip"), folder / "home" / "models" / "secret-project")
    return {
        "CATFM_HOME": folder / "home",
        "TUNNEL": folder / "tunnel",
        "KAGGLE_KERNEL_RUN_TYPE": "Interactive",
        "GRADIO_SHARE": "true",
        "GRADIO_SERVER_NAME": "0.0.0.0",
        "GRADIO_ALLOWED_PATHS": ROOT,
    }


def replace_the_tunnel():
    """Make this process's app only note, in the file that TUNNEL names, that it asked for a public link."""
    prepare = hosting.prepare_environment

    def tunnel(**settings):
        Path(os.environ["TUNNEL"]).touch()
        return "https://tunnel.invalid"

    def prepare_and_replace(host):
        prepare(host)
        import gradio.networking

        gradio.networking.setup_tunnel = tunnel

    hosting.prepare_environment = prepare_and_replace


def assert_private(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert httpx.get(f"{server.url}/gradio_api/file={ROOT / 'app.py'}", trust_env=False).status_code == 403
    for headers, listed in (({}, False), (AS_OWNER, True)):
        assert (
            "secret-project" in httpx.get(f"{server.url}/config", headers=headers, trust_env=False).text
        ) == listed
