"""Sorted runs on disk: writing them, cutting them into key ranges, and merging them."""

import marshal
import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from mrlite.task.codec import BLOCK_BYTES, Block
from mrlite.task.context import Task, save

_INDEX_MARKS = 128  # with the prefix, this bounds what the driver holds for a run
_PREFIX_BYTES = 200
_LENGTH_BYTES = 8
_BUFFER_BYTES = 4096  # a merge has one for each run, and Python's own would outweigh a block
_ENTRY_WORK = 24  # an entry costs a reducer about as much time as this many bytes of values
_ENTRY_MEMORY = 200  # in a merge, apart from its bytes
_DECODED_BLOCK = 32 * BLOCK_BYTES  # the most memory that a block of ordinary records can take
_WIDEST_MERGE = 128  # each source is an open file

Source = Callable[[], Iterator[Block]]


class Mark(NamedTuple):
    """A stretch of a run: how its first key starts, where it is, and the work it holds."""

    prefix: bytes
    offset: int
    weight: int


class Run(NamedTuple):
    path: str
    marks: tuple[Mark, ...]
    size: int
    side: int | None = None  # its input's index, in a co-group
    block_memory: int = _DECODED_BLOCK  # what its largest block takes in a merge

    @property
    def weight(self) -> int:
        return sum(mark.weight for mark in self.marks)


def write_run(blocks: Iterable[Block], path: str) -> Run:
    marks: list[Mark] = []
    block_memory = 4 * BLOCK_BYTES  # which those that a merge rewrites may take

    def frames() -> Iterator[bytes]:
        nonlocal block_memory
        offset = 0
        for block in blocks:
            frame = framed(block)
            weight = len(frame) + _ENTRY_WORK * len(block.keys)
            marks.append(Mark(block.keys[0][:_PREFIX_BYTES], offset, weight))
            offset += len(frame)
            block_memory = max(block_memory, len(frame) + _ENTRY_MEMORY * len(block.keys))
            yield frame

    size = save(frames(), path)
    step = len(marks) // _INDEX_MARKS + 1
    stretches = (marks[start : start + step] for start in range(0, len(marks), step))
    index = (some[0]._replace(weight=sum(mark.weight for mark in some)) for some in stretches)
    return Run(path, tuple(index), size, None, block_memory)


def framed(block: Block) -> bytes:
    """A block as a run holds it: a length, and then its bytes."""
    # Pickle, and marshal from version 3, take twice as long, since they look for shared objects.
    data = marshal.dumps(tuple(block), 2)
    return len(data).to_bytes(_LENGTH_BYTES, "big") + data


def unframed(file: BinaryIO) -> Iterator[Block]:
    while length := file.read(_LENGTH_BYTES):
        yield Block(*marshal.loads(file.read(int.from_bytes(length, "big"))))


def append_blocks(blocks: Iterable[Block], path: str) -> int:
    return save(chain.from_iterable(map(_small_frames, blocks)), path)


def _small_frames(block: Block) -> Iterator[bytes]:
    """A merged block is cut again, or each pass of a merge would multiply the size of blocks."""
    frame, count = framed(block), len(block.packs)
    if count == 1 or len(frame) <= 2 * BLOCK_BYTES:
        yield frame
        return
    step = count * BLOCK_BYTES // len(frame) or 1
    for start in range(0, count, step):
        yield from _small_frames(block.part(start, start + step))


def read_blocks(path: str, offset: int = 0) -> Iterator[Block]:
    with open(path, "rb", buffering=_BUFFER_BYTES) as file:
        file.seek(offset)
        yield from unframed(file)


def read_range(run: Run, low: bytes | None, high: bytes | None) -> Iterator[Block]:
    """The run's entries with ``low <= key < high``."""
    before = 0 if low is None else bisect_left(run.marks, low, key=lambda mark: mark.prefix)
    for block in read_blocks(run.path, run.marks[before - 1].offset if before else 0):
        start = 0 if low is None else bisect_left(block.keys, low)
        end = len(block.keys) if high is None else bisect_left(block.keys, high)
        if start < end:
            keys, packs, _ = block.part(start, end)
            yield Block(keys, packs, b"" if run.side is None else bytes([run.side]) * len(keys))
        if end < len(block.keys):
            return


