"""StyleDecoupler, and its descriptions from a local stand-in for a vision model."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
import torch
from torch.nn.functional import normalize
from torch.testing import assert_close

from catfm import CatfmError
from catfm.search.decoupler import Alignment, StyleDecoupler, combine, purify
from catfm.search.descriptions import Description, Endpoint
from tests.support.samples import picture_folder, starter

KEY = "sk-not-a-real-key"


def test_equation_4():
    assert_close(combine(torch.tensor([[5.0, 0]]), torch.tensor([[0.0, 0.1]])), torch.full((1, 2), 0.5**0.5))


@pytest.mark.parametrize(
    ("style", "expected"),
    [
        ([0.6, 0.8], [0.6 - 0.4 * 0.6, 0.8]),
        ([0.0, 1], [0.0, 1]),
        ([1.0, 0], [1.0, 0]),
        ([-0.6, 0.8], [-0.6 + 1.6 * 0.6, 0.8]),
    ],
)
def test_equation_5(style, expected):
    assert_close(purify(torch.tensor([style]), torch.tensor([[1.0, 0]])), normalize(torch.tensor([expected])))


def test_the_whole_method_step_by_step(model):
    pictures, alignment = [starter("cat", "neon")], Alignment.read()
    z, dino = model.embed(pictures), model.encoder.companion("dinov2").embed(pictures)
    of_style, of_content = normalize(model.encoder.embed_text(["glowing lines", "a cat"]))
    s, c = normalize(normalize(z) + of_style)[0], normalize(alignment(dino) + of_content)[0]
    content, style = StyleDecoupler(model.encoder, alignment).separate(
        z, dino, [Description("glowing lines", "a cat")]
    )
    assert_close(content[0], c, atol=1e-4, rtol=0)
    assert_close(style[0], normalize(s - (1 - s @ c) * (s @ c) * c, dim=0), atol=1e-4, rtol=0)


def test_the_bundled_alignment_names_pictures_it_never_saw(model):
    names = ["cat", "coffee", "flower", "temple"]
    aligned = Alignment.read()(model.encoder.companion("dinov2").embed([starter(name) for name in names]))
    texts = normalize(model.encoder.embed_text([f"a picture of {name}" for name in names]))
    assert (aligned @ texts.T).argmax(dim=1).tolist() == [0, 1, 2, 3]


def test_align_learns_its_captions(run, tmp_path, model):
    folder = picture_folder(tmp_path / "pictures")
    assert run("catfm-train", "align", folder, "-o", tmp_path / "a.safetensors", "--steps", 40)[0] == 0
    dino = model.encoder.companion("dinov2").embed([starter("temple", "neon"), starter("cat", "neon")])
    texts = normalize(
        model.encoder.embed_text(["a picture of cat", "a picture of rocket", "a picture of temple"])
    )
    assert (Alignment.read(tmp_path / "a.safetensors")(dino) @ texts.T).argmax(dim=1).tolist() == [2, 0]


@pytest.fixture
def server(new_home, monkeypatch):
    """Answers with each of its `statuses` in turn, and then properly. Like real ones, it echoes the key."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append(
                (
                    self.path,
                    self.headers["Authorization"],
                    json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                )
            )
            status = server.statuses.pop(0) if server.statuses else 200
            if status == "slow":
                time.sleep(0.5)
                return
            answer = f'Sure!\n```json\n{{"style": "pencil sketch", "content": "a cat {KEY}"}}\n```'
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": answer}}]}).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("CATFM_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_an_endpoint_is_retried_and_cached_and_the_key_is_kept_nowhere(server, new_home):
    server.statuses += [429, "slow", 503]
    endpoint = Endpoint(server.url, "vision", timeout=0.2, pause=0)
    assert (
        endpoint(starter("cat"), {}) == endpoint(starter("cat"), {}) == Description("pencil sketch", "a cat")
    )
    path, authorisation, body = server.requests[-1]
    assert (len(server.requests), path, authorisation, body["model"]) == (
        4,
        "/v1/chat/completions",
        f"Bearer {KEY}",
        "vision",
    )
    assert [KEY in file.read_text() for file in new_home.rglob("*.json")] == [False]


def test_a_refusal_is_not_retried_or_quoted(server):
    server.statuses.append(401)
    with pytest.raises(CatfmError, match="status 401") as error:
        Endpoint(server.url, "vision", pause=0)(starter("cat"), {})
    assert (len(server.requests), KEY in str(error.value)) == (1, False)


def test_descriptions_from_an_endpoint_or_columns_change_the_scores(server, run, tmp_path):
    rows = "".join(f"{starter(name, 'neon')},pencil sketch,a cat\n" for name in ("cat", "rocket"))
    (tmp_path / "labels.csv").write_text(f"path,look,subject\n{rows}")
    command = "catfm", "score", tmp_path, "--like", tmp_path, "--json", "--method", "decoupler"
    guessed = run(*command)[1]
    assert not server.requests
    asked = run(*command, "--endpoint", server.url, "--endpoint-model", "vision")[1]
    assert (
        asked
        == run(*command, "--style-descriptions", "look", "--content-descriptions", "subject")[1]
        != guessed
    )
    assert len(server.requests) == 2


def test_an_endpoint_that_refuses_a_temperature_is_asked_without_one(new_home, monkeypatch):
    asked = []

    def post(address, json, **_):
        asked.append("temperature" in json)
        if asked[-1]:
            return httpx.Response(400, json={"error": {"message": "'temperature' does not support 0"}})
        return httpx.Response(
            200, json={"choices": [{"message": {"content": '{"style": "a", "content": "b"}'}}]}
        )

    monkeypatch.setattr(httpx, "post", post)
    endpoint = Endpoint("http://127.0.0.1/v1", "vision", pause=0)
    assert [endpoint(starter(name), {}) for name in ("cat", "coins")] == [Description("a", "b")] * 2
    assert asked == [True, False, False]
