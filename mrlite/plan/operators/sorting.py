"""Order: ``order_by``, top-k and ``limit``, and the ranges that make an order total."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import accumulate, chain, count, repeat
from numbers import Number
from operator import eq, lt, sub
from typing import Any, NamedTuple

from mrlite.plan.operators.base import Context, KeyOperator, RowOperator
from mrlite.plan.operators.batches import (
    Batch,
    Batches,
    Column,
    concatenate,
    cut,
    gathered,
    keep,
    length,
    part,
    take,
)
from mrlite.plan.operators.keys import keys_of
from mrlite.plan.operators.spill import Scratch, Spool, pieces

RANGE = "#range"
_SAMPLE = 1024
_FAN_IN = 16


class Order(NamedTuple):
    field: str
    descending: bool = False

    def __str__(self) -> str:
        return self.field + " descending" * self.descending


def rank(value: Any) -> tuple[Any, ...]:
    """Orders values of any types: None, then numbers, NaN, sequences, and the rest by type."""
    if value is None:
        return (0,)
    if isinstance(value, str):
        return 4, "str", value
    if isinstance(value, (int, float, Number)):
        return (1, value) if value == value else (2,)
    if isinstance(value, (tuple, list)):
        return 3, tuple(map(rank, value))
    return 4, type(value).__name__, value


def _compare_as_they_are(*columns: Column) -> bool:
    kinds = set(map(type, chain(*columns)))
    if kinds <= {int, bool, float}:
        return float not in kinds or all(all(map(eq, column, column)) for column in columns)
    return len(kinds) == 1 and kinds <= {str, bytes, date, datetime}


def _in_order(batch: Batch, order: Sequence[Order]) -> Batch:
    numbers = list(range(length(batch)))
    for field, descending in reversed(order):
        column = batch[field]
        keys = column if _compare_as_they_are(column) else list(map(rank, column))
        numbers.sort(key=keys.__getitem__, reverse=descending)
    return take(batch, numbers)


@dataclass
class _Reversed:
    value: Any

    def __lt__(self, other: "_Reversed") -> bool:
        return bool(other.value < self.value)


@dataclass(frozen=True, eq=False)
class Sort(KeyOperator):
    """Each key's first ``most`` rows in the order. With no ``most``, all of them."""

    order: tuple[Order, ...]
    most: int | None
    is_split: bool = False

    def split(self) -> tuple[RowOperator, KeyOperator] | None:
        if self.most is None or self.is_split:
            return None
        return Shortlist(self.site, self), Sort(self.site, self.keys, self.order, self.most, True)

    def run(self, inputs: Sequence[Batches], context: Context) -> Batches:
        for (batches,), fits in pieces(inputs, self.keys, context):
            if not self.order:
                yield from self.first(batches)
            elif not fits:
                yield from self.first(self._merged(batches, context))
            elif batches:
                yield from self.best(concatenate(batches), context)

    def best(self, batch: Batch, context: Context) -> Batches:
        return self.first(cut(_in_order(batch, self.order), context.batch_bytes))

    def first(self, batches: Iterable[Batch]) -> Batches:
        if self.most is None:
            yield from batches
        elif self.keys[0]:
            seen: dict[Any, Any] = defaultdict(count)
            for batch in batches:
                places = map(next, map(seen.__getitem__, keys_of(batch, self.keys[0])))
                yield from keep(batch, list(map(lt, places, repeat(self.most))))
        else:
            room, rest = self.most, iter(batches)
            while room > 0 and (some := next(rest, None)):
                yield part(some, 0, room)
                room -= length(some)

    def _merged(self, batches: Iterable[Batch], context: Context) -> Batches:
        """An external sort."""
        size = context.memory // (3 * _FAN_IN)
        shares = gathered(batches, 2**18, context.memory // 3)
        scratch = Scratch(context.task)
        runs = [Spool(scratch, cut(_in_order(share, self.order), size)) for share in shares]
        while len(runs) > _FAN_IN:
            groups = (runs[start : start + _FAN_IN] for start in range(0, len(runs), _FAN_IN))
            scratch = Scratch(context.task)
            runs = [Spool(scratch, self._merge(some, context)) for some in groups]
        return self._merge(runs, context)

    def _merge(self, runs: list[Spool], context: Context) -> Batches:
        """Takes all that is known to come next from each run, and sorts that much."""

        def key(batch: Batch, at: int) -> list[Any]:
            ranks = ((rank(batch[field][at]), down) for field, down in self.order)
            return [_Reversed(each) if down else each for each, down in ranks]

        heads = [(next(stream), stream) for stream in map(iter, runs)]
        while heads:
            bound = min(key(batch, -1) for batch, _ in heads)
            ready, rest = [], []
            for batch, stream in heads:
                end = bisect_right(range(length(batch)), bound, key=partial(key, batch))
                ready.append(part(batch, 0, end))
                if end < length(batch):
                    rest.append((part(batch, end, length(batch)), stream))
                elif following := next(stream, None):
                    rest.append((following, stream))
            heads = rest
            yield from cut(
                _in_order(concatenate(ready), self.order), context.memory // (3 * _FAN_IN)
            )

    def label(self) -> str:
        words = [*([] if self.most is None else [self.most]), *self.order]
        per = f" for each {', '.join(self.keys[0])}" if self.keys[0] else ""
        return f"{self.site.name}({', '.join(map(str, words))}){per}"


@dataclass(frozen=True, eq=False)
class Shortlist(RowOperator):
    """Drops rows that are already beaten within the task."""

    whole: Sort

    def run(self, batches: Batches, context: Context) -> Batches:
        if not self.whole.order and not self.whole.keys[0]:
            return self.whole.first(batches)  # and the rest is never read
        shares = gathered(batches, 2**15, context.memory // 3)
        return chain.from_iterable(self.whole.best(share, context) for share in shares)

    def origin(self, field: str) -> str | None:
        return field

    def label(self) -> str:
        return f"partial {self.whole.label()}"


@dataclass(frozen=True, eq=False)
class SampleValues(RowOperator):
    """Evenly spaced values of a field, each with the number of rows that it stands for."""

    field: str

    def run(self, batches: Batches, context: Context) -> Batches:
        values: list[Any] = []
        step, skip = 1, 0
        for batch in batches:
            values += batch[self.field][skip::step]
            skip = (skip - length(batch)) % step
            while len(values) > _SAMPLE:
                values, step = values[::2], 2 * step
        if values:
            short = [value[:256] if isinstance(value, (str, bytes)) else value for value in values]
            yield {"value": short, "rows": [step] * len(values)}

    def label(self) -> str:
        return f"sample({self.field})"


@dataclass(frozen=True, eq=False)
class AssignRange(RowOperator):
    """Numbers each row by the range that the order's first field is in."""

    order: Order
    ranges: int

    def run(self, batches: Batches, context: Context) -> Batches:
        bounds = context.once(lambda: self._bounds(list(context.sides[0]())))
        for batch in batches:
            column = batch[self.order.field]
            if _compare_as_they_are(column, bounds):
                numbers = map(partial(bisect_right, bounds), column)
            else:
                numbers = map(partial(bisect_right, list(map(rank, bounds))), map(rank, column))
            if self.order.descending:
                numbers = map(sub, repeat(len(bounds)), numbers)
            yield batch | {RANGE: list(numbers)}

    def _bounds(self, samples: list[Batch]) -> list[Any]:
        if not samples:
            return []
        sample = _in_order(concatenate(samples), [Order("value")])
        ends = list(accumulate(sample["rows"]))
        wanted = (ends[-1] * number / self.ranges for number in range(1, self.ranges))
        return [sample["value"][bisect_left(ends, rows)] for rows in wanted]

    def label(self) -> str:
        return "assign ranges"
