"""Trains an `Alignment` on picture-text pairs, with both terms of StyleDecoupler's equation 3.

The paper does not define its distributions P. Here each is a softmax of cosines within the batch: the frozen
DINOv2 is the teacher of which pictures are alike, and the encoder's text side says which caption fits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.progress import Work
from catfm.search.decoupler import Alignment
from catfm.storage.derived import digest
from catfm.vectors import permutation
from training.datasets.prompts import embed_cached
from training.datasets.sources import read_source
from training.methods.objectives import Run
from training.processes import Processes
from training.running.checkpoints import RunFolder
from training.running.trainer import Schedule, Trainer

PICTURE_TEMPERATURE, TEXT_TEMPERATURE = 0.1, 0.05
HELD_OUT = 0.05


def caption(labels: Mapping[str, str]) -> str:
    """Return a caption of what a picture shows, or "" if its labels do not say.

    The style is left out, because the aligned vector serves as a reference for content.
    """
    subject = labels.get("title") or labels.get("content", "").replace("_", " ").replace("-", " ")
    return labels.get("caption") or (f"a picture of {subject}" if any(map(str.isalpha, subject)) else "")


def alignment_losses(student: Tensor, teacher: Tensor, texts: Tensor, captions: Tensor) -> dict[str, Tensor]:
    """Return the distillation loss, the text loss and their sum for one batch.

    `student` (n, d) and `teacher` (n, m) are the aligned and the DINOv2 unit vectors. Distillation is the
    cross-entropy between their softmaxes over the other pictures. The text loss is that of picking each
    picture's caption among the batch's. `captions` (n,) indexes `texts`, with -1 for no caption.
    """
    others = ~torch.eye(len(student), dtype=torch.bool, device=student.device)
    student_logits, teacher_logits = (
        (units @ units.T)[others].view(len(units), -1) / PICTURE_TEMPERATURE for units in (student, teacher)
    )
    present, labels = captions[captions >= 0].unique(return_inverse=True)
    logits = student[captions >= 0] @ texts[present].T / TEXT_TEMPERATURE
    text = cross_entropy(logits, labels, reduction="sum") / max(1, len(labels))
    distillation = cross_entropy(student_logits, teacher_logits.softmax(dim=1))
    return {"loss": distillation + text, "distillation": distillation, "text": text}


class AlignmentTask(nn.Module):
    """The objective with which `Trainer` fits an alignment."""

    def __init__(
        self, network: Alignment, dino: Tensor, texts: Tensor, captions: Tensor, batch: int, seed: int
    ) -> None:
        super().__init__()
        self.network, self.dino, self.captions, self.batch = network, dino, captions, batch
        self.texts: Tensor
        self.register_buffer("texts", normalize(texts.float()), persistent=False)
        order = permutation(len(dino), seed)
        held = min(2000, int(HELD_OUT * len(dino)))
        self.held_out, self.rows = order[:held], order[held:]

    def rate_factor(self, parameter: str) -> float:
        return 1

    def _take(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        return self.dino[rows].to(self.texts), self.captions[rows].to(self.texts.device)

    def forward(self, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        chosen = torch.randperm(len(self.rows), generator=generator)[: self.batch]
        dino, captions = self._take(self.rows[chosen])
        return alignment_losses(run(self.network, dino), normalize(dino), self.texts, captions)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        dino, captions = self._take(self.held_out[self.captions[self.held_out] >= 0])
        named = (self.network(dino) @ self.texts.T).argmax(dim=1)
        return {"validation caption accuracy": float((named == captions).float().mean())} if len(dino) else {}


def align(
    sources: Sequence[str], output: Path, encoder: str, schedule: Schedule, batch: int, processes: Processes
) -> Work[dict[str, float]]:
    """Train an alignment, save it at `output`, and return the last row of its curves."""
    dino, texts = Encoder("dinov2", processes.device), Encoder(encoder, processes.device)
    vectors = []
    captions: list[str] = []
    for source in sources:
        data = yield from read_source(source, dino, processes=processes)
        vectors.append(data.vectors)
        captions += map(caption, data.rows())
    numbers = {text: number for number, text in enumerate(dict.fromkeys(filter(None, captions)))}
    if len(numbers) < 2:
        raise CatfmError(
            "Aligning needs pictures with at least two different captions. Add a caption column to labels.csv."
        )
    embedded = yield from embed_cached(texts, list(numbers))
    torch.manual_seed(schedule.seed)
    rows = torch.tensor([numbers.get(text, -1) for text in captions])
    task = AlignmentTask(Alignment(encoder), torch.cat(vectors), embedded, rows, batch, schedule.seed)
    key = digest(asdict(schedule), batch, captions, float(task.dino[:, 0].double().sum()))
    folder = RunFolder.beside(output, key, encoder)
    curves = yield from Trainer(task, schedule, processes).train(folder)
    if processes.leads:
        task.network.save(
            output, pictures=len(rows), batch=batch, schedule=asdict(schedule), scores=curves[-1]
        )
        folder.finish()
    return curves[-1]
