"""The bundled phrases for subjects and styles, and their vectors."""

from torch import Tensor

from catfm.encoders import Encoder
from catfm.storage.derived import derived, digest
from catfm.storage.locations import ASSETS


def bundled_words(factor: str) -> list[str]:
    """Return the bundled phrases for "content" or "style"."""
    path = ASSETS / "words" / {"content": "subjects.txt", "style": "styles.txt"}[factor]
    lines = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def words_name(encoder: Encoder, factor: str) -> str:
    """Return the name under which a word list's vectors are cached."""
    return f"words-{factor}-{encoder.name}-{digest(encoder.identity, bundled_words(factor))}"


def word_vectors(encoder: Encoder, factor: str) -> Tensor:
    """Return the raw text vectors (words, d) of the bundled phrases for "content" or "style"."""
    words, name = bundled_words(factor), words_name(encoder, factor)
    stored = derived(
        name, "vectors", encoder.name, lambda: {"vectors": encoder.embed_text(words, quick=True).half()}
    )
    return stored["vectors"].float()
