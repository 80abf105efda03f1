"""The routes, and what the server gives away."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest
import torch
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from catfm import Options, find
from tests.support.manual import blocks, executed, quoted, table
from tests.support.samples import cosine, starter
from tests.support.serving import AS_OWNER, ROOT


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
        "/search",
        "/embed",
    }
    with pytest.raises(AppError, match="frames must be a whole number from 2 to 240"):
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


def call(server, route, data):
    """As curl would. Returns the address of its events."""
    address = f"{server.url}/gradio_api/call/{route}"
    return f"{address}/{httpx.post(address, json={'data': data}, trust_env=False).json()['event_id']}"


@pytest.mark.parametrize("route", ["separate", "search", "embed"])
def test_a_route_gives_away_no_picture_of_the_server_s(server, tmp_path, route):
    answers = {
        httpx.get(call(server, route, [{"path": str(path)}]), trust_env=False, timeout=60).text
        for path in (shutil.copy(starter("cat"), tmp_path), tmp_path / "absent.png", ROOT / "app.py")
    }
    assert ["event: error" in answer for answer in answers] == [True]


def test_the_search_route_finds_what_the_library_does(server, model):
    client, query = Client(server.url, verbose=False, headers=AS_OWNER), starter("temple", "watercolour")
    for by, narrowing in (("style", {"others": True}), ("content", {})):
        answer = client.predict(handle_file(query), by, 4, **narrowing, api_name="/search")
        expected = find(query, by=by, k=4, model=model, **narrowing)
        for hits, wanted in ((answer["results"], expected), (answer["restyled"], expected.restyled)):
            assert [(hit["file"], hit["labels"]) for hit in hits] == [(str(w.path), w.labels) for w in wanted]
            assert [hit["similarity"] for hit in hits] == pytest.approx(
                [w.similarity for w in wanted], abs=5e-3
            )
    thumbnail = httpx.get(f"{server.url}/{answer['results'][0]['thumbnail']}", trust_env=False)
    assert thumbnail.content == query.read_bytes()
    (only,) = client.predict(handle_file(query), k=1, where="content=cat", api_name="/search")["results"]
    assert only["labels"]["content"] == "cat"
    for wrong, said in (
        ({"k": 201}, "k must be"),
        ({"by": "mood"}, "by must be style or content, not 'mood'"),
        ({"method": "x"}, "method must"),
    ):
        with pytest.raises(AppError, match=said):
            client.predict(handle_file(query), **wrong, api_name="/search")


def test_the_embed_route_gives_the_model_s_vectors(server, model):
    text = httpx.get(call(server, "embed", [{"path": str(starter("cat"))}]), trust_env=False, timeout=60).text
    (answer,) = json.loads(text.partition("event: complete\ndata: ")[2])
    vector = model.embed(starter("cat"))
    for name, expected in zip(("vector", "content", "style"), (vector, *model.separate(vector)), strict=True):
        assert cosine(torch.tensor(answer[name]), expected.flatten()) > 0.9999
    assert (answer["model"], answer["encoder"], answer["notes"]) == ("siglip", "siglip", [])


def test_a_huge_number_is_refused_by_name(server):
    with pytest.raises(AppError, match="seed must be"):
        Client(server.url, verbose=False).predict(
            handle_file(starter("cat")), seed=10**400, api_name="/separate"
        )


def test_a_route_stops_painting_for_a_client_that_has_gone(server, real_previews):
    pictures = [{"path": str(starter("cat", style))} for style in ("neon", "pencil")]
    # Painting all of these takes many minutes, and the next client would wait for them.
    address = call(server, "interpolate", [*pictures, "style", 32, 2025, 1, 2048])
    with pytest.raises(httpx.ReadTimeout):
        httpx.get(address, trust_env=False, timeout=2)
    job = Client(server.url, verbose=False).submit(handle_file(starter("cat")), size=64, api_name="/separate")
    assert len(job.result(timeout=120)[2]["results"]) == 2


# Each release's options, in the order in which its routes took them. Never change these lists.
FIRST_RELEASE = [7, 1, 64, 1, "preview", 40, 10.0, 0, "detailed, high-quality, 4k", "ddim", False, 0.7]
RELEASED_OPTIONS = {"none": [], "first": FIRST_RELEASE, "second": [*FIRST_RELEASE, False, False, 1.0]}


@pytest.mark.parametrize("release", RELEASED_OPTIONS)
def test_plain_http_calls_work_with_every_release_s_arguments(server, release):
    picture, options = {"path": str(starter("cat"))}, RELEASED_OPTIONS[release]
    for route, own in (
        ("merge", [picture, picture, 0.5]),
        ("separate", [picture]),
        ("interpolate", [picture, picture, "both", 2]),
    ):
        answer = httpx.get(call(server, route, [*own, *options]), trust_env=False, timeout=60).text
        details = json.loads(answer.partition("event: complete\ndata: ")[2])[-1]
        assert details["results"][0]["seed"] == (7 if options else 2025)


def test_the_reference_has_each_route_s_arguments_and_the_guide_s_example_runs(server, tmp_path, monkeypatch):
    routes = Client(server.url, verbose=False).view_api(return_format="dict")["named_endpoints"]
    real = {name: {each["parameter_name"] for each in route["parameters"]} for name, route in routes.items()}
    options = set(Options.about())
    assert real == {
        quoted(name)[0]: set(quoted(given)) | (options if "the options" in given else set())
        for name, given, _ in table("Routes")
    }
    monkeypatch.chdir(tmp_path)
    Image.open(starter("cat", "neon")).save("painting.jpg")
    (example,) = blocks("docs/guides/page.md", "python")
    assert len(executed(example.replace("http://127.0.0.1:7860", server.url))["found"]["results"]) == 5
