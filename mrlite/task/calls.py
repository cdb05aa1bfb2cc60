"""Calling a job's functions: one for each record or key, between an init and a final."""

import dis
from collections.abc import Callable, Generator, Iterable, Iterator
from copy import deepcopy
from functools import lru_cache
from itertools import chain, starmap
from types import AsyncGeneratorType, CodeType, CoroutineType
from typing import Any, cast

from mrlite.errors import YieldError
from mrlite.task.context import Task
from mrlite.task.pairs import checked, show
from mrlite.task.work import Transform

Function = Callable[..., Any]
_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the cost of that import


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def phase(
    init: Function | None,
    main: Function | None,
    final: Function | None,
    task: Task,
    each: Callable[[Function, Iterator[Any]], Iterator[Any]] | None = None,
) -> Transform:
    """With no ``main``, records pass through. ``each`` may replace the plain loop over them."""

    def parts(records: Iterator[Any]) -> Iterator[Iterable[Any]]:
        if init:
            task.function = name_of(init)
            yield _giving_pairs(init)()
        task.function = name_of(main) if main else None
        if main and each:
            yield each(_giving_pairs(main), records)
        elif main:
            yield chain.from_iterable(starmap(_giving_pairs(main), records))
        else:
            yield records
        if final:
            task.function = name_of(final)
            yield _giving_pairs(final)()
        task.function = None

    if main and not (init or final or each):

        def only_main(records: Iterator[Any]) -> Iterator[Any]:
            task.function = name_of(main)
            return chain.from_iterable(starmap(_giving_pairs(main), records))

        return only_main
    return lambda records: chain.from_iterable(parts(records))


def forgiving(
    task: Task, check: Callable[[Any, Any], object]
) -> Callable[[Function, Iterator[Any]], Iterator[Any]]:
    """A loop that sets a failing record aside. Its output is held back until it has all passed."""

    def each(function: Function, records: Iterator[Any]) -> Iterator[Any]:
        for record in records:
            held = []
            try:
                for pair in checked(function(*record)):
                    check(*pair)
                    held.append(deepcopy(pair))
            except Exception as error:
                task.set_aside(error)
            else:
                yield from held

    return each


def may_yield(function: Function) -> bool:
    code = getattr(function, "__code__", None)
    return code is None or bool(code.co_flags & _GENERATOR_FLAG) or _returns_a_value(code)


@lru_cache(maxsize=256)
def _returns_a_value(code: CodeType) -> bool:
    after_none = False
    for step in dis.get_instructions(code):
        if step.opname == "RETURN_CONST" and step.argval is not None:
            return True
        if step.opname == "RETURN_VALUE" and (step.is_jump_target or not after_none):
            return True
        after_none = step.opname in ("LOAD_CONST", "LOAD_COMMON_CONSTANT") and step.argval is None
    return False


def _giving_pairs(function: Function) -> Callable[..., Iterator[Any]]:
    """A plain generator function is called as it is; any other is watched for misplaced returns."""
    code = getattr(function, "__code__", None)
    if code and code.co_flags & _GENERATOR_FLAG and not _returns_a_value(code):
        return function

    def watched(*arguments: Any) -> Iterator[Any]:
        result = function(*arguments)
        if result is None or (isinstance(result, int) and not result):
            return
        is_one_pair = isinstance(result, tuple) and len(result) == 2
        if is_one_pair or not isinstance(result, Iterable) or (result and type(result) is str):
            raise _returned(result)
        dropped = yield from cast("Generator[Any, None, Any]", result)
        if isinstance(dropped, (tuple, list, Iterator)) and dropped:
            raise _returned(dropped)

    return watched


def _returned(result: Any) -> YieldError:
    if isinstance(result, (CoroutineType, AsyncGeneratorType)):
        return YieldError("it is an `async def`; make it a plain def, which may call asyncio.run()")
    return YieldError(f"it returned {show(result)}; use yield, as in `yield key, value`")
