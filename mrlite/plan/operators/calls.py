"""Calling users' functions on rows, and catching what they give in columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, repeat
from typing import Any, NamedTuple

from mrlite.errors import DataError
from mrlite.plan.operators.base import Context, Site
from mrlite.plan.operators.batches import (
    Batch,
    Batches,
    Fields,
    Row,
    column_weight,
    row_class,
    rows_of,
    weight,
)
from mrlite.plan.operators.loop import Places, loop_for
from mrlite.task.pairs import show

View = Callable[[Batches], Any]  # turns a side input's rows into an argument


class Call(NamedTuple):
    """A function of a row (or of the fields in ``on``), and then of each side input."""

    function: Callable[..., Any]
    on: Fields | None = None
    views: tuple[View, ...] = ()

    @property
    def arity(self) -> int:
        return (len(self.on) if self.on else 1) + len(self.views)

    def side_values(self, context: Context) -> list[Iterable[Any]]:
        sides = zip(self.views, context.sides, strict=True)
        return [repeat(value) for value in context.once(lambda: [v(read()) for v, read in sides])]

    def arguments(self, batch: Batch, context: Context) -> list[Iterable[Any]]:
        """A column for each argument. The context can then tell which row has been reached."""
        sides = self.side_values(context)
        first, *rest = (batch[name] for name in self.on or batch)
        context.current = batch
        columns = [context.cursor.follow(first), *rest]
        if self.on:
            return [*columns, *sides]
        return [map(row_class(tuple(batch)), zip(*columns, strict=True)), *sides]

    def each(self, batches: Iterable[Batch], context: Context) -> Iterator[tuple[Any, ...]]:
        def tuples() -> Iterator[Iterator[tuple[Any, ...]]]:
            for batch in batches:
                yield zip(*self.arguments(batch, context), strict=False)
                context.current = None

        return chain.from_iterable(tuples())


class Results(NamedTuple):
    """What a function gives."""

    fields: Fields
    bare: bool  # the one field's value, rather than a row
    many: bool  # an iterable of those

    def catch(
        self,
        call: Call,
        arguments: Iterable[tuple[Any, ...]],
        context: Context,
        tag: str | None = None,
    ) -> Batches:
        """With a ``tag``, arguments start with one more item, which goes into that field."""
        names = (*self.fields, tag) if tag else self.fields
        for columns in self.columns(call, arguments, context, tagged=tag is not None):
            if columns[0]:
                context.pace(len(columns[0]), sum(map(column_weight, columns)))
                yield dict(zip(names, columns, strict=True))

    def columns(
        self,
        call: Call,
        arguments: Iterable[tuple[Any, ...]],
        context: Context,
        *,
        tagged: bool = False,
        tally: Places | None = None,
    ) -> Iterator[tuple[list[Any], ...]]:
        """Columns for every ``context.batch_rows`` results, and then for the rest."""
        loop = loop_for(
            call.arity, len(self.fields), self.bare, self.many, tagged=tagged, tally=tally
        )
        return loop(call.function, arguments, context, partial(as_row, self.fields))


def as_row(fields: Fields, given: Any) -> Iterable[Any]:
    if isinstance(given, Row) and given._fields != fields and {*given._fields} == {*fields}:
        given = given._asdict()
    if isinstance(given, Mapping) and given.keys() == set(fields):
        return [given[name] for name in fields]
    if isinstance(given, (tuple, list)) and len(given) == len(fields):
        return given
    hint = f'; for plain values, give fields="{fields[0]}"' if len(fields) == 1 else ""
    raise TypeError(f"{show(given)} is not a tuple or dict of {', '.join(fields)}{hint}")


def held(batches: Batches, limit: int | None, site: Site, way_out: str) -> list[Batch]:
    """All the batches, unless they outgrow the limit."""
    found, size = [], 0
    for batch in batches:
        found.append(batch)
        size += weight(batch)
        if limit and size > limit:
            raise DataError(
                f"{site}: the dataset that each task must hold takes over {limit:,} bytes, half "
                f"of --task-memory; raise that, or {way_out}"
            )
    return found


def all_rows(batches: Iterable[Batch]) -> Iterator[Any]:
    return chain.from_iterable(map(rows_of, batches))
