"""The users' functions that every contender runs. No reducer depends on the order of its values."""

import json
import math
import re
from collections.abc import Callable
from operator import add
from typing import NamedTuple

WORD = re.compile(r"[\w']+")


class Step(NamedTuple):
    mapper: Callable | None
    reducer: Callable | None = None
    merge: Callable | None = None  # with this, the reducer is a combiner too; peers fold with it


class Workload(NamedTuple):
    kind: str  # of input
    steps: list[Step]
    layout: str = "one file"
    reads: str = "text"  # or "csv" or "json"
    protocol: str = "JSON"
    sort_values: bool = False
    task_memory: str = "512M"  # mrlite's

    @property
    def has_peers(self) -> bool:
        """Only an MRJob has protocols; flows, Dask and PySpark have no such thing."""
        return self.protocol == "JSON"


def words(_, line):
    for word in WORD.findall(line.lower()):
        yield word, 1


def total(key, counts):
    yield key, sum(counts)


def by_hour(_, line):
    yield int(line.split("\t")[1]) // 3600 % 24, 1


def by_visit(_, line):
    user, time, page, _ = line.split("\t")
    yield (user, int(time) // 60), len(page)


def by_second(_, line):
    _, time, page, _ = line.split("\t")
    yield int(time), len(page)


def seconds_by_page(_, line):
    _, _, page, seconds = line.split("\t")
    yield page, float(seconds)


def mean(key, numbers):
    numbers = list(numbers)
    yield key, math.fsum(numbers) / len(numbers)


def visits_by_user(_, line):
    user, time, page, _ = line.split("\t")
    yield user, (int(time), page)


def half_on_one_user(_, line):
    user, time, page, _ = line.split("\t")
    yield "robot" if time[-1] < "5" else user, (int(time), page)


def first_and_count(user, visits):
    first, count = None, 0
    for visit in visits:
        count += 1
        if first is None or visit < first:
            first = visit
    yield user, (first[0], first[1], count)


def dicts_by_user(_, line):
    user, time, page, seconds = line.split("\t")
    yield user, {"time": int(time), "page": page, "seconds": float(seconds)}


def longest_stay(user, visits):
    yield user, max((visit["seconds"], visit["page"]) for visit in visits)


def lines_by_first_word(_, line):
    yield line.partition(" ")[0], line * 4


def lines_under_one_key(_, line):
    yield "all", line


def longest_line(word, lines):
    yield word, max((len(line), line) for line in lines)[0]


def slow_pages(_, line):
    user, _, page, seconds = line.split("\t")
    if float(seconds) > 300:
        yield user, page


def times_by_user(_, line):
    user, time, _ = line.split("\t", 2)
    yield user, time


def first_and_last(user, times):
    times = list(times)
    yield user, f"{times[0]}-{times[-1]}"


def span(user, times):
    times = list(times)
    yield user, f"{min(times)}-{max(times)}"


def as_bytes(_, line):
    user, time, _ = line.encode().split(b"\t", 2)
    yield user, time


def latest_bytes(user, times):
    yield user.decode(), max(times).decode()


def shift(key, count):
    yield (key * 7 + 1) % 5_003, count


def row_by_page(_, row):
    yield row["page"], float(row["seconds"])


def amounts_by_user(_, line):
    user, time, state, amount = line.split("\t")
    yield user, (int(time), int(state), int(amount))


def spending(user, purchases):
    count = spent = 0
    for _, _, amount in purchases:
        count += 1
        spent += amount
    yield user, (count, spent)


class TabbedJSON:
    """A protocol of the kind that users write for themselves."""

    def read(self, line):
        key, value = line.decode().split("\t")
        return key, json.loads(value)

    def write(self, key, value):
        return f"{key}\t{json.dumps(value)}".encode()


_COUNT = Step(words, total, add)
_VISITS = Step(visits_by_user, first_and_count)

WORKLOADS = {
    "word count": Workload("text", [_COUNT]),
    "few keys": Workload("log", [Step(by_hour, total, add)]),
    "distinct tuple keys": Workload("log", [Step(by_visit, total, add)]),
    "integer keys": Workload("log", [Step(by_second, total, add)]),
    "non-ASCII keys": Workload("cyrillic", [_COUNT]),
    "tuple values": Workload("log", [_VISITS]),
    "float values": Workload("log", [Step(seconds_by_page, mean)]),
    "dict values": Workload("log", [Step(dicts_by_user, longest_stay)]),
    "long string values": Workload("text", [Step(lines_by_first_word, longest_line)]),
    "one hot key": Workload("log", [Step(half_on_one_user, first_and_count)]),
    "map only": Workload("log", [Step(slow_pages)]),
    "SORT_VALUES": Workload("log", [Step(times_by_user, first_and_last)], sort_values=True),
    "30 steps": Workload("log", [Step(by_second, total, add), *[Step(shift, total, add)] * 29]),
    "5,000 small files": Workload("text", [_COUNT], layout="small files"),
    "one gzip file": Workload("text", [_COUNT], layout="gzip"),
    "16 MB budget": Workload("log", [_VISITS], task_memory="16M"),
    "CSV input": Workload("csv", [Step(row_by_page, mean)], reads="csv"),
    "JSON Lines input": Workload("jsonl", [Step(row_by_page, mean)], reads="json"),
    "Pickle protocol": Workload("log", [_VISITS], protocol="Pickle"),
    "Repr protocol": Workload("log", [_VISITS], protocol="Repr"),
    "Text protocol": Workload("log", [Step(times_by_user, span)], protocol="Text"),
    "Bytes protocol": Workload("log", [Step(as_bytes, latest_bytes)], protocol="Bytes"),
    "user's protocol": Workload("log", [_VISITS], protocol="own"),
}
# These are for one target each, and are not in the table of shapes.
OTHERS = {
    "grouping": Workload("purchases", [Step(amounts_by_user, spending)]),
    "one key": Workload("log", [Step(lines_under_one_key, longest_line)]),
}


def named(name: str) -> Workload:
    return (WORKLOADS | OTHERS)[name]


def first_mapper(workload: Workload) -> Callable:
    """The first step's mapper, for a contender that gives it plain lines."""
    mapper = workload.steps[0].mapper
    if workload.reads == "json":
        return lambda _, line: mapper(None, json.loads(line))
    if workload.reads == "csv":
        import csv

        def rows(_, line):
            cells = next(csv.reader([line]))
            row = dict(zip(("user", "time", "page", "seconds"), cells, strict=True))
            return () if cells[0] == "user" else mapper(None, row)

        return rows
    return mapper


def mappers(workload: Workload) -> list[Callable]:
    return [first_mapper(workload), *(step.mapper for step in workload.steps[1:])]


def as_line(pair) -> str:
    return f"{json.dumps(pair[0])}\t{json.dumps(pair[1])}"
