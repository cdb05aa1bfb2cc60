"""The codec of the default protocol, which encodes and decodes whole blocks at a time."""

from collections.abc import Callable, Iterator
from itertools import islice
from operator import length_hint
from typing import Any

from mrlite.protocol import as_json
from mrlite.task import fastjson
from mrlite.task.codec import Block, LiveTable
from mrlite.task.line_codecs import FieldCodec, with_encoded
from mrlite.task.live_table import JSONLiveTable
from mrlite.task.pairs import UNWRITABLE, as_pair, unwritable
from mrlite.task.table import Batch

_RECORD_BYTES = 32  # what a record of numbers and short strings counts for, unweighed
_LONG = 100
_OWN_TEXT = frozenset([tuple, list, dict, float, bool])  # never written like a key's stand-in


class JSONCodec(FieldCodec):
    """Packs hold compact JSON, which is restyled only where someone else will see it."""

    decode_each = staticmethod(fastjson.decode_each)
    plain_texts = staticmethod(fastjson.scalar_keys)

    def __init__(self) -> None:
        pass

    def live_table(self, memory: int) -> LiveTable:
        return JSONLiveTable(memory)

    def encode(self, pairs: Iterator[Any], size: int) -> Iterator[Batch]:
        return compact_batches(pairs, size, fastjson.KEY, self.stand_in)

    def parse_own(self, chunk: bytes) -> Block:
        keys, packs = _columns(chunk)
        # Output keeps the order of a dict, which a key must not.
        return super().parse_own(chunk) if b"{" in b"".join(keys) else Block(keys, packs)

    def key_text(self, key: Any) -> bytes:
        return fastjson.encode_key(key)[:-1]

    def restyled(self, keys: list[bytes]) -> list[bytes]:
        compact = b"\n".join(keys)
        text = fastjson.restyle(compact)
        return keys if text == compact else text.split(b"\n")

    def decode(self, keys: list[bytes], packs: list[bytes]) -> tuple[list[Any], list[list[Any]]]:
        if not keys:
            return [], []
        values = b"[[%s]]" % b"],[".join(map(bytes.rstrip, packs))
        return (
            fastjson.decode(b"[%s]" % b",".join(keys)),
            fastjson.decode(values.replace(b"\n", b",")),
        )

    def exact(self, packs: list[bytes]) -> list[bytes]:
        if not packs:
            return []
        return fastjson.restyle(b"\r".join(packs)).split(b"\r")

    def vet_packs(self, packs: list[bytes]) -> list[bytes]:
        fastjson.decode_each(list(set(packs)))
        return packs


def _columns(lines: bytes) -> Batch:
    fields = lines.replace(b"\n", b"\n\t").split(b"\t")
    return fields[:-1:2], fields[1::2]


def compact_batches(
    pairs: Iterator[Any], size: int, key_style: int, other_key: Callable[[Any], Any] | None
) -> Iterator[Batch]:
    """Stand-ins for keys, and a line for each value. With no ``other_key``, the keys are of no use.

    This loop is most of what mrlite adds to a record, so the usual cases make no Python call.
    It looks for "null" only after finding its l and u, which takes half the time.
    Small scalars can neither change nor be refused, so they wait to be encoded together.
    """
    try_encode, value_style = fastjson.try_encode, fastjson.FIELD
    while True:
        keys: list[Any] = []
        values: list[Any] = []
        room = size
        for pair in islice(pairs, size // _RECORD_BYTES + 1):
            try:
                key, value = pair if type(pair) is tuple else as_pair(pair)
            except ValueError:
                key, value = as_pair(pair)
            try:
                if (kind := type(key)) is str:
                    keys.append(key)
                    if len(key) > _LONG:
                        room -= len(key)
                elif (kind is int and key.bit_length() < 64) or key is None:
                    keys.append(key)
                elif other_key:
                    try:
                        field = try_encode(key, as_json, key_style) if kind in _OWN_TEXT else b""
                    except TypeError:
                        field = b""
                    if field and not (108 in field and 117 in field and field.find(b"null") >= 0):
                        keys.append(field[:-1])  # a copy, since orjson's result holds 4 KB
                        room -= len(field)
                    else:
                        keys.append(other_key(key))
                        room -= length_hint(keys[-1])

                kind = type(value)
                if (
                    (kind is int and value.bit_length() < 64)
                    or kind is float
                    or (kind is str and len(value) < _LONG)
                ):
                    values.append(value)
                else:
                    try:
                        field = try_encode(value, as_json, value_style) + b"\n"
                        if (
                            kind is not str
                            and 108 in field
                            and 117 in field
                            and field.find(b"null") >= 0
                        ):
                            field = b"null\n" if value is None else fastjson.standard(value)
                    except TypeError:
                        field = fastjson.standard(value)
                    values.append(field)
                    room -= len(field)
            except UNWRITABLE as error:
                raise unwritable(key, value, error) from None
            if room < 0:
                break
        if not values:
            return
        yield keys, with_encoded(values, fastjson.encode_scalars)
