"""``-r local``: tasks run side by side in worker processes."""

import os
import select
import shutil
import sys
import threading
from collections.abc import Sequence
from typing import Any

from mrlite.errors import UsageError
from mrlite.events import Tick
from mrlite.runners import worker
from mrlite.runners.local_files import core_count
from mrlite.runners.one_machine import OneMachine
from mrlite.runners.options import RunOptions
from mrlite.runners.tasks import MapBody, TaskResult, TaskSpec
from mrlite.runners.worker_handle import Worker
from mrlite.runners.workspace import Workspace
from mrlite.task.running import TaskFailed
from mrlite.task.work import Program

_SECONDS_BETWEEN_TICKS = 0.2
_MOST_LEAVING = 8  # workers that are done, and still hold two open files each


def make_engine(workspace: Workspace) -> OneMachine:
    cores = core_count(workspace.options.num_cores)
    return OneMachine(workspace, Pool(workspace, cores), cores)


def _may_fork(options: RunOptions) -> bool:
    """A forked child of a process with threads can inherit a lock that nobody will release."""
    needs_interpreter = (
        options.python_bin or options.task_python_bin or options.setup or options.cmdenv
    ) or options.py_files
    multiprocessing = sys.modules.get("multiprocessing")
    asked = options.start_method or (multiprocessing and multiprocessing.get_start_method(True))
    if options.start_method == "fork" and not hasattr(os, "fork"):
        raise UsageError("this system cannot fork; leave out --start-method")
    is_safe = hasattr(os, "fork") and (asked == "fork" or (not asked and sys.platform != "darwin"))
    return is_safe and not needs_interpreter and threading.active_count() == 1


class Pool:
    """Each task gets a new worker, unless the program lets them be used again."""

    def __init__(self, workspace: Workspace, size: int) -> None:
        self._workspace = workspace
        self._size = size
        self._workers: list[Worker] = []
        self._homes: dict[tuple[str, int], Worker] = {}  # who has read a split, and may cache it
        self._pickled: tuple[Program, bytes] | None = None
        self._files: tuple[Program, list[Any]] | None = None

    def run(self, program: Program, specs: Sequence[TaskSpec]) -> list[TaskResult]:
        # Tasks are taken from the end, so the largest start first.
        waiting = sorted(specs, key=lambda spec: (spec.body.size, -spec.number))
        leaving: list[Worker] = []
        busy: dict[Worker, tuple[TaskSpec, str]] = {}
        results: dict[int, TaskResult] = {}
        try:
            while waiting or busy:
                while waiting and len(busy) < self._size and self._assign(program, waiting, busy):
                    pass
                while leaving:  # only now, since freeing a large process takes time
                    leaving.pop().finish()
                ready = _readable(list(busy))
                if not ready:
                    self._workspace.emit(Tick())
                    for each in busy:
                        each.end_orphans()
                for each in ready:
                    spec, directory = busy[each]
                    if result := self._hear(each, spec):
                        results[spec.number] = result
                        del busy[each]
                        if not program.reuses_workers:
                            self._workers.remove(each)
                            leaving.append(each)
                        if len(leaving) > _MOST_LEAVING:
                            leaving.pop(0).finish()
                        shutil.rmtree(directory, ignore_errors=True)
        except BaseException:
            for each in self._workers:
                each.kill()
            self.close()
            raise
        finally:
            for each in leaving:
                each.finish()
        return [results[spec.number] for spec in specs]

    def _assign(
        self, program: Program, waiting: list[TaskSpec], busy: dict[Worker, tuple[TaskSpec, str]]
    ) -> bool:
        """Starts a task, unless each that waits is at home in a worker that is busy."""
        free = (n for n in reversed(range(len(waiting))) if self._home(waiting[n]) not in busy)
        if (position := next(free, None)) is None:
            return False
        spec, directory = waiting.pop(position), self._workspace.task_directory()
        request = worker.Request(None, spec, directory, is_last=not program.reuses_workers)
        idle = (each for each in self._workers if each not in busy)
        if chosen := self._home(spec) or next(idle, None):
            self._send(chosen, program, request)
        else:
            chosen = self._start(program, request)
        busy[chosen] = spec, directory
        if program.reuses_workers and isinstance(spec.body, MapBody):
            self._homes[spec.body.identity] = chosen
        return True

    def _home(self, spec: TaskSpec) -> Worker | None:
        return self._homes.get(spec.body.identity) if isinstance(spec.body, MapBody) else None

    def _start(self, program: Program, request: worker.Request) -> Worker:
        if _may_fork(self._workspace.options):
            # Finding them touches every object, so it is done once for all of a program's stages.
            if not self._files or self._files[0] is not program:
                self._files = program, worker.open_files()
            self._workers.append(Worker.fork(program, request, self._workers, self._files[1]))
        else:
            # One that is used again outlives its first task's directory.
            home = request.directory if request.is_last else self._workspace.task_directory()
            self._workers.append(Worker.spawn(self._workspace, home, request.spec.variables(home)))
            self._send(self._workers[-1], program, request)
        return self._workers[-1]

    def _send(self, to: Worker, program: Program, request: worker.Request) -> None:
        if to.program is not program:
            if not self._pickled or self._pickled[0] is not program:
                self._pickled = program, program.dumps()
            to.program, request = program, request._replace(program=self._pickled[1])
        to.send(request)

    def _hear(self, source: Worker, spec: TaskSpec) -> TaskResult | None:
        """Passes on a worker's events, and gives its result if that has come."""
        messages = source.receive()
        if messages is None:
            from mrlite.task.commands import describe_exit

            body = spec.body
            place = f" (on {body.splits[0][1].file.name})" if isinstance(body, MapBody) else ""
            raise TaskFailed(f"{spec.title}{place} {describe_exit(source.kill())}")
        for message in messages:
            if isinstance(message, TaskResult):
                return message
            if isinstance(message, TaskFailed):
                raise message
            self._workspace.emit(message)
        return None

    def close(self) -> None:
        self._homes.clear()
        self._files = None
        while self._workers:
            self._workers.pop().finish()


def _readable(workers: list[Worker]) -> list[Worker]:
    if not hasattr(select, "poll"):
        return select.select(workers, [], [], _SECONDS_BETWEEN_TICKS)[0]
    poll = select.poll()  # unlike select(), it takes descriptors past 1023
    for each in workers:
        poll.register(each, select.POLLIN)
    ready = dict(poll.poll(_SECONDS_BETWEEN_TICKS * 1000))
    return [each for each in workers if each.fileno() in ready]
