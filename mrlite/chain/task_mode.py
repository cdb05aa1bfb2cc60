"""``--mapper``, ``--combiner`` and ``--reducer``: one phase, from files or stdin to stdout."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any, BinaryIO

from mrlite import events
from mrlite.chain.steps import is_binary, named_paths
from mrlite.chain.work import StepWork
from mrlite.cli.conf import read_options, task_memory
from mrlite.cli.switches import builtin
from mrlite.errors import UsageError
from mrlite.files.find import InputFinder
from mrlite.files.split import Split
from mrlite.new_python import DICTS
from mrlite.step import Input, MRStep, MultiGroupBy
from mrlite.task import reducing
from mrlite.task.context import Task, TaskOptions
from mrlite.task.feed import Feed
from mrlite.task.pairs import checked
from mrlite.task.protocol_codec import with_side
from mrlite.task.running import TaskFailed, running, stdout_set_aside, write_out
from mrlite.task.sorted_lines import parse_lines, require_grouped

if TYPE_CHECKING:
    from mrlite.job import MRJob


def run_task(job: "MRJob", phase: str, number: int) -> None:
    if job._mrlite_role:  # an overridden hook has called ours, inside a runner's task
        write_out(_Phase(job, phase, number, job._mrlite_role.task).output(), job.stdout)
        return
    with _own_task(job) as task, _data_stdout(job) as stdout:
        output = _Phase(job, phase, number, task).output()
        try:
            with running(task, f"step {number + 1}, {phase}"):
                write_out(output, stdout)
        except TaskFailed as failure:
            raise failure.original() from None


def run_on_pairs(job: "MRJob", phase: str, number: int, pairs: Iterable[Any]) -> Iterator[Any]:
    """A phase's functions on decoded records. Adjacent records with equal keys are a group."""
    task = job._mrlite_task or Task(TaskOptions(), print, str)
    work = StepWork(job, number, task, bare=True)
    if not isinstance(work.step, MRStep):
        raise UsageError(f"step {number} is not an MRStep, so it cannot be run on pairs")
    if not work.chain.is_python(number, phase) and phase != "mapper":
        raise UsageError(f"step {number} has no {phase}")
    records: Iterator[Any] = iter(pairs)
    if phase != "mapper":
        records = _groups(records)
    elif work.step["mapper_raw"]:
        records = iter([_path_and_uri(job.options.args)])
    return checked(work.functions(phase, work.step)(records))


def _groups(pairs: Iterator[Any]) -> Iterator[tuple[Any, Iterator[Any]]]:
    for _, group in groupby(pairs, lambda pair: _identity(pair[0])):
        first = next(group)
        yield first[0], map(itemgetter(1), chain([first], group))  # noqa: B031


def _identity(key: Any) -> object:
    """Unlike a key itself, this tells 1, 1.0 and True apart, and is equal for NaNs."""
    if isinstance(key, (list, tuple)):
        return type(key), list(map(_identity, key))
    if isinstance(key, DICTS):
        return {name: _identity(value) for name, value in key.items()}
    return (repr(key),) if isinstance(key, (int, float)) else key


def _path_and_uri(args: list[str]) -> tuple[str, str]:
    if len(args) != 2:
        raise UsageError("mapper_raw takes two arguments: a file's path, and its URI")
    return args[0], args[1]


