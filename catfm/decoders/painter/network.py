"""ResNet-18 supplies the features on which the painter's losses are computed."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import max_pool2d
from torch.nn.utils.fusion import fuse_conv_bn_weights

from catfm.decoders.pixels import Pixels
from catfm.devices import exclusive, has_fast_bfloat16
from catfm.encoders.towers import LOADING
from catfm.errors import CatfmError, WeightsMissing, failing
from catfm.storage.hub import hub_file, is_cached

REPOSITORY = "timm/resnet18.a1_in1k"
VARIABLE = "CATFM_RESNET"
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# In a smoothed gradient, a residual branch passes back only this share, because the shortcuts' are smoother.
BRANCH_GRADIENT = 0.5
_NORM = ("running_mean", "running_var", "weight", "bias")


class _Pool(torch.autograd.Function):
    """ResNet's max pool, with the smoother gradient of an average pool."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return max_pool2d(x, 3, 2, 1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        # On MPS, and on CUDA up to torch 2.13, this operator is wrong for channels-last input.
        layout = torch.channels_last if gradient.is_cpu else torch.contiguous_format
        gradient, x = (each.contiguous(memory_format=layout) for each in (gradient, *context.saved_tensors))
        return torch.ops.aten.avg_pool2d_backward(gradient, x, [3, 3], [2, 2], [1, 1], False, True, None)


class Features(nn.Module):
    """This is ResNet-18 with its batch norms folded in. `weights` are named as in timm."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()

        def fused(conv: str, norm: str, stride: int) -> nn.Module:
            if (kernel := weights.get(f"{conv}.weight")) is None:
                return nn.Identity()
            outputs, inputs, side, _ = kernel.shape
            layer = nn.Conv2d(inputs, outputs, side, stride, side // 2, device="meta")
            mean, variance, gain, offset = (weights[f"{norm}.{name}"] for name in _NORM)
            layer.weight, layer.bias = fuse_conv_bn_weights(kernel, None, mean, variance, 1e-5, gain, offset)
            return layer

        def block(name: str, stride: int) -> nn.Module:
            parts = (("conv1", "bn1", stride), ("conv2", "bn2", 1), ("downsample.0", "downsample.1", stride))
            return nn.ModuleList(
                fused(f"{name}.{conv}", f"{name}.{norm}", step) for conv, norm, step in parts
            )

        if missing := {"conv1.weight", "layer3.1.conv2.weight"} - set(weights):
            raise ValueError(f"it has no {min(missing)}")
        self.stem = fused("conv1", "bn1", 2)
        self.blocks = nn.ModuleList(
            block(f"layer{stage}.{number}", 2 if stage > 1 and number == 0 else 1)
            for stage in range(1, 4)
            for number in range(2)
        )
        self.requires_grad_(False)

    def forward(self, x: Tensor, stages: int = 3, smooth: bool = False) -> list[Tensor]:
        """Return the maps (height, width, channels) after the stem and each stage. `x` comes from `prepared`.

        `smooth` changes only their gradient, which then makes broader and calmer marks than the true one.
        """
        x = self.stem(x[None].permute(0, 3, 1, 2)).relu_()
        maps = [x]
        x = _Pool.apply(x) if smooth else max_pool2d(x, 3, 2, 1)
        for number in range(2 * stages):
            first, second, shortcut = self.blocks[number].children()
            branch = second(first(x).relu_())
            if smooth:
                branch.register_hook(lambda gradient: gradient * BRANCH_GRADIENT)
            x = (branch + shortcut(x)).relu_()
            if number % 2 == 1:  # A stage has two blocks.
                maps.append(x)
        return [each.permute(0, 2, 3, 1).squeeze(0) for each in maps]

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def prepared(self, rgb: Pixels | Tensor) -> Tensor:
        """Return RGB pixels from 0 to 1 as the network's input: normalised, on its device and in its precision."""
        pixels = rgb if isinstance(rgb, Tensor) else torch.from_numpy(np.ascontiguousarray(rgb))
        mean, spread = (torch.tensor(each, device=pixels.device) for each in (MEAN, STD))
        return ((pixels - mean) / spread).to(next(self.parameters()))


class FeatureLoader:
    """This loads ResNet-18 on first use. `problem` explains the last failure, and is otherwise empty.

    The environment variable `CATFM_RESNET` can name a local copy of the weights file.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.problem = ""
        self._features: Features | None = None

    @property
    def loaded(self) -> bool:
        return self._features is not None

    @property
    def on_disk(self) -> bool:
        return bool(os.environ.get(VARIABLE)) or is_cached(REPOSITORY, "model.safetensors")

    def load(self) -> Features:
        """Return the network, downloading it if needed. Raise `WeightsMissing` if that fails."""
        if self._features:
            return self._features
        file, quick = os.environ.get(VARIABLE), self.device.type == "cpu" and has_fast_bfloat16(self.device)
        failure = f"Could not load the painter's ResNet-18 from {file or REPOSITORY}"
        fix = f"Check the connection to huggingface.co, or set {VARIABLE} to its model.safetensors."
        try:
            with LOADING, exclusive(self.device), failing(failure, fix):
                network: Any = self._features or Features(
                    load_file(file or hub_file(REPOSITORY, "model.safetensors"))
                )
                dtype = torch.bfloat16 if quick else torch.float32
                self._features = network.to(self.device, dtype, memory_format=torch.channels_last)
        except CatfmError as error:
            self.problem = str(error)
            raise WeightsMissing("painter", self.problem) from error
        self.problem = ""
        return network

    def available(self) -> bool:
        """Return whether the network can be loaded. After one failure, this does not try again."""
        try:
            return not self.problem and bool(self.load())
        except WeightsMissing:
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
