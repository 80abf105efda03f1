"""Times `catfm.score` on a batch of tensors against a plain transformers loop over them."""

import numpy as np
import torch
from transformers import AutoImageProcessor, SiglipModel

import catfm
from benchmarks.timing import Figure, Figures, seconds
from catfm.devices import has_fast_bfloat16

PICTURES, REFERENCES = 32, 4


def measure() -> Figures:
    model, starter = catfm.load("siglip", "cpu"), catfm.Collection.starter()
    pixels = [np.array(starter.picture(5 * row).resize((512, 512))) for row in range(PICTURES + REFERENCES)]
    batch = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2) / 255
    network = SiglipModel.from_pretrained(model.encoder.source).eval()
    processor = AutoImageProcessor.from_pretrained(model.encoder.source)

    @torch.no_grad()
    def plain(pictures: torch.Tensor) -> torch.Tensor:
        inputs = (processor(picture, do_rescale=False, return_tensors="pt") for picture in pictures)
        vectors = torch.cat([network.vision_model(**each).pooler_output for each in inputs])
        return torch.cosine_similarity(vectors[:, None], vectors[-REFERENCES:], dim=2).mean(dim=1)

    plain(batch[:1])
    catfm.score(batch[:1], batch[:1], model=model)
    ours = seconds(lambda: catfm.score(batch[:PICTURES], batch[PICTURES:], model=model))
    theirs = seconds(lambda: plain(batch))
    precision = "bfloat16" if has_fast_bfloat16(model.device) else "float32"
    yield Figure(
        f"Scoring {PICTURES} tensors against {REFERENCES}",
        f"{ours:.1f} s in {precision}, {theirs / ours:.1f} times faster",
        f"{theirs:.1f} s",
    )