class _Phase:
    """Everything is checked, and every file found, before the first record is read."""

    def __init__(self, job: "MRJob", phase: str, number: int, task: Task) -> None:
        self._job, self._phase, self._task = job, phase, task
        self._work = work = StepWork(job, number, task, bare=True)
        self._finder = InputFinder(job.stdin, lambda: os.path.dirname(task.scratch_path()))
        if isinstance(work.step, MultiGroupBy) and phase == "combiner":
            raise UsageError("a MultiGroupBy's combiners run only inside runners; leave this out")
        if not work.chain.is_python(number, phase):
            command = work.step[f"{phase}_cmd"]
            why = f"its {phase} is the command `{command}`" if command else f"it has no {phase}"
            raise UsageError(f"--{phase} cannot run --step-num={number}: {why}")

    def output(self) -> Iterator[bytes]:
        step, paths = self._work.step, self._job.options.args
        if self._phase != "mapper":
            return self._reduce(self._feeds([paths or ["-"]], [False])[0])
        if isinstance(step, MultiGroupBy):
            given = self._side_paths(step)
            reads = [self._work.chain.side_read(self._work.number, s) for s in step.inputs.values()]
            feeds = self._feeds(given, list(map(is_binary, reads)))
            return chain.from_iterable(
                self._map(n, each) for n, each in enumerate(feeds) if given[n]
            )
        named_paths(
            builtin(self._job.options, "inputs"), self._work.chain.input_names(), require_all=False
        )
        if step["mapper_raw"]:
            return self._map(0, [], _path_and_uri(paths))
        read = self._work.chain.protocols(self._work.number, "mapper")[0]
        return self._map(0, self._feeds([paths or ["-"]], [is_binary(read)])[0])

    def _side_paths(self, step: MultiGroupBy) -> list[list[str]]:
        """Any side can be named. Plain paths, or stdin, stand for the step's unnamed source."""
        names = list(dict.fromkeys([*step.inputs, *self._work.chain.input_names()]))
        named = named_paths(builtin(self._job.options, "inputs"), names, require_all=False)
        paths = self._job.options.args or ([] if named else ["-"])
        unnamed = Input.PREVIOUS if self._work.number else Input.POSITIONAL
        sides = [name for name, side in step.inputs.items() if side["source"] == unnamed]
        if (paths and not sides) or not (paths or named.keys() & step.inputs.keys()):
            usage = " ".join(f"--input {name}=PATH" for name in step.inputs)
            raise UsageError(f"say which input to map, with one or more of: {usage}")
        return [named.get(name, paths if name in sides else []) for name in step.inputs]

    def _feeds(self, sides: list[list[str]], binary: list[bool]) -> list[list[Feed]]:
        """Stdin is read as it comes, unless it is wanted twice."""
        streams = sum(paths.count("-") for paths in sides) == 1
        origin = self._job._mrlite_feed

        def feeds(path: str, is_bytes: bool) -> list[Feed]:
            options = replace(self._task.options.read, binary=is_bytes)
            if path == "-" and origin:  # a runner has already unpacked and decoded it
                options = replace(options, encoding=None, skip_rows=0)
                return [Feed(origin.name, self._job.stdin, options, True, origin.lines_before)]
            if path == "-" and streams:
                return [Feed("<stdin>", self._job.stdin, options)]
            return [Feed.of_split(Split(file), options) for file in self._finder.find([path])]

        return [
            [feed for path in paths for feed in feeds(path, is_bytes)]
            for paths, is_bytes in zip(sides, binary, strict=True)
        ]

    def _map(self, index: int, feeds: list[Feed], raw: Any = None) -> Iterator[bytes]:
        task, work = self._task, self._work.map_work(index, None)
        assert work.mapper
        task.side = work.side
        records = iter([raw]) if raw else chain.from_iterable(work.reader(f, task) for f in feeds)
        for chunk in work.writer(work.mapper(records), task):
            yield with_side(chunk, work.side)

    def _reduce(self, feeds: list[Feed]) -> Iterator[bytes]:
        is_reducer = self._phase == "reducer"
        work = self._work.reducer_work() if is_reducer else self._work.combiner_work()
        blocks: Iterator[Any] = chain.from_iterable(
            parse_lines(feed, work.codec, work.sides, packed=False) for feed in feeds
        )
        if is_reducer:  # a combiner may well get a key more than once
            blocks = require_grouped(blocks, self._task)
        yield from reducing.reduce_blocks(work, blocks, self._task)


@contextmanager
def _own_task(job: "MRJob") -> Iterator[Task]:
    options = TaskOptions(
        memory=task_memory(job.options),
        read=read_options(job.options),
        utf8_output=bool(builtin(job.options, "utf8_output")),
        max_bad_records=builtin(job.options, "max_bad_records") or 0,
        measured=False,
    )
    stderr = job.stderr
    scratch = cache(lambda: tempfile.mkdtemp(dir=builtin(job.options, "local_tmp_dir")))
    task = Task(options, _teller(stderr, builtin(job.options, "bad_records_file")), scratch)
    task.log = stderr  # whoever reads it does the counting
    streams, job._mrlite_task = job._mrlite_streams, task
    job._mrlite_streams = {"stdin": job.stdin, "stdout": job.stdout, "stderr": stderr}
    try:
        yield task
    finally:
        job._mrlite_streams, job._mrlite_task = streams, None
        if scratch.cache_info().currsize:
            shutil.rmtree(scratch(), ignore_errors=True)


def _teller(stderr: BinaryIO, bad_records_file: str | None) -> Callable[[events.Event], None]:
    def tell(event: events.Event) -> None:
        import json

        from mrlite.task.context import BAD_RECORDS_COUNTER, save

        if isinstance(event, events.Note):
            stderr.write(f"{event.text}\n".encode(errors="backslashreplace"))
        elif isinstance(event, events.BadRecord):
            line = json.dumps(event._asdict()).encode() + b"\n"
            stderr.write("reporter:counter:{},{},1\n".format(*BAD_RECORDS_COUNTER).encode())
            if bad_records_file:
                save([line], bad_records_file)
            else:
                stderr.write(b"bad record: " + line)

    return tell


@contextmanager
def _data_stdout(job: "MRJob") -> Iterator[BinaryIO]:
    """The job's stdout. If that is the process's, nothing else can write to it for a while."""
    with ExitStack() as stack:
        if sys.__stdout__ and job.stdout is sys.__stdout__.buffer:
            descriptor = stack.enter_context(stdout_set_aside())
            stdout = stack.enter_context(open(descriptor, "wb", buffering=0, closefd=False))
            job._mrlite_streams = {**job._mrlite_streams, "stdout": stdout}
        yield job.stdout
