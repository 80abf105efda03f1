"""Chooses the concrete nouns whose prompts give a mixture network its prototypes of subjects."""

import re
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

# WordNet's numbers for its files of animals, artifacts, foods, natural objects and plants.
CONCRETE = (5, 6, 13, 17, 20)
# Kinds of these are media and materials, which belong to a picture's style.
MEDIA = ("art", "picture", "fabric")


@dataclass(frozen=True)
class _Sense:
    file: int
    names: list[str]
    parents: list[str]
    has_kinds: bool


class WordNet:
    """The nouns of the WordNet 3.0 database in a folder."""

    def __init__(self, folder: Path) -> None:
        self.senses: dict[str, _Sense] = {}
        for fields in _entries(folder / "data.noun"):
            end = 4 + 2 * int(fields[3], 16)
            symbols, targets = fields[end + 1 :: 4], fields[end + 2 :: 4]
            parents = [key for symbol, key in zip(symbols, targets, strict=True) if symbol == "@"]
            self.senses[fields[0]] = _Sense(int(fields[1]), fields[4:end:2], parents, "~" in symbols)
        self.first_sense: dict[str, str] = {}
        self.tagged: set[str] = set()
        for fields in _entries(folder / "index.noun"):
            noun, count = fields[0], int(fields[2])
            self.first_sense[noun] = fields[-count]
            if int(fields[-count - 1]):
                self.tagged.add(noun)

    def concrete_nouns(self, common: Container[str]) -> list[str]:
        """Return the nouns whose first sense is concrete, and is no kind of `MEDIA`.

        A noun must also be `common`, or else be the main name of a sense that has kinds of its own or occurs in
        WordNet's tagged corpus.
        """
        chosen = []
        for noun, key in sorted(self.first_sense.items()):
            sense = self.senses[key]
            # A proper name has capitals in `names`, and so never equals the index's lower-case noun.
            if sense.file not in CONCRETE or noun not in sense.names or not re.fullmatch("[a-z_]{3,}", noun):
                continue
            known = noun in common or (noun == sense.names[0] and (sense.has_kinds or noun in self.tagged))
            if known and not any(self._is_a(key, medium) for medium in MEDIA):
                chosen.append(noun.replace("_", " "))
        return chosen

    def _is_a(self, key: str, noun: str) -> bool:
        return key == self.first_sense[noun] or any(self._is_a(up, noun) for up in self.senses[key].parents)


def _entries(path: Path) -> list[list[str]]:
    """Return the fields of each line of a database file, without its gloss. The licence's lines are indented."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.partition("|")[0].split() for line in lines if not line.startswith(" ")]
