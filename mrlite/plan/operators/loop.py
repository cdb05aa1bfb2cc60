"""The loop around a user's function, written out for each shape of arguments and results."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from mrlite.new_python import DICTS
from mrlite.plan.operators.batches import ATOMS, fixed

Loop = Callable[..., Iterator[tuple[list[Any], ...]]]
_ONE_RESULT = "the function gave a dict or text; yield each result, or give a list of them"


class Places(NamedTuple):
    """Where in a result its key is, and the amount to add. With no amount, each result is 1."""

    key: tuple[int, ...]
    amount: int | None


@cache
def loop_for(
    arity: int, width: int, bare: bool, many: bool, *, tagged: bool, tally: Places | None
) -> Loop:
    """``loop(function, arguments, context, as_row)`` makes no call but the user's for each row."""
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
    names: dict[str, Any] = {
        "ATOMS": ATOMS,
        "SINGLE": {*DICTS, str},
        "fixed": fixed,
        "ONE_RESULT": _ONE_RESULT,
    }
    exec(compile(source, f"{__file__}:loop", "exec"), names)
    loop: Loop = names["loop"]
    return loop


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
