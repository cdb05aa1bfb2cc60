"""What is new in Python 3.15, for code that must also run on a node's older Python."""

import builtins
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any

DICTS: tuple[type[dict[Any, Any]], ...] = (dict, getattr(builtins, "frozendict", dict))
# A buffer that will not be used again, as bytes. From 3.15 that takes no copy.
take_bytes: Callable[[bytearray], bytes] = getattr(bytearray, "take_bytes", bytes)
_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def is_lazy(value: object) -> bool:
    """Whether it is the stand-in that ``lazy import`` leaves among the globals until first use."""
    return type(value) is _LAZY_IMPORT


def resolved(value: Any) -> Any:
    """What the value stands for. An import that fails is left to fail where it is used."""
    if is_lazy(value):
        with suppress(Exception):
            return value.resolve()
    return value
