"""Recognises the built-in protocols, whose work can be done a block at a time."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, AnyStr

from mrlite import protocol
from mrlite.task import fastjson
from mrlite.task.codec import Codec
from mrlite.task.json_codec import JSONCodec
from mrlite.task.line_codecs import FieldCodec, Read, Write, lines_of
from mrlite.task.pairs import UNWRITABLE, unwritable
from mrlite.task.protocol_codec import Columns, ProtocolCodec

if TYPE_CHECKING:
    from mrlite.files.tables import Table

_NOT_TAB_OR_END = bytes(b for b in range(256) if b not in b"\t\n")
_KEYLESS = (protocol.ValueProtocol, protocol.TextValueProtocol, protocol.BytesValueProtocol)


def built_in(method: Callable[..., Any] | None) -> Any:
    """The protocol that a ``read`` or ``write`` belongs to, unless someone has overridden it."""
    function = getattr(method, "__func__", None)
    return method.__self__ if function and function.__module__ == protocol.__name__ else None  # type: ignore[union-attr]


def is_keyless(read: Read | None) -> bool:
    return isinstance(built_in(read), _KEYLESS)


def table_of(csv: protocol.CSVProtocol) -> "Table":
    from mrlite.files.tables import Table

    return Table(csv.delimiter, csv.header, csv.rows is dict)


def columns_for(read: Read | None) -> Columns | None:
    """What reads a chunk as ``read`` would read each of its lines, if there is such a thing."""
    owner = built_in(read)
    if isinstance(owner, (protocol.PairProtocol, protocol.ValueProtocol)):
        is_json = isinstance(owner.FORMAT, protocol.JSONFormat)
        decode_each = fastjson.decode_each if is_json else owner.FORMAT.loads_each
        if isinstance(owner, protocol.PairProtocol):
            return partial(_pair_columns, decode_each)
        return lambda chunk: (None, decode_each(lines_of(chunk)))
    if isinstance(owner, protocol.TextValueProtocol):
        return lambda chunk: (None, _text_lines(chunk))
    if isinstance(owner, protocol.BytesValueProtocol):
        return lambda chunk: (None, lines_of(chunk))
    if isinstance(owner, protocol.TextProtocol):
        return partial(_partitioned, _text_lines, "\t")
    if isinstance(owner, protocol.BytesProtocol):
        return partial(_partitioned, lines_of, b"\t")
    return None


def _text_lines(chunk: bytes) -> list[str]:
    lines = chunk.decode().split("\n")
    lines.pop()
    return lines


def _has_one_tab_a_line(chunk: bytes) -> bool:
    marks = chunk.translate(None, _NOT_TAB_OR_END)
    return marks == b"\t\n" * (len(marks) // 2)


def _partitioned(
    lines_in: Callable[[bytes], list[AnyStr]], tab: AnyStr, chunk: bytes
) -> tuple[list[Any], list[Any]]:
    if _has_one_tab_a_line(chunk):
        fields = lines_in(chunk.replace(b"\t", b"\n"))
        return fields[::2], fields[1::2]
    parts = [line.partition(tab) for line in lines_in(chunk)]
    return [part[0] for part in parts], [value if found else None for _, found, value in parts]


def _pair_columns(
    decode_each: Callable[[list[bytes]], list[Any]], chunk: bytes
) -> tuple[list[Any], list[Any]]:
    if not _has_one_tab_a_line(chunk):
        raise ValueError("not one TAB on each line")
    fields = lines_of(chunk.replace(b"\t", b"\n"))
    return decode_each(fields[::2]), decode_each(fields[1::2])


def codec_for(read: Read | None, write: Write | None) -> Codec:
    """The codec of a shuffle. ``read`` or ``write`` is None where a command is at that end."""
    owners = [built_in(method) for method in (read, write) if method]
    formats = {
        type(owner.FORMAT) if isinstance(owner, protocol.PairProtocol) else None for owner in owners
    }
    if formats == {protocol.JSONFormat}:
        return JSONCodec()
    if len(formats) == 1 and None not in formats:
        return FieldCodec(owners[0].FORMAT)
    checked = line_writer(write or protocol.BytesProtocol().write, final=False, shuffled=True)
    return ProtocolCodec(read, checked, keyless=is_keyless(read), read_columns=columns_for(read))


def line_writer(write: Write, *, final: bool, shuffled: bool = False) -> Write:
    """``write``, with clear errors. A line that is not ``final`` output must read back whole."""
    from mrlite.task.keys import with_sorted_dicts

    owner = built_in(write)
    tab = {protocol.TextProtocol: "\t", protocol.BytesProtocol: b"\t"}.get(type(owner))

    # A step with no mapper shuffles a user's protocol as the step before it was spelled.
    sorts_dicts = not tab and (shuffled or (owner is None and not final))

    def checked(key: Any, value: Any) -> bytes:
        try:
            line = write(
                with_sorted_dicts(key) if sorts_dicts and type(key) is not str else key, value
            )
            if type(line) is not bytes:
                if not isinstance(line, (bytes, bytearray)):
                    raise TypeError(f"the protocol wrote {type(line).__name__}, not bytes")
                line = bytes(line)
        except UNWRITABLE as error:
            if owner is None:
                raise  # the user's own protocol, whose traceback says more
            raise unwritable(key, value, error) from None
        if not final and (10 in line or 13 in line or (tab and key and tab in key)):
            cause = ValueError(
                "between steps, a line break anywhere or a TAB in the key would cut it in two; "
                "remove it, or use a protocol that escapes it, such as JSONProtocol"
            )
            raise unwritable(key, value, cause)
        return line

    return checked
