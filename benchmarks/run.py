"""Times mrlite beside its peers, and prints Markdown tables. Run it on a quiet machine."""

import argparse
import compileall
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import contenders as on
import inputs
from contenders import LOCAL, MRJOB, MRLITE
from harness import PYTHON, ROOT, Contender, Timing, compare, megabytes, print_table, ratio
from workloads import WORKLOADS

MB = 1_000_000
OTHER_SCRIPTS = ("flows", "hadoop", "spark", "overhead")
INTERFACES = ("local", "inline", "--pipes", "make_runner()", "Task mode", "Flow", "Spark", "Hadoop")
SECONDS_AN_INTERFACE = 60  # for up to 40 MB
# These pass that limit on 10 lines, so on large input they would time only their start-ups again.
NOT_ON_LARGE_INPUT = {"5,000 small files": ("--pipes", "Hadoop"), "30 steps": ("Hadoop",)}


def _chosen(options: argparse.Namespace) -> list[str]:
    return options.only or list(WORKLOADS)


def _job_and_flow(name: str, path: Path, *switches: str) -> list[Contender]:
    flows = [on.flow(name, path, *switches)] if WORKLOADS[name].has_peers else []
    return [on.mrlite(name, path, *switches, label="Job"), *flows]


def shapes(options: argparse.Namespace) -> None:
    peer_rows: list[list] = []
    gains: dict[str, list[float]] = {
        f"{ours} vs {theirs}": [] for ours in ("Job", "Flow") for theirs in ("faster", "mrjob")
    }

    def rows() -> Iterator[list]:
        for name in _chosen(options):
            t = _race(name, options)
            row = [name]
            for ours in "Job", "Flow":
                row.append(_with_memory(t[ours]) if ours in t else "")
                for theirs, peers in ("faster", ("dask", "spark")), ("mrjob", ("mrjob",)):
                    gain = _gain(t[ours], [t[p] for p in peers if p in t]) if ours in t else None
                    gains[f"{ours} vs {theirs}"] += [gain] if gain else []
                    row.append(f"{gain:.1f}x" if gain else "")
            if "mrjob" in t:
                peer_rows.append([name, *_peer_cells(t)])
            yield row
        means = [f"**{statistics.geometric_mean(g):.1f}x**" if g else "" for g in gains.values()]
        yield ["**Geometric mean**", "", *means[:2], "", *means[2:]]

    title = f"seconds (peak MB of all processes), {options.size // MB} MB of input"
    versus = ["vs faster", "vs mrjob"]
    print_table(f"Shapes: {title}", ["Workload", "Job", *versus, "Flow", *versus], rows())
    header = ["Workload", "mrjob", "PySpark / with start-up", "Dask", "Hand pipe", "Limit"]
    print_table(f"Peers: {title}", header, peer_rows)


def _race(name: str, options: argparse.Namespace) -> dict[str, Timing]:
    path = on.source(name, options.size)
    racers = [each.repeated() for each in _job_and_flow(name, path, *LOCAL)]
    if WORKLOADS[name].has_peers and not options.alone:
        racers += [on.peer(p, f"on_{p}.py", name, path).repeated() for p in ("dask", "spark")]
        racers += [on.by_hand(name, path), on.limit(name, path)]
    if not options.alone:
        racers.append(on.mrjob(name, path, *LOCAL))
    return compare(racers, repeats=options.repeats, seconds_each=6)


def _gain(ours: Timing, peers: list[Timing]) -> float | None:
    """Over the fastest. A peer that ran out of time counts as if it had just made it."""
    times = [peer.wall if peer.failure else peer.seconds for peer in peers]
    return min(times) / ours.seconds if times and not ours.failure else None


def _peer_cells(t: dict[str, Timing]) -> list:
    if "spark" not in t:
        return [_with_memory(t["mrjob"]), "", "", "", ""]
    spark = f"{t['spark']} / {t['spark'].wall:.1f} ({t['spark'].all_processes // MB})"
    return [_with_memory(t["mrjob"]), spark, _with_memory(t["dask"]), t["pipe"], t["limit"]]


def _with_memory(timing: Timing) -> str:
    return f"{timing} ({timing.all_processes // MB})"


