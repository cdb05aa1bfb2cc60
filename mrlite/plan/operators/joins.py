"""The hash join, after a shuffle or against a side that every task holds."""

from array import array
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, compress, count, islice, repeat
from operator import itemgetter, ne, not_, setitem

from mrlite.plan.operators.base import Context, KeyOperator, RowOperator
from mrlite.plan.operators.batches import (
    MOST_ROWS,
    Batch,
    Batches,
    Column,
    Fields,
    concatenate,
    keep,
    length,
    take,
)
from mrlite.plan.operators.calls import held
from mrlite.plan.operators.keys import append_each, has_none, keys_of
from mrlite.plan.operators.spill import pieces

SALT = "#salt"  # the last key field of a skewed join: 0, or which copy of a hot key's row this is


@dataclass(frozen=True, eq=False)
class Join(KeyOperator):
    how: str
    fields: tuple[Fields, Fields]  # of the inputs
    is_free: bool = False  # the planner may choose the strategy
    none_matches: bool = False

    @property
    def output(self) -> Fields:
        added = () if self.how in ("semi", "anti") else self.others(1)
        return (*self.fields[0], *added)

    def others(self, side: int) -> Fields:
        return tuple(name for name in self.fields[side] if name not in self.keys[side])

    def label(self) -> str:
        return f"{self.how} join({', '.join(self.keys[0])})"

    def run(self, inputs: Sequence[Batches], context: Context) -> Batches:
        for sides, fits in pieces(inputs, self.keys, context):
            left, right = sides
            if fits or not right:
                side = int(self.how != "inner" or not right or _rows(right) <= _rows(left))
                yield from self._in_memory(side, list(sides[side]), sides[1 - side], context)
            else:
                yield from self._one_large_key(left, right, context)

    def _in_memory(
        self, side: int, kept: list[Batch], streamed: Iterable[Batch], context: Context
    ) -> Batches:
        index = Index(self, side, kept)
        met: set[int] = set()
        keeps_right = self.how in ("right", "full")
        for batch in streamed:
            found = index.find(keys_of(batch, self.keys[1 - side]))
            yield from index.probe(batch, found)
            if keeps_right:
                met.update(filter(None, found))
        for batch in kept if keeps_right else ():
            is_met = map(met.__contains__, index.find(keys_of(batch, self.keys[1])))
            for alone in keep(batch, list(map(not_, is_met))):
                yield from self._right_alone(alone)

    def _one_large_key(
        self, left: Sequence[Batch], right: Sequence[Batch], context: Context
    ) -> Batches:
        key = keys_of(right[0], self.keys[1])[0]
        if not left or (has_none(key, self.keys[1]) and not self.none_matches):
            yield from self._in_memory(1, [], left, context)
            if self.how in ("right", "full"):
                yield from chain.from_iterable(map(self._right_alone, right))
            return
        for batch in islice(right, 1 if self.how in ("semi", "anti") else None):
            yield from self._in_memory(1, [batch], left, context)

    def _right_alone(self, batch: Batch) -> Batches:
        # A hot key is known to match, though not each copy of its rows need do so.
        for some in keep(batch, list(map(not_, batch[SALT]))) if SALT in batch else [batch]:
            key = {ours: some[theirs] for ours, theirs in zip(*self.keys, strict=True)}
            blanks = dict.fromkeys(self.fields[0], (None,) * length(some))
            yield blanks | key | {name: some[name] for name in self.others(1)}


def _rows(batches: Iterable[Batch]) -> int:
    return sum(map(length, batches))


