"""The middle layers' view of a painter's hand, from its sums to the collections and styles that store it."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

import catfm
from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.encoders import Encoder
from catfm.encoders.brushwork import Brush, has_scanning, parted, statistics, with_brushwork, without_scanning
from catfm.model.styles import Style
from catfm.progress import complete
from catfm.requests import Index
from catfm.search.descriptors import Descriptor
from catfm.storage.eight_bits import packed, unpacked
from tests.support.samples import cosine, picture_folder, random_model, starter
from training.assets.brushwork import RIDGE, fit_projection

STORED = Path(__file__).parents[1] / "stored" / "1"


@pytest.fixture
def passes(monkeypatch):
    """The encoder of each picture that goes through a network."""
    seen, embed = [], Encoder.embed_prepared

    def counted(self, pixels, quick=False):
        seen.extend([self.name] * len(pixels))
        return embed(self, pixels, quick)

    monkeypatch.setattr(Encoder, "embed_prepared", counted)
    return seen


def test_the_statistics_equal_a_loop():
    layers, slow = list(torch.randn(2, 1, 5, 8, generator=torch.Generator().manual_seed(0))), []
    for layer in layers:
        patches = [(patch - patch.mean()) / patch.std(correction=0) for patch in layer[0]]
        mean = sum(patches) / 5
        slow += [mean, (sum((patch - mean) ** 2 for patch in patches) / 4).sqrt()]
    assert torch.allclose(statistics(layers)[0], torch.cat(slow), atol=1e-4)


def test_the_projection_s_cosines_are_those_of_the_inverted_covariance():
    chance, painter = torch.Generator().manual_seed(0), torch.arange(40) % 4
    found = torch.randn(4, 6, generator=chance)[painter] + torch.randn(40, 6, generator=chance) ** 3
    points = (found - found.mean(dim=0)) / found.std(dim=0)
    within = torch.stack([points[row] - points[painter == painter[row]].mean(dim=0) for row in range(40)])
    spread = within.T @ within
    products = points @ torch.linalg.inv(spread + RIDGE * spread.trace() / 6 * torch.eye(6)) @ points.T
    units, lengths = fit_projection(found, painter, 6)(found), products.diagonal().sqrt()
    assert torch.allclose(units @ units.T, products / lengths / lengths[:, None], atol=1e-4)


def test_eight_bits_keep_each_column_to_half_a_step():
    matrix = torch.randn(50, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([1e-3, 100, 0])
    back = unpacked(packed({"matrix": matrix, "labels": torch.arange(4)}))
    assert (list(back), back["labels"].tolist()) == (["matrix", "labels"], [0, 1, 2, 3])
    assert ((back["matrix"] - matrix).abs() <= (matrix.amax(dim=0) - matrix.amin(dim=0)) / 509).all()


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_one_pass_gives_the_usual_vector_and_the_bundled_brushwork(real_clip, name):
    encoder, collection = (
        real_clip if name == "clip" else Encoder(name, torch.device("cpu")),
        Collection.starter(),
    )
    row = [item.caption for item in collection.items].index("cat, photograph")
    own, beside = parted(encoder, with_brushwork(encoder).embed([starter("cat")]))
    assert torch.allclose(own, encoder.embed([starter("cat")]), atol=1e-3)
    assert (
        cosine(beside[Brush(encoder).name], without_scanning(collection.vectors(Brush(encoder))[[row]], name))
        > 0.98
    )


def test_indexing_stores_it_and_an_older_collection_gets_it_once(
    stand_in_siglip, model, tmp_path, passes, new_home
):
    art, brush = picture_folder(tmp_path / "art", ("cat", "rocket"), ("neon",)), Brush(model.encoder)
    complete(index_source(Index(source=str(art), maps=False), tmp_path / "new", model))
    new = Collection(shutil.copytree(tmp_path / "new", tmp_path / "old").with_name("new"))
    wanted = new.vectors(brush)
    assert (wanted.shape, len(passes)) == ((2, 256), 2)

    Collection.write(tmp_path / "old", "", model.encoder, new.items, new.stored_vectors, (), new.sources)
    for _ in range(2):
        assert cosine(Collection(tmp_path / "old").vectors(brush), wanted) > 0.8
    assert passes[2:] == [brush.name] * 2

    shutil.copy(starter("temple", "pencil"), art / "neon" / "temple.webp")
    complete(index_source(Index(source=str(art), maps=False), tmp_path / "old", model))
    assert Collection(tmp_path / "old").vectors(brush).float().norm(dim=1).tolist() == pytest.approx(
        [1, 1, 1], abs=0.01
    )
    assert len(passes) == 5


def test_pictures_get_brushwork_and_words_and_subjects_the_flow(run):
    def found(query, *flags):
        return json.loads(run("catfm", "search", query, "-k", 5, "--json", *flags)[1])

    cat, brushwork = starter("cat", "stained glass"), ("--method", "brushwork")
    assert {hit["labels"]["style"] for hit in found(cat, *brushwork)} == {"stained glass"}
    assert found(cat) == found(cat, *brushwork) != found(cat, "--method", "catfm")
    assert found("words:a pencil sketch", *brushwork) == found("words:a pencil sketch")
    assert found(cat, "--by", "content", *brushwork) == found(cat, "--by", "content")


def test_a_saved_style_keeps_it_and_one_without_it_still_searches(studio, tmp_path, passes, new_home):
    folder, brush = picture_folder(tmp_path, ("cat", "temple"), ("woodcut",)), Brush(studio.model.encoder)
    (source,) = studio.inputs.take([folder])
    hits = studio.finder("brushwork").find([source], count=4)
    assert (list(source.beside), len(passes)) == ([brush.name], 2)
    assert {studio.gallery.collection.items[hit.row].labels["style"] for hit in hits} == {"woodcut"}

    assert not Style.read(STORED / "woodcuts.catfm-style").beside
    hits = studio.finder("brushwork").find(studio.inputs.take([STORED / "woodcuts.catfm-style"]), count=2)
    names = {Path(studio.gallery.collection.items[hit.row].path).stem for hit in hits}
    assert names == {"cat-woodcut", "temple-woodcut"}


def test_another_encoder_is_refused_or_gets_the_flow():
    model = random_model(384, "dinov2")
    assert Descriptor(model, "auto").method == "catfm"
    with pytest.raises(catfm.CatfmError, match="needs SigLIP B/16 or CLIP"):
        Descriptor(model, "brushwork")


def test_evaluate_scores_it(stand_in_siglip, run, tmp_path):
    command = "catfm-train", "evaluate", "siglip", "brushwork", "--data", "starter", "--no-maps"
    assert run(*command, "-o", tmp_path / "r")[0] == 0
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    raw, _, brushwork = (result["figures"]["style P@1"] for result in results.values())
    assert brushwork > raw + 30
    assert (
        "not in a set's vectors"
        in run("catfm-train", "evaluate", "brushwork", "--data", "bundled:paintings", "-o", tmp_path / "s")[2]
    )


def test_scoring_a_folder_encodes_each_file_once(studio, tmp_path):
    # No other test has these pictures, so the shared encoder remembers none of them.
    like, *others = (Image.open(starter(name)).rotate(7) for name in ("coins", "cat", "rocket"))
    for number, picture in enumerate(others):
        picture.save(tmp_path / f"{number}.png")
    seen = []

    def count(layer, pixels, patches):
        if isinstance(layer, torch.nn.Conv2d):
            seen.append(len(patches))

    with torch.nn.modules.module.register_module_forward_hook(count):
        catfm.score(tmp_path, like, model=studio, method="brushwork")
    assert sum(seen) == 2 + 1


def test_brushwork_that_was_stored_with_its_scanning_is_searched_without(studio):
    stored = studio.gallery.collection.vectors(Brush(studio.model.encoder))
    searched = studio.finder("brushwork").units("style")[:, 768:].float()
    assert has_scanning(stored, "siglip") and not has_scanning(searched, "siglip")
    assert cosine(searched, without_scanning(stored, "siglip")) > 0.9999
