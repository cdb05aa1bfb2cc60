"""Aggregates, and the bounded table that computes them.

The table gives each key a slot, and an aggregate keeps a list with a state for each slot.
"""

import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any

from mrlite.plan.operators.base import Context, KeyOperator, RowOperator, Schema
from mrlite.plan.operators.batches import (
    ATOMS,
    Batch,
    Batches,
    Column,
    column_weight,
    cut,
    fixed,
    length,
)
from mrlite.plan.operators.calls import Call
from mrlite.plan.operators.keys import append_each, key_columns, keys_of
from mrlite.plan.operators.spill import pieces
from mrlite.task.table import repeats_enough

Slots = Sequence[int]
SLOT_BYTES = 120
_TRIAL_KEYS = 2**15  # by this many keys it is clear whether rows repeat them


@dataclass(frozen=True)
class Aggregate(ABC):
    field: str | None

    def start(self, slots: int) -> list[Any]:
        return [None] * slots

    def values(self, batch: Batch, context: Context) -> Iterable[Any]:
        return batch[self.field] if self.field else ()

    def add(self, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
        self.merge(states, slots, values)

    @abstractmethod
    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None: ...

    def alone(self, batch: Batch, context: Context) -> Column:
        """The state of each row, as if it were a whole group."""
        states = self.start(length(batch))
        self.add(states, range(len(states)), self.values(batch, context))
        return states

    def finish(self, states: Column) -> Column:
        return states

    def type_in(self, schema: Schema) -> Any:
        return object


def _widened(value: Any) -> Any:
    """Numpy's ``+`` wraps small integers round, and takes booleans as "or"."""
    if type(value).__module__ != "numpy" or value.dtype.kind not in "biu":
        return value
    return value.item() if not value.shape else value.astype(int) if value.itemsize < 8 else value


class Sum(Aggregate):
    def values(self, batch: Batch, context: Context) -> Iterable[Any]:
        column = batch[self.field] if self.field else ()
        if "numpy" in sys.modules and not ATOMS.issuperset(map(type, column)):
            return map(_widened, column)
        return column

    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None:
        for slot, value in zip(slots, others, strict=True):
            if value is not None:
                total = states[slot]
                states[slot] = +value if total is None else total + value  # True is 1; text fails

    def type_in(self, schema: Schema) -> Any:
        kind = schema[self.field or ""]
        return kind if kind in (int, float) else object


class Count(Sum):
    def start(self, slots: int) -> list[Any]:
        return [0] * slots

    def add(self, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
        if self.field:
            slots = [slot for slot, value in zip(slots, values, strict=True) if value is not None]
        for slot in slots:
            states[slot] += 1

    def alone(self, batch: Batch, context: Context) -> Column:
        return super().alone(batch, context) if self.field else [1] * length(batch)

    def type_in(self, schema: Schema) -> Any:
        return int


class DistinctCount(Count):
    """Is built as ``distinct`` and then a count, since one key's values may outgrow memory."""


class Mean(Aggregate):
    def values(self, batch: Batch, context: Context) -> Iterable[Any]:
        return Sum(self.field).values(batch, context)

    def start(self, slots: int) -> list[Any]:
        return [(0, 0)] * slots

    def add(self, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
        for slot, value in zip(slots, values, strict=True):
            if value is not None:
                total, seen = states[slot]
                states[slot] = total + value if seen else +value, seen + 1

    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None:
        for slot, (more, more_seen) in zip(slots, others, strict=True):
            if more_seen:
                total, seen = states[slot]
                states[slot] = total + more if seen else more, seen + more_seen

    def finish(self, states: Column) -> Column:
        return [total / seen if seen else None for total, seen in states]

    def type_in(self, schema: Schema) -> Any:
        return float if schema[self.field or ""] in (int, float) else object


@dataclass(frozen=True)
class Extreme(Aggregate):
    beats: Callable[[Any, Any], Any]

    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None:
        beats = self.beats
        for slot, value in zip(slots, others, strict=True):
            if value is not None:
                best = states[slot]
                if best is None or beats(value, best) or best != best:  # NaN loses in any order
                    states[slot] = value

    def type_in(self, schema: Schema) -> Any:
        return schema[self.field or ""]


class Collect(Aggregate):
    def start(self, slots: int) -> list[Any]:
        return [[] for _ in range(slots)]

    def values(self, batch: Batch, context: Context) -> Iterable[Any]:
        return Call(id, (self.field,) if self.field else None).arguments(batch, context)[0]

    def add(self, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
        append_each(map(states.__getitem__, slots), values)

    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None:
        for slot, values in zip(slots, others, strict=True):
            states[slot] += values

    def type_in(self, schema: Schema) -> Any:
        return list


@dataclass(frozen=True)
class Custom(Aggregate):
    starter: Callable[[], Any]
    adder: Callable[[Any, Any], Any]
    merger: Callable[[Any, Any], Any]
    finisher: Callable[[Any], Any] | None

    values = Collect.values

    def start(self, slots: int) -> list[Any]:
        return [self.starter() for _ in range(slots)]

    def add(self, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
        _fold(self.adder, states, slots, values)

    def merge(self, states: list[Any], slots: Slots, others: Iterable[Any]) -> None:
        _fold(self.merger, states, slots, others)

    def finish(self, states: Column) -> Column:
        return [fixed(self.finisher(state)) for state in states] if self.finisher else states


def _fold(step: Any, states: list[Any], slots: Slots, values: Iterable[Any]) -> None:
    for slot, value in zip(slots, values, strict=True):
        states[slot] = step(states[slot], value)


@dataclass(frozen=True, eq=False)
class Aggregation(KeyOperator):
    """A row for each key. With no aggregates, that is ``distinct``."""

    aggregates: Mapping[str, Aggregate]
    merges: bool = False  # its input holds states, not rows

    def split(self) -> tuple[RowOperator, KeyOperator] | None:
        return None if self.merges else (Partial(self.site, self), replace(self, merges=True))

    def run(self, inputs: Sequence[Batches], context: Context) -> Batches:
        table = _Table(self, context)
        if not table.fill(inputs[0]):
            yield from table.drain(finished=True)
            return
        states = chain(table.drain(), Partial(self.site, self).run(inputs[0], context))
        for (batches,), _ in pieces([states], self.keys, context):
            table = _Table(replace(self, merges=True), context)
            for batch in batches:
                table.add(batch)
            yield from table.drain(finished=True)


@dataclass(frozen=True, eq=False)
class Partial(RowOperator):
    """Aggregates what it can in a bounded table, and gives states. A key may come many times."""

    whole: Aggregation
    combines = True

    def run(self, batches: Batches, context: Context) -> Batches:
        is_full = goes_on = True
        while is_full and goes_on:
            table = _Table(self.whole, context)
            is_full = table.fill(batches, gives_up=True)
            goes_on = pays(len(table), table.rows)
            if table.rows:
                yield from table.drain()
        for batch in batches:
            if not self.whole.merges:
                states = {n: a.alone(batch, context) for n, a in self.whole.aggregates.items()}
                batch = {name: batch[name] for name in self.whole.keys[0]} | states
                context.current = None
            yield batch

    def origin(self, field: str) -> str | None:
        return field if field in self.whole.keys[0] else None

    def label(self) -> str:
        return f"partial {self.whole.label()}"


def pays(keys: int, rows: int) -> bool:
    """Whether a table that has been emptied saved enough to start another."""
    return keys < 0.8 * rows


def is_hopeless(keys: int, rows: int) -> bool:
    """Whether a table should be given up before it is full."""
    return keys > _TRIAL_KEYS and not (pays(keys, rows) or repeats_enough(keys, rows))


class _Table:
    def __init__(self, operator: Aggregation, context: Context) -> None:
        self._operator, self._context = operator, context
        self._key = operator.keys[0]
        self._slots: dict[Any, int] = defaultdict(count().__next__)
        self._states: dict[str, list[Any]] = {name: [] for name in operator.aggregates}
        self._collected = 0
        self.rows = 0
        if not self._key:  # the aggregate of no rows is still a row
            self._slots[()] = 0
            self._states = {name: each.start(1) for name, each in operator.aggregates.items()}

    def fill(self, batches: Batches, *, gives_up: bool = False) -> bool:
        """Adds batches until the table is full (True) or they run out."""
        for batch in batches:
            self.add(batch)
            if self._weight() > self._context.memory:
                return True
            if gives_up and is_hopeless(len(self), self.rows):
                return True
        return False

    def __len__(self) -> int:
        return len(self._slots)

    def add(self, batch: Batch) -> None:
        slots = [0] * length(batch)
        if self._key:
            slots = list(map(self._slots.__getitem__, keys_of(batch, self._key)))
        self.rows += len(slots)
        for name, aggregate in self._operator.aggregates.items():
            states = self._states[name]
            states += aggregate.start(len(self._slots) - len(states))
            if self._operator.merges:
                aggregate.merge(states, slots, batch[name])
            else:
                aggregate.add(states, slots, aggregate.values(batch, self._context))
                self._context.current = None
            if isinstance(aggregate, Collect):  # a sample of its states would miss a hot key
                self._collected += sum(map(column_weight, batch.values()))

    def _weight(self) -> int:
        newest = list(islice(reversed(self._slots), 8))
        each = SLOT_BYTES + column_weight(newest) // len(newest)
        states = sum(map(column_weight, self._states.values()))
        return each * len(self._slots) + max(states, self._collected)

    def drain(self, *, finished: bool = False) -> Batches:
        whole = key_columns(list(self._slots), self._key) | self._states
        self._slots, self._states = {}, {}
        for batch in cut(whole, self._context.batch_bytes):
            if finished:
                batch |= {n: a.finish(batch[n]) for n, a in self._operator.aggregates.items()}
            yield batch