@dataclass(frozen=True, eq=False)
class Lookup(RowOperator):
    """A replicated join. ``side`` says which of the join's inputs is the broadcast one."""

    join: Join
    side: int

    def run(self, batches: Batches, context: Context) -> Batches:
        def make_index() -> Index:
            limit = None if self.join.is_free else context.task.options.memory // 2
            rows = held(context.sides[0](), limit, self.site, "leave out strategy=")
            return Index(self.join, self.side, rows)

        for batch in batches:
            index = context.once(make_index)
            yield from index.probe(batch, index.find(keys_of(batch, self.join.keys[1 - self.side])))

    def origin(self, field: str) -> str | None:
        join = self.join
        if self.side == 1:
            return field if field in join.fields[0] else None
        names = dict(zip(*join.keys, strict=True)) | {name: name for name in join.others(1)}
        return names.get(field)

    def label(self) -> str:
        return f"replicated {self.join.label()}"


class Index:
    """One side of a join by key. Row 0 is blank, and stands for no match."""

    def __init__(self, join: Join, side: int, batches: list[Batch]) -> None:
        self._join, self._side = join, side
        key = join.keys[side]
        whole = concatenate([dict.fromkeys(join.fields[side], (None,)), *batches])
        self._rows = {name: whole[name] for name in join.others(side)}
        keys = keys_of(whole, key)[1:]
        self._by_id = _id_table(keys)
        self._by_key = {} if self._by_id else dict(zip(keys, count(1)))
        distinct = len(self._by_id) - self._by_id.count(0) if self._by_id else len(self._by_key)
        self._earlier: dict[int, list[int]] = defaultdict(list)  # by their key's last row
        if distinct < len(keys) and join.how not in ("semi", "anti"):
            lasts = self.find(keys)
            mask = list(map(ne, lasts, count(1)))
            lists = map(self._earlier.__getitem__, compress(lasts, mask))
            append_each(lists, compress(count(1), mask))
        if not join.none_matches:
            for each in [None] if len(key) == 1 else [k for k in self._by_key if None in k]:
                self._by_key.pop(each, None)

    def find(self, keys: Column) -> Sequence[int]:
        """The last row with each key."""
        if self._by_id:
            return _look_up(self._by_id, keys)
        return list(map(self._by_key.get, keys, repeat(0)))

    def probe(self, batch: Batch, found: Sequence[int]) -> Batches:
        how = self._join.how
        if how in ("semi", "anti"):
            yield from keep(batch, found if how == "semi" else list(map(not_, found)))
        elif how in ("left", "full") or all(found):
            yield self._beside(batch, found)
        else:
            for matched in keep(batch, found):
                yield self._beside(matched, list(compress(found, found)))
        if self._earlier:
            repeated = list(compress(count(), map(self._earlier.__contains__, found)))
            lists = list(map(self._earlier.__getitem__, map(found.__getitem__, repeated)))
            ours = chain.from_iterable(map(repeat, repeated, map(len, lists)))
            theirs = chain.from_iterable(lists)
            while some := list(islice(ours, MOST_ROWS)):
                yield self._beside(take(batch, some), list(islice(theirs, len(some))))

    def _beside(self, batch: Batch, numbers: Sequence[int]) -> Batch:
        join = self._join
        both = batch | take(self._rows, numbers)
        if self._side == 1:
            return both
        both |= {ours: batch[theirs] for ours, theirs in zip(*join.keys, strict=True)}
        return {name: both[name] for name in join.output}


def _id_table(keys: Column) -> "array[int] | None":
    """Each key's last row at the key's own index, if the keys are many and dense integers.

    A large dict costs several cache misses for each look-up, and this costs one.
    """
    if len(keys) < MOST_ROWS or set(map(type, keys)) != {int}:
        return None
    if min(keys) < 0 or (size := max(keys) + 1) > 8 * len(keys):
        return None
    table: array[int] = array("i", [0]) * size
    deque(map(setitem, repeat(table), keys, count(1)), 0)
    return table


def _look_up(table: "array[int]", keys: Column) -> Sequence[int]:
    with suppress(TypeError, IndexError):
        if min(keys) >= 0 and len(keys) > 1:
            return itemgetter(*keys)(table)  # type: ignore[no-any-return]
    size = len(table)
    return [table[key] if type(key) is int and 0 <= key < size else 0 for key in keys]
