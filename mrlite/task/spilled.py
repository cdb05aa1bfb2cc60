"""The values of a key that is too large for memory."""

import os
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

from mrlite.task import runs
from mrlite.task.codec import PACK_BYTES, Block, Codec
from mrlite.task.context import Task


class SpilledValues(Sequence[Any]):
    """Packs in a scratch file. It can be read any number of times, like the tuple it replaces."""

    __mrlite_side__ = True

    def __init__(self, key: bytes, codec: Codec, task: Task) -> None:
        self._key, self._codec, self._task = key, codec, task
        self._path = task.scratch_path()
        self._offsets: list[int] = []
        self._starts: list[int] = []  # the index of each pack's first value
        self._length = self._size = 0
        self._decoded: tuple[int, list[Any]] = (-1, [])
        weakref.finalize(self, _remove, self._path)

    def add(self, packs: list[Any]) -> None:
        if packs:
            for pack in self._codec.split(self._codec.join(packs, [0])[0], PACK_BYTES):
                self._offsets.append(self._size)
                self._starts.append(self._length)
                self._length += self._codec.count([pack])
                size = runs.append_blocks([Block([], [pack])], self._path)
                self._size += size
                self._task.stats.spilled_bytes += size

    def packs(self) -> Iterator[Any]:
        if self._length:
            for block in runs.read_blocks(self._path):
                yield block.packs[0]

    def decode(self, pack: Any) -> list[Any]:
        return self._codec.decode([self._key], [pack])[1][0]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.decode(pack) for pack in self.packs())

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._length)[index]
        if isinstance(chosen, range):
            return tuple(map(self.__getitem__, chosen))
        number = bisect_right(self._starts, chosen) - 1
        if self._decoded[0] != number:
            block = next(runs.read_blocks(self._path, self._offsets[number]))
            self._decoded = number, self.decode(block.packs[0])
        return self._decoded[1][chosen - self._starts[number]]

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, (tuple, SpilledValues))
            and len(self) == len(other)
            and all(ours == theirs for ours, theirs in zip(self, other, strict=True))
        )

    def __add__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*self, *other)

    def __radd__(self, other: Sequence[Any]) -> tuple[Any, ...]:
        return (*other, *self)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)

    def __repr__(self) -> str:
        return repr(tuple(self))

    def sorted(self, sort_key: Callable[[Any], Any] | None) -> "SpilledValues":
        """A stable external sort, by the function or else by encoded text."""
        codec, task = self._codec, self._task

        def keyed(block: Block) -> Block:
            if sort_key is None:
                # Without its line end, which would sort after a TAB in a longer value.
                return Block([pack[:-1] for pack in block.packs], block.packs)
            values = self.decode(codec.join(block.packs, [0])[0])
            # Not map(), which would take a StopIteration from the user's code for the end.
            return Block([sort_key(value) for value in values], block.packs)

        def spill(singles: list[Any]) -> runs.Source:
            packs = keyed(Block([], singles)).sorted().packs
            path = task.scratch_path()
            task.has_spilled(runs.append_blocks([Block([], packs)], path))
            return partial(runs.read_once, path, keyed)

        held: list[Any] = []
        sources, weight = [], 0
        for pack in self.packs():
            held += codec.split(codec.exact([pack])[0], 0)
            weight += sum(codec.weights([pack]))
            if (24 if sort_key else 4) * weight + 200 * len(held) > task.options.memory // 2:
                sources.append(spill(held))
                held, weight = [], 0
        if held:
            sources.append(spill(held))
            held = []
        result = SpilledValues(self._key, codec, task)
        for block in runs.merge(sources, task, keyed):
            result.add(block.packs)
        return result


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
