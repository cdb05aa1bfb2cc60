"""Keeping a partition's rows within the memory budget, however many one key has."""

import os
import pickle
import weakref
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import eq, mod, not_
from typing import Any, BinaryIO

from mrlite.plan.operators.base import Context
from mrlite.plan.operators.batches import (
    MOST_ROWS,
    Batch,
    Batches,
    Column,
    Fields,
    dumps,
    gathered,
    keep,
    length,
    weight,
)
from mrlite.plan.operators.keys import hashes, keys_of, scatter
from mrlite.task.context import Task, write_all

ItemsOf = Callable[[Batch], Iterable[Any]]  # a batch's rows, or one field's values
_FAN_OUT = 13


class Scratch:
    """A file for the batches of several spools, which goes with the last of them."""

    def __init__(self, task: Task) -> None:
        self._stats = task.stats
        self._stats.spills += 1
        self._file = open(task.scratch_path(), "ab", buffering=0)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, _remove, self._file)

    def put(self, batch: Batch) -> int:
        """Gives the batch's offset."""
        size = write_all([dumps(batch)], self._file)
        self._size += size
        self._stats.spilled_bytes += size
        return self._size - size

    def get(self, offset: int) -> Batch:
        # A user's threads must not share a position, and a large buffer would read past the batch.
        with open(self._file.name, "rb", buffering=4096) as file:
            file.seek(offset)
            return pickle.load(file)  # type: ignore[no-any-return]


def _remove(file: BinaryIO) -> None:
    with suppress(OSError):
        file.close()
        os.remove(file.name)


class Spool(Sequence[Batch]):
    """Batches on disk, which can be read again."""

    def __init__(self, scratch: Scratch, batches: Iterable[Batch] = ()) -> None:
        self.starts = [0]  # the index of each batch's first row, and then the number of rows
        self._scratch = scratch
        self._offsets: list[int] = []
        for batch in batches:
            self.add(batch)

    def add(self, batch: Batch) -> None:
        self._offsets.append(self._scratch.put(batch))
        self.starts.append(self.starts[-1] + length(batch))

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, number: Any) -> Any:
        return self._scratch.get(self._offsets[number])

    def __iter__(self) -> Batches:
        return map(self.__getitem__, range(len(self)))


class SpooledRows(Sequence[Any]):
    """The rows of a key that is too large for memory, in place of a list."""

    def __init__(self, spool: Spool, items_of: ItemsOf) -> None:
        self._spool, self._items_of = spool, items_of
        self._latest: tuple[int, list[Any]] = (-1, [])

    def __len__(self) -> int:
        return self._spool.starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(map(self._items_of, self._spool))

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return list(map(self.__getitem__, chosen))
        number = bisect_right(self._spool.starts, chosen) - 1
        if self._latest[0] != number:
            self._latest = number, list(self._items_of(self._spool[number]))
        return self._latest[1][chosen - self._spool.starts[number]]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def pieces(
    inputs: Sequence[Iterable[Batch]], keys: Sequence[Fields], context: Context
) -> Iterator[tuple[Sequence[Sequence[Batch]], bool]]:
    """Cuts the inputs between keys. A piece is lists that fit in memory (True), or else the spools
    of just one key."""
    limit = context.memory // 3  # working on a piece takes more than holding it
    waiting: list[tuple[Sequence[Any], int, bool]] = [(inputs, 0, False)]
    while waiting:
        sources, depth, is_one_key = waiting.pop()
        rests = list(map(iter, sources))
        heads, overflow = _heads(rests, keys, limit)
        if not overflow:
            yield heads, True
            for head in heads:  # or the caller would hold this piece while the next is read
                head.clear()
        elif is_one_key:
            del heads
            yield sources, False
        else:
            # The commonest key gets a piece of its own, so even keys with one hash come apart.
            ((hot, _),) = Counter(overflow).most_common(1)
            scratch = Scratch(context.task)
            parts = [[Spool(scratch) for _ in keys] for _ in range(_FAN_OUT + 1)]
            for side, key in enumerate(keys):
                for batch in gathered(chain(heads.pop(0), rests[side]), MOST_ROWS, limit // 2):
                    for number, some in _dealt(batch, key, hot, seed=depth + 1):
                        parts[number][side].add(some)
            waiting += [(p, depth + 1, p is parts[_FAN_OUT]) for p in parts if any(p)]


def _heads(
    inputs: list[Batches], keys: Sequence[Fields], room: int
) -> tuple[list[list[Batch]], Column]:
    """The inputs' batches, up to any that outgrows the room; and that one's keys."""
    heads: list[list[Batch]] = [[] for _ in inputs]
    for head, batches, key in zip(heads, inputs, keys, strict=True):
        for batch in batches:
            head.append(batch)
            room -= weight(batch)
            if room < 0:
                return heads, keys_of(batch, key)
    return heads, ()


def _dealt(batch: Batch, key: Fields, hot: Any, seed: int) -> Iterator[tuple[int, Batch]]:
    is_hot = list(map(eq, keys_of(batch, key), repeat(hot)))
    yield from zip(repeat(_FAN_OUT), keep(batch, is_hot))
    for rest in keep(batch, list(map(not_, is_hot))):
        yield from scatter(rest, map(mod, hashes(rest, key, seed), repeat(_FAN_OUT)), _FAN_OUT)
