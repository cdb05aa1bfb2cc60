"""How a flow's rows cross a shuffle.

The engine's key is a partition's number and its values are parcels of many rows, so it sorts and
groups a few entries for thousands of rows. Operators then tell keys apart with a dict.
"""

import pickle
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any

from mrlite.plan.operators.batches import (
    MOST_ROWS,
    Batch,
    Batches,
    Fields,
    concatenate,
    cut,
    dumps,
    gathered,
    length,
)
from mrlite.plan.operators.keys import partition_numbers, scatter
from mrlite.plan.operators.sorting import RANGE
from mrlite.task.codec import PACK_BYTES, Block, Codec

Parcel = tuple[int, bytes]  # a number of rows, and their batch's pickle
Pack = list[Parcel]
_ROWS_PER_PARCEL = 128


def parcels(batches: Batches, key: Fields, count: int, memory: int) -> Iterator[tuple[int, Parcel]]:
    for batch in gathered(batches, _ROWS_PER_PARCEL * count, memory // 8):
        if key == (RANGE,):
            rows = {name: column for name, column in batch.items() if name != RANGE}
            shares = scatter(rows, batch[RANGE], count)
        elif key:
            shares = scatter(batch, partition_numbers(batch, key, count), count)
        else:
            shares = iter([(0, batch)])
        for number, share in shares:
            is_even = length(share) * 64 < length(batch) or length(share) == 1
            for some in [share] if is_even else cut(share, max(PACK_BYTES, memory // 1024)):
                yield number, (length(some), dumps(some))


def partitions(groups: Iterable[tuple[Any, ...]], memory: int) -> Iterator[list[Iterable[Parcel]]]:
    """Each input's parcels, a partition at a time. Small neighbours go together."""
    held: list[list[Any]] = []
    rows = size = 0
    for _, *sides in groups:
        held.append(sides)
        for side in sides:
            if isinstance(side, tuple):
                rows += sum(count for count, _ in side)
                size += sum(len(pickled) for _, pickled in side)
            else:  # the engine has spilled it
                rows += MOST_ROWS
        if rows >= MOST_ROWS or size > memory // 256:
            yield list(map(chain.from_iterable, zip(*held, strict=True)))
            held, rows, size = [], 0, 0
    if held:
        yield list(map(chain.from_iterable, zip(*held, strict=True)))


def opened(some: Iterable[Parcel], memory: int) -> Batches:
    """Small parcels are joined. Their pickles tell their size, at less cost than weighing them."""
    held: list[Batch] = []
    rows = size = 0
    for count, pickled in some:
        held.append(pickle.loads(pickled))
        rows, size = rows + count, size + len(pickled)
        if rows >= MOST_ROWS // 2 or size >= memory // 1024:
            yield concatenate(held)
            held, rows, size = [], 0, 0
    if held:
        yield concatenate(held)


class _ParcelTable:
    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._entries: list[tuple[int, Parcel]] = []

    @property
    def records(self) -> int:
        return sum(rows for _, (rows, _) in self._entries)

    def fill(self, pairs: Iterator[Any]) -> bool:
        room = self._memory // 2  # the operators before it need their share
        for entry in pairs:
            self._entries.append(entry)
            room -= 200 + len(entry[1][1])
            if room < 0:
                return True
        return False

    def take(self) -> Iterable[Block]:
        entries, self._entries = sorted(self._entries, key=itemgetter(0)), []
        keys = [b"%05d" % number for number, _ in entries]
        return [Block(keys, [[parcel] for _, parcel in entries])] if entries else []


class ParcelCodec(Codec):
    def table(self, memory: int) -> _ParcelTable:
        return _ParcelTable(memory)

    def group_bytes(self, memory: int) -> int:
        return memory // 16  # parcels stay closed until they are read

    def decode(self, keys: list[bytes], packs: list[Pack]) -> tuple[list[Any], list[list[Any]]]:
        return list(map(int, keys)), packs

    def join(self, packs: list[Pack], starts: list[int]) -> list[Pack]:
        return [list(chain(*packs[start:end])) for start, end in pairwise([*starts, len(packs)])]

    def split(self, pack: Pack, size: int) -> Iterable[Pack]:
        step = len(pack) * size // sum(self.weights([pack])) or 1
        return (pack[start : start + step] for start in range(0, len(pack), step))

    def weights(self, packs: list[Pack]) -> Iterable[int]:
        return (sum(len(pickled) for _, pickled in pack) for pack in packs)

    def count(self, packs: list[Pack]) -> int:
        """Rows rather than parcels. Nothing indexes a flow's sides by this."""
        return sum(rows for pack in packs for rows, _ in pack)

    def format(self, block: Block, side: str | None, *, packed: bool) -> bytes:
        return b"".join(
            b"%b\t%b %d %b" % (key, (side or "").encode(), rows, b2a_base64(pickled))
            for key, pack in zip(block.keys, block.packs, strict=True)
            for rows, pickled in pack
        )

    def parse(self, chunk: bytes, sides: Sequence[str], *, packed: bool) -> Block:
        lines = [line.split(maxsplit=3) for line in chunk.splitlines()]
        return Block(
            [key for key, *_ in lines],
            [[(int(rows), a2b_base64(text))] for _, _, rows, text in lines],
            bytes(sides.index(side.decode()) for _, side, *_ in lines),
        )
