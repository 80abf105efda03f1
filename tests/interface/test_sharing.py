"""Pushing and deploying, against a stand-in for the Hub that answers as its documentation says."""

from types import SimpleNamespace

import httpx
import pytest
from huggingface_hub.errors import HfHubHTTPError

from catfm.setup import deploying


@pytest.fixture
def hub(monkeypatch):
    """A free account's repositories, by name. `uploads` lists those that were written to."""
    state = SimpleNamespace(repositories={}, uploads=[])

    class Api:
        def create_repo(self, name, private, exist_ok, repo_type, space_sdk=None, space_hardware=None):
            if repo_type == "space" and space_hardware != "zero-a10g":
                answer = httpx.Response(402, request=httpx.Request("POST", "https://hub.invalid"))
                raise HfHubHTTPError("402 Payment Required", response=answer)
            state.repositories.setdefault(name, "private" if private else "public")
            return SimpleNamespace(repo_id=name)

        def repo_info(self, name, repo_type):
            own = {"visibility": state.repositories[name]} if repo_type == "space" else {}
            return SimpleNamespace(private=state.repositories[name] != "public", **own)

        def upload_folder(self, repo_id, **_):
            state.uploads.append(repo_id)

        def request_space_hardware(self, *_):
            pass

        add_space_variable = request_space_hardware

    monkeypatch.setattr("huggingface_hub.HfApi", Api)
    monkeypatch.setattr(deploying, "stage", lambda folder, model: iter(()))
    return state


@pytest.mark.parametrize(
    "command", [("push", "siglip-linear", "me/it"), ("deploy", "me/it", "--model", "siglip")]
)
@pytest.mark.parametrize("existing", [None, "private", "public"])
@pytest.mark.parametrize("wanted", ["private", "public"])
def test_nothing_lands_in_a_repository_of_another_visibility(run, hub, command, existing, wanted):
    hub.repositories |= {"me/it": existing} if existing else {}
    code, _, errors = run("catfm", *command, *["--public"] * (wanted == "public"))
    if existing in (None, wanted):
        assert (code, hub.uploads, hub.repositories) == (0, ["me/it"], {"me/it": wanted})
    else:
        assert (code, hub.uploads, f"exists and is {existing}" in errors) == (1, [], True)


def test_a_protected_space_is_not_private(run, hub):
    hub.repositories["me/it"] = "protected"
    assert "exists and is protected" in run("catfm", "deploy", "me/it")[2]


def test_hardware_that_needs_a_paid_plan_is_explained(run, hub):
    assert "asks for a paid plan" in run("catfm", "deploy", "me/it", "--hardware", "cpu-basic")[2]
