"""One running task: its budget, its scratch files, its counters and where it has got to."""

import io
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import length_hint
from typing import Any, BinaryIO, NamedTuple

from mrlite.errors import DataError, OutputError
from mrlite.events import BadRecord, Counters, Listener, Log, Status, TaskStats
from mrlite.files.lines import ReadOptions

BAD_RECORDS_COUNTER = ("mrlite", "bad records")
_STATUSES_A_SECOND = 100
_REPORTER_LINE = rb"(?m)^reporter:(?:counter:([^,\n]*),([^,\n]*),(-?\d+)|status:(.*?))\r?\n"


class TaskOptions(NamedTuple):
    memory: int = 512 * 2**20
    read: ReadOptions = ReadOptions()
    utf8_output: bool = False
    max_bad_records: int = 0
    shell: tuple[str, ...] = ("sh",)
    profile: bool = False
    measured: bool = True  # whether anyone will look at the task's statistics


class Cursor:
    """Knows which item of a batch was taken last, at no cost for each item."""

    def __init__(self) -> None:
        self.follow(())

    def follow(self, batch: Sequence[Any]) -> Iterator[Any]:
        self.batch = batch
        self._rest = iter(batch)
        return self._rest

    @property
    def index(self) -> int:
        """-1 when nothing has been taken."""
        return len(self.batch) - length_hint(self._rest) - 1


class Position(NamedTuple):
    """Where a record came from: a file and a line, or (with no file) a reducer's key."""

    file: str | None
    line: int | None
    text: str | None


class Task:
    """``function`` and ``locate`` say what is running on which record, should it fail."""

    def __init__(
        self,
        options: TaskOptions,
        emit: Listener,
        scratch_dir: Callable[[], str],
        broadcasts: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self.options = options
        self.emit = emit
        self.broadcasts = broadcasts or {}  # the local files of each result that all tasks read
        self.stats = TaskStats()
        self.counters: Counters = {}
        self.log: BinaryIO = io.BufferedWriter(_Log(self))
        self.side: str | None = None
        self.function: str | None = None
        self.locate: Callable[[], Position | None] = lambda: None
        self.on_progress: Callable[[], None] = lambda: None
        self._scratch_dir = scratch_dir
        self._scratch_files = 0
        self._bad_records = 0
        self._held_status: str | None = None
        self._status_second = self._statuses_left = 0

    def count(self, group: str, name: str, amount: int) -> None:
        amounts = self.counters.setdefault(group, {})
        amounts[name] = amounts.get(name, 0) + amount

    def set_status(self, text: str) -> None:
        """A status for each record would cost more than the record, so a flood is thinned."""
        self._held_status = text
        if (second := int(time.monotonic())) != self._status_second:
            self._status_second, self._statuses_left = second, _STATUSES_A_SECOND
        if self._statuses_left:
            self._statuses_left -= 1
            self.send_status()

    def send_status(self) -> None:
        if self._held_status is not None:
            text, self._held_status = self._held_status, None
            self.emit(Status(text))

    def has_read(self, size: int) -> None:
        self.stats.bytes_in += size
        self.on_progress()

    def close(self) -> None:
        """Lets go of users' objects, so that files they left open are flushed."""
        self.locate = self.on_progress = lambda: None

    def scratch_path(self) -> str:
        self._scratch_files += 1
        return os.path.join(self._scratch_dir(), f"spill-{self._scratch_files}")

    def has_spilled(self, size: int) -> None:
        self.stats.spills += 1
        self.stats.spilled_bytes += size

    def set_aside(self, error: Exception, position: Position | None = None) -> None:
        """Sets the current record aside, or raises the error if no more may be."""
        position = position or self.locate()
        limit = self.options.max_bad_records
        if not (limit and position and position.file) or isinstance(error, MemoryError):
            raise error
        cause = f"{type(error).__name__}: {error}"
        bad = BadRecord(position.file, position.line or 0, position.text or "", cause)
        self._bad_records += 1
        if self._bad_records > limit:
            raise too_many_bad_records(limit, bad) from error
        self.count(*BAD_RECORDS_COUNTER, 1)
        self.emit(bad)


def too_many_bad_records(limit: int, last: BadRecord) -> DataError:
    return DataError(
        f"more than {limit} bad records; the last is {last.file}, line {last.line}: {last.error}. "
        "Mend the input or the job, or raise --max-bad-records"
    )


class _Log(io.RawIOBase):
    """A task's stderr. As on Hadoop, ``reporter:`` lines in it set counters and the status."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._held = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        lines, newline, rest = (self._held + bytes(data)).rpartition(b"\n")
        self._held = rest if rest.startswith(b"reporter:") else b""
        text = lines + newline + (b"" if self._held else rest)
        if b"reporter:" in text:
            text = re.sub(_REPORTER_LINE, self._report, text)
        if text:
            self._task.emit(Log(text))
        return len(data)

    def _report(self, line: re.Match[bytes]) -> bytes:
        group, name, amount, status = (part.decode(errors="replace") for part in line.groups(b""))
        if amount:
            self._task.count(group, name, int(amount))
        else:
            self._task.emit(Status(status))
        return b""


def save(chunks: Iterable[bytes], path: str) -> int:
    """Adds the chunks to a file and returns their size."""
    with open(path, "ab", buffering=0) as file:
        return write_all(chunks, file)


def write_all(chunks: Iterable[bytes], file: io.FileIO) -> int:
    """Returns their size. A full disk names the directory."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        rest = memoryview(chunk)
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except OSError as error:
            raise OutputError(
                f"cannot write in {os.path.dirname(str(file.name))}: {error.strerror}. Make room, "
                "or move the output (-o) or the temporary files (--local-tmp-dir)"
            ) from None
    return size
