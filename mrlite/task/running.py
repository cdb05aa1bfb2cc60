"""What surrounds users' code while a task runs, and how its failure is told."""

import gc
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from mrlite.errors import DataError, MrliteError, OutputError, Terminated
from mrlite.task.context import Task
from mrlite.task.pairs import show
from mrlite.task.reading import BadRecordError

# Bytecode that is imported from a zip keeps the paths of the machine that compiled it.
_OUR_CODE = tuple(
    os.path.dirname(os.path.dirname(os.path.abspath(path))) + os.sep
    for path in (__file__, sys._getframe().f_code.co_filename)
)


class TaskFailed(MrliteError):
    """The message has the place and the traceback. In the task's process there is a cause too."""

    def original(self) -> BaseException:
        return original_error(self.__cause__, str(self)) or self


def original_error(cause: BaseException | None, report: str) -> BaseException | None:
    """The user's own exception, for a caller in the task's process, with our report attached."""
    if cause is not None:
        cause.__dict__["mrlite_report"] = report
        cause.__dict__.setdefault("__notes__", []).append(report.partition("\n")[0])
    return cause


@contextmanager
def running(task: Task, title: str) -> Iterator[None]:
    """Sends ``print`` to the task's log, and raises TaskFailed for anything that goes wrong."""
    streams, thresholds = (sys.stdout, sys.stderr), gc.get_threshold()
    text = _LogText(task.log, "utf-8", "backslashreplace", line_buffering=True)
    sys.stdout = sys.stderr = text
    # Tables and decoded blocks hold many objects and no cycles. Users' cycles are still freed.
    gc.set_threshold(5000, 20, 100)
    profiler = None
    if task.options.profile:
        import cProfile

        profiler = cProfile.Profile()
        profiler.enable()
    try:
        yield
    except (Terminated, BrokenStdout):
        raise
    except (Exception, SystemExit) as error:
        raise TaskFailed(describe_failure(error, task, title)) from error
    finally:
        if profiler:
            profiler.create_stats()
            task.stats.profile = profiler.stats
        gc.set_threshold(*thresholds)
        sys.stdout, sys.stderr = streams
        text.flush()
        task.send_status()


class BrokenStdout(MrliteError):
    """Standard output cannot be written. The cause is the OSError."""


class _LogText(io.TextIOWrapper):
    def close(self) -> None:
        """Leaves the log open: a logging handler made in a task may outlive it."""

    def fileno(self) -> int:
        return 2


@contextmanager
def stdout_set_aside() -> Iterator[int]:
    """Points descriptor 1 at stderr, for C code and child processes, and gives the old one."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        yield stdout
    finally:
        if sys.__stdout__:
            sys.__stdout__.flush()
        os.dup2(stdout, 1)
        os.close(stdout)


def write_out(chunks: Iterable[bytes], stdout: BinaryIO) -> None:
    """Tells a failure to write apart from a failure to make the chunks."""
    for chunk in chunks:
        try:
            rest = memoryview(chunk)
            while rest:  # an unbuffered stream may take only some
                rest = rest[stdout.write(rest) or len(rest) :]
            stdout.flush()
        except OSError as error:
            raise BrokenStdout(f"cannot write to stdout: {error.strerror}") from error


def describe_place(task: Task, title: str) -> str:
    words = [title]
    if task.function:
        words.append(f"in {task.function}()")
    position = task.locate()
    if position and position.file:
        side = f"input {task.side}, " if task.side else ""
        line = f", line {position.line}" if position.line else ""
        record = "" if position.text is None else f": {show(position.text)}"
        words.append(f"on {side}{position.file}{line}{record}")
    elif position:
        words.append(f"on key {position.text}")
    return ", ".join(words)


def describe_failure(error: BaseException, task: Task, title: str) -> str:
    if isinstance(error, (DataError, OutputError)) and not isinstance(error, BadRecordError):
        side = f", on input {task.side}" if task.side else ""
        return f"{title}{side}\n{error}"  # it names its own file and line
    place = describe_place(task, title)
    if isinstance(error, MrliteError):
        return f"{place}\n{error}"
    hint = ""
    if isinstance(error, SystemExit):
        hint = "\nA task must not call sys.exit(), which would drop the rest of its input."
    elif isinstance(error, FileNotFoundError) and not os.path.isabs(str(error.filename or "/")):
        hint = (
            f"\nEach task runs in a directory of its own. Put {error.filename} there with --files "
            "or the job's FILES, or open it by an absolute path."
        )
    return f"{place}\n{user_traceback(error)}{hint}"


def describe_load_failure(error: BaseException) -> str:
    text = str(error) if isinstance(error, MrliteError) else user_traceback(error)
    hint = ""
    if isinstance(error, ImportError):
        hint = (
            f"\nTasks run {sys.executable}. Install the module there, ship it with --py-files, or "
            "choose another interpreter with --python-bin."
        )
    return f"a task could not load the job\n{text}{hint}"


def user_traceback(error: BaseException) -> str:
    """The traceback without mrlite's own frames, unless it has no others."""
    import traceback

    report = traceback.TracebackException.from_exception(error)
    frames = [
        frame
        for frame in report.stack
        if not frame.filename.startswith(_OUR_CODE) and not frame.filename.endswith("contextlib.py")
    ]
    report.stack[:] = frames or report.stack
    return "".join(report.format()).rstrip()
