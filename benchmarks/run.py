"""Times mrlite beside its peers, and prints Markdown tables. Run it on a quiet machine."""

import argparse
import compileall
import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import contenders as on
import inputs
from contenders import LOCAL, MRJOB, MRLITE
from harness import PYTHON, ROOT, Contender, Timing, compare, megabytes, print_table, ratio
from workloads import WORKLOADS

MB = 1_000_000
OTHER_SCRIPTS = ("flows", "hadoop", "spark", "overhead")
INTERFACES = ("local", "inline", "--pipes", "make_runner()", "Task mode", "Flow", "Spark")
AT_EVERY_SIZE = ("word count", "tuple values", "map only")


def shapes(options: argparse.Namespace) -> None:
    over_peers, over_mrjob = [], []

    def times(slower: Timing, ours: Timing) -> float:
        """A peer that ran out of time counts as if it had just made it."""
        return (slower.wall if slower.failure else slower.seconds) / ours.seconds

    def rows() -> Iterator[list]:
        for name, workload in WORKLOADS.items():
            if options.only and name not in options.only:
                continue
            path = on.source(name, options.size)
            racers = [on.mrlite(name, path, *LOCAL).repeated(), on.mrjob(name, path, *LOCAL)]
            if workload.has_peers:
                racers[1:1] = [
                    on.peer(peer, f"on_{peer}.py", name, path).repeated()
                    for peer in ("dask", "spark")
                ]
                racers += [on.by_hand(name, path), on.limit(name, path)]
            t = compare(
                racers[:1] if options.alone else racers, repeats=options.repeats, seconds_each=8
            )
            ours = t["mrlite"]
            row = [name, _with_memory(ours)]
            if "mrjob" in t:
                over_mrjob.append(times(t["mrjob"], ours))
                row += [_with_memory(t["mrjob"]), f"{over_mrjob[-1]:.1f}x"]
            if "spark" in t:
                over_peers.append(min(times(t["spark"], ours), times(t["dask"], ours)))
                row += [f"{t['spark']} / {t['spark'].wall:.1f} ({t['spark'].all_processes // MB})"]
                row += [_with_memory(t["dask"]), f"{over_peers[-1]:.1f}x", t["pipe"], t["limit"]]
            yield row
        if over_peers:
            means = [f"**{statistics.geometric_mean(r):.1f}x**" for r in (over_mrjob, over_peers)]
            yield ["**Geometric mean**", "", "", means[0], "", "", means[1], "", ""]

    header = ["Workload", "mrlite", "mrjob", "vs mrjob", "PySpark / with start-up", "Dask"]
    title = f"Shapes: seconds (peak MB of all processes), {options.size // MB} MB of input"
    print_table(title, [*header, "vs faster", "Hand pipe", "Limit"], rows())


def _with_memory(timing: Timing) -> str:
    return f"{timing} ({timing.all_processes // MB})"


def targets(options: argparse.Namespace) -> None:
    text, tiny = on.source("word count", options.size), on.source("word count", 0)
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
        small = [on.mrlite("word count", tiny, "-r", r, label=r) for r in ("inline", "local")]
        t = compare([*small, on.mrjob("word count", tiny)], repeats=15)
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


def _through_interfaces(name: str, path: Path) -> list[Contender]:
    ways = {"local": LOCAL, "inline": [], "--pipes": [*LOCAL, "--pipes"]}
    racers = [on.mrlite(name, path, *words, label=way) for way, words in ways.items()]
    racers.append(on.make_runner(name, path))
    workload = WORKLOADS[name]
    if len(workload.steps) == 1:
        racers.append(on.task_mode(MRLITE, name, path, "Task mode"))
    if workload.has_peers:
        racers.append(on.flow(name, path, *LOCAL))
    return [*racers, on.spark(name, path)]


def interfaces(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list]:
        for name in AT_EVERY_SIZE:
            for size in (0, options.size, 10 * options.size):
                path = on.source(name, size)
                racers = [*_through_interfaces(name, path), on.hadoop(name, path)]
                t = compare(racers, repeats=options.repeats, seconds_each=3)
                yield [name, f"{size // MB} MB" if size else "10 lines", *t.values()]

    print_table("Interfaces: seconds", ["Workload", "Input", *INTERFACES, "Hadoop"], rows())


def features(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list]:
        for name in options.only or [name for name in WORKLOADS if name not in AT_EVERY_SIZE]:
            t = compare(_through_interfaces(name, on.source(name, options.size)), repeats=1)
            yield [name, *(t.get(way, "") for way in INTERFACES)]

    print_table("Other shapes through each interface: seconds", ["Workload", *INTERFACES], rows())


def scaling(options: argparse.Namespace) -> None:
    def rows() -> Iterator[list]:
        for name in ("word count", "tuple values", "distinct tuple keys", "one hot key"):
            small, large = (on.source(name, options.size * n) for n in (1, 10))
            cores = [on.mrlite(name, small, "-rlocal", f"--num-cores={n}", label=n) for n in "12"]
            cores = [each.repeated() for each in cores]
            cores += [on.mrlite(name, small, "-rlocal", "--num-cores=64", label="64")]
            t = compare(cores, repeats=options.repeats, seconds_each=4)
            # By turns, so that a drift in the machine's speed meets both sizes.
            tight = [
                on.mrlite(name, path, *LOCAL, "--task-memory=64M", label=path.name)
                for path in (small, large)
            ]
            unequal = [each._replace(has_output=False).repeated() for each in tight]
            before, after = compare(unequal, repeats=2).values()
            growth = [before, after, ratio(after, before), megabytes(after.largest_process)]
            yield [name, t["1"], t["2"], ratio(t["1"], t["2"]), t["64"], *growth]

    header = ["Workload", "1 core", "2 cores", "Gain", "64 asked for", "64M budget"]
    header += ["64M, 10x input", "Growth", "Largest process"]
    print_table("Scaling: seconds", header, rows())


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
        each.__name__: each for each in (targets, shapes, interfaces, features, scaling, skew)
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
