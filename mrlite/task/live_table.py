"""The table in front of a combiner under JSON, whose values stay decoded."""

from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

from mrlite.task import fastjson
from mrlite.task.pairs import UNWRITABLE, as_pair, unwritable
from mrlite.task.table import CACHED_KEYS, KEY_COST, repeats_enough

_VALUE_COST = 48  # a slot in a list, and a number
_ONE_COST = 8  # a slot alone
_DECODED_COST = 16  # bytes of objects for each byte of JSON


class JSONLiveTable:
    def __init__(self, memory: int) -> None:
        self._memory = memory
        self._stretch = min(4096, memory // _VALUE_COST + 1)  # numbers are paid for in bulk
        self._values: dict[Any, Any] = {}
        self._holds_counts = False
        self.pays_off = True

    def fill(self, pairs: Iterator[Any]) -> bool:
        self._room, self._next_review = self._memory, CACHED_KEYS
        self._holds_counts = True
        rest = self._count_ones(pairs)
        if isinstance(rest, bool):
            return rest
        self._holds_counts = False
        for key, count in self._values.items():
            self._values[key] = [1] * count
        return self._collect(chain(rest, pairs))

    def _count_ones(self, pairs: Iterator[Any]) -> bool | list[Any]:
        """While each value is 1, a count for each key is enough, and misses the cache less than a
        list. Gives what ``fill`` does, or else the first pair that cannot be counted."""
        counts, one = self._values, 1
        while self._room >= 0:
            pair: Any = counts  # stands for "there was none"
            for pair in islice(pairs, self._stretch):
                try:
                    key, value = pair if type(pair) is tuple else ()
                except ValueError:
                    return [pair]
                if value is not one or (type(key) is not str and type(key) is not int):
                    return [pair]
                try:
                    counts[key] += 1
                except KeyError:
                    counts[key] = 1
                    if self._is_full_with(key):
                        return True
            if pair is counts:
                return False
            self._room -= self._stretch * _ONE_COST
        return True

    def _collect(self, pairs: Iterator[Any]) -> bool:
        table = self._values
        encode, encode_key, decode = fastjson.encode, fastjson.encode_key, fastjson.decode
        while self._room >= 0:
            pair: Any = table
            for pair in islice(pairs, self._stretch):
                try:
                    key, value = pair if type(pair) is tuple else as_pair(pair)
                except ValueError:
                    key, value = as_pair(pair)
                try:
                    token = key if type(key) is str or type(key) is int else encode_key(key)
                    # Numbers cannot change later, and come out of JSON as they went in.
                    if type(value) is not int and type(value) is not float:
                        text = encode(value)
                        value = decode(text)
                        self._room -= len(text) * (4 if type(value) is str else _DECODED_COST) + 64
                except UNWRITABLE as error:
                    raise unwritable(key, value, error) from None
                try:
                    table[token].append(value)
                except KeyError:
                    if type(token) is bytes:
                        token = token[:-1] + token[-1:]  # orjson's result holds 4 KB, however short
                    table[token] = [value]
                    if self._is_full_with(token):
                        return True
                if self._room < 0:
                    return True
            if pair is table:
                return False
            self._room -= self._stretch * _VALUE_COST
        return True

    def _is_full_with(self, new_key: Any) -> bool:
        self._room -= KEY_COST if type(new_key) is int else KEY_COST + 4 * len(new_key)
        keys = len(self._values)
        if keys == self._next_review:
            self._next_review *= 2
            self.pays_off = repeats_enough(keys, self.records)
        return self._room < 0 or not self.pays_off

    @property
    def records(self) -> int:
        held = self._values.values()
        return sum(held if self._holds_counts else map(len, held))

    def take(self) -> tuple[list[Any], list[Any]]:
        keys, groups = list(self._values), list(self._values.values())
        self._values.clear()
        if self._holds_counts:
            return keys, list(map(repeat, repeat(1), groups))
        encoded = [key for key in keys if type(key) is bytes]
        if encoded:
            decoded = iter(fastjson.decode(b"[%s]" % b",".join(encoded)))
            keys = [next(decoded) if type(key) is bytes else key for key in keys]
        return keys, groups
