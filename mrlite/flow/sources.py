"""What all sources of files share, and plain text."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from mrlite.errors import DataError
from mrlite.files.compression import has_compressed_name
from mrlite.files.find import InputFile, is_url, list_directory, matches
from mrlite.files.lines import ReadOptions, has_plain_lines
from mrlite.flow.cells import UNFIT, Cell
from mrlite.plan.operators.base import Site
from mrlite.plan.operators.batches import Batch, Batches, Column, length
from mrlite.plan.stages import Paths, StageInput
from mrlite.protocol import TextValueProtocol
from mrlite.task.context import Position, Task
from mrlite.task.feed import Feed
from mrlite.task.reading import BadRecordError

LineOf = Callable[[int], int | None]  # from a row's index in its batch
_MOST_FILES_SIZED = 64


@dataclass(frozen=True)
class Files:
    site: Site
    paths: tuple[str, ...]
    fields: Mapping[str, Any]  # as declared

    def input(self) -> StageInput:
        return StageInput("input", (Paths(self.paths),), stateless=True)

    def size(self) -> int | None:
        """Known for a few local files that are not compressed."""
        files: list[InputFile] = []
        for pattern in self.paths:
            for path in [""] if is_url(pattern) else matches(pattern) or [""]:
                if os.path.isdir(path):
                    files += islice(list_directory(path), _MOST_FILES_SIZED + 1)
                elif os.path.isfile(path) and not path.startswith(("/dev/", "/proc/")):
                    files.append(InputFile(path, path, os.path.getsize(path)))
                else:
                    return None
        if len(files) > _MOST_FILES_SIZED or any(has_compressed_name(f.path) for f in files):
            return None
        is_plain = all(has_plain_lines(file, ReadOptions()) for file in files)
        return sum(file.size for file in files) if is_plain else None

    def read(self, feed: Feed, task: Task) -> Batches:
        for batch in self.batches(feed, task):
            if length(batch):
                task.stats.records_in += length(batch)
                yield batch

    def batches(self, feed: Feed, task: Task) -> Batches:
        raise NotImplementedError

    def cells(self) -> list[Cell]:
        return [Cell(*field) for field in self.fields.items()]


class Text(Files):
    def batches(self, feed: Feed, task: Task) -> Batches:
        (field,) = self.fields
        for chunk in chunks(feed, task):
            try:
                lines = chunk.decode().split("\n")
            except UnicodeDecodeError:
                lines = [TextValueProtocol().read(line)[1] for line in chunk.split(b"\n")]
            lines.pop()
            yield {field: lines}


def chunks(feed: Feed, task: Task) -> Iterator[bytes]:
    for chunk in feed.chunks():
        yield chunk
        task.has_read(len(chunk))


def convert(
    columns: Sequence[Column], cells: list[Cell], name: str, line_of: LineOf, task: Task
) -> Batch:
    """Columns of text as typed columns."""
    try:
        return {
            cell.name: cell.from_texts(texts) for cell, texts in zip(cells, columns, strict=True)
        }
    except UNFIT:
        rows = list(zip(*columns, strict=True))
        return convert_each(rows, cells, Cell.from_text, name, line_of, task)


def convert_each(
    rows: Sequence[Sequence[Any]],
    cells: list[Cell],
    read: Callable[[Cell, Any], Any],
    name: str,
    line_of: LineOf,
    task: Task,
) -> Batch:
    good = []
    for index, row in enumerate(rows):
        values = []
        for cell, given in zip(cells, row, strict=True):
            try:
                values.append(read(cell, given))
            except UNFIT:
                set_aside(task, Position(name, line_of(index), repr(row)), cell.complaint(given))
                break
        else:
            good.append(values)
    return {cell.name: [values[at] for values in good] for at, cell in enumerate(cells)}


def set_aside(task: Task, position: Position, cause: str) -> None:
    if not task.options.max_bad_records:
        line = f", line {position.line}" if position.line else ""
        raise DataError(f"{position.file}{line}: {cause}")
    task.set_aside(BadRecordError(cause), position)
