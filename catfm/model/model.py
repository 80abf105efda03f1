"""A model: a frozen encoder, and the flow that merges and separates its vectors."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from catfm import flow
from catfm.devices import exclusive, pick_device
from catfm.encoders import Encoder
from catfm.errors import CatfmError, whole_number
from catfm.limits import FACTORS, HALVES, MAX_FLOW_STEPS, MAX_VECTOR_FRAMES
from catfm.model.words import Anchors, bundled_anchors
from catfm.pictures.arrays import Array, is_array, is_batch
from catfm.pictures.reading import PictureLike, is_picture_like

Vectors = Tensor | ArrayLike
ROWS_AT_ONCE = 1024
# The lengths that CLIP vectors are held to, as shares of a picture's mean length.
SHORTEST, LONGEST = 0.92, 1.08


@dataclass(frozen=True)
class ModelConfig:
    """What `config.json` holds, apart from its format version."""

    encoder: str
    network: dict[str, Any]
    recipe: dict[str, Any] = field(default_factory=dict)
    seed: int | None = None
    scores: dict[str, Any] = field(default_factory=dict)


class Model:
    """A frozen encoder and its flow, as `catfm.load` returns them.

    Vectors go in as tensors or arrays, and come out as float32 tensors on the CPU. An input that requires a gradient
    gets one.
    """

    def __init__(
        self,
        config: ModelConfig,
        network: flow.Network,
        anchors: Anchors | None = None,
        name: str = "model",
        device: str | torch.device | None = None,
    ) -> None:
        self.config, self.name, self.stored_anchors = config, name, anchors
        self.device = pick_device(device)
        self.dim: int = config.network["dim"]
        self.encoder = Encoder(config.encoder, self.device, stored=True)
        with exclusive(self.device):
            self.network = network.to(self.device).eval().requires_grad_(False)

    def __repr__(self) -> str:
        return f"Model({self.name!r}, encoder={self.config.encoder!r}, device={str(self.device)!r})"

    @cached_property
    def anchors(self) -> Anchors:
        return self.stored_anchors or bundled_anchors(self.encoder)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that identifies the model in cache keys. It samples the weights, so it is quick for large models."""
        digest = hashlib.sha256(self.encoder.identity.encode())
        with exclusive(self.device):
            for tensor in self.network.state_dict().values():
                digest.update(tensor.flatten()[:: 1 + tensor.numel() // 4096].half().cpu().numpy().tobytes())
        return digest.hexdigest()[:16]

    def embed(self, pictures: PictureLike | Array | Iterable[PictureLike | Array]) -> Tensor:
        """Return the encoder's raw vectors (n, d) for paths, PIL images or arrays. They are not normalised."""
        many = is_batch(pictures) or not (is_picture_like(pictures) or is_array(pictures))
        many = many and isinstance(pictures, Iterable)
        return self.encoder.embed(list(pictures) if many else [pictures])  # type: ignore[arg-type, list-item]

    def embed_text(self, texts: str | Iterable[str]) -> Tensor:
        """Return vectors (n, d) for texts, placed so that they can stand in for pictures' vectors."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        for text in texts:
            if not isinstance(text, str) or not text.strip():
                raise CatfmError(f"Each text must be some words, not {text!r}.")
        vectors = self.encoder.embed_text(texts)
        return self.anchors.place(vectors)

    def merge(self, z_content: Vectors, z_style: Vectors, steps: int = 1) -> Tensor:
        """Return vectors (n, d) with the content of `z_content` and the style of `z_style` (equation 14).

        The result is at the encoder's own scale. If either side has one row, it is merged with every row of the
        other.
        """
        content, style = self.rows(z_content, "z_content"), self.rows(z_style, "z_style")
        if len(content) != len(style) and 1 not in (len(content), len(style)):
            raise CatfmError(
                f"There are {len(content)} content vectors and {len(style)} style vectors. "
                "Give as many of each, or just one of either."
            )
        steps = whole_number("steps", steps, 1, MAX_FLOW_STEPS)
        pairs = torch.broadcast_tensors(content, style)
        merged = self._run(lambda c, s: [flow.merge(self.network, c, s, steps)], 1, *pairs)[0]
        return self._as_result(merged)

    def separate(self, z: Vectors, steps: int = 1) -> tuple[Tensor, Tensor]:
        """Return the content and the style of z, each (n, d) (equation 15)."""
        steps = whole_number("steps", steps, 1, MAX_FLOW_STEPS)
        content, style = self._run(lambda z: self.network.separate(z, steps), 2, self.rows(z, "z"))
        return content, style

    def interpolate(
        self,
        z_a: Vectors,
        z_b: Vectors,
        factor: str = "style",
        frames: int = 7,
        merged: bool = True,
        steps: int = 1,
    ) -> Tensor:
        """Return a path (frames, d) from A to B (equation 16), or (n, frames, d) for n > 1 pairs.

        The factor is blended and merged with A's other factor; "both" blends both. `merged=False` gives
        the blended factor alone. A mixture network merges first and blends afterwards, which keeps its pace even.
        """
        if factor not in FACTORS:
            raise CatfmError(f"factor must be {', '.join(FACTORS[:2])} or {FACTORS[2]}, not {factor!r}.")
        if factor == "both" and not merged:
            raise CatfmError('merged=False gives one factor alone, so choose "style" or "content".')
        frames = whole_number("frames", frames, 2, MAX_VECTOR_FRAMES)
        a, b = self.rows(z_a, "z_a"), self.rows(z_b, "z_b")
        if len(a) != len(b):
            raise CatfmError(f"z_a has {len(a)} vectors and z_b has {len(b)}. Give as many of each.")
        return (
            self.path(torch.stack([a, b]), factor, frames, merged, steps)
            .transpose(0, 1)
            .contiguous()
            .squeeze(0)
        )

    def path(self, stops: Tensor, factor: str, frames: int, merged: bool = True, steps: int = 1) -> Tensor:
        """Return evenly paced paths (frames, n, d) through stops (stops, n, d). The first stop gives the other half."""
        halves = dict(zip(HALVES, self.separate(stops.flatten(0, 1), steps), strict=True))
        for name, half in halves.items():
            half = half.view_as(stops)
            halves[name] = half if factor in (name, "both") else half[:1].expand_as(stops)

        def merge(content: Tensor, style: Tensor) -> Tensor:
            return self.merge(content.flatten(0, 1), style.flatten(0, 1), steps).view_as(content)

        if not merged:
            return self._as_result(along(halves[factor], frames))
        if self.network.snaps:
            return self._as_result(along(merge(*halves.values()), frames))
        return merge(*(along(half, frames) for half in halves.values()))

    def plane(self, ends: Tensor, side: int, steps: int = 1) -> Tensor:
        """Return a grid (side, side, d) between two vectors (2, d). Content changes down, and style across."""
        contents, styles = self.separate(ends, steps)
        if not self.network.snaps:
            return torch.stack([self.merge(z, along(styles, side), steps) for z in along(contents, side)])
        rows = [along(self.merge(z, styles, steps), side) for z in contents]
        return self._as_result(along(torch.stack(rows), side))

    def picture_sized(self, vectors: Tensor) -> Tensor:
        """Rescale CLIP vectors (..., d) to about the length of a picture's, which is what unCLIP was trained on.

        Merging, separating and mixing all average, and so shorten. Other encoders' vectors are unchanged.
        """
        if self.config.encoder != "clip" or self.dim != self.encoder.spec.dim:
            return vectors
        usual = (
            float(self.anchors.picture_length) if self.stored_anchors or not self._length else self._length
        )
        lengths = vectors.norm(dim=-1, keepdim=True).clamp_min(1e-6)
        return vectors * (lengths.clamp(SHORTEST * usual, LONGEST * usual) / lengths)

    @cached_property
    def _length(self) -> float | None:
        with exclusive(self.device):
            return self.network.picture_length()

    def _as_result(self, vectors: Tensor) -> Tensor:
        """Rescale a compact flow's result. Those of the papers' networks and the baselines are left as defined."""
        return self.picture_sized(vectors) if self._length else vectors

    def rows(self, vectors: Vectors, name: str) -> Tensor:
        """Return the argument `name` as a float32 tensor (n, d), or raise an error that says what is wrong."""
        try:
            rows = torch.atleast_2d(torch.as_tensor(vectors).cpu().float())
        except (TypeError, ValueError, RuntimeError) as error:
            raise CatfmError(
                f"{name} must be vectors, as embed returns them, not {type(vectors).__name__}."
            ) from error
        if rows.shape[1:] not in ((self.dim,), (1, self.dim)):  # SCFlow's code keeps (n, 1, d).
            raise CatfmError(
                f"{name} has the shape {tuple(rows.shape)}, but {self.name} works on (n, {self.dim}). "
                "Embed the pictures with this model."
            )
        if not rows.isfinite().all():
            raise CatfmError(f"{name} holds NaN or infinity. Embed its pictures again.")
        return rows.flatten(1)

    def _run(self, function: Callable[..., Sequence[Tensor]], count: int, *rows: Tensor) -> list[Tensor]:
        """Apply a function with `count` outputs in batches. The outputs are preallocated, so none is held twice."""
        answers = [rows[0].new_empty(rows[0].shape) for _ in range(count)]
        differentiating = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in rows)
        with exclusive(self.device), torch.set_grad_enabled(differentiating):
            for start in range(0, len(rows[0]), ROWS_AT_ONCE):
                batch = slice(start, start + ROWS_AT_ONCE)
                parts = function(*(tensor[batch].to(self.device) for tensor in rows))
                for answer, part in zip(answers, parts, strict=True):
                    answer[batch] = part.cpu()
        return answers


def stop_frames(stops: int, frames: int) -> list[int]:
    """Return the frame on which each stop falls. They are as evenly spaced as whole frames can be."""
    return [round(stop * (frames - 1) / (stops - 1)) for stop in range(stops)]


def along(stops: Tensor, frames: int) -> Tensor:
    """Return evenly spaced points (frames, ...) on the straight legs between stops (stops, ...), which they include."""
    places = torch.tensor(
        np.interp(range(frames), stop_frames(len(stops), frames), range(len(stops)))
    ).float()
    legs = places.long().clamp_max(len(stops) - 2)
    return torch.lerp(stops[legs], stops[legs + 1], (places - legs).view(-1, *[1] * (stops.ndim - 1)))
