"""A user's function over each key's rows, from one dataset or several."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from operator import itemgetter
from typing import Any

from mrlite.plan.operators.base import Context, KeyOperator
from mrlite.plan.operators.batches import Batch, Batches, Fields, rows_of
from mrlite.plan.operators.calls import Call, Results
from mrlite.plan.operators.keys import append_each, key_columns, keys_of
from mrlite.plan.operators.spill import ItemsOf, SpooledRows, pieces


@dataclass(frozen=True, eq=False)
class CoGroup(KeyOperator):
    """Calls ``function(key, rows, ...)``, and puts the key before each row that it gives."""

    call: Call
    results: Results
    values: str | None = None  # the field whose values it gets in place of rows

    def run(self, inputs: Sequence[Batches], context: Context) -> Batches:
        found = pieces(inputs, self.keys, context)
        arguments = chain.from_iterable(self._arguments(*piece, context) for piece in found)
        call = self.call._replace(on=("key", *("rows" for _ in inputs)))
        for made in self.results.catch(call, arguments, context, tag="#key"):
            yield key_columns(made.pop("#key"), self.keys[0]) | made

    def _arguments(self, piece: Sequence[Any], fits: bool, context: Context) -> Iterator[Any]:
        sides = list(zip(piece, self.keys, strict=True))
        items_of = itemgetter(self.values) if self.values else rows_of
        bags: list[Iterable[Any]]
        if fits:
            tables = [_by_key(*side, items_of) for side in sides]
            keys = list(dict.fromkeys(chain.from_iterable(tables)))
            bags = [map(table.__getitem__, keys) for table in tables]
        else:
            keys = next([keys_of(spool[0], key)[0]] for spool, key in sides if spool)
            bags = [[SpooledRows(spool, items_of)] for spool in piece]
        context.current = key_columns(keys, self.keys[0])
        columns = list(context.current.values())
        shown = columns[0] if len(columns) == 1 else zip(*columns, strict=True)
        given = [shown if columns else repeat(()), *bags, *self.call.side_values(context)]
        return zip(context.cursor.follow(keys), *given, strict=False)


def _by_key(batches: Iterable[Batch], key: Fields, items_of: ItemsOf) -> dict[Any, list[Any]]:
    table: dict[Any, list[Any]] = defaultdict(list)
    for batch in batches:
        append_each(map(table.__getitem__, keys_of(batch, key)), items_of(batch))
    return table
