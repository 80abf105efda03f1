"""The denoising loop.

The stock pipeline cannot start from a picture, pause between steps or run without its image encoder, so
the loop is ours. It draws the same noise in the same order, and gives the same pictures.
"""

import threading
import warnings
from collections.abc import Callable, Generator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from torch import Tensor

from unclip_decode.graphs import Replayed
from unclip_decode.loading import VECTOR_SIZE, lacks_memory, load_pipeline, usual_device, usual_dtype
from unclip_decode.settings import MAX_SEED, DecodeError, Settings, whole

# Spelled out: saved pipelines ship PNDM, and DDIM's own defaults (epsilon, clipping) are wrong here.
SCHEDULE: dict[str, Any] = {
    "beta_start": 0.00085,
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "prediction_type": "v_prediction",
    "steps_offset": 1,
}
# CLIP's raw vectors are about 18.5 long. The decoder does not rescale, so unit vectors give garbage.
SHORTEST_RAW_VECTOR = 2.0

Run = Generator[tuple[int, int], None, list[Image.Image]]
Lock = AbstractContextManager[object]


class Cancelled(Exception):
    """Raised by `decode` when its `cancelled` function says so."""


class NotFinite(DecodeError):
    """Raised when a picture's values overflow."""


def make_scheduler(sampler: str) -> Any:
    """Return a new scheduler for "ddim" or "dpm++". Schedulers hold state, so each batch needs its own."""
    from diffusers import DDIMScheduler, DPMSolverMultistepScheduler

    if sampler == "dpm++":
        return DPMSolverMultistepScheduler(**SCHEDULE)
    return DDIMScheduler(**SCHEDULE, clip_sample=False, set_alpha_to_one=False)


