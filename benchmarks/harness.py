"""Times commands side by side, under a memory cap and a time limit, and compares their outputs."""

import hashlib
import multiprocessing
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parent.parent
PYTHON = sys.executable
DATA = Path(os.environ.get("MRLITE_BENCH_DATA") or Path(tempfile.gettempdir(), "mrlite-bench"))
MEMORY_CAP = 8 * 2**30


class Contender(NamedTuple):
    """``command`` is a list of words or a bash line. Its output is its stdout or, if it has the
    word ``{out}``, the directory that is put there. To leave out its start-up, it prints
    ``seconds=N`` on stderr."""

    name: str
    command: Sequence[object] | str
    has_output: bool = True
    time_limit: float = 120
    is_repeated: bool = False

    def repeated(self) -> "Contender":
        return self._replace(is_repeated=True)


class Timing(NamedTuple):
    name: str
    walls: list[float]
    own_clocks: list[float]  # the same as walls, unless the command timed itself
    largest_process: int  # peak bytes
    all_processes: int
    stderr: str
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return statistics.median(self.own_clocks)

    @property
    def wall(self) -> float:
        return statistics.median(self.walls)

    def __str__(self) -> str:
        if self.failure:
            return self.failure
        spread = (max(self.own_clocks) - min(self.own_clocks)) / 2 / self.seconds
        digits = 3 if self.seconds < 0.5 else 2 if self.seconds < 10 else 1
        return f"{self.seconds:.{digits}f}" + (f" ±{spread:.0%}" if len(self.walls) > 1 else "")


def any_order(lines: Iterable[bytes]) -> object:
    """A digest of lines that does not depend on their order."""
    return sum(int.from_bytes(hashlib.md5(line.rstrip()).digest(), "big") for line in lines)


def compare(
    contenders: Sequence[Contender],
    *,
    repeats: int = 3,
    digest: Callable[[Iterable[bytes]], object] = any_order,
    seconds_each: float = 10,
) -> dict[str, Timing]:
    """Runs the contenders in turn, round after round. Raises if two outputs differ.

    One whose run takes over half of ``seconds_each`` is not run again, unless it is ``repeated``.
    """
    timings: dict[str, Timing] = {}
    digests: dict[str, object] = {}
    for _ in range(repeats):
        for contender in contenders:
            earlier = timings.get(contender.name)
            is_long = earlier and 2 * earlier.wall > seconds_each and not contender.is_repeated
            if earlier and (earlier.failure or is_long):
                continue
            with tempfile.TemporaryDirectory(prefix="mrlite-bench-") as scratch:
                timing = _run(contender, Path(scratch))
                if contender.has_output and not (earlier or timing.failure):
                    digests[contender.name] = digest(_output_lines(Path(scratch)))
            if earlier:
                timing = timing._replace(
                    walls=earlier.walls + timing.walls,
                    own_clocks=earlier.own_clocks + timing.own_clocks,
                    largest_process=max(earlier.largest_process, timing.largest_process),
                    all_processes=max(earlier.all_processes, timing.all_processes),
                )
            timings[contender.name] = timing
        first, *others = digests or [None]
        for name in others:
            if digests[name] != digests[first]:
                raise AssertionError(f"{name} and {first} gave different output")
    return timings


def _run(contender: Contender, scratch: Path) -> Timing:
    command = contender.command
    line = command if isinstance(command, str) else shlex.join(map(str, command))
    line = line.replace("{out}", str(scratch / "out"))
    (scratch / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch / "tmp"), "SPARK_LOCAL_IP": "127.0.0.1"}
    largest = total = 0
    failure = None
    with open(scratch / "stdout", "wb") as stdout, open(scratch / "stderr", "wb") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            ["bash", "-o", "pipefail", "-c", line],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            env=environment,
        )
        # It wakes the moment that the process ends, and leaves it to be waited for.
        ending = Thread(target=os.waitid, args=(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT))
        ending.start()
        while ending.join(0.25) or ending.is_alive():
            family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(True)]
            sizes = list(_sizes(family))
            largest, total = max([largest, *sizes]), max(total, sum(sizes))
            if total > MEMORY_CAP:
                failure = f"over {MEMORY_CAP >> 30} GB"
            elif time.perf_counter() - started > contender.time_limit:
                failure = f"over {contender.time_limit:.0f} s"
            for member in family if failure else ():
                with suppress(psutil.Error):
                    member.kill()
        wall = time.perf_counter() - started
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    said = (scratch / "stderr").read_text(errors="replace")
    if process.returncode and not failure:
        failure = "failed"
        print(f"{contender.name} failed: {line}\n{said[-2000:]}", file=sys.stderr)
    clock = [float(each) for each in re.findall(r"seconds=([\d.]+)", said)] or [wall]
    largest = max(largest, usage.ru_maxrss * 1024)
    return Timing(contender.name, [wall], clock[-1:], largest, max(total, largest), said, failure)


def _sizes(family: Iterable[psutil.Process]) -> Iterator[int]:
    for member in family:
        with suppress(psutil.Error):
            yield member.memory_info().rss


def _output_lines(scratch: Path) -> Iterator[bytes]:
    parts = [path for path in sorted(scratch.glob("out/*")) if path.name[0] not in "._"]
    for path in parts or [scratch / "stdout"]:
        with open(path, "rb") as file:
            yield from file


def dataset(name: str, make: Callable[[Path], None]) -> Path:
    """A file or directory of generated input, made once. Put its size and seed in the name."""
    path = DATA / name
    if not path.exists():
        DATA.mkdir(parents=True, exist_ok=True)
        partial = DATA / f".{os.getpid()}-{name}"
        shutil.rmtree(partial, ignore_errors=True)
        # A child's peak memory starts at its parent's, so this process must stay small.
        maker = multiprocessing.get_context("fork").Process(target=make, args=[partial])
        maker.start()
        maker.join()
        if maker.exitcode:
            raise RuntimeError(f"could not make {name}")
        partial.rename(path)
    return path


def ratio(slower: Timing, faster: Timing) -> str:
    return "n/a" if slower.failure or faster.failure else f"{slower.seconds / faster.seconds:.1f}x"


def megabytes(size: int) -> str:
    return f"{size / 1e6:.0f} MB"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, each row as it comes."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
