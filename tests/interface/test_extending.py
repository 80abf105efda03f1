"""A researcher's own encoder, vectors, code and rows. The examples are those of docs/guides/extending.md."""

import json
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import catfm
from catfm import CatfmError, plugins
from catfm.encoders import Encoder
from catfm.storage.tables import save_table
from tests.support.samples import starter
from training.datasets.sets import import_vectors, read_set

BLOCKS = re.findall(
    r"```(\w+)\n(.*?)```", (Path(__file__).parents[2] / "docs/guides/extending.md").read_text("utf-8"), re.S
)
ENCODER, VECTORS, CODE, ROWS = (text for kind, text in BLOCKS if kind == "sh")
CONTENT, STYLE = np.divmod(np.arange(24 * 6), 6)


@pytest.fixture
def here(tmp_path, monkeypatch, run):
    """The examples' files, with vectors whose first half is the content and whose second is the style."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(plugins, "_allowed", set())
    for text in (text for kind, text in BLOCKS if kind != "sh"):
        Path(text.split()[1]).write_text(text)
    rng = np.random.default_rng(0)
    np.save("vectors.npy", np.hstack([rng.normal(size=(24, 10))[CONTENT], rng.normal(size=(6, 10))[STYLE]]))
    save_table(["Style", "Content"], zip(STYLE, CONTENT, strict=True), Path("labels.csv"))

    def script(text):
        for line in text.splitlines():
            code, out, errors = run(*shlex.split(line))
            assert code == 0, errors
        return out + errors

    yield script
    sys.modules.pop("mine", None)


def figures(name):
    return json.loads(Path("report.json").read_text())["results"][name]["figures"]


def test_vectors_of_any_size_train_and_merge_and_pictures_say_why_not(here, run):
    here(VECTORS)
    model, vectors = catfm.load("my-model"), np.load("vectors.npy")
    assert torch.cosine_similarity(model.merge(vectors[0], vectors[7]), torch.tensor(vectors[1])) > 0.9
    assert figures("my-model")["merge top-1"] > figures("raw my-encoder")["merge top-1"] + 50
    code, _, errors = run("catfm", "merge", starter("cat"), starter("coins"), "--model", "my-model")
    assert (code, "known only by its imported vectors" in errors) == (1, True)
    with pytest.raises(CatfmError, match="known only by its imported vectors"):
        model.embed_text("a cat")


@pytest.mark.parametrize(
    ("vectors", "encoder", "message"),
    [
        (np.ones((5, 3)), "mine", "5 vectors, and labels.csv has 144 rows"),
        (np.ones((144, 3)), "CLIP", "clip's have 768"),
        (np.ones((144, 3)), "../up", "no encoder"),
        (np.ones(144), "mine", "Save .n, d. real numbers"),
        (np.full((144, 3), np.nan), "mine", "NaN"),
        (np.full((144, 3), 1e6), "mine", "too large or too small"),
        (np.full((144, 3), 1e-9), "mine", "too large or too small"),
        (np.array([{}] * 144), "mine", "Could not read"),
    ],
)
def test_vectors_that_cannot_be_imported(here, run, vectors, encoder, message):
    np.save("vectors.npy", vectors)
    code, _, errors = run(*shlex.split(VECTORS.splitlines()[0].replace("my-encoder", encoder)))
    assert (code, Path("mine.h5").exists()) == (1, False)
    assert re.search(message, errors)


def test_own_code_trains_and_is_scored_but_no_model_or_page_imports_it(here, run):
    here(VECTORS.splitlines()[0])
    here(CODE)
    assert (figures("mine:Halves")["merge top-1"], figures("mine:Halves")["style F1@1"]) == (100, 100)
    assert sum(p.numel() for p in catfm.load("mlp-model").network.parameters()) == 42 * 64 + 65 * 40
    plugins._allowed.clear()
    del sys.modules["mine"]
    with pytest.raises(CatfmError, match="--allow-code mine:Mlp"):
        catfm.load("mlp-model")
    assert (
        "would import mine:Spread" in run("catfm-train", "fit", "mine.toml", "-o", "other", "--attached")[2]
    )
    assert "mine" not in sys.modules


def test_a_library_s_loss_is_given_its_sizes(here):
    here(VECTORS.splitlines()[0])
    here("catfm-train fit mine.h5 -o m --steps 2 --set style_loss=pytorch_metric_learning.losses:ArcFaceLoss")
    assert catfm.load("m").config.recipe["style_loss"].endswith("ArcFaceLoss")


def test_own_rows_keep_their_curves_and_models_and_export(here):
    here(VECTORS.splitlines()[0])
    here(ROWS)
    keys = json.loads(Path("ablation/ablations.json").read_text())["keys"]
    assert {name: len(set(each)) for name, each in keys.items()} == {"My loss": 2, "No contrastive loss": 2}
    assert catfm.load(f"ablation/models/{keys['No contrastive loss'][1]}").config.recipe["method"] == "scflow"
    assert re.search(
        r"My loss \(start: closed form\) & [\d.]+ \$\\pm\$ [\d.]+ &", Path("table.tex").read_text()
    )
    here(f"catfm-train export ablation/runs/curves-{keys['My loss'][0]}.csv -o curves.png --size 900")
    assert Image.open("curves.png").width == 900


def test_merges_made_elsewhere_are_scored_against_their_true_pictures(here):
    here(VECTORS.splitlines()[0])
    vectors, pairs = np.load("vectors.npy"), np.array([[0, 7], [13, 2], [20, 45], [31, 100]])
    merged = vectors[6 * CONTENT[pairs[:, 0]] + STYLE[pairs[:, 1]]]
    merged[3] = vectors[31]
    np.savez("a&b.npz", merged=merged, pairs=pairs)
    here("catfm-train evaluate a&b.npz --data mine.h5 -o report --no-maps")
    assert figures("a&b")["merge top-1"] == 75
    here("catfm-train export report.json -o t.csv\ncatfm-train export report.json -o t.tex")
    assert re.search(r"merge top-1,[\d.]+,75.0", Path("t.csv").read_text("utf-8-sig"))
    assert r"a\&b" in Path("t.tex").read_text()


def test_fit_warns_of_few_contents_and_names_what_it_holds_out(here):
    np.save("vectors.npy", np.load("vectors.npy")[:18])
    save_table(["style", "content"], zip(STYLE[:18], CONTENT[:18], strict=True), Path("labels.csv"))
    said = here("\n".join(VECTORS.splitlines()[:2]))
    assert "only 3 contents" in said
    assert re.search(r"Held out for validation: the content '\d', the style '\d'\.", said)


def test_an_encoder_by_its_hub_id(here):
    for content in ("cat", "rocket", "coins"):
        for style in ("neon", "pencil", "mosaic"):
            Path("grid", style).mkdir(parents=True, exist_ok=True)
            Path("grid", style, f"{content}.webp").write_bytes(starter(content, style).read_bytes())
    here(f"{ENCODER.strip()} --set batch=12")
    model, stored = catfm.load("resnet-model", "cpu"), read_set(Path("resnet.h5"))
    assert (stored.encoder, model.dim) == ("timm/resnet18.a1_in1k", 512)
    assert (
        torch.cosine_similarity(model.embed(Path("grid", stored.column("path")[0])), stored.vectors[:1])
        > 0.99
    )


def test_a_classifier_s_vector_is_its_first_token_and_never_a_random_pooler_s(tmp_path, monkeypatch):
    import transformers

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    network = transformers.ViTForImageClassification(transformers.ViTConfig(**sizes)).eval()
    network.save_pretrained(tmp_path)
    (processor := transformers.ViTImageProcessor()).save_pretrained(tmp_path)
    monkeypatch.setenv("CATFM_SOME_VIT", str(tmp_path))
    encoder, picture = Encoder("some/vit", torch.device("cpu")), Image.open(starter("cat"))
    expected = network.vit(**processor(picture, return_tensors="pt")).last_hidden_state[:, 0]
    torch.testing.assert_close(encoder.embed([picture]), expected)
    assert not encoder.spec.reads_text


def test_an_open_clip_folder_reads_words_but_may_not_ask_for_code(clip_folder, tmp_path, monkeypatch):
    monkeypatch.setenv("CATFM_SOME_CLIP", str(clip_folder))
    assert Encoder("some/clip", torch.device("cpu")).embed_text(["a cat"]).shape == (1, 768)
    (tmp_path / "open_clip_config.json").write_text('{"tokenizer_kwargs": {"trust_remote_code": true}}')
    monkeypatch.setenv("CATFM_SOME_CLIP", str(tmp_path))
    with pytest.raises(CatfmError, match="code of its own"):
        Encoder("some/clip", torch.device("cpu")).load()


@pytest.mark.parametrize(
    "table", ["style\nMonet\n\nmonet\nMONET\n\n", "style,content\nMonet,\n,\n\nmonet,\nMONET,\n,\n"]
)
def test_an_unlabelled_row_keeps_its_place_and_case_makes_no_new_style(tmp_path, table):
    (tmp_path / "labels.csv").write_text(table)
    np.save(tmp_path / "v.npy", np.ones((4, 8)))
    assert import_vectors(tmp_path / "v.npy", tmp_path / "labels.csv", "mine").column("style") == [
        "Monet",
        "",
        "Monet",
        "Monet",
    ]
    np.save(tmp_path / "v.npy", np.ones((3, 8)))
    with pytest.raises(CatfmError, match="row 2 below the header, counts as a vector with no labels"):
        import_vectors(tmp_path / "v.npy", tmp_path / "labels.csv", "mine")
