"""Writers: from records to chunks of lines. Each record is encoded before the next is asked for."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from mrlite import protocol
from mrlite.new_python import DICTS
from mrlite.task import fastjson
from mrlite.task.context import Task
from mrlite.task.json_codec import compact_batches
from mrlite.task.line_codecs import FieldCodec, Write, joined_lines, with_encoded
from mrlite.task.pairs import UNWRITABLE, checked, unwritable
from mrlite.task.protocols import built_in, line_writer, table_of
from mrlite.task.work import Writer

CHUNK_BYTES = 64 * 1024


def writer_for(write: Write, *, final: bool, shuffled: bool = False) -> Writer:
    """``final`` is the job's output. Lines that will be ``shuffled`` spell equal keys alike."""
    owner = built_in(write)
    if isinstance(owner, protocol.CSVProtocol) and final:
        return partial(_write_table, owner)
    if isinstance(owner, (protocol.JSONProtocol, protocol.JSONValueProtocol)):
        keyed = isinstance(owner, protocol.JSONProtocol)
        return partial(_write_json, keyed=keyed, shuffled=shuffled, final=final)
    if shuffled and isinstance(owner, protocol.PairProtocol):
        return partial(_write_fields, FieldCodec(owner.FORMAT))
    return partial(_write_lines, line_writer(write, final=final, shuffled=shuffled))


def checker_for(write: Write, *, final: bool) -> Write:
    """A function that raises for a record that ``write`` cannot take."""
    owner = built_in(write)
    if isinstance(owner, protocol.CSVProtocol):
        from mrlite.files.tables import TableWriter

        scratch = TableWriter(table_of(owner), owner.fields)

        def check(key: Any, value: Any) -> bytes:
            scratch.add(_row(owner, key, value))
            return scratch.take()

        return check
    return line_writer(write, final=final)


def _write_fields(codec: FieldCodec, pairs: Iterator[Any], task: Task) -> Iterator[bytes]:
    for keys, packs in codec.encode(pairs, CHUNK_BYTES):
        yield joined_lines(codec.finish_keys(keys), packs)


def _write_lines(write: Write, pairs: Iterator[Any], task: Task) -> Iterator[bytes]:
    text = bytearray()
    for key, value in checked(pairs):
        text += write(key, value)
        text += b"\n"
        if len(text) > CHUNK_BYTES:
            yield bytes(text)
            text.clear()
    if text:
        yield bytes(text)


def _write_json(
    pairs: Iterator[Any], task: Task, *, keyed: bool, shuffled: bool, final: bool
) -> Iterator[bytes]:
    ascii_only = not (final and task.options.utf8_output)
    style = fastjson.KEY if shuffled else fastjson.LINE
    encode = fastjson.encode_key if shuffled else fastjson.encode
    other_key = (lambda key: encode(key)[:-1]) if keyed else None
    for keys, packs in compact_batches(pairs, CHUNK_BYTES, style, other_key):
        if keyed:
            text = joined_lines(with_encoded(keys, fastjson.scalar_keys), packs)
        else:
            text = b"".join(packs)
        yield fastjson.restyle(text, ascii_only=ascii_only)


def _row(csv: protocol.CSVProtocol, key: Any, value: Any) -> Any:
    """The key's cells, then the value's. A key of None has no cells."""
    if isinstance(key, DICTS) or isinstance(value, DICTS):
        if key is None:
            return value
        if isinstance(key, DICTS) and isinstance(value, DICTS) and key.keys().isdisjoint(value):
            return key | value
        raise TypeError("beside a dict, the key must be None or a dict of other columns")
    if csv.header and not csv.fields:
        raise TypeError(
            "its columns have no names. Yield None and a dict, or set OUTPUT_PROTOCOL to "
            f"{type(csv).__name__}(fields=[...]) or {type(csv).__name__}(header=False)"
        )
    cells = value if isinstance(value, (list, tuple)) else [value]
    if key is None:
        return cells
    return [*key, *cells] if isinstance(key, (list, tuple)) else [key, *cells]


def _write_table(csv: protocol.CSVProtocol, pairs: Iterator[Any], task: Task) -> Iterator[bytes]:
    from mrlite.files.tables import TableWriter

    rows = TableWriter(table_of(csv), csv.fields)
    count = 0
    for count, (key, value) in enumerate(checked(pairs), 1):  # noqa: B007
        try:
            rows.add(_row(csv, key, value))
        except UNWRITABLE as error:
            raise unwritable(key, value, error) from None
        if rows.pending > CHUNK_BYTES:
            yield rows.take()
    task.stats.records_out += count
    if rest := rows.take():
        yield rest
