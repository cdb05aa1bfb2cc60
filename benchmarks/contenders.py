"""The commands that run a workload, on mrlite's interfaces and on its peers."""

import shlex
from pathlib import Path

import inputs
import workloads
from harness import PYTHON, ROOT, Contender

PEERS = ROOT / "benchmarks/peers"
ENVIRONMENT = ["env", f"PYTHONPATH={ROOT / 'benchmarks'}"]
MRLITE = [*ENVIRONMENT, PYTHON, "-m", "mrlite", "run"]
MRJOB = [*ENVIRONMENT, PYTHON]
LOCAL = ["-r", "local", "--num-cores", "2"]
PEER_SECONDS = 40
MRJOB_SECONDS = 100


def source(name: str, size: int) -> Path:
    workload = workloads.named(name)
    path = inputs.lines_file(workload.kind, size)
    if workload.layout == "small files":
        return inputs.scattered(path, 5000)
    return inputs.gzipped(path) if workload.layout == "gzip" else path


def _job(start: list, name: str, *words: object, script: str = "job.py") -> list:
    return [*start, PEERS / script, "--no-conf", "-q", "--workload", name, *words]


def _budget(name: str) -> str:
    return f"--task-memory={workloads.named(name).task_memory}"


def mrlite(name: str, path: Path, *switches: str, label: str = "mrlite") -> Contender:
    return Contender(label, _job(MRLITE, name, path, _budget(name), *switches), time_limit=400)


def flow(name: str, path: Path, *switches: str, label: str = "Flow") -> Contender:
    words = path, _budget(name), *switches
    command = _job([*ENVIRONMENT, PYTHON], name, *words, script="on_flow.py")
    return Contender(label, command, time_limit=400)


def mrjob(name: str, path: Path, *switches: str) -> Contender:
    return Contender("mrjob", _job(MRJOB, name, path, *switches), time_limit=MRJOB_SECONDS)


def spark(name: str, path: Path) -> Contender:
    return mrlite(name, path, "-r", "spark", "--spark-master", "local[2]", label="Spark")


def hadoop(name: str, path: Path) -> Contender:
    """Times the job, with its upload and download, but not the start of its cluster."""
    switches = ["-r", "hadoop", "--python-bin", PYTHON, f"--files={workloads.__file__}"]
    timed = f"TIMEFORMAT=seconds=%R; time {_line(mrlite(name, path, *switches).command)}"
    sandbox = [ROOT / "bin/hadoop-sandbox", "run", "--"]
    return Contender("Hadoop", [*sandbox, "bash", "-c", timed], time_limit=400)


def make_runner(name: str, path: Path) -> Contender:
    command = [*MRLITE, PEERS / "driver.py", "--no-conf", "--workload", name, path, *LOCAL]
    return Contender("make_runner()", command, has_output=False, time_limit=400)


def _line(words: list) -> str:
    return shlex.join(map(str, words))


def _cat(path: Path) -> str:
    return _line(["find", path, "-type", "f", "-exec", "gzip", "-dcf", "{}", "+"])


def task_mode(start: list, name: str, path: Path, label: str) -> Contender:
    mapper, reducer = (_line(_job(start, name, phase)) for phase in ("--mapper", "--reducer"))
    rest = f" | LC_ALL=C sort | {reducer}" if workloads.named(name).steps[0].reducer else ""
    return Contender(label, f"{_cat(path)} | {mapper}{rest}", time_limit=400)


def peer(label: str, script: str, *words: object) -> Contender:
    command = [*ENVIRONMENT, PYTHON, PEERS / script, *words, "{out}"]
    return Contender(label, command, time_limit=PEER_SECONDS)


def by_hand(name: str, path: Path) -> Contender:
    commands = [_cat(path)]
    for number, step in enumerate(workloads.named(name).steps):
        start = _line([*ENVIRONMENT, PYTHON, PEERS / "by_hand.py", name, number])
        commands += [f"{start} map", *["LC_ALL=C sort", f"{start} reduce"] * bool(step.reducer)]
    return Contender("pipe", " | ".join(commands), time_limit=PEER_SECONDS)


def limit(name: str, path: Path) -> Contender:
    command = f"{_cat(path)} | {_line([*ENVIRONMENT, PYTHON, PEERS / 'limit.py', name])}"
    return Contender("limit", command, has_output=False)
