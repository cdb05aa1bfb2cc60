"""Reading files and streams as chunks of whole lines.

A line ends at LF, CRLF or a lone CR, as on Hadoop. The ``raw_`` functions keep those ends as they
are, for tables, whose cells may hold them; the others turn each into LF.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from mrlite.errors import DataError, PathError, UsageError
from mrlite.files.compression import (
    BLOCK_SIZE,
    HEAD_SIZE,
    format_of,
    has_compressed_name,
    unpacked,
)
from mrlite.files.encoding import Undecodable, as_utf8, marked_encoding
from mrlite.files.find import InputFile, Split, StreamedSplit
from mrlite.files.remote import open_binary, reporting


@dataclass(frozen=True)
class ReadOptions:
    """How the user's files are to be read."""

    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: int = 0
    max_line_bytes: int = 256 << 20
    binary: bool = False  # for bytes protocols: a byte order mark is data

    def __post_init__(self) -> None:
        if self.delimiter in ("\\t", "tab"):  # a real tab is hard to type in a shell
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise UsageError(
                f"--delimiter takes one character, such as ';', or 'tab', not {self.delimiter!r}"
            )
        if self.skip_rows < 0:
            raise UsageError(f"--skip-rows cannot be negative: {self.skip_rows}")
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except LookupError:
            raise UsageError(
                f"--encoding {self.encoding!r} is unknown; try utf-16, cp1252 or latin-1"
            ) from None


def read_chunks(split: Split, options: ReadOptions) -> Iterator[bytes]:
    """A split as non-empty chunks of whole lines, each line ending in one LF."""
    return map(_with_lf_ends, raw_chunks(split, options))


def stream_chunks(
    stream: BinaryIO, name: str, options: ReadOptions, *, internal: bool = False
) -> Iterator[bytes]:
    """Like read_chunks, for an open stream. Of an internal one, only line ends are handled."""
    return map(_with_lf_ends, raw_stream_chunks(stream, name, options, internal=internal))


def raw_chunks(split: Split, options: ReadOptions) -> Iterator[bytes]:
    try:
        yield from _chunks_of(split, options, counted=False)
    except _Fault as fault:
        # Counting lines is a twentieth of a light job, so it is done only to place a fault.
        deque(_chunks_of(split, options, counted=True), 0)
        raise DataError(f"{split.file.name}: {fault}") from None  # the file has changed since


def _chunks_of(split: Split, options: ReadOptions, *, counted: bool) -> Iterator[bytes]:
    file = split.file
    with reporting(DataError, f"cannot read {file.name}"), open_binary(file.path) as stream:
        if isinstance(split, StreamedSplit):
            chunks = _up_to(stream, split, options, counted=counted)
            yield from (chunk for at, chunk in chunks if at >= split.start)
            return
        start, end = _bounds(stream, split, options)
        blocks = read_blocks(stream, sys.maxsize if end is None else end - start)
        if file.internal:
            yield from whole_lines(blocks)
        elif split.start == 0:
            yield from _from_the_top(blocks, file.name, options, file.path, counted=counted)
        else:
            chunks_here = _checked(blocks, options)
            before = partial(lines_before, split, options)
            yield from _counted(chunks_here, file.name, before) if counted else chunks_here


def raw_stream_chunks(
    stream: BinaryIO, name: str, options: ReadOptions, *, internal: bool = False
) -> Iterator[bytes]:
    blocks = read_blocks(stream)
    yield from whole_lines(blocks) if internal else _from_the_top(blocks, name, options)


def lines_before(split: Split, options: ReadOptions) -> int:
    """How many of the file's lines precede the first that read_chunks gives. Reads them all."""
    if split.start == 0:
        return 0 if split.file.internal else options.skip_rows
    with open_binary(split.file.path) as stream:
        if isinstance(split, StreamedSplit):
            before = _up_to(stream, replace(split, start=0, end=split.start), options)
            return options.skip_rows + sum(_count_ends(chunk) for _, chunk in before)
        start, _ = _bounds(stream, split, options)
        stream.seek(0)
        return sum(map(_count_ends, _unbroken_ends(read_blocks(stream, start))))


def has_plain_lines(file: InputFile, options: ReadOptions) -> bool:
    """Whether the bytes on disk are the lines themselves, so reading can start anywhere."""
    if file.internal:
        return True
    if options.encoding is not None or has_compressed_name(file.path):
        return False
    with reporting(PathError, f"cannot read {file.name}"), open_binary(file.path) as stream:
        head = stream.read(HEAD_SIZE)
    return not format_of(head) and (options.binary or marked_encoding(head) in (None, "utf-8"))


def read_blocks(
    stream: BinaryIO, size: int = sys.maxsize, block_size: int = BLOCK_SIZE
) -> Iterator[bytes]:
    """The next ``size`` bytes of a stream."""
    # On a terminal, a full read would take a second Ctrl-D to end.
    typed = hasattr(stream, "read1") and stream.isatty()
    read: Callable[[int], bytes] = getattr(stream, "read1" if typed else "read")
    while size > 0 and (block := read(min(size, block_size))):
        size -= len(block)
        yield block


def offset_after(stream: BinaryIO, lines: int) -> int:
    """Where the line after a file's first ``lines`` starts."""
    stream.seek(0)
    offset = 0
    for chunk in whole_lines(read_blocks(stream)) if lines else ():
        passed = chunk.splitlines(keepends=True)[:lines]
        offset += sum(map(len, passed))
        lines -= len(passed)
        if not lines:
            break
    return offset


class _LineTooLong(Exception):
    pass


class _Fault(DataError):
    """What is wrong with the line after those that have been given."""


