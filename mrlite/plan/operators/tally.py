"""Adding up a function's results as it gives them, which spares them three passes as columns."""

from dataclasses import dataclass
from itertools import islice

from mrlite.plan.operators.aggregates import SLOT_BYTES, is_hopeless, pays
from mrlite.plan.operators.base import Context, RowOperator
from mrlite.plan.operators.batches import Batches, Fields, column_weight, cut
from mrlite.plan.operators.calls import Call, Results
from mrlite.plan.operators.keys import key_columns
from mrlite.plan.operators.loop import Places

AMOUNT = "#amount"


@dataclass(frozen=True, eq=False)
class Tally(RowOperator):
    """A ``map`` or ``flat_map`` whose rows only a sum or a count reads.

    It gives the key and an amount, for a sum to finish. Numbers under keys of text and integers
    come as totals, and other rows one by one.
    """

    call: Call
    results: Results
    key: Fields
    summed: str | None  # None counts the rows
    combines = True

    def run(self, batches: Batches, context: Context) -> Batches:
        place = self.results.fields.index
        places = Places(tuple(map(place, self.key)), place(self.summed) if self.summed else None)
        arguments = self.call.each(batches, context)
        totals: dict[object, float] = {}
        context.totals = totals
        rows = keys = size = 0
        for columns in self.results.columns(self.call, arguments, context, tally=places):
            others = len(columns[0])
            new_keys = list(islice(reversed(totals), len(totals) - keys))
            added = SLOT_BYTES * len(new_keys) + column_weight(new_keys)
            rows, keys, size = rows + context.batch_rows - others, len(totals), size + added
            context.pace(context.batch_rows, 1 + added + sum(map(column_weight, columns)))
            if others:
                amounts = [1] * others if places.amount is None else columns[places.amount]
                yield {name: columns[place(name)] for name in self.key} | {AMOUNT: amounts}
            if size > context.memory or is_hopeless(keys, rows):
                context.totals = totals if pays(keys, rows) else None
                yield from self._drain(totals, context)
                rows = keys = size = 0
        yield from self._drain(totals, context)

    def _drain(self, totals: dict[object, float], context: Context) -> Batches:
        whole = key_columns(list(totals), self.key) | {AMOUNT: list(totals.values())}
        totals.clear()
        return cut(whole, context.batch_bytes)
