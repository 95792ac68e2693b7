"""Prints statistics of the columns of a file that need not fit into memory.

    python column_statistics.py FILE COLUMNS

The file holds rows of `float32`, one after another.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import red

CHUNK_BYTES = 32 << 20


def read_chunks(path: Path, columns: int) -> Iterator[NDArray[Any]]:
    rows = max(CHUNK_BYTES // (4 * columns), 1)
    with path.open("rb") as file:
        while (chunk := np.fromfile(file, np.float32, rows * columns)).size:
            yield chunk.reshape(-1, columns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("columns", type=int)
    arguments = parser.parse_args()

    states: dict[str, list[red.State]] = {"mean": [], "std": [], "max": [], "argmax": []}
    for chunk in read_chunks(arguments.file, arguments.columns):
        for kind, so_far in states.items():
            so_far.append(red.partial(kind, chunk, axis=0))
    for kind, of_chunks in states.items():
        print(kind, *red.merge(of_chunks).result())


if __name__ == "__main__":
    main()
