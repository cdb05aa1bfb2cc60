"""Protocols: how a record becomes a line, and a line a record.

A protocol is any object with ``read(line) -> (key, value)`` and ``write(key, value) -> line``,
where a line is bytes without its line end. A *Value* protocol holds the value alone.
"""

import json
import pickle
import sys
from codecs import escape_decode, unicode_escape_encode
from collections.abc import Callable, Sequence
from enum import Enum
from functools import partialmethod
from types import SimpleNamespace
from typing import Any, NoReturn

from mrlite.errors import UsageError
from mrlite.new_python import DICTS


def as_json(value: Any) -> Any:
    """The plain form of a value that ``json`` does not know. Every JSON encoder here uses it."""
    if isinstance(value, DICTS):
        return dict(value.items())
    if isinstance(value, (list, tuple)) or hasattr(value, "__mrlite_side__"):
        return list(value)
    numpy, uuid = sys.modules.get("numpy"), sys.modules.get("uuid")
    if numpy and isinstance(value, (numpy.generic, numpy.ndarray)) and value.dtype.kind in "biufUO":
        return value.tolist()
    # The accelerator cannot be told to refuse these two, and must not change a job's result.
    if isinstance(value, Enum):
        return value.value
    if uuid and isinstance(value, uuid.UUID):
        return str(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


class JSONFormat:
    """The bytes of the standard ``json`` module, whatever else is installed."""

    dumps_text = json.JSONEncoder(default=as_json).encode

    def dumps(self, value: Any) -> bytes:
        return self.dumps_text(value).encode()

    def loads(self, field: bytes) -> Any:
        return json.loads(field.decode())

    def loads_each(self, fields: list[bytes]) -> list[Any]:
        return list(map(self.loads, fields))


class ReprFormat:
    """Python literals. They are parsed, never evaluated."""

    def dumps(self, value: Any) -> bytes:
        return repr(value).encode()

    def loads(self, field: bytes) -> Any:
        from mrlite.literals import parse_literal

        return parse_literal(field.decode() if isinstance(field, bytes) else field)

    def loads_each(self, fields: list[bytes]) -> list[Any]:
        from mrlite.literals import parse_literals

        return parse_literals(list(map(bytes.decode, fields)))


class _Pickler(pickle.Pickler):
    # The base class's own makes an AttributeError for each value, which doubles the cost.
    __getattribute__ = object.__getattribute__


class PickleFormat:
    """Pickles, escaped to fit on a line. Reading one runs code, so read only your own."""

    def dumps(self, value: Any) -> bytes:
        return self.escape(pickle.dumps(value, 4))

    def batch_dumps(self) -> Callable[[Any], bytes]:
        """A quicker ``dumps``. After a large value it is slower, so take one for each batch."""
        written: list[bytes] = []
        pickler = _Pickler(SimpleNamespace(write=written.append), 4)
        dump, forget, escape = pickler.dump, pickler.clear_memo, self.escape

        def dumps(value: Any) -> bytes:
            written.clear()
            forget()
            dump(value)
            return escape(b"".join(written))

        return dumps

    def loads(self, field: bytes) -> Any:
        return self.loads_each([field])[0]

    def loads_each(self, fields: list[bytes]) -> list[Any]:
        # A Latin-1 text has only the escapes of a bytes literal, which are quicker to undo.
        return [pickle.loads(escape_decode(field)[0]) for field in fields]

    @staticmethod
    def escape(pickled: bytes) -> bytes:
        return unicode_escape_encode(pickled.decode("latin-1"))[0]


Format = JSONFormat | ReprFormat | PickleFormat


class PairProtocol:
    """Key, TAB, value, both in one format."""

    FORMAT: Format

    def __init_subclass__(cls) -> None:
        # Tasks bypass our own read and write for speed, so these must no longer look like ours.
        if (cls._loads, cls._dumps) != (PairProtocol._loads, PairProtocol._dumps):
            for name in ("read", "write"):
                setattr(cls, name, partialmethod(getattr(cls, name)))

    def read(self, line: bytes) -> tuple[Any, Any]:
        key, tab, value = line.partition(b"\t")
        if not tab:
            raise ValueError("expected a key, a TAB and a value, but the line has no TAB")
        return self._loads(key), self._loads(value)

    def write(self, key: Any, value: Any) -> bytes:
        return self._dumps(key) + b"\t" + self._dumps(value)

    # As in mrjob, a subclass may override these two.

    def _loads(self, field: bytes) -> Any:
        return self.FORMAT.loads(field)

    def _dumps(self, value: Any) -> bytes:
        return self.FORMAT.dumps(value)


class ValueProtocol:
    """The value alone. The key is dropped, and read as ``None``."""

    FORMAT: Format

    def read(self, line: bytes) -> tuple[None, Any]:
        return None, self.FORMAT.loads(line)

    def write(self, key: Any, value: Any) -> bytes:
        return self.FORMAT.dumps(value)


class JSONProtocol(PairProtocol):
    """JSON key, TAB, JSON value. Tuples come back as lists, and a dict's keys as strings."""

    FORMAT = JSONFormat()


class JSONValueProtocol(ValueProtocol):
    """One JSON value a line: JSON Lines."""

    FORMAT = JSONFormat()


class ReprProtocol(PairProtocol):
    """Python literals, which keep tuples, sets and bytes."""

    FORMAT = ReprFormat()


class ReprValueProtocol(ValueProtocol):
    """One Python literal a line."""

    FORMAT = ReprFormat()


class PickleProtocol(PairProtocol):
    """Any objects that can be pickled."""

    FORMAT = PickleFormat()


class PickleValueProtocol(ValueProtocol):
    """One pickled object a line."""

    FORMAT = PickleFormat()


def _text(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("latin-1")


class TextProtocol:
    """Strings with a TAB between them. A line that is not UTF-8 is read as Latin-1."""

    def read(self, line: bytes) -> tuple[str, str | None]:
        key, tab, value = _text(line).partition("\t")
        return key, value if tab else None

    def write(self, key: str | None, value: str | None) -> bytes:
        if key is None or value is None:
            return str.encode((key if value is None else value) or "")
        return "\t".join((key, value)).encode()


class TextValueProtocol:
    """The line as a string. A line that is not UTF-8 is read as Latin-1."""

    def read(self, line: bytes) -> tuple[None, str]:
        return None, _text(line)

    def write(self, key: Any, value: str) -> bytes:
        if not isinstance(value, str):
            raise TypeError(f"a text protocol writes str, not {type(value).__name__}")
        return value.encode()


class BytesProtocol:
    """Bytes with a TAB between them."""

    def read(self, line: bytes) -> tuple[bytes, bytes | None]:
        key, tab, value = line.partition(b"\t")
        return key, value if tab else None

    def write(self, key: bytes | None, value: bytes | None) -> bytes:
        if key is None or value is None:
            return b"".join([part for part in (key, value) if part is not None])
        return b"\t".join((key, value))


class BytesValueProtocol:
    """The line as bytes."""

    def read(self, line: bytes) -> tuple[None, bytes]:
        return None, line

    def write(self, key: Any, value: bytes) -> bytes:
        return value


class CSVProtocol:
    """Rows of a CSV file, for a job's input or output. Use the class, or an instance to set:

    rows: ``dict`` (keyed by the header) or ``list``, for input.
    header: whether each file starts with the names of its columns.
    fields: the header to write. By default it is the keys of the first dict.
    """

    delimiter = ","

    def __init__(
        self, *, rows: type = dict, header: bool = True, fields: Sequence[str] | None = None
    ) -> None:
        if rows not in (dict, list):
            raise UsageError(f"rows must be dict or list, not {rows!r}")
        self.rows = rows if header else list
        self.header = header
        self.fields = fields

    def read(self, line: bytes) -> NoReturn:
        raise self.not_by_line()

    def write(self, key: Any, value: Any) -> NoReturn:
        raise self.not_by_line()

    def not_by_line(self) -> UsageError:
        return UsageError(
            f"{type(self).__name__} reads and writes whole files, so it can be a job's "
            "INPUT_PROTOCOL or OUTPUT_PROTOCOL, but cannot carry records between steps"
        )


class TSVProtocol(CSVProtocol):
    """Rows of a tab-separated file. See CSVProtocol."""

    delimiter = "\t"


def instance_of(protocol: Any) -> Any:
    """A protocol may be given as a class or as an instance."""
    return protocol() if callable(protocol) else protocol


_KeyCachingProtocol = PairProtocol  # the name under which mrjob scripts subclass it
JSONLinesProtocol = JSONValueProtocol
RawProtocol = TextProtocol
RawValueProtocol = TextValueProtocol
StandardJSONProtocol = UltraJSONProtocol = RapidJSONProtocol = SimpleJSONProtocol = JSONProtocol
StandardJSONValueProtocol = UltraJSONValueProtocol = JSONValueProtocol
RapidJSONValueProtocol = SimpleJSONValueProtocol = JSONValueProtocol
