"""A command for each bundled asset."""

import os
import random
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import torch
from PIL import Image, ImageOps
from typer import Argument, Option

from catfm.actions import Studio
from catfm.actions.subject import PROBE
from catfm.cli.typer_app import new_app, run
from catfm.collection import Collection
from catfm.collection.atlas import Painters, prepare_views, view_files
from catfm.decoders.painter.choosing import named_manner
from catfm.devices import pick_device, quick_precision
from catfm.encoders import Encoder
from catfm.encoders.brushwork import Brush, bundled_projection, parted, scanning_file, with_brushwork
from catfm.encoders.encoder import PICTURE_BATCH
from catfm.limits import HALVES
from catfm.model.loading import WEIGHTS, dictionary_file, load, raw_model
from catfm.pictures.folders import list_pictures
from catfm.pictures.reading import PictureLike, read_picture
from catfm.progress import complete, watch
from catfm.search.scoring import UNRELATED
from catfm.storage.derived import digest, locate
from catfm.storage.eight_bits import packed
from catfm.storage.formats import read_tensors, write_json, write_tensors
from catfm.storage.locations import ASSETS
from catfm.ui.tabs.merge import MergeTab
from catfm.vectors import permutation
from training.assets.brushwork import fit_projection, rescanned
from training.assets.manners import build_manners
from training.assets.starter import build_starter
from training.assets.subject_probe import fit_probe
from training.assets.wordnet import WordNet
from training.datasets.grids.words import NOUNS
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set
from training.evaluation.scorecard import read_sets, scorecard

SCANNING_AXES = 8
EACH_SOURCE = 100
app = new_app("Rebuild one of the bundled assets.")


@app.command()
def starter() -> None:
    """Rebuild the starter collection."""
    watch(build_starter(ASSETS / "starter", Encoder("siglip", pick_device())))


@app.command()
def painters(
    source: Annotated[Path, Argument(help="The paintings, with style and movement labels.")],
    encoder: str = "siglip",
) -> None:
    """Rebuild the painters' vectors, which the map shows as landmarks."""
    data = read_set(bundled_set("paintings", encoder))
    movements = {entry.labels["style"]: entry.labels["movement"] for entry in list_pictures(source)}
    names = data.names("style")
    tensors = {"vectors": data.vectors, "painter": data.ids("style")}
    about = {"names": names, "movements": [movements[name] for name in names]}
    write_tensors(Painters.file(encoder), "vectors", encoder, packed(tensors), **about)


@app.command()
def manners(
    paintings: Annotated[list[Path], Argument(help="Folders of paintings, with style and movement labels.")],
    photos: Annotated[Path, Option(help="Photographs for the stylisers to draw.")],
) -> None:
    """Rebuild the atlas of manners that the painter paints vectors and words in."""
    watch(build_manners(paintings, photos, load("siglip")))


@app.command()
def brushwork(
    source: Annotated[Path, Argument(help="The paintings, with style labels.")], encoder: str = "siglip"
) -> None:
    """Fit the projection that turns an encoder's middle layers into brushwork features."""
    entries = list_pictures(source)
    painters = sorted({entry.labels["style"] for entry in entries})
    painter = torch.tensor([painters.index(entry.labels["style"]) for entry in entries])
    fit_projection(_statistics(encoder, [entry.path for entry in entries]), painter).write(encoder)


def _statistics(encoder: str, pictures: Sequence[PictureLike]) -> torch.Tensor:
    brush, found = Brush(Encoder(encoder, pick_device())), []
    for start in range(0, len(pictures), PICTURE_BATCH):
        pixels = torch.stack(list(map(brush.pixels, pictures[start : start + PICTURE_BATCH])))
        with torch.no_grad(), quick_precision(brush.device):
            found.append(brush.read(pixels.to(brush.device))[1].cpu())
    return torch.cat(found)


@app.command()
def scanning(sources: list[Path], encoder: str = "siglip", each: int = 80) -> None:
    """Find the axes of brushwork along which a picture moves most when it is scanned anew."""
    chance = random.Random(0)
    pictures = [
        read_picture(e.path) for source in sources for e in chance.sample(list_pictures(source), each)
    ]
    again = [rescanned(picture, chance) for picture in pictures]
    before, after = bundled_projection(encoder)(_statistics(encoder, pictures + again)).chunk(2)
    axes = torch.linalg.svd((after - before).float(), full_matrices=False).Vh[:SCANNING_AXES].T
    write_tensors(scanning_file(encoder), "vectors", encoder, {"axes": axes})


@app.command()
def unrelated(
    sources: Annotated[list[Path], Argument(help="A labelled folder for each kind of picture.")],
) -> None:
    """Rebuild the sample of unrelated pictures that turns scores into percentiles."""
    paths, labels, kinds = [], [], []
    numbers: dict[object, int] = {}
    for kind, source in enumerate(sources):
        entries = list_pictures(source)
        for row in permutation(len(entries), 0)[:EACH_SOURCE]:
            entry = entries[int(row)]
            paths.append(entry.path)
            kinds.append(kind)
            keys = [(factor, entry.labels.get(factor, entry.path)) for factor in HALVES]
            labels.append([numbers.setdefault(key, len(numbers)) for key in keys])
    tensors = {"labels": torch.tensor(labels), "kinds": torch.tensor(kinds)}
    for name in ("siglip", "clip", "dinov2"):
        encoder = Encoder(name, pick_device())
        own, brushwork_vectors = parted(encoder, with_brushwork(encoder).embed(paths, quick=True))
        tensors |= {name: own, **brushwork_vectors}
    write_tensors(UNRELATED, "vectors", "siglip", packed(tensors))


