"""What `catfm deploy` uploads, run as ZeroGPU would run it."""

import json
import shutil
import sys
import tomllib

import httpx
import psutil
import pytest
import yaml
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from packaging.requirements import Requirement

from catfm.model.loading import save_model
from catfm.progress import complete
from catfm.requests import Options
from catfm.setup import deploying
from catfm.ui import hosting
from tests.page import zero_gpu
from tests.page.visitor import expect
from tests.page.zero_gpu import scheduling
from tests.support.samples import random_model, starter
from tests.support.serving import ROOT, serving

TINY = {"steps": 1, "size": 64}


@pytest.fixture(scope="module")
def space(tmp_path_factory, clip_folder, unclip_folder):
    root = tmp_path_factory.mktemp("space")

    class Hub:
        def create_repo(self, name, **settings):
            assert (settings["space_sdk"], settings["space_hardware"]) == ("gradio", "zero-a10g")
            return type("Made", (), {"repo_id": name})

        def repo_info(self, name, repo_type):
            return type("Info", (), {"private": True})

        def request_space_hardware(self, name, hardware):
            variables["ASKED_FOR"] = hardware.value

        def add_space_variable(self, name, key, value):
            variables[key] = value

        def upload_folder(self, folder_path, **_):
            shutil.copytree(folder_path, root / "uploaded")

    variables = {"CATFM_CLIP": clip_folder, "CATFM_UNCLIP": unclip_folder}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (variables | {"CATFM_HOME": root / "owner"}).items():
            patch.setenv(name, str(value))
        patch.setattr("huggingface_hub.HfApi", Hub)
        patch.setattr("catfm.collection.atlas.FEWEST_FOR_UMAP", 1000)
        save_model(random_model(), root / "owner" / "models" / "clip")
        complete(deploying.deploy("me/space", "clip", "zero-a10g", True))
    assert variables["ASKED_FOR"] == "zero-a10g", "a Space that exists would keep its hardware"
    (styles := root / "home" / "styles").mkdir(parents=True)
    shutil.copy(ROOT / "tests" / "stored" / "1" / "woodcuts.catfm-style", styles)
    with scheduling() as scheduler:
        variables |= {
            "SPACE_ID": "me/space",
            "SPACES_ZERO_GPU": "true",
            "SPACES_ZERO_DEVICE_API_URL": scheduler.url,
            "CATFM_HOME": root / "home",
        }
        with serving(sys.executable, zero_gpu.__file__, folder=root / "uploaded", **variables) as server:
            server.scheduler, server.home = scheduler, root / "home"
            yield server


def test_the_repository_is_a_valid_space():
    front = yaml.safe_load((ROOT / "README.md").read_text().split("---")[1])
    lines = [
        line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")
    ]
    floors = {requirement.name: requirement.specifier for requirement in map(Requirement, lines)}
    assert (front["sdk"], front["app_file"], front["python_version"]) == ("gradio", "app.py", "3.12")
    assert len(front["short_description"]) <= 60
    assert front["sdk_version"] in floors["gradio"]
    assert "2.13.0" in floors["torch"]
    assert set(lines) - set(
        tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ) == {"pytest>=8.0", "pytest-xdist>=3.6"}


def test_an_action_is_one_gpu_call_and_visitors_cannot_change_the_prompt(space):
    client = Client(space.url, verbose=False)
    pictures = [handle_file(starter(name)) for name in ("cat", "coins")]
    space.scheduler.calls.clear()
    usual = client.predict(*pictures, **TINY, prompt=Options().prompt, api_name="/merge")[1]
    with pytest.raises(AppError, match="Only the page's owner can change the prompt"):
        client.predict(*pictures, **TINY, prompt="other", api_name="/merge")
    assert (usual["model"], usual["results"][0]["decoder"]) == ("clip", "unclip")
    assert len(client.predict(*pictures, frames=3, **TINY, api_name="/interpolate")[2]["results"]) == 3
    assert [seconds < 30 for seconds in space.scheduler.calls] == [True] * 2
    with pytest.raises(AppError, match="more GPU time than a visitor has"):
        client.predict(*pictures, frames=16, api_name="/interpolate")
    with pytest.raises(AppError, match="LICENSE is not a picture"):
        client.predict(handle_file(ROOT / "LICENSE"), **TINY, api_name="/separate")


