"""The codecs of MRJob steps, whose packs are protocol text: one value to a line."""

import json
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, pairwise, repeat
from operator import length_hint
from typing import Any

from mrlite import protocol
from mrlite.errors import DataError
from mrlite.task.codec import BadLine, Block, Codec, Table
from mrlite.task.pairs import UNWRITABLE, as_pair, unwritable
from mrlite.task.table import Batch, PackTable

Read = Callable[[bytes], tuple[Any, Any]]
Write = Callable[[Any, Any], bytes]

_NEXT_VALUE = b"\x1e"  # between the values of a packed line; no format here writes it raw


def side_tag(side: str) -> bytes:
    """The second field of a co-group's lines."""
    return json.dumps(side).encode()


def lines_of(text: bytes) -> list[bytes]:
    lines = text.split(b"\n")
    lines.pop()
    return lines


def line_counts(packs: list[bytes]) -> list[int]:
    return list(map(bytes.count, packs, repeat(b"\n")))


def cut_up(items: list[Any], counts: list[int]) -> list[list[Any]]:
    return [items[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


def with_encoded(
    items: list[Any],
    encode_all: Callable[[list[Any]], list[bytes]],
    amend_all: Callable[[list[bytes]], list[bytes]] = lambda texts: texts,
) -> list[bytes]:
    """The items as bytes. Those that already are go through ``amend_all``."""
    kinds = set(map(type, items))
    if bytes not in kinds:
        return encode_all(items) if items else []
    if len(kinds) == 1:
        return amend_all(items)
    made = iter(encode_all([item for item in items if type(item) is not bytes]))
    amended = iter(amend_all([item for item in items if type(item) is bytes]))
    return [next(amended if type(item) is bytes else made) for item in items]


def joined_lines(keys: list[bytes], packs: list[bytes]) -> bytes:
    """Entries of one value each, as key TAB value."""
    fields = [b"\t"] * (3 * len(keys))
    fields[::3], fields[2::3] = keys, packs
    return b"".join(fields)


class LineCodec(Codec):
    def table(self, memory: int) -> Table:
        return PackTable(memory, self.encode, self.finish_keys)

    @abstractmethod
    def encode(self, pairs: Iterator[Any], size: int) -> Iterator[Batch]:
        """Entries of one value each, about ``size`` bytes at a time."""

    def finish_keys(self, keys: list[Any]) -> list[bytes]:
        return keys

    def join(self, packs: list[bytes], starts: list[int]) -> list[bytes]:
        whole = b"".join(packs)
        if len(starts) == 1:
            return [whole]
        offsets = list(accumulate(map(len, packs), initial=0))
        cuts = [*map(offsets.__getitem__, starts), len(whole)]
        return [whole[start:end] for start, end in pairwise(cuts)]

    def split(self, pack: bytes, size: int) -> Iterator[bytes]:
        start = 0
        while start < len(pack):
            end = pack.find(b"\n", start + size) + 1 or len(pack)
            yield pack[start:end]
            start = end

    def weights(self, packs: list[bytes]) -> Iterable[int]:
        return map(len, packs)

    def count(self, packs: list[bytes]) -> int:
        text = b"".join(packs)
        return len(text) - len(text.replace(b"\n", b""))  # count() looks at one byte at a time

    def sort_each(self, packs: list[bytes]) -> list[bytes]:
        # The empty piece after the last line end sorts first, and is dropped.
        return [b"\n".join(sorted(pack.split(b"\n")))[1:] + b"\n" for pack in self.exact(packs)]

    def parse(self, chunk: bytes, sides: Sequence[str], *, packed: bool) -> Block:
        """Any line, one at a time. Subclasses try a quicker way first."""
        numbers = side_numbers(sides)
        keys, packs, indexes = [], [], bytearray()
        for index, line in enumerate(lines_of(chunk)):
            try:
                if sides:
                    key, _, rest = line.partition(b"\t")
                    tag, tab, value = rest.partition(b"\t")
                    if tag not in numbers:
                        names = ", ".join(side_tag(side).decode() for side in sides)
                        raise ValueError(f"expected key TAB side TAB value, with a side of {names}")
                    indexes.append(numbers[tag])
                    line = key + tab + value
                key, pack = self.entry(line, packed=packed)
            except (ValueError, RecursionError) as error:
                raise BadLine(index, error) from None
            keys.append(key)
            packs.append(pack)
        return Block(keys, packs, bytes(indexes))

    @abstractmethod
    def entry(self, line: bytes, *, packed: bool) -> tuple[bytes, bytes]: ...


def side_numbers(sides: Sequence[str]) -> dict[bytes, int]:
    """A side's name is understood with or without its quotes, which awk makes tiresome."""
    return {tag: n for n, side in enumerate(sides) for tag in (side.encode(), side_tag(side))}


class FieldCodec(LineCodec):
    """For the built-in protocols that encode the key and the value apart, so that a key is
    encoded and decoded once rather than for each of its values."""

    def __init__(self, format: protocol.Format) -> None:
        from mrlite.task import keys

        self._format = format
        self._compound_key: Callable[[Any], bytes] = lambda key: keys.repr_key(key).encode()
        self._new_dumps: Callable[[], Callable[[Any], bytes]] = lambda: format.dumps
        if isinstance(format, protocol.PickleFormat):
            self._compound_key = lambda key: format.escape(keys.pickle_key(key))
            self._new_dumps = format.batch_dumps

    def encode(self, pairs: Iterator[Any], size: int) -> Iterator[Batch]:
        dumps = self._new_dumps()
        keys, packs, room = [], [], size
        for pair in pairs:
            key, value = pair if type(pair) is tuple and len(pair) == 2 else as_pair(pair)
            try:
                kind = type(key)
                is_plain = kind is str or key is None or (kind is int and key.bit_length() < 64)
                head = key if is_plain else self.stand_in(key)
                text = dumps(value)
                if 10 in text or 13 in text or 30 in text:  # from an object's own repr
                    raise ValueError("its repr is not a Python literal")
            except UNWRITABLE as error:
                raise unwritable(key, value, error) from None
            keys.append(head)
            packs.append(text + b"\n")
            room -= length_hint(head, 8) + len(text)
            if room < 0:
                yield keys, packs
                keys, packs, room, dumps = [], [], size, self._new_dumps()
        if keys:
            yield keys, packs

    def stand_in(self, key: Any) -> Any:
        """A string, an integer or None stands for itself, and for all that is written as it is."""
        text = self.key_text(key)
        if 9 in text:
            raise ValueError("its repr is not a Python literal")
        if text[:1] in b"\"'-0123456789nN" and type(key) is not float:
            plain = self.decode_each([text])[0]
            return plain if plain is None or type(plain) in (str, int) else text
        return text

    def finish_keys(self, keys: list[Any]) -> list[bytes]:
        return with_encoded(keys, self.plain_texts, self.restyled)

    def plain_texts(self, keys: list[Any]) -> list[bytes]:
        return list(map(self._format.dumps, keys))

    def restyled(self, keys: list[bytes]) -> list[bytes]:
        """What ``key_text`` gave, in its final form."""
        return keys

    def key_text(self, key: Any) -> bytes:
        """Equal for equal keys."""
        return self._format.dumps(key) if type(key) in (str, int) else self._compound_key(key)

    def decode(self, keys: list[bytes], packs: list[bytes]) -> tuple[list[Any], list[list[Any]]]:
        try:
            values = self.decode_each(lines_of(b"".join(packs)))
            return self.decode_each(keys), cut_up(values, line_counts(packs))
        except ValueError as error:
            raise DataError(f"a shuffled record cannot be read back: {error}") from None

    def format(self, block: Block, side: str | None, *, packed: bool) -> bytes:
        middle = b"\t" + side_tag(side) + b"\t" if side else b"\t"
        if packed:
            # Line ends inside a pack become separators; the last of each pack is put back.
            fields = zip(block.keys, repeat(middle), block.packs, repeat(b"\r"))
            text = b"".join(chain.from_iterable(fields))
            return text.replace(b"\n\r", b"\r").replace(b"\n", _NEXT_VALUE).replace(b"\r", b"\n")
        return b"".join(
            [
                key + middle + pack[:-1].replace(b"\n", b"\n" + key + middle) + b"\n"
                for key, pack in zip(block.keys, self.exact(block.packs), strict=True)
            ]
        )

    def parse(self, chunk: bytes, sides: Sequence[str], *, packed: bool) -> Block:
        width = 3 if sides else 2
        text = chunk.replace(b"\n", b"\n\t")
        fields = (text.replace(_NEXT_VALUE, b"\n") if packed else text).split(b"\t")
        fields.pop()
        keys, packs = fields[::width], fields[width - 1 :: width]
        try:
            if len(fields) == width * chunk.count(b"\n") and b"\n" not in b"".join(keys):
                indexes = bytes(map(side_numbers(sides).__getitem__, fields[1::3] if sides else ()))
                return Block(keys, packs, indexes) if packed else self._vet(keys, packs, indexes)
        except (ValueError, KeyError, RecursionError):
            pass
        return super().parse(chunk, sides, packed=packed)

    def _vet(self, keys: list[bytes], packs: list[bytes], sides: bytes) -> Block:
        """Checks entries from outside, and respells their keys as we would have written them."""
        distinct = list(dict.fromkeys(keys))
        respelled = self.restyled(list(map(self.key_text, self.decode_each(distinct))))
        if respelled != distinct:
            keys = list(map(dict(zip(distinct, respelled, strict=True)).__getitem__, keys))
        return Block(keys, self.vet_packs(packs), sides)

    def decode_each(self, texts: list[bytes]) -> list[Any]:
        return self._format.loads_each(texts)

    def vet_packs(self, packs: list[bytes]) -> list[bytes]:
        return packs

    def entry(self, line: bytes, *, packed: bool) -> tuple[bytes, bytes]:
        key, tab, value = line.partition(b"\t")
        if not tab:
            raise ValueError("expected a key, a TAB and a value, but the line has no TAB")
        if packed:
            return key, value.replace(_NEXT_VALUE, b"\n") + b"\n"
        block = self._vet([key], [value + b"\n"], b"")
        return block.keys[0], block.packs[0]
