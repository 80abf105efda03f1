"""The paper's baselines: a content encoder and a style encoder, with contrastive losses and no flow."""

import torch
from torch import Tensor

from catfm.flow.baselines import TwoEncoders
from training.datasets.triplets import Triplets
from training.methods.objective import MethodObjective, Run


class Discriminative(MethodObjective):
    """Trains a content encoder and a style encoder, each with its own contrastive loss."""

    def terms(self, batch: Triplets, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        """Return the content loss, the style loss and their sum.

        Each encoder sees the B targets and their B references, which makes 2B rows, as in the flow's loss.
        """
        assert isinstance(self.network, TwoEncoders)
        content = run(self.network.encoders[0], torch.cat([batch.target, batch.content_reference]))
        style = run(self.network.encoders[1], torch.cat([batch.target, batch.style_reference]))
        terms = {
            "content": self.content_loss(content, batch.content.repeat(2)),
            "style": self.style_loss(style, batch.style.repeat(2)),
        }
        return {"loss": terms["content"] + terms["style"], **terms}
