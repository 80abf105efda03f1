"""Knows where each picture's vector lies: in a batch that was saved as it was embedded, or in a collection's file."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import torch
from torch import Tensor

from catfm.encoders.encoder import Encoder
from catfm.errors import CatfmError
from catfm.storage.atomic import tidy_up
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.rows import read_rows

Block = Tensor | tuple[Path, Sequence[str]]
"""Rows in memory, or a file and the names of its tables that are put side by side."""


class Journal:
    """One encoder's vectors by name. Batches are kept in a `folder`, so that a stopped run resumes, or else in memory.

    `marked` has the names of the pictures that lost a border. Those that may have are kept apart by their `kind`.
    """

    def __init__(self, encoder: Encoder, folder: Path | None = None, kind: str = "") -> None:
        self.encoder = encoder
        self.folder = folder
        self.prefix = digest(encoder.identity, *filter(None, [kind]))
        self.places: dict[str, tuple[int, int]] = {}
        self.marked, self._blocks, self._read = set[str](), list[Block](), set[Path]()
        self.read()

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def read(self) -> None:
        """Take in the folder's batches that are not known yet, such as those of other processes."""
        if self.folder:
            tidy_up(self.folder)
            for path in set(self.folder.glob(f"{self.prefix}-*.safetensors")) - self._read:
                with suppress(CatfmError):  # A damaged batch is embedded again.
                    header = read_tensors(path, "vectors", self.encoder.name)[1]
                    self.hold((path, ["vectors"]), header["keys"], header.get("checksums", ()))
                    self.marked.update(header.get("trimmed", ()))
                    self._read.add(path)

    def hold(self, block: Block, *namings: Iterable[str]) -> None:
        """Take in a block of vectors. Each naming has a name, or "", for each of its rows."""
        for names in namings:
            self.places.update((name, (len(self._blocks), row)) for row, name in enumerate(names) if name)
        self._blocks.append(block)

    def add(self, vectors: Tensor, names: list[str], checksums: list[str]) -> str:
        """Take in a batch that was just embedded. Return why it could not be saved, the first time that happens."""
        block: Block = vectors
        problem, marked = "", [name for name in names if name in self.marked]
        if self.folder:
            path = self.folder / f"{self.prefix}-{digest(names)}.safetensors"
            try:
                about = {"keys": names, "checksums": checksums, "trimmed": marked}
                write_tensors(path, "vectors", self.encoder.name, {"vectors": vectors}, **about)
                block = path, ["vectors"]
                self._read.add(path)
            except CatfmError as error:
                self.folder, problem = None, f"If this run stops, it will not be able to resume. {error}"
        self.hold(block, names, checksums)
        return problem

    def vectors(self, names: Sequence[str]) -> Tensor:
        """Return the named vectors (n, d) in float16. What is lacking, a vector or its brushwork, is zeros."""
        found = torch.zeros(len(names), self.encoder.spec.dim, dtype=torch.half)
        wanted = defaultdict[int, dict[int, int]](dict)
        for place, name in enumerate(names):
            if name in self.places:
                number, wanted[number][place] = self.places[name]
        for number, rows in wanted.items():
            block, own = self._blocks[number], list(rows.values())
            part = block[own] if isinstance(block, Tensor) else read_rows(block[0], block[1], own)
            found[list(rows), : part.shape[1]] = part.half()
        return found
