"""Rows travel in batches: a column for each field, and never no rows.

Columns are shared between batches, so nothing may change one in place.
"""

import pickle
from collections import _tuplegetter  # type: ignore[attr-defined]
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import chain, compress
from operator import itemgetter
from sys import getsizeof
from typing import TYPE_CHECKING, Any

Column = Sequence[Any]
Batch = dict[str, Column]
Batches = Iterator[Batch]
Fields = tuple[str, ...]

ATOMS = frozenset({int, float, str, bytes, bool, type(None), date, datetime, time, timedelta})
MOST_ROWS = 4096
_NOT_BY_NAME = (pickle.PicklingError, AttributeError)


class Row(tuple[Any, ...]):
    """A tuple whose items are attributes too."""

    __slots__ = ()
    _fields: Fields = ()

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self))  # noqa: B905 - a keyword makes zip() twice as slow

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _row, (self._fields, tuple(self))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


@cache
def row_class(fields: Fields) -> type[Row]:
    getters = {name: _tuplegetter(index, None) for index, name in enumerate(fields)}
    return type("Row", (Row,), {**getters, "__slots__": (), "_fields": fields})


def _row(fields: Fields, values: tuple[Any, ...]) -> Row:
    return row_class(fields)(values)


def rows_of(batch: Batch) -> Iterator[Row]:
    return map(row_class(tuple(batch)), zip(*batch.values(), strict=True))


def length(batch: Batch) -> int:
    return len(next(iter(batch.values())))


def take(batch: Batch, indexes: Sequence[int]) -> Batch:
    if len(indexes) == 1:
        return {name: [column[indexes[0]]] for name, column in batch.items()}
    pick = itemgetter(*indexes)
    return {name: pick(column) for name, column in batch.items()}


def keep(batch: Batch, mask: Column) -> Batches:
    """The rows whose mask is true, as one batch or none."""
    if all(mask):
        yield batch
    elif any(mask):
        yield {name: list(compress(column, mask)) for name, column in batch.items()}


def part(batch: Batch, start: int, end: int) -> Batch:
    return {name: column[start:end] for name, column in batch.items()}


def concatenate(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    whole: dict[str, Any] = {name: [] for name in batches[0]}
    for batch in batches:
        for name, column in batch.items():
            whole[name] += column
    return whole


def cut(batch: Batch, most_bytes: int) -> Batches:
    """A batch of any size as batches of a handy one."""
    count = length(batch)
    step = max(1, min(MOST_ROWS, count * most_bytes // weight(batch))) if count else 1
    return (part(batch, start, start + step) for start in range(0, count, step))


def weight(batch: Batch) -> int:
    """About how many bytes of memory the batch takes."""
    return sum(map(column_weight, batch.values()))


def column_weight(column: Column) -> int:
    step = len(column) // 16 + 1
    sample = column[::step]
    kinds = set(map(type, sample))
    if kinds <= {int, float, bool}:
        return 40 * len(column)
    if kinds <= {str, bytes}:
        try:  # text varies too much to judge by a sample
            return 64 * len(column) + sum(map(len, column))
        except TypeError:
            pass
    neighbours = chain(column[1::step], [None])
    return sum(map(value_weight, sample, neighbours)) * len(column) // len(sample)


def value_weight(value: Any, neighbour: Any = None) -> int:
    if isinstance(value, (str, bytes)):
        return 64 + len(value)
    if isinstance(value, (list, tuple)):
        return 64 + column_weight(value)
    if isinstance(value, dict):
        # The dicts that one literal makes all have the same objects as keys.
        shared = {*map(id, neighbour)} if type(neighbour) is dict else ()
        own = [key for key in value if id(key) not in shared or neighbour is value]
        return getsizeof(value) + column_weight(own) + column_weight([*value.values()])
    if type(value) in ATOMS:
        return 40
    try:
        return 100 + 3 * len(pickle.dumps(value, 5))
    except _NOT_BY_NAME:
        return 100 + 3 * len(dumps(getattr(value, "__dict__", value)))


def gathered(batches: Iterable[Batch], most_rows: int, most_bytes: int) -> Batches:
    """Joins batches until they reach either limit."""
    held: list[Batch] = []
    rows = size = 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + length(batch), size + weight(batch)
        if rows >= most_rows or size >= most_bytes:
            whole, held, rows, size = concatenate(held), [], 0, 0
            yield whole
    if held:
        yield concatenate(held)


def dumps(value: Any) -> bytes:
    """A class of a script or a notebook goes by value, so it is one class in every process."""
    with suppress(*_NOT_BY_NAME):
        pickled = pickle.dumps(value, 5)
        if b"__main__" not in pickled:
            return pickled
    import cloudpickle

    return bytes(cloudpickle.dumps(value, 5))


def fixed(value: Any) -> Any:
    """A copy that later changes to the value cannot reach."""
    kind = type(value)
    if kind is tuple:  # mostly short, where a loop is twice as quick as a set's method
        for item in value:
            if type(item) not in ATOMS:
                return tuple(map(fixed, value))
        return value
    if kind is dict:
        for item in value.values():
            if type(item) not in ATOMS:
                return dict(zip(value, map(fixed, value.values()), strict=True))
        return value.copy()
    if kind is list:
        return list(value if ATOMS.issuperset(map(type, value)) else map(fixed, value))
    if kind in ATOMS:
        return value
    if isinstance(value, Row):
        return kind(map(fixed, value))
    if kind.__module__ == "numpy" and not value.dtype.hasobject:
        return value.copy()
    try:
        return pickle.loads(pickle.dumps(value, 5))
    except _NOT_BY_NAME:
        return deepcopy(value)


def is_frozen(column: Column) -> bool:
    """Whether no user's function could change a value of the column."""
    others = set(map(type, column)) - ATOMS
    if not others or not all(kind is tuple or issubclass(kind, Row) for kind in others):
        return not others
    return is_frozen(list(chain.from_iterable(v for v in column if type(v) in others)))
