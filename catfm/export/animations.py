"""Writes frames as an MP4, a GIF or a WebP, reading one frame at a time."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import GifImagePlugin, Image, ImageOps

from catfm.errors import failing
from catfm.export.files import exif_of, on_white
from catfm.storage.atomic import replacing

Read = Callable[[int], Image.Image]
BAYER = np.array([[0, 8, 2, 10], [12, 4, 14, 6], [3, 11, 1, 9], [15, 7, 13, 5]]) // 2 - 4
BT709 = 1
ANIMATION_TYPES = (".gif", ".webp", ".mp4")
# The way from one stop to the next takes about `LEG_MS`, unless its frames would then be briefer or too slow.
LEG_MS, BRIEFEST_MS, LONGEST_MS, END_MS = 2000, 40, 220, 800


def save_animation(
    frame: Read, count: int, path: Path, record: str, legs: int = 1, loop: bool = False
) -> Path:
    """Save frames as an MP4, or as a GIF or a WebP that repeats. Unless they `loop`, those two pause at each end."""
    each, size = min(LONGEST_MS, max(BRIEFEST_MS, round(LEG_MS * legs // count, -1))), frame(0).size
    durations = [each] * count if loop else [END_MS, *[each] * (count - 2), END_MS][:count]

    def read(number: int) -> Image.Image:
        return ImageOps.fit(on_white(frame(number)), size).convert("RGB")

    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            write_mp4(draft, read, count, each, record)
        elif path.suffix.lower() == ".webp":
            write_webp(draft, read, durations, exif_of(record))
        else:
            write_gif(draft, read, durations, record)
    return path


def write_mp4(path: Path, read: Read, count: int, milliseconds: int, comment: str) -> None:
    """Write H.264 in yuv420p, which every player reads. That needs even sides, so an odd one repeats its last line."""
    import av  # Slow to import, and only a video needs it.

    with (
        failing(f"Could not write {path.name}", "Try a .webp or a .gif.", av.FFmpegError),
        av.open(str(path), "w", "mp4", {"movflags": "faststart"}) as video,
    ):
        video.metadata["comment"] = comment
        settings = {"crf": "16", "preset": "veryfast"}
        stream = video.add_stream("libx264", Fraction(1000, milliseconds), settings)
        assert isinstance(stream, av.VideoStream)
        width, height = read(0).size
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = width + width % 2, height + height % 2, "yuv420p"
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        for number in range(count):
            pixels = np.pad(np.asarray(read(number)), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            video.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="ITU709")))
        video.mux(stream.encode())


def write_gif(path: Path, read: Read, durations: Sequence[int], comment: str) -> None:
    """Write a GIF whose frames share one palette and one pattern of dithering, since a change of either flickers."""
    rows = np.unique(np.linspace(0, len(durations) - 1, 48).round().astype(int))
    samples = [np.asarray(read(int(row)).resize((64, 64), Image.Resampling.NEAREST)) for row in rows]
    palette = Image.fromarray(np.vstack(samples)).quantize(256, kmeans=2)
    width, height = read(0).size
    pattern = np.tile(BAYER.astype(np.int16), (height // 4 + 1, width // 4 + 1))[:height, :width, None]
    with path.open("wb") as file:
        for number, duration in enumerate(durations):
            dithered = Image.fromarray((np.asarray(read(number)) + pattern).clip(0, 255).astype(np.uint8))
            frame = dithered.quantize(palette=palette, dither=Image.Dither.NONE)
            if number == 0:
                file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0, "comment": comment})[0])
            parts = GifImagePlugin.getdata(frame, duration=duration)
            file.writelines(parts)
            parts.clear()  # Pillow keeps this list until the next garbage collection.
        file.write(b";")


def write_webp(path: Path, read: Read, durations: Sequence[int], exif: bytes) -> None:
    """Write a WebP. Pillow would hold a list of frames whole, so it gets one picture that seeks through them."""
    reel = read(0).copy()
    vars(reel).update(n_frames=len(durations), seek=lambda number: reel.paste(read(number)))
    reel.save(path, "WEBP", save_all=True, duration=list(durations), loop=0, quality=90, exif=exif)
