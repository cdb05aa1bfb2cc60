"""Calling users' functions on rows, and catching what they give in columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain, repeat
from typing import Any, NamedTuple

from mrlite.errors import DataError
from mrlite.new_python import DICTS
from mrlite.plan.operators.base import Context, Site
from mrlite.plan.operators.batches import (
    ATOMS,
    Batch,
    Batches,
    Fields,
    Row,
    column_weight,
    fixed,
    row_class,
    rows_of,
    weight,
)
from mrlite.task.pairs import show

View = Callable[[Batches], Any]  # turns a side input's rows into an argument
_ONE_RESULT = "the function gave a dict or text; yield each result, or give a list of them"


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


class Places(NamedTuple):
    """Where in a result its key is, and the amount to add. With no amount, each result is 1."""

    key: tuple[int, ...]
    amount: int | None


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
        loop = _loop(call.arity, len(self.fields), self.bare, self.many, tagged=tagged, tally=tally)
        return loop(call.function, arguments, context, partial(as_row, self.fields))  # type: ignore[no-any-return]


def as_row(fields: Fields, given: Any) -> Iterable[Any]:
    if isinstance(given, Row) and given._fields != fields and {*given._fields} == {*fields}:
        given = given._asdict()
    if isinstance(given, Mapping) and given.keys() == set(fields):
        return [given[name] for name in fields]
    if isinstance(given, (tuple, list)) and len(given) == len(fields):
        return given
    hint = f'; for plain values, give fields="{fields[0]}"' if len(fields) == 1 else ""
    raise TypeError(f"{show(given)} is not a tuple or dict of {', '.join(fields)}{hint}")


@cache
def _loop(
    arity: int, width: int, bare: bool, many: bool, *, tagged: bool, tally: Places | None
) -> Any:
    """Writes out the loop for one shape, which then makes no call but the user's for each row."""
    arguments = ", ".join(f"a{n}" for n in range(arity))
    columns = ", ".join(f"c{n}" for n in range(width + tagged))
    start = f"{columns}, = {'[], ' * (width + tagged)}; room = context.batch_rows"
    start += "; totals = context.totals"
    body = ["v0 = made"]
    if not bare:
        body = [
            f"if type(made) is not tuple or len(made) != {width}: made = as_row(made)",
            f"{', '.join(f'v{n}' for n in range(width))}, = made",
        ]
    keeping = [*chain.from_iterable(map(_keeping, range(width)))]
    keeping += [f"c{width}.append(tag)"] * tagged
    body += [*_adding(tally), "else:", *_indented(keeping)] if tally else keeping
    body += ["room -= 1", f"if not room: yield {columns},; {start}"]
    if many and tagged:  # a dict or text is one result, which would be taken apart
        checks = ["if type(results) in SINGLE: raise TypeError(ONE_RESULT)"]
        body = [
            f"results = function({arguments})",
            *checks,
            "for made in results:",
            *_indented(body),
        ]
    elif many:
        body = [f"for made in function({arguments}):", *_indented(body)]
    else:
        body = [f"made = function({arguments})", *body]
    body = [
        start,
        f"{''.join(f'atom{n} = ' for n in range(width))}int",
        f"for {'tag, ' * tagged}{arguments}, in arguments:",
        *_indented(body),
        f"yield {columns},",
    ]
    source = "\n".join(["def loop(function, arguments, context, as_row):", *_indented(body)])
    names = {"ATOMS": ATOMS, "SINGLE": {*DICTS, str}, "fixed": fixed, "ONE_RESULT": _ONE_RESULT}
    exec(compile(source, f"{__file__}:loop", "exec"), names)
    return names["loop"]


def _keeping(n: int) -> list[str]:
    """Puts a value in its column. Its type is most likely the last one's."""
    return [
        f"if type(v{n}) is not atom{n}:",
        f" if type(v{n}) in ATOMS: atom{n} = type(v{n})",
        f" else: v{n} = fixed(v{n})",
        f"c{n}.append(v{n})",
    ]


def _adding(tally: Places) -> list[str]:
    """Adds a result to its key's total, if Python's own equality and ``+`` are right for it."""
    key = ", ".join(f"v{n}" for n in tally.key)
    tests = [f"(type(v{n}) is str or type(v{n}) is int)" for n in tally.key]
    amount = "1"
    if tally.amount is not None:
        amount = f"v{tally.amount}"
        tests.append(f"(type({amount}) is int or type({amount}) is float)")
    return [
        f"if {' and '.join(tests)} and totals is not None:",
        f" try: totals[{key}] += {amount}",
        f" except KeyError: totals[{key}] = {amount}",
    ]


def _indented(lines: list[str]) -> list[str]:
    return [f" {line}" for line in lines]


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
