"""The bundled phrases for subjects and styles."""

from catfm.locations import ASSETS


def bundled_words(factor: str) -> list[str]:
    """The phrases for "content" or "style"."""
    path = ASSETS / "words" / {"content": "subjects.txt", "style": "styles.txt"}[factor]
    lines = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]
