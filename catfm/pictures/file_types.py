"""Which files count as pictures, and what to say of the others."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from catfm.storage.formats import SYSTEM_FILES

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"}
    | {".tif", ".tiff", ".gif", ".bmp", ".jp2", ".ppm", ".pgm"}
)
UNREAD = {
    "camera RAW": ".3fr .arw .cr2 .cr3 .crw .dng .erf .iiq .nef .nrw .orf .pef .raf .raw .rw2 .rwl .srw .x3f",
    "Photoshop PSD": ".psd .psb",
    "SVG": ".svg .svgz",
    "PDF": ".pdf",
    "JPEG XL": ".jxl",
}
_KINDS = {suffix: kind for kind, suffixes in UNREAD.items() for suffix in suffixes.split()}


def by_reason(files: Iterable[Path]) -> dict[str, list[Path]]:
    """Group files that are not readable pictures by the reason that the user is given."""
    reasons: dict[str, list[Path]] = {}
    for path in files:
        if kind := _KINDS.get(path.suffix.lower()):
            reason = f"CAtFM does not read {kind}, so export as JPEG or PNG"
        elif path.suffix:
            reason = "not a picture type that CAtFM reads"
        else:
            reason = "no extension, so add one such as .jpg to a picture"
        if path.name not in SYSTEM_FILES:
            reasons.setdefault(reason, []).append(path)
    return reasons


def passed_over(reasons: Mapping[str, Sequence[Path]]) -> list[str]:
    """Return a sentence for each reason, with the number of files and the first few names."""
    sentences = []
    for reason, paths in reasons.items():
        if paths:
            names = ", ".join(path.name for path in paths[:3])
            more = ", ..." if len(paths) > 3 else ""
            sentences.append(f"Passed over {len(paths):,} ({names}{more}): {reason}.")
    return sentences