def cut_ranges(runs: Sequence[Run], count: int) -> list[bytes]:
    """At most ``count - 1`` ascending keys that cut the runs into ranges of about equal work."""
    marks = sorted(mark for run in runs for mark in run.marks)
    left = sum(mark.weight for mark in marks)
    cuts: list[bytes] = []
    held = 0
    for mark in marks:
        ranges_left = count - len(cuts)
        is_new = mark.prefix > (cuts[-1] if cuts else marks[0].prefix)
        if ranges_left > 1 and is_new and held * ranges_left >= left:
            cuts.append(mark.prefix)
            left, held = left - held, 0
        held += mark.weight
    return cuts


def merge_range(
    runs: Sequence[Run], low: bytes | None, high: bytes | None, task: Task
) -> Iterator[Block]:
    """The entries of all runs with ``low <= key < high``. The blocks can be large."""
    sources = [partial(read_range, run, low, high) for run in runs]
    return merge(sources, task, block_memory=max((run.block_memory for run in runs), default=1))


def merge(
    sources: Sequence[Source],
    task: Task,
    rekey: Callable[[Block], Block] | None = None,
    block_memory: int = _DECODED_BLOCK,
) -> Iterator[Block]:
    """Merges sorted sources; equal keys keep the order of the sources. Few are open at once.

    Keys that are not bytes are left out of spills, and ``rekey`` makes them again.
    """
    # A head holds up to a block and a half, and together they may have half of the memory.
    fan_in = max(2, min(_WIDEST_MERGE, task.options.memory // (3 * block_memory)))

    def spill(some: Sequence[Source]) -> Source:
        path = task.scratch_path()
        blocks = _merge([source() for source in some])
        task.has_spilled(append_blocks((b._replace(keys=[]) if rekey else b for b in blocks), path))
        return partial(read_once, path, rekey)

    while len(sources) > fan_in:
        merged: list[Source] = []
        rest = list(sources)
        # No more are rewritten than must be.
        while len(rest) > 1 and (excess := len(merged) + len(rest) - fan_in) > 0:
            count = min(fan_in, excess + 1)
            merged.append(spill(rest[:count]))
            del rest[:count]
        sources = merged + rest
    return _merge([source() for source in sources])


def read_once(path: str, rekey: Callable[[Block], Block] | None = None) -> Iterator[Block]:
    blocks = read_blocks(path)
    yield from map(rekey, blocks) if rekey else blocks
    os.remove(path)


class _Head:
    """The start of what is left of a sorted stream."""

    def __init__(self, stream: Iterator[Block]) -> None:
        self.stream = stream
        self.block = Block([], [])
        self._low = 0
        self.take(0)

    def take(self, count: int) -> Block:
        taken, self.block = self.block.part(0, count), self.block.part(count)
        # Filling up early keeps all heads long, so that each round takes much from every one.
        if len(self.block.keys) <= self._low and (more := next(self.stream, None)):
            self.block, self._low = self.block.then(more), len(more.keys) // 2
        return taken


def _merge(streams: list[Iterator[Block]]) -> Iterator[Block]:
    """Takes all that is known to come next from each stream, and lets ``sorted`` interleave it."""
    heads = list(map(_Head, streams))
    while len(heads := [head for head in heads if head.block.keys]) > 1:
        lasts = [head.block.keys[-1] for head in heads]
        first_to_end = min(range(len(lasts)), key=lasts.__getitem__)
        keys: list[Any] = []
        packs: list[Any] = []
        sides = b""
        for number, head in enumerate(heads):
            # Later streams hold back the last key, since the first to end may have more of it.
            find = bisect_right if number < first_to_end else bisect_left
            own = head.block.keys
            if count := len(own) if number == first_to_end else find(own, lasts[first_to_end]):
                taken = head.take(count)
                keys += taken.keys
                packs += taken.packs
                sides += taken.sides
        yield Block(keys, packs, sides).sorted()
    for head in heads:
        yield head.block
        yield from head.stream