def test_a_search_names_no_folder_of_the_space_s(space):
    client, picture = Client(space.url, verbose=False), handle_file(starter("cat"))
    found = client.predict(picture, "content", 3, api_name="/search")
    assert found["results"][0]["file"] == starter("cat").name
    assert httpx.get(f"{space.url}/{found['results'][0]['thumbnail']}", trust_env=False).is_success
    said = json.dumps([found, client.predict(picture, api_name="/embed")])
    assert not [folder for folder in ("uploaded", "assets", str(space.home)) if folder in said]


def test_a_warm_worker_serves_later_calls_with_inputs_that_came_after_it_was_forked(space, tmp_path):
    client = Client(space.url, verbose=False)

    def merge(subject):
        own = shutil.copy(starter(subject), tmp_path / "upload.webp")
        pictures = handle_file(own), handle_file(starter("temple", "woodcut"))
        return client.predict(*pictures, **TINY, api_name="/merge")[1]["results"][0]["vector"]

    merge("cat")
    workers, app = len(space.scheduler.workers), psutil.Process(space.process.pid)
    warm = [merge(subject) for subject in ("coins", "rocket", "coins")]
    assert len(space.scheduler.workers) == workers
    assert warm[0] == warm[2] != warm[1]
    assert not [file for file in app.open_files() if "/torch_" in file.path], (
        "tensors crossed in shared memory"
    )
    space.scheduler.warm = False
    try:
        assert (merge("rocket"), len(space.scheduler.workers)) == (warm[1], workers + 1)
    finally:
        space.scheduler.warm = True


def test_walking_needs_no_quota_and_visitors_cannot_train_or_see_the_styles_of_others(
    space, visit, monkeypatch
):
    user = visit(space)
    monkeypatch.setattr(space.scheduler, "quota", 0)
    space.scheduler.refused.clear()
    user.open("Map")
    user.upload("map-content", starter("rocket"))
    user.holds("map-content", starter("rocket").name)
    user.walk_to("neon")
    assert user("#walk img").first.get_attribute("src").startswith("data:image/jpeg")
    user("#walk input").fill("mine")
    user("#walk input").press("Enter")
    expect(user.result("walk-kept")).to_contain_text("Upload the file wherever")
    assert space.scheduler.refused == []
    assert [path.name for path in (space.home / "styles").iterdir()] == ["woodcuts.catfm-style"]
    user.page.get_by_text("Paint it properly").click()
    expect(user.status("walk")).to_contain_text("Space app has reached its GPU limit.")
    assert space.scheduler.refused == [hosting.seconds_for(1, Options(), unclip=True)]
    space.scheduler.quota = 120
    user.choose_files(user("#map-upload"), [starter("cat")])
    assert len(user.wait_for_trace("your pictures")["x"]) == 1

    named = json.dumps(httpx.get(f"{space.url}/config", trust_env=False).json())
    assert not [name for name in ("train-start", "model-choice", "collection-source") if name in named]
    second = visit(space)
    expect(second("#style .catalogue .tile").first).to_be_visible()
    expect(second('#style .catalogue .tile[title^="style:"]')).to_have_count(0)
    second.pick("content", "cat, photograph")
    second("#style .words").fill("style:woodcuts")
    second("#merge-start").click()
    expect(second.status("merge")).to_contain_text("Visitors have no saved styles")
    second.open("Map")
    assert "your pictures" not in second.traces()
    second.example("Score")
    expect(second.result("score", "tr")).to_have_count(5)
    second.example("Search")
    expect(second.result("search", ".tile").first).to_contain_text("cat, stained glass")
    assert [path.name for path in space.home.iterdir()] == ["styles"], (
        "the Space had to compute something that deploying should have brought"
    )
