"""Reading a table as batches of rows."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import compress, islice, repeat
from typing import Any, BinaryIO

from mrlite.files.find import Split
from mrlite.files.lines import ReadOptions, raw_stream_chunks
from mrlite.files.tables.cells import FORMULA_START, Table, blank_bytes, unguard
from mrlite.files.tables.head import TITLE_HINT, buffer_of, head_of, read_head
from mrlite.files.tables.rows import LineBuffer, Row

_GUARDED = re.compile("'" + FORMULA_START)
_BATCH_LINES = 512  # their rows fit in the processor's cache


@cache
def _dicts_maker(width: int) -> Callable[..., list[dict[str, str]]]:
    """A function of rows and their names. A dict display is twice as quick as ``dict(zip())``.
    Only numbers go into its source; the names are arguments."""
    names, cells = ([f"{letter}{n}" for n in range(width)] for letter in "nc")
    items = ", ".join(map("{}: {}".format, names, cells))
    source = f"lambda rows, {', '.join(names)}: [{{{items}}} for [{', '.join(cells)}] in rows]"
    return eval(source)  # type: ignore[no-any-return]


class TableReader:
    """Iterates once over batches of rows, which are dicts or lists of strings.

    The source is a split, or an open stream and its name. A malformed row is a DataError, unless
    ``on_bad_row`` takes it: that is called with the row's line number, its text and the fault.
    """

    def __init__(
        self,
        source: Split | tuple[BinaryIO, str],
        table: Table,
        options: ReadOptions,
        on_bad_row: Callable[[int, str, str], None] | None = None,
    ) -> None:
        if isinstance(source, Split):
            self._buffer = buffer_of(source, options)
        else:
            stream, name = source
            chunks = raw_stream_chunks(stream, name, options)
            limit = options.max_line_bytes
            self._buffer = LineBuffer(chunks, name, limit, lambda: options.skip_rows)
        if isinstance(source, Split) and source != Split(source.file):
            self._head = head_of(source.file, table, options)
            if source.start == 0:
                self._buffer.skip_to(self._head.lines + 1)
        else:
            self._head = read_head(self._buffer, table, options)
        self.fields = self._head.fields
        self._blank = blank_bytes(self._head.dialect.delimiter)
        self._dicts = table.dicts
        self._on_bad_row = on_bad_row
        self._starts: Sequence[int] = ()

    @property
    def bytes_read(self) -> int:
        return self._buffer.bytes_read

    def line_of(self, index: int) -> int:
        """The line of the file on which a row of the latest batch starts."""
        return self._buffer.line_number(self._starts[index])

    def __iter__(self) -> Iterator[list[Any]]:
        buffer = self._buffer
        while buffer.lines or buffer.extend():
            rows, used = self._regular_rows() or self._careful_rows()
            text = b"".join(buffer.lines[:used])
            if b"'" in text and _GUARDED.search(text.decode(errors="replace")):
                rows = [list(map(unguard, row)) for row in rows]
            if rows and self.fields and self._dicts:
                yield _dicts_maker(len(self.fields))(rows, *self.fields)
            elif rows:
                yield rows
            buffer.drop(used)

    def _regular_rows(self) -> tuple[list[list[str]], int] | None:
        """Many rows at once and the lines they take, or None if any needs a closer look."""
        lines, delimiter = self._buffer.lines[:_BATCH_LINES], self._head.dialect.delimiter
        rows: list[list[str]] = []
        with suppress(csv.Error, UnicodeDecodeError):  # that row will start the next batch
            rows.extend(self._head.dialect.reader(map(bytes.decode, lines)))
        starts: Sequence[int] = range(len(rows))
        used = len(rows)
        if 0 < len(rows) < len(lines):  # some may take several lines
            reader = self._head.dialect.reader(map(bytes.decode, lines))
            *starts, used = 0, *(reader.line_num for _ in islice(reader, len(rows)))
        if not rows or (delimiter == "\t" and len(rows) != used):
            return None
        filled = list(map(bytes.strip, lines, repeat(self._blank)))
        if any(echo in filled for echo in self._head.echoes):
            return None
        if not all(filled):
            keep = [filled[start] for start in starts]
            rows, starts = list(compress(rows, keep)), list(compress(starts, keep))
        if self.fields and not {*map(len, rows)} <= {len(self.fields)}:
            return None
        self._starts = starts
        return rows, used

    def _careful_rows(self) -> tuple[list[list[str]], int]:
        """The next batch, taken row by row, and the lines that it takes."""
        buffer = self._buffer
        stop = min(len(buffer.lines), _BATCH_LINES)
        rows: list[list[str]] = []
        self._starts = starts = []
        for row in buffer.rows(self._head.dialect):
            if row.cells or row.fault:
                fault = row.fault or self._fault_of(row)
                if fault is None:
                    rows.append(row.cells[: len(self.fields)] if self.fields else row.cells)
                    starts.append(row.start)
                elif self._on_bad_row is None:
                    raise buffer.error(row.start, fault)
                else:
                    text = buffer.text_of(row).decode(errors="backslashreplace")
                    self._on_bad_row(buffer.line_number(row.start), text, fault)
            if row.end >= stop:
                break
        return rows, row.end

    def _fault_of(self, row: Row) -> str | None:
        if row.end - row.start > 1 and self._swallows_rows(row):
            return (
                f"a quote here joins {row.end - row.start} lines that each look like a row; if it "
                "is plain text, quote its cell and double it, and if not, quote every cell"
            )
        if self._buffer.lines[row.start].strip(self._blank) in self._head.echoes:
            return "the header comes again; if files were joined, give each as an input of its own"
        cells, fields = row.cells, self.fields
        if fields is None or len(cells) == len(fields):
            return None
        if len(cells) != self._head.width:
            problem = f"the row has {len(cells)} cells but the header has {len(fields)}"
        elif any(cells[len(fields) :]):
            problem = "the row has a value in a column that the header does not name"
        else:
            return None
        return f"{problem}; {TITLE_HINT}, and if the separator is another, give --delimiter"

    def _swallows_rows(self, row: Row) -> bool:
        """Whether two stray quotes in a TSV, as in ``"Al`` and ``12"``, could have made the row."""
        if self._head.dialect.delimiter != "\t" or not any("\t" in cell for cell in row.cells):
            return False
        lines = self._buffer.lines[row.start : row.end]
        quoted = "\t".join('"' + cell.replace('"', '""') + '"' for cell in row.cells)
        if len(row.cells) > 1 and self._buffer.text_of(row) == quoted.encode():
            return False
        tabs = lines[0].count(b"\t")
        return 0 < tabs == lines[-1].count(b"\t") and self._head.width in (0, tabs + 1)
