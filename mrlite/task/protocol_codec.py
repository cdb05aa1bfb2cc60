"""The codec of a protocol that is known only by its ``read`` and ``write``."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, repeat
from typing import Any

from mrlite.errors import DataError
from mrlite.task.codec import Block
from mrlite.task.line_codecs import LineCodec, Read, Write, cut_up, line_counts, lines_of, side_tag
from mrlite.task.pairs import as_pair, show
from mrlite.task.table import Batch

# Reads a chunk of lines into a column of keys (None if all are None) and one of values, or raises.
Columns = Callable[[bytes], tuple[list[Any] | None, list[Any]]]


class ProtocolCodec(LineCodec):
    """For any protocol. A pack holds whole lines, and the key is what precedes the first TAB.

    Where a reducer will ``read`` the lines and they have no such key (``keyless``, or no TAB), the
    key is made from the decoded one, so that equal keys still meet.
    """

    def __init__(
        self, read: Read | None, write: Write, *, keyless: bool, read_columns: Columns | None
    ) -> None:
        self._read, self._write, self._keyless = read, write, keyless
        self._read_columns = read_columns

    def encode(self, pairs: Iterator[Any], size: int) -> Iterator[Batch]:
        write, keyed = self._write, not self._keyless
        keys, packs, room = [], [], size
        for pair in pairs:
            key, value = pair if type(pair) is tuple and len(pair) == 2 else as_pair(pair)
            line = write(key, value)
            head, tab, _ = line.partition(b"\t")
            keys.append(head if tab and keyed else self.entry(line, packed=False)[0])
            packs.append(line + b"\n")
            room -= len(line) + 1
            if room < 0:
                yield keys, packs
                keys, packs, room = [], [], size
        if keys:
            yield keys, packs

    def entry(self, line: bytes, *, packed: bool) -> tuple[bytes, bytes]:
        key, tab, rest = line.partition(b"\t")
        if packed:
            return key, rest + b"\n"
        if self._keyless:
            key = b""
        elif self._read and not tab:
            decoded = self._read(line)[0]
            if decoded != line and decoded != line.decode(errors="replace"):
                from mrlite.task.keys import repr_key

                key = repr_key(decoded).encode("unicode_escape")
        return key, line + b"\n"

    def decode(self, keys: list[bytes], packs: list[bytes]) -> tuple[list[Any], list[list[Any]]]:
        if not packs:
            return [], []
        decoded, values = self._columns(b"".join(packs))
        counts = line_counts(packs)
        if decoded is None:
            return [None] * len(packs), cut_up(values, counts)
        firsts = [decoded[start] for start in accumulate(counts[:-1], initial=0)]
        if decoded != list(chain.from_iterable(map(repeat, firsts, counts))):
            for group in cut_up(decoded, counts):
                _check_same(group)
        return firsts, cut_up(values, counts)

    def _columns(self, text: bytes) -> tuple[list[Any] | None, list[Any]]:
        read = self._read
        assert read
        if self._read_columns:
            with suppress(ValueError):
                return self._read_columns(text)
        # Not map(), which would take a StopIteration from the user's code for the end.
        keys, values = [], []
        for line in lines_of(text):
            key, value = read(line)
            keys.append(key)
            values.append(value)
        return keys, values

    def format(self, block: Block, side: str | None, *, packed: bool) -> bytes:
        tag = b"\t" + side_tag(side) if side else b""
        if packed:
            return b"".join(
                [
                    b"%s%s\t%s\n" % (key, tag, line)
                    for key, pack in zip(block.keys, block.packs, strict=True)
                    for line in lines_of(pack)
                ]
            )
        return with_side(b"".join(block.packs), side)


def with_side(text: bytes, side: str | None) -> bytes:
    """Puts a side's name after the key of each line."""
    if not side:
        return text
    tag = b"\t" + side_tag(side)
    parts = map(bytes.partition, lines_of(text), repeat(b"\t"))
    return b"".join([key + tag + tab + value + b"\n" for key, tab, value in parts])


def _check_same(keys: Sequence[Any]) -> None:
    """Keys that are unequal only by identity, or by being NaN, have the same attributes."""
    first, *others = (repr(getattr(key, "__dict__", key)) for key in keys)
    for other in others:
        if other != first:
            raise DataError(
                f"the internal protocol reads the keys {show(first)} and {show(other)} from lines "
                "that agree up to their first TAB; it must write the whole key before that TAB"
            )