def targets(options: argparse.Namespace) -> None:
    text, ten_lines = on.source("word count", options.size), on.source("word count", 0)
    shop = inputs.purchases(options.size * 3 // 40, options.size * 3 // 400)
    job = [PYTHON, ROOT / "jobs/purchases_by_state_and_age.py", "--no-conf", "-q", *LOCAL]
    named = [f"--input={name}={shop}/{name}.tsv" for name in ("ages", "purchases")]

    def pair(what: str, target: str, ours: Timing, theirs: Timing) -> list:
        return [what, ours, theirs, ratio(theirs, ours), target]

    def against_mrjob(what: str, target: str, name: str, path: object, *switches: str) -> list:
        theirs = on.mrjob(name, path, *switches)
        t = compare([on.mrlite(name, path, *switches).repeated(), theirs], seconds_each=20)
        return pair(what, target, t["mrlite"], t["mrjob"])

    def rows() -> Iterator[list]:
        yield against_mrjob("Word count, local", "10x", "word count", text, *LOCAL)
        yield against_mrjob("Word count, inline", "8x", "word count", text)
        yield against_mrjob("Tuple values, local", "5x", "grouping", shop / "purchases.tsv", *LOCAL)
        starts = {"mrlite": MRLITE, "mrjob": MRJOB}
        t = compare([on.task_mode(start, "word count", text, n) for n, start in starts.items()])
        yield pair("Word count, task mode", "4x", t["mrlite"], t["mrjob"])
        small = [on.mrlite("word count", ten_lines, "-r", r, label=r) for r in ("inline", "local")]
        t = compare([*small, on.mrjob("word count", ten_lines)], repeats=15)
        for runner in ("inline", "local"):
            yield pair(f"10 lines, {runner}, against mrjob's inline", "2x", t[runner], t["mrjob"])
        tagged = [*MRJOB, on.PEERS / "tagged_join.py", *sorted(shop.iterdir()), "--no-conf", *LOCAL]
        t = compare(
            [
                Contender("MultiGroupBy", [*job, *named]).repeated(),
                Contender("our three steps", [*job, *named, "--plan=three-steps"]),
                Contender("mrjob's tagged join", tagged),
                on.peer("PySpark's cogroup", "spark_cogroup.py", shop),
            ]
        )
        ours = t.pop("MultiGroupBy")
        for (name, theirs), target in zip(t.items(), ("1.5x", "10x", "2x"), strict=True):
            yield pair(f"MultiGroupBy against {name}", target, ours, theirs)

    print_table("Head to head: seconds", ["Job", "mrlite", "Other", "Ratio", "Target"], rows())
    plans = (
        _shuffled([*job, *named, f"--plan={plan}"]) for plan in ("multigroupby", "three-steps")
    )
    print_table("What the purchases job shuffles", ["Plan", "Shuffles", "Records", "Bytes"], plans)


def _shuffled(command: list) -> list:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([*command, f"--report={scratch}/r.json"], check=True, capture_output=True)
        with open(f"{scratch}/r.json") as file:
            stages = json.load(file)["runs"][0]["steps"]
    records, size = (sum(stage[f"{n}_shuffled"] for stage in stages) for n in ("records", "bytes"))
    return [command[-1].partition("=")[2], len(stages), f"{records:,}", megabytes(size)]


def _through_interfaces(name: str, size: int) -> list:
    path, workload = on.source(name, size), WORKLOADS[name]
    ways = {"local": LOCAL, "inline": [], "--pipes": [*LOCAL, "--pipes"]}
    racers = [on.mrlite(name, path, *words, label=way) for way, words in ways.items()]
    racers += [on.make_runner(name, path), on.spark(name, path), on.hadoop(name, path)]
    if len(workload.steps) == 1:
        racers.append(on.task_mode(MRLITE, name, path, "Task mode"))
    if workload.has_peers:
        racers.append(on.flow(name, path, *LOCAL))
    limit = SECONDS_AN_INTERFACE * max(1, size // (40 * MB))
    left_out = NOT_ON_LARGE_INPUT.get(name, ()) if size > 40 * MB else ()
    racers = [each._replace(time_limit=limit) for each in racers if each.name not in left_out]
    t = compare(racers, repeats=1)
    return [name, *(t.get(way, "not run" if way in left_out else "") for way in INTERFACES)]


def _interfaces_table(names: Iterable[str], size: int) -> None:
    title = f"Interfaces: seconds for {f'{size // MB} MB' if size else '10 lines'}"
    print_table(title, ["Workload", *INTERFACES], (_through_interfaces(n, size) for n in names))


def interfaces(options: argparse.Namespace) -> None:
    _interfaces_table(_chosen(options), options.size)


def tiny(options: argparse.Namespace) -> None:
    _interfaces_table(_chosen(options), 0)


def large(options: argparse.Namespace) -> None:
    _interfaces_table(_chosen(options), 10 * options.size)


def cores(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list]:
        for name in options.only or ("word count", "tuple values", "distinct tuple keys"):
            path = on.source(name, options.size)
            for label, make in ("Job", on.mrlite), ("Flow", on.flow):
                one, two, many = (
                    make(name, path, "-rlocal", f"--num-cores={n}", label=n)
                    for n in ("1", "2", "64")
                )
                racers = [one.repeated(), two.repeated(), many]
                t = compare(racers, repeats=options.repeats, seconds_each=0)
                yield [name, label, t["1"], t["2"], ratio(t["1"], t["2"]), t["64"]]

    header = ["Workload", "As", "1 core", "2 cores", "Gain", "64 asked for"]
    print_table("Cores: seconds", header, rows())


def growth(options: argparse.Namespace) -> None:
    def cells(small: Contender, big: Contender) -> list:
        # The short run comes before and after the long one, so that both meet the machine's drift.
        racers = [small._replace(name="small").repeated(), big]
        before, after = compare(
            [each._replace(has_output=False) for each in racers], repeats=2, seconds_each=0
        ).values()
        return [before, after, ratio(after, before), megabytes(after.largest_process)]

    def rows() -> Iterator[list]:
        for name in _chosen(options):
            memory = "64M" if WORKLOADS[name].task_memory == "512M" else WORKLOADS[name].task_memory
            sizes = (
                _job_and_flow(name, on.source(name, size), *LOCAL, f"--task-memory={memory}")
                for size in (options.size, 10 * options.size)
            )
            found = [cell for pair in zip(*sizes, strict=True) for cell in cells(*pair)]
            yield [name, *found, *[""] * (8 - len(found))]

    rest = ["10x input", "Growth", "Largest process"]
    print_table(
        "Growth, with a 64M budget: seconds", ["Workload", "Job", *rest, "Flow", *rest], rows()
    )


def skew(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list]:
        path = on.source("tuple values", 10 * options.size)
        shop = inputs.purchases(options.size * 3 // 40, options.size * 3 // 400, hot_share=0.5)
        named = [f"--input={name}={shop}/{name}.tsv" for name in ("ages", "purchases")]
        job = [PYTHON, ROOT / "jobs/purchases_by_state_and_age.py", "--no-conf", *named]
        for what, racer in {
            f"{10 * options.size // MB} MB under one key": on.mrlite("one key", path),
            "MultiGroupBy, half of all rows on one key": Contender("mrlite", job),
        }.items():
            command = [*racer.command, *LOCAL, "--task-memory=64M"]
            timing = compare([racer._replace(command=command)], repeats=1)["mrlite"]
            yield [what, timing, megabytes(timing.largest_process)]

    print_table("Skew, with a 64M budget", ["Job", "Seconds", "Largest process"], rows())


def main() -> None:
    sections = {
        each.__name__: each
        for each in (targets, shapes, tiny, interfaces, large, cores, growth, skew)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sections", nargs="*", help=f"of {[*sections, *OTHER_SCRIPTS]}; default all"
    )
    parser.add_argument("--size", type=lambda mb: int(mb) * MB, default="40", help="MB of input")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", action="append", choices=WORKLOADS, help="one of the shapes")
    parser.add_argument("--alone", action="store_true", help="time the shapes without peers")
    options = parser.parse_args()
    compileall.compile_dir(ROOT / "mrlite", quiet=1)  # as pip has done for the peers
    for name in options.sections or [*sections, *OTHER_SCRIPTS]:
        if name in sections:
            sections[name](options)
        else:
            sandbox = [ROOT / "bin/hadoop-sandbox", "run", "--"] * (name == "hadoop")
            subprocess.run([*sandbox, PYTHON, ROOT / f"benchmarks/{name}.py"], check=True)


if __name__ == "__main__":
    main()
