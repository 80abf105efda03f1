"""ResNet-18 supplies the features on which the painter's losses are computed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import avg_pool2d, max_pool2d
from torch.nn.utils.fusion import fuse_conv_bn_eval

from catfm.decoders.preview.colour import Pixels
from catfm.encoders import LOADING
from catfm.errors import CatfmError, first_line
from catfm.storage.hub import _cached_file
from unclip_decode._memory import is_out_of_memory
from unclip_decode.devices import exclusive

REPOSITORY = "timm/resnet18.a1_in1k"
VARIABLE = "CATFM_RESNET"
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
# A residual branch passes back only this share of its gradient, because the shortcuts' gradients are smoother.
BRANCH_GRADIENT = 0.5


class PainterMissing(CatfmError):
    """The painter's weights could not be downloaded or loaded. `reason` gives the cause without the advice."""

    def __init__(self, reason: str) -> None:
        self.reason = reason
        super().__init__(reason)

    def __str__(self) -> str:
        return f"{self.reason} For a quick picture without it, use --decoder preview."


class Features(nn.Module):
    """This is ResNet-18 with its batch norms folded in, and with a smoothed gradient.

    Its outputs are ResNet's own. The gradient is changed because the true one looks like noise in a picture.
    """

    def __init__(self, resnet: nn.Module) -> None:
        super().__init__()
        parts = dict(resnet.eval().named_modules())

        def fused(conv: str, norm: str) -> nn.Module:
            return fuse_conv_bn_eval(parts[conv], parts[norm]) if conv in parts else nn.Identity()

        self.stem = fused("conv1", "bn1")
        pairs = (("conv1", "bn1"), ("conv2", "bn2"), ("downsample.0", "downsample.1"))
        self.blocks = nn.ModuleList(
            nn.ModuleList(fused(*(f"layer{stage}.{block}.{name}" for name in pair)) for pair in pairs)
            for stage in range(1, 5)
            for block in range(2)
        )

    def forward(self, x: Tensor, stages: int = 3) -> list[Tensor]:
        """Return the maps (height, width, channels) after the stem and each stage. `x` comes from `prepared`."""
        x = self.stem(x.permute(2, 0, 1)[None]).relu_()
        maps = [x]
        # On MPS, and on CUDA up to torch 2.13, an average pool has a wrong gradient for channels-last input.
        mean = avg_pool2d(x.contiguous(), 3, 2, 1).contiguous(memory_format=torch.channels_last)
        # This has the value of the max pool, and the smoother gradient of the average pool.
        x = max_pool2d(x.detach(), 3, 2, 1) + (mean - mean.detach())
        for number in range(2 * stages):
            first, second, shortcut = self.blocks[number].children()
            branch = second(first(x).relu_())
            if branch.requires_grad:
                branch.register_hook(lambda gradient: gradient * BRANCH_GRADIENT)
            x = (branch + shortcut(x)).relu_()
            if number % 2 == 1:  # A stage has two blocks.
                maps.append(x)
        return [each[0].permute(1, 2, 0) for each in maps]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepared(self, rgb: Pixels) -> Tensor:
        """Return RGB pixels from 0 to 1 as the network's input: normalised, and on its device."""
        return torch.from_numpy((rgb - MEAN) / STD).to(self.device)


class FeatureLoader:
    """This loads ResNet-18 on first use. `problem` explains the last failure, and is otherwise empty.

    The environment variable `CATFM_RESNET` can name a local copy of the weights file.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.problem = ""
        self._features: Features | None = None

    def load(self) -> Features:
        """Return the network, downloading it if needed. Raise `PainterMissing` if that fails."""
        if self._features:
            return self._features
        with LOADING, exclusive(self.device):
            import timm

            file = os.environ.get(VARIABLE) or _cached_file(REPOSITORY, "model.safetensors")
            try:
                self._features = self._features or Features(
                    timm.create_model(
                        REPOSITORY.removeprefix("timm/"),
                        pretrained=True,
                        pretrained_cfg_overlay={"file": str(file)} if file else None,
                    )
                ).requires_grad_(False).to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            except Exception as error:  # Hub, network and file errors share no base class.
                if is_out_of_memory(error):
                    raise
                self.problem = (
                    f"Could not load the painter's ResNet-18 from {file or REPOSITORY} ({first_line(error)}). "
                    f"Check the connection to huggingface.co, or set {VARIABLE} to its model.safetensors."
                )
                raise PainterMissing(self.problem) from error
            self.problem = ""
            return self._features

    def available(self) -> bool:
        """Return whether the network can be loaded. After one failure, this does not try again."""
        try:
            return not self.problem and bool(self.load())
        except PainterMissing:
            return False


@contextmanager
def repeatable(device: torch.device) -> Iterator[None]:
    """Enable gradients, and use only deterministic kernels.

    The choice of kernels applies to the whole process, so other threads are kept off the GPU meanwhile.
    """
    with exclusive(device), torch.enable_grad():
        if device.type != "cuda":
            yield
            return
        with torch.backends.cudnn.flags(enabled=True, deterministic=True), sdpa_kernel(SDPBackend.MATH):
            yield