def whole_lines(blocks: Iterable[bytes], limit: int = sys.maxsize) -> Iterator[bytes]:
    """Cut blocks anew, at line ends. Only the last chunk may lack one."""
    unfinished: list[bytes] = []
    size = 0
    for block in _unbroken_ends(blocks):
        cut = block.rfind(b"\n") + 1
        cut = block.rfind(b"\r", cut) + 1 or cut
        if cut:
            chunk = b"".join([*unfinished, memoryview(block)[:cut]])
            unfinished, size = [], 0
            yield from _up_to_long_line(chunk, limit) if len(chunk) > limit else [chunk]
        unfinished.append(block[cut:])
        size += len(block) - cut
        if size > limit:
            raise _LineTooLong
    if size:
        yield b"".join(unfinished)


def _up_to_long_line(chunk: bytes, limit: int) -> Iterator[bytes]:
    size = 0
    for line in chunk.splitlines(keepends=True):
        if len(line.rstrip(b"\r\n")) > limit:
            break
        size += len(line)
    if size:
        yield chunk[:size]
    if size < len(chunk):
        raise _LineTooLong


def _unbroken_ends(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """The blocks, without the LF of a CRLF ever starting one."""
    held = b""
    try:
        for block in blocks:
            block, held = held + block, b""
            if block.endswith(b"\r"):
                block, held = block[:-1], b"\r"
            yield block
    except Undecodable:
        yield held  # it ends the line before the fault
        raise
    yield held


def _with_lf_ends(chunk: bytes) -> bytes:
    if b"\r" in chunk:
        chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return chunk if chunk.endswith(b"\n") else chunk + b"\n"


def _count_ends(chunk: bytes) -> int:
    lone_crs = chunk.count(b"\r") - chunk.count(b"\r\n") if b"\r" in chunk else 0
    return chunk.count(b"\n") + lone_crs


def _from_the_top(
    blocks: Iterable[bytes],
    name: str,
    options: ReadOptions,
    path: str = "",
    *,
    counted: bool = True,
) -> Iterator[bytes]:
    """The lines of a user's file, from its first byte on."""
    text = as_utf8(unpacked(blocks, name, path), name, options.encoding, binary=options.binary)
    skip = options.skip_rows
    chunks = _checked(text, options)
    for chunk in _counted(chunks, name, lambda: 0) if counted else chunks:
        if skip:
            lines = chunk.splitlines(keepends=True)
            chunk, skip = b"".join(lines[skip:]), max(0, skip - len(lines))
        if chunk:
            yield chunk


def _up_to(
    stream: BinaryIO, split: StreamedSplit, options: ReadOptions, *, counted: bool = True
) -> Iterator[tuple[int, bytes]]:
    """Chunks from the top to the split's end, each with how far the file had been read before."""
    at, outside = 0, True
    file = split.file
    for chunk in _from_the_top(read_blocks(stream), file.name, options, file.path, counted=counted):
        yield at, chunk
        if split.delimiter:
            outside = ends_outside_quotes(chunk, split.delimiter, outside)
        if outside:
            at = stream.tell()
        if split.end is not None and at >= split.end:
            return


def ends_outside_quotes(chunk: bytes, delimiter: str, starts_outside: bool) -> bool:
    """Whether a table's row surely ends with these lines."""
    # A pair of quotes changes nothing. A single one that cannot open a cell either closes one or
    # is plain text, and both leave us outside, whatever came before.
    singles = chunk.replace(b'""', b"") if b'"' in chunk else b""
    last = singles.rfind(b'"')
    # A quote can open a cell only after one of these. The last ends a byte order mark.
    openers = delimiter.encode() + b"\r\n \xbf"
    return starts_outside if last < 0 else last > 0 and singles[last - 1] not in openers


def _checked(blocks: Iterable[bytes], options: ReadOptions) -> Iterator[bytes]:
    try:
        yield from whole_lines(blocks, options.max_line_bytes)
    except _LineTooLong:
        raise _Fault(
            f"the line is longer than {options.max_line_bytes:,} bytes; "
            "if that is as it should be, raise --max-line-size"
        ) from None
    except Undecodable as error:
        raise _Fault(str(error)) from None


def _counted(chunks: Iterator[bytes], name: str, before: Callable[[], int]) -> Iterator[bytes]:
    """Gives a fault its line number."""
    count = 0
    try:
        for chunk in chunks:
            count += _count_ends(chunk)
            yield chunk
    except _Fault as fault:
        raise DataError(f"{name}, line {before() + count + 1}: {fault}") from None


def _bounds(stream: BinaryIO, split: Split, options: ReadOptions) -> tuple[int, int | None]:
    """The exact bytes of a split's lines. Leaves the stream at the first of them."""
    start, end = split.start, split.end
    if start == 0 and end is None:
        return 0, None
    if start:
        skipped = 0 if split.file.internal else offset_after(stream, options.skip_rows)
        start = _line_start(stream, max(start, skipped), sys.maxsize if end is None else end)
    if end is not None and start < end:
        # Past the limit, the reader refuses the line, so its end does not matter.
        slack = sys.maxsize if split.file.internal else options.max_line_bytes + BLOCK_SIZE
        end = _line_start(stream, end, end + slack)
    stream.seek(start)
    return start, end


def _line_start(stream: BinaryIO, at: int, give_up: int) -> int:
    """The first offset from ``at`` on where a line starts. The search stops near ``give_up``."""
    offset = stream.seek(at - 1)
    for block in _unbroken_ends(read_blocks(stream, block_size=16 << 10)):
        if b"\n" in block or b"\r" in block:
            return offset + len(block.splitlines(keepends=True)[0])
        offset += len(block)
        if offset >= give_up:
            break
    return offset
