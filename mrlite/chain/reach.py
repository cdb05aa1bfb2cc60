"""What a job's function can reach, judged from its code. Doubt gives the safe answer."""

import dis
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

from mrlite.chain import lint
from mrlite.new_python import resolved
from mrlite.task.calls import Function

_ENVIRONMENT = frozenset(["environ", "getenv", "jobconf_from_env"])
_CONSTANTS = frozenset([type(None), bool, int, float, str, bytes, re.Pattern])
# Modules that answer from their arguments alone.
_PURE = re.compile(
    r"_?(base64|collections|csv|datetime|decimal|hashlib|html|ipaddress|itertools|json|math|re"
    r"|statistics|string|unicodedata|urllib(\.parse)?)"
)
_LOOPHOLES = frozenset("__dict__ __import__ eval exec getattr globals open setattr vars".split())  # noqa: SIM905
_CHANGERS = {*dir(list), *dir(set), *dir(dict)} - {*dir(frozenset), *dir(MappingProxyType), "count"}
_STORES = re.compile(r"(STORE|DELETE)_(ATTR|GLOBAL)")
_CHANGES = re.compile(r"(STORE|DELETE)_(SUBSCR|SLICE)|INPLACE_\w+|BINARY_OP .+=$")


def reads_environment(function: Function | None, owner: type) -> bool:
    """Whether it may, itself or through helpers, decorators and the methods of ``owner``."""
    plain = getattr(function, "__func__", function)
    return _reaches_environment(plain, owner) if type(plain) is FunctionType else plain is not None


@lru_cache(maxsize=256)
def _reaches_environment(start: Function, owner: type) -> bool:
    functions = (each for each in _reach([start], owner.__mro__) if type(each) is FunctionType)
    return any(_ENVIRONMENT & {*_names(each.__code__), each.__name__} for each in functions)


def is_stateless(mapper: Function, job: Any) -> bool:
    """Whether what it makes of a record surely depends neither on earlier ones nor on the file."""
    methods = list(lint.code_objects(type(job)))
    own: list[Any] = [
        each for each in lint.own_attributes(type(job)).values() if type(each) is FunctionType
    ]
    if any(reads_environment(each, type(job)) for each in [mapper, *own]):
        return False
    found = list(_reach([mapper], [job, job.options, *type(job).__mro__]))
    codes = [each.__code__ for each in found if type(each) is FunctionType and not _is_known(each)]
    names = set().union(*map(_names, codes))
    # A task's instance may be given attributes that this one lacks.
    stored = {step.argval for step in _steps(methods) if _STORES.match(step.opname)}
    if names & (stored | _LOOPHOLES) or any(code.co_freevars for code in codes if _rebinds(code)):
        return False
    changes = bool(names & _CHANGERS)
    for step in _steps(codes):
        if _STORES.match(step.opname) or step.opname == "IMPORT_NAME":
            return False
        changes = changes or bool(_CHANGES.match(f"{step.opname} {step.argrepr}"))
    return all(each is job or _is_fixed(each, changes) for each in found)


def _rebinds(code: CodeType) -> bool:
    return any(s.opname == "STORE_DEREF" and s.argval in code.co_freevars for s in _steps([code]))


def _is_fixed(value: Any, code_changes_containers: bool) -> bool:
    kind = type(value)
    if kind in (tuple, frozenset) or (kind in (list, set, dict) and not code_changes_containers):
        items = [*value, *value.values()] if kind is dict else value
        return _CONSTANTS.issuperset(map(type, items))
    # The insides of a function or of the options are judged by themselves.
    return kind in _CONSTANTS or kind in (FunctionType, Namespace) or _is_known(value)


def _is_known(value: Any) -> bool:
    """Whether it is a module, function or class of the pure part of the standard library."""
    if isinstance(value, ModuleType):
        return bool(_PURE.fullmatch(value.__name__))
    home = str(getattr(value, "__module__", None))
    is_public = getattr(sys.modules.get(home), getattr(value, "__name__", ""), None) is value
    return is_public and bool(_PURE.fullmatch(home))


def _reach(starts: Iterable[Any], homes: Iterable[Any]) -> Iterator[Any]:
    """Each object that the functions' code may name, where any name may be of any of the homes."""
    waiting, seen, homes = list(starts), {}, list(homes)
    while waiting:
        each = waiting.pop()
        if id(each) in seen:
            continue
        seen[id(each)] = each
        if isinstance(each, MethodType):
            waiting += [each.__func__, each.__self__]
        elif isinstance(each, (staticmethod, classmethod)):
            waiting.append(each.__func__)
        else:
            yield each
        if isinstance(each, (partial, cached_property)):
            waiting.append(each.func)
        elif isinstance(each, property):
            waiting.append(each.fget)
        elif type(each) is FunctionType and not str(each.__module__).startswith("mrlite."):
            waiting += () if _is_known(each) else _named_by(each, homes)


def _named_by(function: FunctionType, homes: list[Any]) -> list[Any]:
    names = _names(function.__code__)
    found = [resolved(function.__globals__.get(name)) for name in names]
    found += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    found += vars(function).values()
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it is not yet filled
            found.append(cell.cell_contents)
    others = [each for each in found if isinstance(each, (ModuleType, type))]
    others = [each for each in others if not _is_known(each)]
    return found + [resolved(vars(home).get(name)) for home in [*homes, *others] for name in names]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _names(code: CodeType) -> set[str]:
    return {name for each in _nested(code) for name in each.co_names}


def _steps(codes: Iterable[CodeType]) -> Iterator[dis.Instruction]:
    return (step for code in codes for each in _nested(code) for step in dis.get_instructions(each))
