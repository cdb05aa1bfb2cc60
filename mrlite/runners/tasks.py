"""A task of the inline and local runners, as plain data, and the running of one."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from mrlite.events import Counters, Listener, TaskFinished, TaskProgress
from mrlite.files.lines import has_plain_lines
from mrlite.files.split import Split
from mrlite.runners.environment import StageEnvironment, inside
from mrlite.runners.local_files import part_path
from mrlite.task import mapping, reducing, runs
from mrlite.task.codec import BLOCK_BYTES, Block, cut
from mrlite.task.context import Task, TaskOptions, save
from mrlite.task.feed import Feed
from mrlite.task.running import running
from mrlite.task.work import MapWork, Program

_SECONDS_BETWEEN_PROGRESS = 0.25


class MapBody(NamedTuple):
    """Splits of one input, each with its number. Several share a process only if they are many."""

    input_index: int
    splits: tuple[tuple[int, Split], ...]
    shuffles: bool
    binary: bool
    one_mapper: bool = False  # it serves all the splits, with the variables of the first

    @property
    def size(self) -> int:
        return sum(split.size for _, split in self.splits)

    @property
    def identity(self) -> tuple[str, int]:
        first = self.splits[0][1]
        return first.file.path, first.start


class ReduceBody(NamedTuple):
    runs: tuple[runs.Run, ...]
    low: bytes | None
    high: bytes | None
    size: int  # about how many bytes that is


class TaskSpec(NamedTuple):
    stage: int
    number: int
    body: MapBody | ReduceBody
    output: str  # the directory for its part, or its runs
    options: TaskOptions
    environment: StageEnvironment
    broadcasts: Mapping[str, Sequence[str]]

    @property
    def phase(self) -> str:
        return "reduce" if isinstance(self.body, ReduceBody) else "map"

    @property
    def title(self) -> str:
        return f"{self.phase} task {self.number}"

    def variables(self, directory: str) -> dict[str, str]:
        if isinstance(self.body, ReduceBody):
            return self.environment.variables(self.number, directory)
        return self.environment.variables(self.body.splits[0][0], directory, self.body.splits[0][1])


class TaskResult(NamedTuple):
    runs: list[runs.Run]
    counters: Counters


def execute(program: Program, spec: TaskSpec, directory: str, emit: Listener) -> TaskResult:
    """Runs the task in this process, in its directory. Raises TaskFailed."""
    scratch = cache(partial(tempfile.mkdtemp, prefix="scratch-", dir=os.path.dirname(directory)))
    task = Task(spec.options, emit, scratch, spec.broadcasts)
    task.on_progress = _progress_reporter(spec, task)
    started, failed = time.time(), True
    try:
        with inside(directory), running(task, spec.title):
            if isinstance(spec.body, ReduceBody):
                made = _reduce(program, spec, spec.body, directory, task)
            else:
                made = _map(program, spec, spec.body, directory, task)
        failed = False
    finally:
        stats, counters = task.stats, task.counters
        emit(TaskFinished(spec.phase, spec.number, started, time.time(), stats, counters, failed))
        task.close()
        if scratch.cache_info().currsize:
            shutil.rmtree(scratch(), ignore_errors=True)
    return TaskResult(made, counters)


def _map(
    program: Program, spec: TaskSpec, body: MapBody, directory: str, task: Task
) -> list[runs.Run]:
    read = replace(spec.options.read, binary=body.binary)

    def parts() -> Iterator[tuple[MapWork, Feed]]:
        os.environ.update(spec.variables(directory))
        work = None
        for number, split in body.splits:
            if not (work and body.one_mapper):
                os.environ.update(spec.environment.own_variables(number, split))
                if not (work and program.reuses_workers):  # such work has no state of its own
                    work = program.map_work(spec.stage, body.input_index, task)
            yield work, Feed.of_split(split, read)

    if not body.shuffles:
        for (number, _), (work, feed) in zip(body.splits, parts(), strict=True):
            save(mapping.map_to_lines(work, feed, task), part_path(spec.output, number))
        return []
    made = [
        runs.write_run(flush, os.path.join(spec.output, f"run-{spec.number}-{count}"))
        for count, flush in enumerate(mapping.map_to_flushes(parts(), task))
    ]
    return [run for run in made if run.size]


def _reduce(
    program: Program, spec: TaskSpec, body: ReduceBody, directory: str, task: Task
) -> list[runs.Run]:
    os.environ.update(spec.variables(directory))
    work = program.reduce_work(spec.stage, task)

    def blocks() -> Iterator[Block]:
        # A wide merge gives more at a time than there is room to decode.
        aim = min(task.options.memory // 256, 4 * BLOCK_BYTES) + 1
        for merged in runs.merge_range(body.runs, body.low, body.high, task):
            for block, size in cut(merged, work.codec.size(merged), aim, work.codec):
                task.has_read(size)
                yield block

    save(reducing.reduce_blocks(work, blocks(), task), part_path(spec.output, spec.number))
    return []


def _progress_reporter(spec: TaskSpec, task: Task) -> Callable[[], None]:
    last = time.monotonic()

    @cache
    def total() -> int | None:
        if isinstance(spec.body, ReduceBody):
            return spec.body.size
        splits = [split for _, split in spec.body.splits]
        is_known = len(splits) > 1 or has_plain_lines(splits[0].file, spec.options.read)
        return spec.body.size if is_known else None

    def report() -> None:
        nonlocal last
        if time.monotonic() - last > _SECONDS_BETWEEN_PROGRESS:
            last = time.monotonic()
            done, size = task.stats.bytes_in, total()
            task.emit(
                TaskProgress(spec.phase, spec.number, done, min(done / size, 1) if size else None)
            )

    return report