@app.command("subject")
def _subject(
    photos: Annotated[Path, Argument(help="Photographs of all kinds of things.")],
    people: Annotated[
        list[Path], Argument(help="Folders in which some content labels name a man or a portrait.")
    ],
) -> None:
    """Fit the probe that finds the subject for a mask. Pictures of people teach it to keep faces and clothes."""
    groups = [(list_pictures(photos), 400)]
    for folder in people:
        shown = [e for e in list_pictures(folder) if e.labels["content"].startswith(("man-", "portrait"))]
        groups.append((shown, 75))
    paths = [
        entries[int(row)].path for entries, most in groups for row in permutation(len(entries), 0)[:most]
    ]
    write_tensors(PROBE, "vectors", "dinov2", {"probe": fit_probe(paths, Encoder("dinov2", pick_device()))})


@app.command("dictionary")
def _dictionary(wordnet: Annotated[Path, Argument(help="The folder of the WordNet 3.0 database.")]) -> None:
    """Choose the nouns of the mixture's dictionary. Words that CLIP keeps whole count as common."""
    from open_clip import SimpleTokenizer

    common = {token.removesuffix("</w>") for token in SimpleTokenizer().encoder if token.endswith("</w>")}
    nouns = WordNet(wordnet).concrete_nouns(common)
    NOUNS.write_text("".join(f"{noun}\n" for noun in nouns), encoding="utf-8")


@app.command("share")
def _share() -> None:
    """Move the prototypes of newly trained bundled models into 8-bit files, which models of one recipe share."""
    needed = set()
    for file in sorted(ASSETS.glob(f"models/*/{WEIGHTS}")):
        tensors, header = read_tensors(file, "model", None)
        if keys := {name: tensors.pop(name) for name in list(tensors) if name.endswith(".keys")}:
            encoder, sums = header["encoder"], [float(table.double().sum()) for table in keys.values()]
            header["dictionary"] = f"{encoder}-{digest(sums)}"
            write_tensors(dictionary_file(header["dictionary"]), "vectors", encoder, packed(keys))
            write_tensors(file, "model", encoder, tensors, dictionary=header["dictionary"])
        if "dictionary" in header:
            needed.add(dictionary_file(header["dictionary"]))
    for stale in set(ASSETS.glob("dictionaries/*")) - needed:
        stale.unlink()


@app.command()
def views() -> None:
    """Rebuild the bundled maps, word vectors, and the starter collection's DINOv2 and brushwork vectors."""
    derived = ASSETS / "derived"
    needed = set()
    derived.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        os.environ["CATFM_HOME"] = home
        for config in sorted(ASSETS.glob("models/*/config.json")):
            model = load(config.parent)
            watch(prepare_views(model))
            needed |= {*view_files(model)}
            for other in (model.encoder.companion("dinov2"), Brush(model.encoder)):
                Collection.starter().vectors(other)
                needed.add(locate(Collection.starter().name_for(other)))
        for path in needed:
            if path.parent != derived:
                shutil.copy(path, derived)
    for stale in set(derived.iterdir()) - {derived / path.name for path in needed}:
        stale.unlink()


@app.command()
def scores(data: Annotated[Path, Argument(help="The scorecard's test sets.")]) -> None:
    """Score the bundled models again. A test checks the docs against these scorecards."""
    for file in sorted(ASSETS.glob("models/*/config.json")):
        model = load(file.parent, "cpu")
        sets = watch(read_sets(data, model.encoder))
        cards = {"scorecard": scorecard(model, sets)}
        if model.name == model.config.encoder:
            cards["scorecard, raw encoder"] = scorecard(raw_model(model.name, "cpu"), sets)
        write_json(file, "model", asdict(replace(model.config, scores=model.config.scores | cards)))


@app.command()
def readme() -> None:
    """Redraw the README's picture: each example of the Merge tab above its two inputs."""
    studio = Studio(load("siglip"))
    side = 400
    sheet = Image.new("RGB", (len(MergeTab.examples) * (side + 8) - 8, side * 3 // 2 + 4), "white")
    for number, example in enumerate(MergeTab.examples):
        chosen = example.chosen()
        outcome = complete(
            studio.run(chosen.with_inputs(getattr(each, "path", each) for each in chosen.inputs))
        )
        left = number * (side + 8)
        sheet.paste(ImageOps.fit(outcome.panels[0].pictures[0].picture, (side, side)), (left, 0))
        for half, given in enumerate(outcome.inputs):
            shown = given.picture or Image.open(named_manner(given.name).swatch)
            sheet.paste(
                ImageOps.fit(shown, (side // 2 - 2, side // 2)), (left + half * (side // 2 + 2), side + 4)
            )
    sheet.save(ASSETS.parent / "docs" / "pictures" / "results.webp", quality=88)


if __name__ == "__main__":
    run(app, "python -m training.assets")
