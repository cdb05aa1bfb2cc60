"""MRJob: the class that users subclass. It describes a job, and hands over to ``chain``.

What only a task needs, or only a whole run, is imported where it is used, for a quick start.
"""

import argparse
import io
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

from mrlite.chain import lint, loading
from mrlite.chain.settings import JobSettings
from mrlite.cli.switches import builtin, make_parser, phase_of
from mrlite.errors import UsageError as UsageError
from mrlite.mrjob_alias.names import add_mrjob_names
from mrlite.step import COMMANDS, FUNCTIONS, PHASES, Repeat, Step
from mrlite.step import MRStep as MRStep

if TYPE_CHECKING:
    from mrlite.chain.program import Role
    from mrlite.chain.runner import JobRunner
    from mrlite.task.context import Task
    from mrlite.task.feed import Feed

Pair = tuple[Any, Any]
Pairs = Iterable[Pair] | None


class MRJob(JobSettings, lint.DroppedNames):
    """Override ``mapper``, ``combiner`` and ``reducer``, or ``steps``; then call ``run()``."""

    # Subclasses may use any other name, so ours are long.
    _mrlite_role: "Role | None" = None  # set on the instances that a runner makes for its tasks
    _mrlite_task: "Task | None" = None  # set on those, and in task mode
    _mrlite_feed: "Feed | None" = None  # what a runner has put on the job's stdin
    _mrlite_made_with: tuple[tuple[Any, ...], dict[str, Any]]
    _mrlite_streams: Mapping[str, BinaryIO] = {}

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        job = super().__new__(cls)
        job._mrlite_made_with = args, keywords  # each task makes its own instance in the same way
        return job

    def __init__(self, args: Sequence[str] | None = None) -> None:
        role = self._mrlite_role
        lint.check_dropped_hooks(type(self))
        self._mrlite_args = list(role.args if role else sys.argv[1:] if args is None else args)
        self._mrlite_file_switches: list[argparse.Action] = []
        self.arg_parser = make_parser(
            type(self).__doc__, raise_errors=bool(role or args is not None)
        )
        # With no cycle, a task's instance goes when the task ends, and its open files are flushed.
        self.arg_parser.input_names = partial(MRJob._mrlite_input_names, weakref.proxy(self))
        self.configure_args()
        self.load_args(self._mrlite_args)

    # ----- The work

    def mapper(self, key: Any, value: Any) -> Pairs:
        """Yields any number of ``(key, value)`` pairs for one input record."""
        raise NotImplementedError

    def combiner(self, key: Any, values: Iterator[Any]) -> Pairs:
        """Shrinks some of a key's values before the shuffle. It may run any number of times."""
        raise NotImplementedError

    def reducer(self, key: Any, values: Iterator[Any]) -> Pairs:
        """Yields any number of pairs for one key. ``values`` can be read once."""
        raise NotImplementedError

    def mapper_raw(self, input_path: str, input_uri: str) -> Pairs:
        """In place of ``mapper``: yields pairs for a whole file."""
        raise NotImplementedError

    def _mrlite_hook(self) -> Pairs:
        """Runs once in each task, before or after its records, and may yield pairs."""
        return None

    def _mrlite_command(self) -> str | None:
        """Returns a shell command that replaces a phase, or filters the lines that it reads."""
        return None

    mapper_init = combiner_init = reducer_init = _mrlite_hook
    mapper_final = combiner_final = reducer_final = _mrlite_hook
    mapper_cmd = combiner_cmd = reducer_cmd = _mrlite_command
    mapper_pre_filter = combiner_pre_filter = reducer_pre_filter = _mrlite_command

    def steps(self) -> Sequence[Step | Repeat]:
        """By default, one step made of the methods above that the job has overridden."""
        parts = {name: getattr(self, name) for name in FUNCTIONS if self._mrlite_overrides(name)}
        parts |= {name: getattr(self, name)() for name in COMMANDS}
        return [MRStep(**parts)] if any(parts.values()) else []

    def _mrlite_overrides(self, name: str) -> bool:
        method = getattr(self, name)
        return getattr(method, "__func__", method) is not _OUR_METHODS[name]

    def increment_counter(self, group: Any, counter: Any, amount: int = 1) -> None:
        if not isinstance(amount, int):
            raise TypeError(f"a counter's amount must be an int, not {amount!r}")
        group, counter = _one_field(group), _one_field(counter)
        if self._mrlite_role:
            self._mrlite_role.task.count(group, counter, amount)
        else:
            self._mrlite_report(f"counter:{group},{counter},{amount:d}")

    def set_status(self, msg: Any) -> None:
        line = " ".join(_text(msg).splitlines())
        if self._mrlite_role:
            self._mrlite_role.task.set_status(line.encode(errors="backslashreplace").decode())
        else:
            self._mrlite_report(f"status:{line}")

    def _mrlite_report(self, text: str) -> None:
        self.stderr.write(f"reporter:{text}\n".encode(errors="backslashreplace"))
        self.stderr.flush()

    # ----- Running

    @classmethod
    def run(cls) -> None:
        """Does what the command line asks. Returns on success, and exits on failure."""
        loading.stop_if_loading()
        with _job_main().exit_on_error():
            cls().execute()

    def execute(self) -> None:
        loading.stop_if_loading()
        if builtin(self.options, "explain"):
            _job_main().explain(self)
        elif phase := phase_of(self.options):
            getattr(self, f"run_{phase}")(builtin(self.options, "step_num"))
        else:
            self.run_job()

    def run_job(self) -> None:
        """Runs all the steps, with progress on stderr and the output on stdout or in -o."""
        _job_main().run_job(self)

    def make_runner(self) -> "JobRunner":
        """A runner for this job: use it in a ``with`` block, and call its ``run()``."""
        loading.stop_if_loading()
        # A driver that is run as a task would start the whole job again.
        asked = (phase for phase in PHASES if f"--{phase}" in sys.argv)
        if phase := phase_of(self.options) or next(asked, None):
            raise UsageError(f"--{phase} asks for one task, so call run(), not make_runner()")
        from mrlite.chain.runner import JobRunner

        return JobRunner(self)

    def parse_output(self, chunks: Iterable[bytes]) -> Iterator[Pair]:
        """The records in a runner's ``cat_output()``."""
        from mrlite.chain.output import parse_output

        return parse_output(self.output_protocol(), chunks)

    def is_task(self) -> bool:
        return phase_of(self.options) is not None

    @classmethod
    def set_up_logging(cls, quiet: bool = False, verbose: bool = False, stream: Any = None) -> None:
        from mrlite.util import log_to_null, log_to_stream

        for name in ("mrjob", "__main__"):
            if quiet:
                log_to_null(name)
            else:
                log_to_stream(name, stream=stream, debug=verbose)

    # ----- Hooks around one task. Overriding one takes effect on every runner, but is slower.

    def pick_protocols(
        self, step_num: int, step_type: str
    ) -> tuple[Callable[[bytes], Pair], Callable[[Any, Any], bytes]]:
        """The ``read`` and ``write`` functions of a step's mapper, combiner or reducer."""
        from mrlite.chain.steps import Chain

        return Chain(self).default_protocols(step_num, step_type)

    def run_mapper(self, step_num: int = 0) -> None:
        _task_mode().run_task(self, "mapper", step_num)

    def run_combiner(self, step_num: int = 0) -> None:
        _task_mode().run_task(self, "combiner", step_num)

    def run_reducer(self, step_num: int = 0) -> None:
        _task_mode().run_task(self, "reducer", step_num)

    def map_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        yield from _task_mode().run_on_pairs(self, "mapper", step_num, pairs)

    def combine_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        yield from _task_mode().run_on_pairs(self, "combiner", step_num, pairs)

    def reduce_pairs(self, pairs: Iterable[Pair], step_num: int = 0) -> Iterator[Pair]:
        yield from _task_mode().run_on_pairs(self, "reducer", step_num, pairs)

    # ----- Switches

    def configure_args(self) -> None:
        """Override this to add switches. Their values are in ``self.options``, in tasks too."""

    def load_args(self, args: Sequence[str]) -> None:
        self.options = self.arg_parser.parse_job_args(args)
        if self._mrlite_role:
            self._mrlite_role.adjust_options(self)

    def add_passthru_arg(self, *args: Any, **keywords: Any) -> argparse.Action:
        """Takes the arguments of argparse's ``add_argument``."""
        return self.arg_parser.add_argument(*args, **keywords)

    def add_file_arg(self, *args: Any, **keywords: Any) -> argparse.Action:
        """A switch that names a file. Tasks get the file, and the option is its name there."""
        if keywords.get("type") not in (None, str):
            raise UsageError("a file switch takes a path, so it has no type")
        self._mrlite_file_switches.append(self.arg_parser.add_argument(*args, **keywords))
        return self._mrlite_file_switches[-1]

    def pass_arg_through(self, opt_str: str) -> None:
        """Every switch reaches tasks, so this only checks that there is such a switch."""
        self.arg_parser.dest_of(opt_str)

    def _mrlite_input_names(self) -> Sequence[str]:
        from mrlite.chain.steps import Chain

        self.options = self.arg_parser.namespace
        try:
            return Chain(self).input_names()
        except Exception:  # steps() may need a switch that the user is asking about
            return ()

    # ----- Streams

    def sandbox(
        self,
        stdin: Iterable[bytes] | None = None,
        stdout: BinaryIO | None = None,
        stderr: BinaryIO | None = None,
    ) -> Any:
        """Gives the job binary streams of its own (by default, BytesIO), and returns it."""
        if stdin is not None and not hasattr(stdin, "read"):  # a list of lines, say
            from mrlite.task.feed import as_stream

            stdin = as_stream(line.removesuffix(b"\n") + b"\n" for line in stdin)
        streams: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr}
        self._mrlite_streams = {n: io.BytesIO() if s is None else s for n, s in streams.items()}
        return self

    def _mrlite_stream(self, name: str) -> Any:
        return self._mrlite_streams.get(name) or _job_main().binary_stream(getattr(sys, name))

    stdin = property(lambda self: self._mrlite_stream("stdin"))
    stdout = property(lambda self: self._mrlite_stream("stdout"))
    stderr = property(lambda self: self._mrlite_stream("stderr"))


# Taken now, since some scripts assign to MRJob itself.
_OUR_METHODS = {name: getattr(value, "__func__", value) for name, value in vars(MRJob).items()}


def _job_main() -> Any:
    from mrlite.cli import job_main

    return job_main


def _task_mode() -> Any:
    from mrlite.chain import task_mode

    return task_mode


def _text(given: Any) -> str:
    return given.decode(errors="replace") if isinstance(given, bytes) else str(given)


def _one_field(name: Any) -> str:
    """A counter's group or name, without the characters that would end it on Hadoop."""
    text = name if type(name) is str else _text(name)
    if "," in text or "\n" in text or "\r" in text:
        return text.replace(",", ";").replace("\n", " ").replace("\r", " ")
    return text


add_mrjob_names(__name__, "mrlite.step", "mrlite.protocol")
