"""The routes, and what the server gives away."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.samples import cosine, starter
from tests.serving import ROOT


def test_clients_at_once_each_get_their_own_result(server, model):
    subjects = ["cat", "rocket", "coins", "temple"]

    def ask(subject):
        pictures = handle_file(starter(subject)), handle_file(starter("flower", "neon"))
        return Client(server.url, verbose=False).predict(*pictures, size=64, api_name="/merge")[1]

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, subjects))
    expected = model.merge(model.embed(map(starter, subjects)), model.embed(starter("flower", "neon")))
    for answer, vector in zip(answers, expected, strict=True):
        assert cosine(torch.tensor(answer["results"][0]["vector"]), vector) > 0.9999


def test_the_routes_are_these_and_refuse_past_the_limits(server):
    client = Client(server.url, verbose=False)
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {
        "/merge",
        "/separate",
        "/interpolate",
    }
    with pytest.raises(AppError, match="frames must be a whole number from 2 to 32"):
        client.predict(
            handle_file(starter("cat")), handle_file(starter("cat")), frames=10_000, api_name="/interpolate"
        )


def test_it_listens_on_this_computer_and_serves_only_its_own_files(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
    pictures = starter("cat").parent
    asked = (
        starter("cat"),
        ROOT / "app.py",
        pictures.parent / "collection.json",
        f"{pictures}/%2e%2e/collection.json",
    )
    assert [
        httpx.get(f"{server.url}/gradio_api/file={path}", trust_env=False).status_code for path in asked
    ] == [200, 403, 403, 403]
    assert httpx.get(f"{server.url}/config", trust_env=False).json()["analytics_enabled"] is False
