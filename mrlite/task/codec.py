"""The shape of shuffled data, and what a way of encoding it must provide.

An *entry* is an encoded key and a *pack*: some of that key's values, in order. Keys are bytes with
no TAB or line end in them, and are all that is used to sort, group and partition. Only the codec
looks inside a pack.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any, NamedTuple, Protocol

BLOCK_BYTES = 32 * 1024
PACK_BYTES = 64 * 1024
ENTRY_BYTES = 16  # what an entry weighs apart from its key and pack


class Block(NamedTuple):
    """Entries, as columns. In a co-group, ``sides`` has one byte for each: its input's index."""

    keys: list[Any]
    packs: list[Any]
    sides: bytes = b""

    def part(self, start: int, end: int | None = None) -> "Block":
        return Block(self.keys[start:end], self.packs[start:end], self.sides[start:end])

    def then(self, more: "Block") -> "Block":
        return Block(self.keys + more.keys, self.packs + more.packs, self.sides + more.sides)

    def sorted(self) -> "Block":
        """By key alone, so that the entries of a key keep their order."""
        if len(self.keys) < 2:
            return self
        keys, packs, sides = self
        in_order = itemgetter(*sorted(range(len(keys)), key=keys.__getitem__))
        return Block(list(in_order(keys)), list(in_order(packs)), sides and bytes(in_order(sides)))


class Table(Protocol):
    """A mapper's records, grouped by key within a memory budget."""

    @property
    def records(self) -> int:
        """How many it holds."""

    def fill(self, pairs: Iterator[Any]) -> bool:
        """Fixes and stores pairs until the table is full (True) or they run out (False)."""

    def take(self) -> Iterable[Block]:
        """Empties the table into blocks, of any size, whose entries ascend by key."""


class LiveTable(Protocol):
    """A table of decoded values, which saves encoding what a combiner is about to read."""

    pays_off: bool  # False once keys turn out to be too many, so that a Table would be quicker

    @property
    def records(self) -> int: ...

    def fill(self, pairs: Iterator[Any]) -> bool: ...

    def take(self) -> tuple[list[Any], list[Any]]:
        """Empties the table into its decoded keys and, for each, an iterable of its values."""


class BadLine(Exception):
    """``parse`` met a line that it cannot read. The arguments are its index and the cause."""


class Codec(ABC):
    @abstractmethod
    def table(self, memory: int) -> Table: ...

    def group_bytes(self, memory: int) -> int:
        """How much of one key a reducer holds. Decoded, packs can take thirty times their size."""
        return min(memory // 128, 2**20)

    def live_table(self, memory: int) -> LiveTable | None:
        return None

    @abstractmethod
    def decode(self, keys: list[bytes], packs: list[Any]) -> tuple[list[Any], list[list[Any]]]:
        """The decoded key and the list of values of each entry."""

    @abstractmethod
    def join(self, packs: list[Any], starts: list[int]) -> list[Any]:
        """One pack for each stretch of packs; ``starts`` has the index at which each begins."""

    @abstractmethod
    def split(self, pack: Any, size: int) -> Iterable[Any]:
        """Cuts a pack into packs that weigh about ``size``. With 0, one value in each."""

    @abstractmethod
    def weights(self, packs: list[Any]) -> Iterable[int]:
        """The encoded size of each pack, or a fair guess."""

    @abstractmethod
    def count(self, packs: list[Any]) -> int:
        """How many values the packs hold."""

    @abstractmethod
    def format(self, block: Block, side: str | None, *, packed: bool) -> bytes:
        """Entries as lines that start ``key TAB``. Only ``parse`` need understand packed ones."""

    @abstractmethod
    def parse(self, chunk: bytes, sides: Sequence[str], *, packed: bool) -> Block:
        """Lines as entries. Lines that are not packed may come from anywhere, and are checked."""

    def parse_own(self, chunk: bytes) -> Block:
        """An earlier step's output as entries."""
        return self.parse(chunk, (), packed=False)

    def size(self, block: Block) -> int:
        return len(b"".join(block.keys)) + sum(self.weights(block.packs))

    def exact(self, packs: list[Any]) -> list[Any]:
        """The packs in the form whose order is the order of SORT_VALUES."""
        return packs

    def sort_each(self, packs: list[Any]) -> list[Any]:
        """The packs, each with its values in the order of SORT_VALUES."""
        return [self.join(sorted(self.split(pack, 0)), [0])[0] for pack in self.exact(packs)]


def take_blocks(table: Table, codec: Codec) -> Iterator[tuple[Block, int]]:
    """Empties a table into blocks of bounded weight, each with its size. Heavy packs are cut."""
    for number, entries in enumerate(table.take()):
        whole = codec.size(entries)
        # Key ranges are cut between blocks, so even a small table must make several.
        aim = BLOCK_BYTES if number else min(BLOCK_BYTES, _weight(entries, whole) // 32 + 1)
        for block, size in cut(entries, whole, aim, codec):
            if len(block.keys) == 1 and size > PACK_BYTES:
                for pack in codec.split(block.packs[0], PACK_BYTES):
                    piece = Block(block.keys[:], [pack])
                    yield piece, codec.size(piece)
            else:
                yield block, size


def cut(entries: Block, size: int, aim: int, codec: Codec) -> Iterator[tuple[Block, int]]:
    """Parts that weigh at most twice the aim or have one entry, each with its size.

    It cuts by count, which is quicker than by weight, and again where that was far out.
    """
    count, weight = len(entries.keys), _weight(entries, size)
    if count == 1 or weight <= 2 * aim:
        yield entries, size
        return
    step = -(-count // (weight // aim))
    for start in range(0, count, step):
        part = entries.part(start, start + step)
        yield from cut(part, codec.size(part), aim, codec)


def _weight(entries: Block, size: int) -> int:
    return size + ENTRY_BYTES * len(entries.keys)
