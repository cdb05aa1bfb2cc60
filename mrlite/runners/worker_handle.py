"""The driver's end of a local worker process, forked or spawned."""

import os
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, Any

from mrlite.runners import worker
from mrlite.runners.workspace import Workspace
from mrlite.task.work import Program


class Worker:
    """The worker ends itself if ``requests`` closes, so it cannot outlive even a killed driver."""

    def __init__(
        self,
        requests: IO[bytes],
        replies: Any,
        wait: Callable[[], int],
        poll: Callable[[], int | None],
        kill: Callable[[], object],
        program: Program | None,
    ) -> None:
        self.program = program
        self._requests, self._replies = requests, replies
        self._wait, self._poll, self._kill = wait, poll, kill
        self._received = bytearray()
        self._code: int | None = None

    @classmethod
    def fork(
        cls, program: Program, first: worker.Request, siblings: Sequence["Worker"], files: list[Any]
    ) -> "Worker":
        """It starts on the ``first`` request. ``files`` are those that this process has open."""
        worker.flush([sys.stdout, sys.stderr, *files])  # or the child would write it all again
        requests_in, requests_out = os.pipe()
        replies_in, replies_out = os.pipe()
        pid = os.fork()
        if not pid:

            def work() -> None:
                os.close(requests_out)
                os.close(replies_in)
                for sibling in siblings:
                    sibling._close_pipes()
                worker.serve(requests_in, replies_out, program, first)

            worker.run_forked(work, files)
        os.close(requests_in)
        os.close(replies_out)

        reaped = False  # after which its number may be another process's

        def kill() -> None:
            with suppress(ProcessLookupError, PermissionError):
                if not reaped:  # it may not have made its group yet
                    os.kill(pid, signal.SIGKILL)
                os.killpg(pid, signal.SIGKILL)

        def wait(flags: int = 0) -> Any:
            nonlocal reaped
            ended, status = os.waitpid(pid, flags)
            reaped = bool(ended)
            return os.waitstatus_to_exitcode(status) if ended else None

        return cls(
            open(requests_out, "wb"),
            open(replies_in, "rb", buffering=0),
            wait,
            partial(wait, os.WNOHANG),
            kill,
            program,
        )

    @classmethod
    def spawn(cls, workspace: Workspace, directory: str, variables: Mapping[str, str]) -> "Worker":
        import socket
        import threading
        from subprocess import PIPE

        from mrlite.runners import processes

        process = processes.start_interpreter(
            workspace, ["worker"], directory, variables, stdin=PIPE, stdout=PIPE
        )
        assert process.stdin
        # Windows can wait on sockets but not on pipes.
        ours, theirs = socket.socketpair()

        def relay(stdout: Any) -> None:
            with stdout, theirs, suppress(OSError):
                for line in stdout:
                    if line.endswith(worker.READY):
                        break
                while data := stdout.read1():
                    theirs.sendall(data)

        threading.Thread(target=relay, args=[process.stdout], daemon=True).start()
        with ours:
            replies = ours.makefile("rb", buffering=0)
        kill = partial(processes.kill, process)
        return cls(process.stdin, replies, process.wait, process.poll, kill, None)

    def fileno(self) -> int:
        return int(self._replies.fileno())

    def send(self, request: worker.Request | None) -> None:
        with suppress(OSError):  # if it has died, receive() will say so
            self._requests.write(worker.frame(request))
            self._requests.flush()

    def receive(self) -> list[Any] | None:
        """The messages that have come whole, or None if the worker has gone."""
        data = self._replies.read(2**16)
        self._received += data
        return list(worker.take_messages(self._received)) if data else None

    def kill(self) -> int:
        """Ends the worker and its children. If it had ended by itself, that is what is returned."""
        if self._code is None:
            self._kill()
            self._code = self._wait()
        return self._code

    def end_orphans(self) -> None:
        """The children of a dead worker hold its pipe open, so ``receive`` would never tell."""
        if self._code is None and (code := self._poll()) is not None:
            self._code = code
            self._kill()

    def finish(self) -> None:
        if self._code is None:
            self.send(None)
            self._code = self._wait()
            self._kill()  # whatever it started and left running
        self._close_pipes()

    def _close_pipes(self) -> None:
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
