"""The inside of a local worker process: it runs the tasks that it is sent, and reports back."""

import gc
import io
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple, NoReturn

from mrlite.runners.tasks import TaskSpec, execute
from mrlite.task.running import TaskFailed, describe_load_failure
from mrlite.task.work import Program

# What an interpreter prints as it starts is no message. Messages come after this line.
READY = b"mrlite worker ready\n"
_FILE_TYPES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom, io.FileIO)


class Request(NamedTuple):
    program: bytes | None  # None if the worker has it
    spec: TaskSpec
    directory: str
    is_last: bool


def frame(message: Any) -> bytes:
    pickled = pickle.dumps(message, 4)
    return len(pickled).to_bytes(8, "big") + pickled


def take_messages(received: bytearray) -> Iterator[Any]:
    while len(received) >= 8 and len(received) >= (end := 8 + int.from_bytes(received[:8], "big")):
        message = pickle.loads(received[8:end])
        del received[:end]
        yield message


def die_with_group() -> NoReturn:
    """The driver is gone, so nobody will end this process or its children."""
    if hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def serve(
    requests: int, replies: int, program: Program | None, first: Request | None = None
) -> None:
    inbox: SimpleQueue[Request | None] = SimpleQueue()
    one_at_a_time = threading.Lock()

    def listen() -> None:
        received = bytearray()
        while data := os.read(requests, 2**16):
            received += data
            for message in take_messages(received):
                inbox.put(message)
        die_with_group()

    def send(message: Any) -> None:
        rest = memoryview(frame(message))
        with one_at_a_time:
            try:
                while rest:
                    rest = rest[os.write(replies, rest) :]
            except OSError:
                die_with_group()

    if first:
        inbox.put(first)
    threading.Thread(target=listen, daemon=True).start()
    while request := inbox.get():
        try:
            program = _load(request.program) if request.program else program
            assert program
            send(execute(program, request.spec, request.directory, send))
        except TaskFailed as failure:
            send(failure)
        if request.is_last:
            return


def _load(pickled: bytes) -> Program:
    try:
        program: Program = pickle.loads(pickled)
    except (Exception, SystemExit) as error:
        raise TaskFailed(describe_load_failure(error)) from None
    return program


def main(arguments: list[str]) -> None:
    """In a new interpreter. Its stdin and stdout are ours, and are hidden from users' code."""
    requests, replies = os.dup(0), os.dup(1)
    _detach_streams()
    os.write(replies, READY)
    serve(requests, replies, None)


def _detach_streams() -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)


def open_files() -> list[Any]:
    return [each for each in gc.get_objects() if type(each) in _FILE_TYPES and not _is_closed(each)]


def _is_closed(file: Any) -> bool:
    try:
        return bool(file.closed)
    except ValueError:  # detached from its buffer
        return True


def flush(files: Iterable[Any]) -> None:
    for file in files:
        with suppress(OSError, ValueError):
            if file.writable():
                file.flush()


def run_forked(work: Callable[[], None], inherited: list[Any]) -> NoReturn:
    """Makes a forked child behave like a new interpreter, and never return into the driver."""
    import atexit

    code = 1
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        gc.freeze()  # collections would copy every page of the parent's objects
        atexit._clear()
        for file in inherited:
            _give_own_offset(file)
        _detach_streams()
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()  # as ``random`` does; otherwise all tasks draw the same numbers
        work()
        threading._shutdown()  # type: ignore[attr-defined]  # waits for the task's threads
        atexit._run_exitfuncs()
        flush([*open_files(), *inherited])  # a collection may close a file before its buffer
        gc.collect()
        code = 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(code)


def _give_own_offset(file: Any) -> None:
    """A file that the job opened as it was imported would otherwise be read once by all tasks."""
    if type(file) is io.FileIO and file.mode == "rb" and isinstance(file.name, str):
        with suppress(OSError, ValueError):  # it may have been closed since
            if os.path.isfile(file.name) and os.path.samestat(
                os.stat(file.name), os.fstat(file.fileno())
            ):
                own = os.open(file.name, os.O_RDONLY)
                os.lseek(own, file.tell(), os.SEEK_SET)
                os.dup2(own, file.fileno())
                os.close(own)
