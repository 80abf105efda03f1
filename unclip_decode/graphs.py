"""Replays a network's GPU work as one CUDA graph, because launching kernels one by one idles a fast GPU."""

import threading
from collections.abc import Callable

import torch
from torch import Tensor


class Replayed:
    """Wraps `function` in a CUDA graph, which is recorded again when the inputs' shapes or types change."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self.function = function
        self._lock = threading.Lock()
        self.forget()

    def forget(self) -> None:
        """Free the recording's memory."""
        self._inputs: list[Tensor] = []
        self._recording: tuple[torch.cuda.CUDAGraph, Tensor] | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        with self._lock, torch.cuda.device(inputs[0].device):
            same_shapes = [(t.shape, t.dtype) for t in inputs] == [(t.shape, t.dtype) for t in self._inputs]
            if not same_shapes or not self._recording:
                self._record(inputs)
            assert self._recording
            graph, output = self._recording
            for kept, given in zip(self._inputs, inputs, strict=True):
                kept.copy_(given)
            graph.replay()
            return output.clone()

    def _record(self, inputs: tuple[Tensor, ...]) -> None:
        self.forget()
        self._inputs = [tensor.clone() for tensor in inputs]
        # The first run chooses kernels and allocates workspaces, which a recording may not do.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.function(*self._inputs)
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            output = self.function(*self._inputs)
        self._recording = graph, output