class UnclipDecoder:
    """Turns raw CLIP ViT-L/14 vectors into pictures. It has no safety checker.

    `retried` says whether the latest run overflowed in half precision, and was made again in float32. Each step holds
    the `lock`, so give it the one that your other threads hold while they use the device.
    """

    def __init__(self, pipeline: Any, batch_size: int | None = None, lock: Lock | None = None) -> None:
        self.pipeline, self.lock = pipeline, lock or threading.RLock()
        self.device: torch.device = pipeline.unet.device
        self.dtype: torch.dtype = pipeline.unet.dtype
        self.batch_size = batch_size or (4 if self.device.type == "cuda" else 1)
        self._text = lru_cache(maxsize=8)(self._encode_text)
        self._replayed: Replayed | None = None
        self.retried = False

    def speed_up(self, channels_last: bool = True, graphs: bool = True) -> None:
        """Speed up CUDA with fused attention projections, channels-last weights and a CUDA graph of the UNet.

        It does nothing on other devices. `python -m benchmarks decoding` shows what each gains on a given
        GPU.
        """
        if self.device.type != "cuda":
            return
        self.pipeline.unet.fuse_qkv_projections()
        layout = torch.channels_last if channels_last else torch.contiguous_format
        for network in (self.pipeline.unet, self.pipeline.vae):
            network.to(memory_format=layout)
        self._replayed = Replayed(self._predict) if graphs else None

    @classmethod
    def from_pretrained(
        cls,
        repo_or_folder: str | Path | None = None,
        device: str | torch.device | None = None,
        dtype: torch.dtype | None = None,
        lock: Lock | None = None,
    ) -> "UnclipDecoder":
        """Load a decoder from the Hub or a folder.

        By default it runs on the best available device, in half precision if that is a GPU.
        """
        device = usual_device() if device is None else torch.device(device)
        pipeline = load_pipeline(repo_or_folder, dtype or usual_dtype(device))
        try:
            with lock or nullcontext():
                return cls(pipeline.to(device), lock=lock)
        except RuntimeError as error:
            if not lacks_memory(error):
                raise
            raise DecodeError(
                f"unCLIP does not fit in the memory of {device}. Close other programs that use it, "
                "or run on the CPU."
            ) from error

    def decode(
        self,
        vectors: Tensor | ArrayLike,
        seed: int | Sequence[int] = 2025,
        steps: int = 40,
        guidance: float = 10.0,
        size: int | tuple[int, int] = 768,
        *,
        layouts: Sequence[Image.Image] | None = None,
        progress: Callable[[int, int], object] | None = None,
        cancelled: Callable[[], bool] | None = None,
        **settings: Any,
    ) -> list[Image.Image]:
        """Return one picture for each row of `vectors` (n, 768).

        All rows share one `seed`, and so their noise, unless it is a list with a seed for each row. `layouts`
        gives each row a picture to start from. After each step, `progress(done, total)` is called, and
        decoding stops if `cancelled()` returns true. Other keywords are fields of `Settings`.
        """
        seeds = list(seed) if isinstance(seed, Sequence) else None
        first = 0 if isinstance(seed, Sequence) else seed
        run = self.stream(vectors, Settings(first, steps, guidance, size, **settings), seeds, layouts)
        while True:
            try:
                done, total = next(run)
            except StopIteration as end:
                return list(end.value)
            if progress:
                progress(done, total)
            if cancelled and cancelled():
                run.close()
                raise Cancelled("Decoding was cancelled.")

    def stream(
        self,
        vectors: Tensor | ArrayLike,
        settings: Settings,
        seeds: Sequence[int] | None = None,
        layouts: Sequence[Image.Image] | None = None,
    ) -> Run:
        """Decode as `decode` does, but yield (done, total) after each step, and return the pictures.

        Both counts are denoising steps summed over the pictures.
        """
        rows = _checked(vectors)
        seeds = (
            [settings.seed] * len(rows) if seeds is None else [whole("seed", s, 0, MAX_SEED) for s in seeds]
        )
        for name, given in (("seeds", seeds), ("layout pictures", layouts)):
            if given is not None and len(given) != len(rows):
                raise DecodeError(
                    f"There are {len(given)} {name} for {len(rows)} vectors. Give one for each."
                )
        loaded_as = self.dtype
        self.retried = False

        def run(dtype: torch.dtype) -> Run:
            return self._locking_each_step(self._batches(rows, settings, seeds, layouts, dtype))

        try:
            if loaded_as == torch.float16 and not settings.full_precision:
                with suppress(NotFinite):
                    return (yield from run(loaded_as))
                self.retried = True
            dtype = torch.float32 if settings.full_precision or self.retried else loaded_as
            return (yield from run(dtype))
        finally:
            with self.lock:
                self._cast(loaded_as)

    def _locking_each_step(self, run: Run) -> Run:
        """Advance `run` with the device locked for one step at a time, so that other threads get their turn."""
        with closing(run):
            while True:
                try:
                    with self.lock:
                        step = next(run)
                except StopIteration as end:
                    return list(end.value)
                yield step

    def _cast(self, dtype: torch.dtype) -> None:
        """Convert the pipeline to `dtype`. Half-precision weights survive a round trip through float32."""
        if dtype != self.dtype:
            self.dtype = dtype
            self._text.cache_clear()
            self._free_memory()
            self.pipeline.to(dtype=dtype, silence_dtype_warnings=True)

    def _batches(
        self,
        rows: Tensor,
        settings: Settings,
        seeds: Sequence[int],
        layouts: Sequence[Image.Image] | None,
        dtype: torch.dtype,
    ) -> Run:
        """Decode the rows in batches, and halve the batch size whenever memory runs out."""
        steps = settings.steps if layouts is None else max(1, round(settings.steps * settings.strength))
        pictures: list[Image.Image] = []
        batch_size = self.batch_size
        while len(pictures) < len(rows):
            part = slice(len(pictures), len(pictures) + batch_size)
            count = len(rows[part])
            try:
                self._cast(dtype)
                run = self._denoise(
                    rows[part].to(dtype), seeds[part], layouts and layouts[part], settings, steps
                )
                for step, latents in enumerate(run, 1):  # noqa: B007
                    yield len(pictures) * steps + count * step, len(rows) * steps
                pictures += [self._to_picture(latent) for latent in latents.split(1)]
                continue
            except RuntimeError as error:
                if not lacks_memory(error):
                    raise
            # Past the except block, the traceback no longer holds the failed batch's tensors.
            self._free_memory()
            if count == 1:
                width, height = settings.width_height
                raise DecodeError(
                    f"{self.device} ran out of memory on one picture of {width} x {height}. "
                    "Choose a smaller size, or close other programs that use it."
                )
            batch_size = count // 2
        return pictures

    @torch.no_grad()
    def _denoise(
        self,
        vectors: Tensor,
        seeds: Sequence[int],
        layouts: Sequence[Image.Image] | None,
        settings: Settings,
        steps: int,
    ) -> Generator[Tensor, None, None]:
        """Run the last `steps` steps of the schedule, and yield the latents after each."""
        pipeline, count = self.pipeline, len(vectors)
        # Each row has its own CPU generator, so its picture depends on neither its batch nor the device.
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        image = pipeline.noise_image_embeddings(
            vectors.to(self.device), settings.noise_level, generator=generators
        )
        text = self._text(settings.prompt).expand(count, -1, -1)
        guided = settings.guidance > 1
        if guided:
            text = torch.cat([self._text(settings.negative_prompt).expand(count, -1, -1), text])
            image = torch.cat([torch.zeros_like(image), image])

        scheduler = make_scheduler(settings.sampler)
        scheduler.set_timesteps(settings.steps)
        timesteps = scheduler.timesteps[-steps:]
        width, height = settings.width_height
        scale = pipeline.vae_scale_factor
        shape = (1, pipeline.unet.config.in_channels, height // scale, width // scale)
        latents = torch.cat([torch.randn(shape, generator=g, dtype=self.dtype) for g in generators])
        latents = latents.to(self.device)  # Both samplers start from noise of unit variance.
        if layouts:
            if settings.sampler == "dpm++":
                scheduler.set_begin_index(len(scheduler.timesteps) - steps)
            start = torch.cat([self._to_latent(layout, (width, height)) for layout in layouts])
            latents = scheduler.add_noise(start, latents, timesteps[:1].repeat(count))

        for t, t_on_device in zip(timesteps, timesteps.to(self.device), strict=True):
            predict = self._replayed or self._predict
            velocity = predict(torch.cat([latents] * 2) if guided else latents, t_on_device, text, image)
            if guided:
                free, conditioned = velocity.chunk(2)
                velocity = free + settings.guidance * (conditioned - free)
            latents = scheduler.step(velocity, t, latents, return_dict=False)[0]
            yield latents

    def _predict(self, latents: Tensor, t: Tensor, text: Tensor, image: Tensor) -> Tensor:
        return self.pipeline.unet(latents, t, text, class_labels=image, return_dict=False)[0]

    def _encode_text(self, prompt: str) -> Tensor:
        return self.pipeline.encode_prompt(prompt, self.device, 1, do_classifier_free_guidance=False)[0]

    def _to_latent(self, picture: Image.Image, size: tuple[int, int]) -> Tensor:
        vae = self.pipeline.vae
        fitted = ImageOps.fit(picture.convert("RGB"), size, Image.Resampling.LANCZOS)
        pixels = self.pipeline.image_processor.preprocess(fitted).to(self.device, self.dtype)
        return vae.encode(pixels).latent_dist.mode() * vae.config.scaling_factor

    @torch.no_grad()
    def _to_picture(self, latent: Tensor) -> Image.Image:
        vae = self.pipeline.vae
        pixels = vae.decode(latent / vae.config.scaling_factor, return_dict=False)[0]
        if not pixels.isfinite().all():  # Otherwise this would be a black picture and no error.
            raise NotFinite(
                "unCLIP gave values that are not finite. Download it again, or lower the guidance."
            )
        return self.pipeline.image_processor.postprocess(pixels, output_type="pil")[0]

    def _free_memory(self) -> None:
        if self._replayed:
            self._replayed.forget()
        if self.device.type != "cpu":
            torch.get_device_module(self.device).empty_cache()


def _checked(vectors: Tensor | ArrayLike) -> Tensor:
    """Return checked vectors as (n, 768). They may be one vector, rows of vectors, or SCFlow's (n, 1, 768)."""
    try:
        rows = torch.as_tensor(vectors).detach().cpu()
    except (TypeError, ValueError, RuntimeError) as error:
        raise DecodeError(f"Vectors must be an array of numbers, shaped (n, {VECTOR_SIZE}).") from error
    if rows.shape[-1:] != (VECTOR_SIZE,) or rows.shape[1:-1] not in ((), (1,)):
        raise DecodeError(
            f"unCLIP reads CLIP ViT-L/14 vectors shaped (n, {VECTOR_SIZE}), not {tuple(rows.shape)}. "
            "Embed the pictures with that encoder."
        )
    rows = rows.reshape(-1, VECTOR_SIZE).float()
    broken = (~rows.isfinite().all(dim=1)).nonzero()
    if len(broken):
        raise DecodeError(
            f"Vector {int(broken[0])} is not finite (NaN or infinity). Embed its picture again."
        )
    if (rows.norm(dim=1) < SHORTEST_RAW_VECTOR).any():
        warnings.warn("A vector looks normalised. unCLIP needs raw vectors, of length near 18.", stacklevel=4)
    return rows
