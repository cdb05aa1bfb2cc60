"""When two keys are one, and which partition a key is in, alike in every process.

As everywhere in mrlite, ``1``, ``1.0`` and ``True`` are three keys, though a dict merges them.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timezone
from enum import Enum
from itertools import chain, repeat
from operator import add, eq, mod
from struct import Struct
from typing import Any
from zlib import crc32

from mrlite.new_python import DICTS
from mrlite.plan.operators.batches import Batch, Column, Fields, length, take

_PLAIN = frozenset({int, str, type(None), date})  # Python's equality is already ours
_SHOWN_EXACTLY = {"bool", "bytes", "complex", "time", "timedelta", "UUID", "Fraction"}


_FLOAT = Struct("<xd")  # a float stands in as these bytes; no text of a box starts with NUL


class _Boxed(bytes):
    """Stands in for any other value in a dict: its canonical text, with the value attached."""

    value: Any


class _BoxedTuple(tuple[Any, ...]):
    """Equal to the plain tuple, with the named one attached."""

    value: Any


def keys_of(batch: Batch, fields: Fields) -> Column:
    """For each row, something hashable that is equal just where the keys are."""
    if len(fields) == 1:
        return _stand_ins(batch[fields[0]])
    if not fields:
        return [()] * length(batch)
    return list(zip(*(_stand_ins(batch[name]) for name in fields), strict=True))


def key_columns(keys: Column, fields: Fields) -> Batch:
    """Undoes ``keys_of``."""
    if len(fields) == 1:
        return {fields[0]: _values(keys)}
    return {name: _values([key[at] for key in keys]) for at, name in enumerate(fields)}


def _values(stand_ins: Column) -> Column:
    if {_Boxed, _BoxedTuple, bytes}.isdisjoint(map(type, stand_ins)):
        return stand_ins
    return list(map(_value, stand_ins))


def _value(key: Any) -> Any:
    if type(key) in (_Boxed, _BoxedTuple):
        return key.value
    return _FLOAT.unpack(key)[0] if type(key) is bytes else key


def _stand_ins(column: Column) -> Column:
    kinds = set(map(type, column))
    if kinds == {float} and all(map(eq, column, column)):
        return list(map(_FLOAT.pack, map(add, column, repeat(0.0))))  # -0.0 becomes 0.0
    if kinds == {bool}:
        return list(map((_stand_in(False), _stand_in(True)).__getitem__, column))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(column)))
    return column if kinds <= _PLAIN else list(map(_stand_in, column))


def _stand_in(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if type(value) is float and value == value:
        return _FLOAT.pack(value + 0.0)
    if isinstance(value, tuple):
        items = tuple(map(_stand_in, value))
        if _PLAIN.issuperset(map(type, items)):
            if type(value) is tuple:
                return items
            named = _BoxedTuple(items)
            named.value = value
            return named
    elif type(value).__module__ == "numpy" and not value.shape:
        return _stand_in(value.item())
    boxed = _Boxed(_text(value).encode())
    boxed.value = value
    return boxed


def _text(value: Any) -> str:
    kind = type(value)
    if kind.__module__ == "numpy":
        return f"array{_text(value.tolist())}" if value.shape else _text(value.item())
    if kind is float:
        return ascii(value + 0.0)
    if kind in _PLAIN or kind.__name__ in _SHOWN_EXACTLY:
        return ascii(value)
    if isinstance(value, (tuple, list)):
        return ("[{}]" if isinstance(value, list) else "({})").format(",".join(map(_text, value)))
    if isinstance(value, DICTS):
        return f"dict({','.join(sorted(map(_text, value.items())))})"
    if isinstance(value, (set, frozenset)):
        return f"set({','.join(sorted(map(_text, value)))})"
    if isinstance(value, datetime):
        return (value.astimezone(timezone.utc) if value.tzinfo else value).isoformat()
    if isinstance(value, Enum):
        return f"{kind.__name__}.{value.name}"
    if kind.__name__ == "Decimal":
        return f"Decimal{value.as_integer_ratio() if value.is_finite() else value}"

    if hasattr(value, "__dataclass_fields__"):
        return kind.__name__ + _text([getattr(value, name) for name in value.__dataclass_fields__])
    raise TypeError(f"a {kind.__name__} cannot be a key; use numbers, text, dates or tuples")


def _hashes(column: Column) -> Iterable[int]:
    kinds = set(map(type, column))
    if kinds == {int}:
        return column
    if kinds == {str}:
        try:
            return list(map(crc32, map(str.encode, column)))
        except UnicodeEncodeError:
            pass
    keys = _stand_ins(column)
    if keys is column and kinds == {tuple} and column[0] and len({*map(len, column)}) == 1:
        return map(hash, zip(*map(_hashes, zip(*column, strict=True)), strict=True))
    return map(crc32 if kinds <= {float, bool} else _hash, keys)


def _hash(key: Any) -> int:
    if type(key) is int:
        return key
    if type(key) is str:
        return crc32(key.encode(errors="surrogatepass"))
    if isinstance(key, tuple):
        return hash(tuple(map(_hash, key)))
    return crc32(key if isinstance(key, bytes) else ascii(key).encode())


def hashes(batch: Batch, fields: Fields, seed: int) -> Iterator[int]:
    """Unlike that of text, Python's hash of a tuple of integers is the same in every process."""
    return map(hash, zip(*(_hashes(batch[name]) for name in fields), repeat(seed)))


def partition_numbers(batch: Batch, fields: Fields, count: int) -> Iterator[int]:
    """``count`` is prime, so integers spread well as they are."""
    numbers = _hashes(batch[fields[0]]) if len(fields) == 1 else hashes(batch, fields, 0)
    return map(mod, numbers, repeat(count))


def scatter(batch: Batch, numbers: Iterable[int], count: int) -> Iterator[tuple[int, Batch]]:
    """Deals the rows out by their numbers, which are below ``count``."""
    places: list[list[int]] = [[] for _ in range(count)]
    append_each(map(places.__getitem__, numbers), range(length(batch)))
    return ((number, take(batch, some)) for number, some in enumerate(places) if some)


def append_each(lists: Iterable[list[Any]], values: Iterable[Any]) -> None:
    deque(map(list.append, lists, values), 0)


def has_none(key: Any, fields: Sequence[str]) -> bool:
    return key is None if len(fields) == 1 else None in key
