"""The shuffle. Spark moves pieces of sorted runs, never single records.

Map tasks give their runs in pieces. The driver cuts key ranges from the runs' indexes, as the
local runner does, so nothing is hashed and reducers' parts ascend by key. Each piece then goes to
the range that holds it, and is opened only if it spans a cut.
"""

import io
import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence

from mrlite.task.context import save
from mrlite.task.runs import Run, framed, unframed

RunId = tuple[int, int]  # the map task, and which of its runs
Piece = tuple[
    RunId, bytes, bytes | None, bytes
]  # how its keys start and end (if known), its blocks
Routed = tuple[int, tuple[str, RunId, bytes]]  # the range; the input's tag, the run, the blocks

_PIECE_BYTES = 128 * 1024


def pieces(task: int, runs: Sequence[Run]) -> Iterator[Piece]:
    for number, run in enumerate(runs):
        marks = [run.marks[0]]
        for mark in run.marks:
            if mark.offset - marks[-1].offset >= _PIECE_BYTES:
                marks.append(mark)
        with open(run.path, "rb") as file:
            for mark, following in zip(marks, [*marks[1:], None], strict=True):
                blocks = file.read(following.offset - mark.offset if following else -1)
                yield (task, number), mark.prefix, following.prefix if following else None, blocks


def route(tag: str, cuts: Sequence[bytes], some: Iterable[Piece]) -> Iterator[Routed]:
    for run, low, high, blocks in some:
        first = bisect_right(cuts, low)
        if first == (len(cuts) if high is None else bisect_right(cuts, high)):
            shares: Iterable[tuple[int, bytes]] = [(first, blocks)]
        else:
            shares = _cut(blocks, cuts)
        for index, share in shares:
            # PySpark buffers up to a thousand of these, whatever their size.
            for start in range(0, len(share), _PIECE_BYTES):
                yield index, (tag, run, share[start : start + _PIECE_BYTES])


def _cut(blocks: bytes, cuts: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
    for block in unframed(io.BytesIO(blocks)):
        keys, start = block.keys, 0
        while start < len(keys):
            index = bisect_right(cuts, keys[start])
            end = bisect_left(keys, cuts[index], start) if index < len(cuts) else len(keys)
            yield index, framed(block.part(start, end))
            start = end


def receive(
    routed: Iterable[Routed], sides: Mapping[str, Sequence[int | None]], directory: str
) -> tuple[Run, ...]:
    """Makes runs of the pieces again. Spark keeps the order of what one map task sends."""
    paths: dict[tuple[str, RunId], str] = {}
    for _, (tag, run, blocks) in routed:
        save([blocks], paths.setdefault((tag, run), os.path.join(directory, str(len(paths)))))
    return tuple(
        Run(path, (), os.path.getsize(path), side)
        for (tag, _), path in sorted(paths.items())
        for side in sides[tag]
    )
