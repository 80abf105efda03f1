"""python -m benchmarks [NAME...] prints each figure beside its baseline from the same run."""

import argparse
import multiprocessing

from benchmarks.timing import report

USUAL = ("flow", "embedding", "scoring", "page")
ON_REQUEST = (
    *("scaling", "load", "memory", "map", "paths", "decoding"),
    *("answers", "curating", "painter", "quality", "retracing"),
)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"By default {', '.join(USUAL)}. There are also {', '.join(ON_REQUEST)}."
    )
    names = parser.parse_args().names or USUAL
    if unknown := set(names) - {*USUAL, *ON_REQUEST}:
        parser.error(f"there is no benchmark {unknown.pop()}")
    print("| What | Measured | Baseline |\n|---|---|---|", flush=True)
    for name in names:  # Each in a process of its own, so that none warms or bloats the next.
        process = multiprocessing.get_context("spawn").Process(target=report, args=(name,))
        process.start()
        process.join()
        if process.exitcode:
            raise SystemExit(f"The benchmark {name} failed.")
