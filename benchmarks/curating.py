"""Times groups, audits, folded searches and scores on 100,000 pictures.

To measure their accuracy too, set CATFM_PAINTINGS to a folder or a collection whose styles are painters.
"""

import multiprocessing
import os
import random
import statistics
from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from sklearn.metrics import adjusted_rand_score
from torch import Tensor
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures, peak_gb, scratch_home, seconds
from catfm.collection import Collection, Item
from catfm.collection.atlas import Painters
from catfm.encoders.brushwork import NUMBERS
from catfm.export.findings import of_audit, of_groups
from catfm.model.inputs import EmbeddedInput
from catfm.progress import complete
from catfm.search.audit import audit, doubts
from catfm.search.groups import cluster, group
from training.datasets.sources import read_source
from training.evaluation.comparing import brushwork_of

COUNT, COPIES, DRAWS = 100_000, 1000, 10


def large_studio(folder: Path) -> catfm.Studio:
    """Return a studio over a large synthetic collection, in which one picture in a hundred is a copy.

    Its vectors are blends of the bundled paintings', with random brushwork. Its thumbnails are noise, since an
    audit would take pictures that shared a few real ones for copies, and never stop comparing.
    """
    model, painters = catfm.load("siglip", "cpu"), Painters.bundled()
    torch.manual_seed(0)
    first, second = torch.randint(len(painters.vectors), (2, COUNT))
    known = painters.vectors.half()
    vectors = (
        known[first].lerp_(known[second], 0.3).add_(torch.randn(COUNT, 768, dtype=torch.float16), alpha=0.3)
    )
    vectors = torch.cat([vectors, normalize(torch.randn(COUNT, NUMBERS)).half()], dim=1)
    vectors[-COPIES:] = vectors[:COPIES]
    (folder / "pictures").mkdir()
    for row in range(COUNT - COPIES):
        noise = Image.frombytes("RGB", (24, 24), random.Random(row).randbytes(24 * 24 * 3))
        noise.resize((96, 96)).save(folder / "pictures" / f"{row:016x}.webp", method=0)
    items = [
        Item(f"/art/{row}.jpg", f"{row % (COUNT - COPIES):016x}.webp", {"style": painters.names[n]})
        for row, n in enumerate(painters.painter[first].tolist())
    ]
    return catfm.Studio(model, Collection.write(folder, "", model.encoder, items, vectors))


def timed(name: str) -> tuple[float, float]:
    """Return the seconds and the peak GB that the named task takes on a newly embedded collection."""
    with scratch_home() as folder:
        studio = large_studio(folder)
        finder, pictures = studio.finder("brushwork"), studio.gallery.collection
        query = EmbeddedInput("", pictures.stored_vectors[0].float(), pictures.picture(0))

        def score() -> object:
            raw = {name: pictures.vectors(encoder) for name, encoder in finder.descriptor.encoders.items()}
            halves = finder.descriptor.halves(raw)
            like = {factor: units[:30] for factor, units in halves.items()}
            return studio.scorer("brushwork").score([""] * COUNT, halves, like)

        work = {
            "Groups": lambda: of_groups(pictures, "style", complete(group(finder))).save(folder / "a.html"),
            "An audit": lambda: of_audit(pictures, complete(audit(finder))).save(folder / "a.html"),
            "A first folded search": lambda: finder.find([query], fold=True, others=True),
            "Scores": score,
        }
        return seconds(work[name]), peak_gb(os.getpid())


def grouping_accuracy(units: Tensor, ids: Tensor, painters: int) -> Figure:
    """Measure how well groups match `painters` random painters, with the number of groups chosen or given."""
    every = int(ids.max()) + 1
    found = []
    for seed in range(DRAWS if painters < every else 1):
        rows = torch.isin(ids, torch.tensor(random.Random(seed).sample(range(every), painters)))
        told, chosen = (cluster(units[rows], count)[0] for count in (painters, None))
        found.append(
            [*(100 * adjusted_rand_score(ids[rows], each) for each in (told, chosen)), len(chosen.unique())]
        )
    told_ari, chosen_ari, count = map(statistics.mean, zip(*found, strict=True))
    return Figure(
        f"ARI, {painters} painters",
        f"{chosen_ari:.1f}, choosing {count:.1f} groups",
        f"{told_ari:.1f}, told how many",
    )


def audit_accuracy(units: Tensor, labels: Sequence[str]) -> Figure:
    """Measure how well an audit finds labels that were swapped at random."""
    listed = caught = swapped = first = 0
    for seed in range(DRAWS):
        chance = random.Random(seed)
        wrong = set(chance.sample(range(len(labels)), round(0.05 * len(labels))))
        given = [
            chance.choice(sorted(set(labels) - {own})) if row in wrong else own
            for row, own in enumerate(labels)
        ]
        hits = [each.row in wrong for each in doubts(units, given)]
        listed += len(hits)
        caught += sum(hits)
        swapped += len(wrong)
        first += sum(hits[: len(wrong)])
    said = f"precision {100 * caught / listed:.1f}, recall {100 * caught / swapped:.1f}"
    return Figure(
        "An audit, 5% of labels swapped", said, f"precision {100 * first / swapped:.1f} in the first 5%"
    )


def accuracy(source: str) -> Figures:
    model = catfm.load("siglip", "cpu")
    data = complete(read_source(source, model.encoder))
    units, ids = complete(brushwork_of(model, source, data)), data.ids("style")
    yield from (grouping_accuracy(units, ids, painters) for painters in (4, 10, int(ids.max()) + 1))
    yield audit_accuracy(units, data.column("style"))


def measure() -> Figures:
    names = "Groups", "An audit", "A first folded search", "Scores"
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name, (took, gb) in zip(names, pool.imap(timed, names), strict=True):
            yield Figure(f"{name}, {COUNT:,} pictures", f"{took:.0f} s, {gb:.2f} GB")
    if source := os.environ.get("CATFM_PAINTINGS"):
        yield from accuracy(source)
