"""A sum or count right after a function adds up inside its loop, and gives the same rows."""

import os
import tracemalloc
from collections import Counter
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrlite import events, flow
from mrlite.errors import StepFailedException
from tests.flow.cases import bag

KEYS = st.sampled_from([0, 1, 1, 1.0, True, "1", "a", "a", None, (1, "a"), (True, "a"), b"a"])
AMOUNTS = st.sampled_from([0, 1, 1, 2**40, -3, 0.5, -0.0, True, None])
FIELDS = ["a", "b", "amount"]


def total(amounts):
    first, *rest = [amount for amount in amounts if amount is not None] or [None]
    return None if first is None else sum(rest, +first)


@settings(max_examples=80)
@given(
    st.lists(st.tuples(KEYS, KEYS, AMOUNTS), max_size=60),
    st.sampled_from([["a"], ["b", "a"]]),
    st.booleans(),
    st.sampled_from([2000, "512M"]),
)
def test_keys_and_amounts_of_any_type_give_plain_pythons_rows(rows, key, counts, memory):
    groups = {}
    for row in rows:
        values = [row[FIELDS.index(name)] for name in key]
        groups.setdefault(repr(values), (values, []))[1].append(row[2])
    expected = [(*values, (len if counts else total)(some)) for values, some in groups.values()]
    with flow.Session(conf_paths=[], task_memory=memory) as session:
        made = session.from_rows([0], "n").flat_map(lambda _: rows, FIELDS)
        found = made.group_by(*key).aggregate(x=flow.count() if counts else flow.sum("amount"))
        assert bag(found) == bag(expected)


@pytest.mark.parametrize("memory", ["1M", "512M"])
@pytest.mark.parametrize("keys", [100, 3000, 10**9])
def test_no_row_is_lost_when_the_table_fills_or_is_given_up(memory, keys):
    numbers = [n * 7919 % keys // 2 for n in range(50_000)] + [n * 7919 for n in range(40_000)]
    with flow.Session(conf_paths=[], task_memory=memory) as session:
        made = session.from_rows([0], "n").flat_map(lambda _: numbers, "k")
        assert dict(made.group_by("k").aggregate(n=flow.count())) == Counter(numbers)


def test_the_key_may_be_what_is_summed_and_other_numbers_mix_in(session):
    made = session.from_rows([2, 2, 3], "n").map(lambda row: row.n, "n")
    assert sorted(made.group_by("n").aggregate(x=flow.sum("n"))) == [(2, 4), (3, 3)]
    mixed = made.flat_map(lambda row: [("k", row.n), ("k", Fraction(1, 2))], ["k", "v"])
    assert mixed.group_by("k").aggregate(x=flow.sum("v")).collect() == [("k", Fraction(17, 2))]


def test_long_keys_keep_to_the_budget():
    def long_keys(_):
        return (f"{n // 3:020000d}" for n in range(6000))

    with flow.Session(conf_paths=[], task_memory="16M") as session:
        keys = session.from_rows([0], "n").flat_map(long_keys, "k")
        counts = keys.group_by("k").aggregate(n=flow.count())
        tracemalloc.start()
        try:
            assert Counter(row.n for row in counts) == {3: 2000}
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 16 * 2**20


@pytest.mark.parametrize(
    ("function", "blamed"),
    [
        (lambda row: (1, 1 / row.n), r"\nmap at .* failed, on Row\(n=0\)"),
        (lambda row: (1, "text"), r"\naggregate at .* failed\n"),
    ],
)
def test_a_failure_is_blamed_on_the_right_operator(session, function, blamed):
    made = session.from_rows([1, 0, 2], "n").map(function, ["k", "v"])
    with pytest.raises(StepFailedException, match=blamed):
        made.group_by("k").aggregate(x=flow.sum("v")).collect()


def test_small_files_share_the_totals_but_each_knows_its_name():
    Path("in").mkdir()
    for number in range(200):
        Path(f"in/{number % 3}-{number}").write_text("a\n" * (1 + number % 3))

    def kind_of_file(row):
        return os.path.basename(os.environ["mapreduce_map_input_file"])[0]

    heard = []
    with flow.Session("local", num_cores=2, conf_paths=[], listener=heard.append) as session:
        kinds = session.read_text("in").map(kind_of_file, "kind")
        counts = kinds.group_by("kind").aggregate(n=flow.count()).collect()
    assert sorted(counts) == [("0", 67), ("1", 134), ("2", 198)]
    tasks = [each for each in heard if isinstance(each, events.TaskFinished)]
    assert sum(each.stats.records_out for each in tasks if each.phase == "map") <= 6
