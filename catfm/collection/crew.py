"""Shares the work of indexing among the processes that `torchrun` starts.

The first process does all that a single one would, and deals out the long parts. The others only serve it.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

import torch.distributed as dist

from catfm.encoders import Encoder
from catfm.encoders.encoder import PICTURE_BATCH
from catfm.errors import failing
from catfm.progress import Work, complete, noted, part_of

T = TypeVar("T")
U = TypeVar("U")
# A process may wait for as long as another takes to download a data set or to embed its share.
PATIENCE = timedelta(days=20)
_in_touch = partial(
    failing,
    "Another of the indexing processes is out of reach",
    "Run the command again to resume.",
    RuntimeError,
    ValueError,
)


class Crew:
    """The processes that index together, of which this is number `rank` of `count`. By default it is alone."""

    def __init__(self, rank: int = 0, count: int = 1) -> None:
        self.rank, self.count = rank, count
        self._is_busy = False

    @classmethod
    @contextmanager
    def launched(cls) -> Iterator["Crew"]:
        """Join the processes that were started with this one, if any. They are dismissed when the block ends."""
        if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "RANK" not in os.environ:
            yield cls()
            return
        with _in_touch():
            dist.init_process_group("gloo", timeout=PATIENCE)
        crew = cls(dist.get_rank(), dist.get_world_size())
        try:
            yield crew
        finally:
            if not crew._is_busy:
                if not crew.rank:
                    crew._deal([None] * crew.count)
                dist.destroy_process_group()

    def share(
        self,
        work: Callable[[Encoder, list[T]], Work[U]],
        encoder: Encoder,
        jobs: Sequence[T],
        first: Callable[[Encoder, list[T]], Work[U]] | None = None,
    ) -> Work[list[U]]:
        """Have each process do `work` on a share of the jobs, with its own encoder, and return their results.

        Jobs are dealt in whole batches, so the encoder sees the batches that it would see in a single process. This
        process does its share with `first`, if that is given.
        """
        if self.count == 1 or len(jobs) <= PICTURE_BATCH:
            return [(yield from (first or work)(encoder, list(jobs)))]
        shares: list[list[T]] = [[] for _ in range(self.count)]
        for share, start in zip(itertools.cycle(shares), range(0, len(jobs), PICTURE_BATCH)):
            share += jobs[start : start + PICTURE_BATCH]
        self._deal([(work, share) for share in shares])
        own = yield from part_of((first or work)(encoder, shares[0]), 0, 1, f"Process 1 of {self.count}")
        results, notes = zip(*self._gather((own, [])), strict=True)
        yield from noted(*itertools.chain(*notes))
        return list(results)

    def serve(self, encoder: Encoder) -> None:
        """Do the work that the first process deals out, until it has no more."""
        notes: list[str] = []
        while job := self._deal(None):
            work, share = job
            self._gather((complete(work(encoder, share), lambda step: notes.extend(step.notes)), notes))
            notes.clear()

    def _deal(self, jobs: list[Any] | None) -> Any:
        mine, self._is_busy = [None], True
        with _in_touch():
            dist.scatter_object_list(mine, jobs)
        self._is_busy = bool(mine[0])
        return mine[0]

    def _gather(self, result: object) -> list[Any]:
        results: list[Any] = [None] * self.count
        with _in_touch():
            dist.gather_object(result, None if self.rank else results)
        self._is_busy = False
        return results
