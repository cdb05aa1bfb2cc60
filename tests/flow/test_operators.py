"""Each operator against DuckDB, and what rows and keys mean."""

import dataclasses
import enum
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy
import pytest

from mrlite import flow
from tests.flow import cases
from tests.flow.cases import bag


@pytest.mark.parametrize("name", cases.ALL)
def test_inline(session, name):
    cases.check(name, cases.open_tables(session))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {"runner": "local", "num_cores": 2, "split_size": 2000},
        {"runner": "local", "num_cores": 2, "split_size": 2000, "start_method": "spawn"},
        {"task_memory": 20_000},
        {"rules": ()},
    ],
    ids=["forked", "spawned", "spilling", "unplanned"],
)
def test_every_case(options):
    with flow.Session(conf_paths=[], **options) as session:
        tables = cases.open_tables(session)
        for name in cases.ALL:
            cases.check(name, tables)


@pytest.mark.slow
def test_pipes():
    with flow.Session("local", pipes=True, conf_paths=[]) as session:
        tables = cases.open_tables(session)
        for name in "cogroup", "order_by", "left replicated":
            cases.check(name, tables)


Point = namedtuple("Point", "x y")
Colour = enum.Enum("Colour", "RED GREEN")


@dataclasses.dataclass
class Place:
    name: str


VALUES = [
    *(1, 1.0, True, 0.0, float("nan"), 2**70, None, "1", "", "\t\r\n\ud800", b"1"),
    *((), (1, "a"), ("\ud800", None), (1, "a", date(2024, 1, 1))),
    *((1,), (1.0,), (True,), [1], (1, (2, [3])), {"a": 1}, {1: "a"}, {2}, Decimal("2.5")),
    *(date(2024, 1, 1), datetime(2024, 1, 1), timedelta(1), Colour.RED, Place("x")),
    numpy.array([1.5, 2], "float32"),
]


@pytest.mark.parametrize("options", [{}, {"task_memory": 5000}, {"rules": ()}], ids=str)
def test_values_keep_their_types_across_shuffles_spills_and_caches(options):
    with flow.Session(conf_paths=[], **options) as session:
        given = list(enumerate([*VALUES, -0.0, Point(1, 2), bytearray(b"x")] * 3))
        rows = session.from_rows(given, ["n", "value"]).cache()
        regrouped = rows.group_by(lambda row: row.n % 2).apply(
            lambda _, some: [row[:2] for row in some], ["n", "value"]
        )
        assert repr([tuple(row) for row in regrouped.drop("key").order_by("n")]) == repr(given)


@pytest.mark.parametrize("strategy", cases.STRATEGIES)
def test_keys_meet_just_when_they_have_one_type_and_value(strategy):
    with flow.Session(conf_paths=[], split_size=200) as session:
        # One batch for each row, and then one for all, so that no fast path sees the same mix.
        first, *rest = (session.from_rows([(v, n)], ["key", "a"]) for n, v in enumerate(VALUES))
        whole = session.from_rows([(v, n) for n, v in enumerate(VALUES)], ["key", "b"])
        joined = (
            first.union(*rest)
            .join(whole, on="key", strategy=strategy, bloom_bits=999)
            .select("a", "b")
        )
        assert sorted(joined) == [(n, n) for n, value in enumerate(VALUES) if value is not None]


def test_a_key_comes_out_as_it_went_in(session):
    first, *rest = (session.from_rows([value] * 2, "key") for value in VALUES)
    counts = (
        first.union(*rest, session.from_rows(VALUES, "key"))
        .group_by("key")
        .aggregate(n=flow.count())
    )
    assert bag(counts) == bag((value, 3) for value in VALUES)


def test_equal_keys_meet_however_they_were_made(session):
    noon = datetime(2024, 1, 1, 12, tzinfo=timezone.utc)
    pairs = [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
        ({8, 0}, {0, 8}),
        (Point(1, 2), (1, 2)),
        (Point(1.5, 2), (1.5, numpy.int64(2))),
        (numpy.int64(3), 3),
        (0.0, -0.0),
        ((0.0, "a"), (-0.0, "a")),
        (Decimal("1.50"), Decimal("1.5")),
        (noon, noon.astimezone(timezone(timedelta(hours=2)))),
    ]
    keys = session.from_rows([key for pair in pairs for key in pair], "key")
    assert [row.n for row in keys.group_by("key").aggregate(n=flow.count())] == [2] * len(pairs)


@pytest.mark.parametrize("strategy", cases.STRATEGIES)
def test_zero_is_one_key_whatever_its_sign(session, strategy):
    rounded = session.from_rows([-0.2, 0.2], "x").map(lambda row: round(row.x, 0), "k")
    assert rounded.group_by("k").aggregate(n=flow.count()).collect() == [(0.0, 2)]
    assert rounded.join(session.from_rows([0.0], "k"), on="k", strategy=strategy).count() == 2


@pytest.mark.parametrize("options", [{}, {"task_memory": 5000}, {"rules": ()}], ids=str)
def test_a_named_tuple_is_still_one_after_it_was_a_key(options):
    points = [Point(n, y) for n in range(40) for y in ("a", 0.5)]
    with flow.Session(conf_paths=[], **options) as session:
        rows = session.from_rows([(point, 1) for point in points * 2], ["p", "n"])
        for keyed in (
            rows.distinct(),
            rows.group_by("p").aggregate(n=flow.count()),
            rows.group_by("p").apply(lambda key, _: [key.x], "x"),
        ):
            assert bag(keyed.select("p")) == bag((point,) for point in points)


def test_a_key_of_several_fields_matches_nothing_if_one_is_none(session):
    rows = session.from_rows([(1, None, "x"), (1, 2, "y")], ["a", "b", "c"])
    for strategy in "shuffle", "replicated":
        joined = rows.join(rows.rename(d="c", e="a"), on={"a": "e", "b": "b"}, strategy=strategy)
        assert joined.collect() == [(1, 2, "y", "y")]


@pytest.mark.parametrize(
    "make", [list, lambda x: [x], lambda x: {"a": x}, lambda x: (x,), numpy.asarray]
)
def test_a_value_is_fixed_when_it_is_yielded(session, make):
    def counting(_):
        inner = numpy.zeros(1) if make is numpy.asarray else [0]
        for n in range(3):
            inner[0] = n
            yield make(inner)

    expected = [repr(value) for value in counting(None)]
    rows = session.from_rows([0], "n").flat_map(counting, "value")
    assert [repr(row.value) for row in rows] == expected
    assert [repr(row.value) for row in session.from_rows(counting(None), "value")] == expected


def test_order_is_total_over_mixed_types(session):
    expected = [None, -(10**30), -2.5, 2, 10, 10.5, float("nan"), (1, None), (1, 2), "10", "2"]
    values = session.from_rows(expected[::2] + expected[1::2], "value")
    assert repr([row.value for row in values.order_by("value")]) == repr(expected)
    assert repr([row.value for row in values.order_by(flow.desc("value"))]) == repr(expected[::-1])


def test_order_holds_across_parts(tmp_path):
    numbers = [n * 7919 % 5003 - 100 for n in range(5003)]
    with flow.Session("local", conf_paths=[], jobconf={"mapreduce.job.reduces": 3}) as session:
        session.from_rows(numbers, "n").order_by("n").write_text("out")
    parts = [path.read_text().split() for path in sorted(tmp_path.glob("out/part-*"))]
    assert len(parts) == 3 and all(parts)
    assert [int(n) for part in parts for n in part] == sorted(numbers)


def test_flatten_drops_an_empty_bag_and_keeps_a_missing_one(session):
    rows = session.from_rows([(1, {"a": 2}), (2, {}), (3, None), (4, [("b", 5)])], ["n", "bag"])
    assert rows.flatten("bag", ["k", "v"]).collect() == [(1, "a", 2), (3, None, None), (4, "b", 5)]


def test_a_sample_has_its_share_and_depends_only_on_the_seed():
    def sample(seed, **options):
        with flow.Session(conf_paths=[], **options) as session:
            return {n for (n,) in session.from_rows(range(20_000), "n").sample(0.1, seed=seed)}

    one, other = sample(1), sample(2)
    assert 1850 < len(one) < 2150
    assert 140 < len(one & other) < 260
    assert sample(1, runner="local", start_method="spawn", split_size=9000) == one


def test_numpy_arrays_add_up(session):
    rows = session.from_rows([(n % 2, numpy.array([n, 1])) for n in range(6)], ["k", "v"])
    found = rows.group_by("k").aggregate(total=flow.sum("v"), mean=flow.mean("v"))
    assert bag((k, total.tolist(), mean.tolist()) for k, total, mean in found) == bag(
        [(0, [6, 3], [2.0, 1.0]), (1, [9, 3], [3.0, 1.0])]
    )


@pytest.mark.parametrize("rules", [flow.RULES, ()], ids=["planned", "unplanned"])
@pytest.mark.parametrize(
    ("value", "total", "mean"),
    [
        (numpy.uint8(200), 400, 200),
        (numpy.int64(2**62), 2**63, 2**62),
        (numpy.True_, 2, 1),
        (numpy.array([100, 1], "int8"), [200, 2], [100, 1]),
        (numpy.array([True, False]), [2, 0], [1, 0]),
        (timedelta(1), timedelta(2), timedelta(1)),
        (Decimal("0.1"), Decimal("0.2"), Decimal("0.1")),
    ],
    ids=repr,
)
def test_sums_and_means_neither_wrap_round_nor_need_a_zero(rules, value, total, mean):
    with flow.Session(conf_paths=[], rules=rules) as session:
        first, *rest = (session.from_rows([each], "v") for each in (None, value, value, None))
        (row,) = first.union(*rest).aggregate(total=flow.sum("v"), mean=flow.mean("v"))
    assert [numpy.asarray(each).tolist() for each in row] == [total, mean]


def test_cogroup_sides_name_their_own_keys(session):
    one, two, three = (
        session.from_rows(keys, name) for name, keys in zip("abc", ["xy", "yy", "z"], strict=True)
    )
    sides = flow.cogroup(one.group_by("a"), two.group_by("b"), three.group_by("c"))
    sizes = sides.apply(lambda key, *bags: [tuple(map(len, bags))], "sizes")
    assert sorted(sizes) == [("x", (1, 0, 0)), ("y", (1, 2, 0)), ("z", (0, 0, 1))]


def test_cogroup_sides_can_be_values_and_then_only_those_are_shuffled(session):
    one = session.from_rows([("x", 1, "wide"), ("x", 2, "wide")], ["a", "v", "other"])
    two = session.from_rows([(3, "x"), (4, "y")], ["v", "b"])
    sides = flow.cogroup(one.group_by("a"), two.group_by("b"))
    sums = sides.apply(lambda key, *bags: [tuple(map(sum, bags))], "sums", values="v")
    assert sorted(sums) == [("x", (3, 3)), ("y", (0, 4))]
    assert "> select(a, v)\n" in str(sums.explain())


def test_threads_can_read_a_spilled_group_at_once():
    def sums(_, numbers):
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(sum, [numbers] * 40))

    with flow.Session(conf_paths=[], task_memory=50_000) as session:
        rows = session.from_rows([(1, n) for n in range(5000)], ["k", "n"])
        found = rows.group_by("k").apply(sums, "total", values="n")
        assert found.collect() == [(1, sum(range(5000)))] * 40


def test_a_row_that_a_function_gives_back_is_matched_by_name(session):
    assert session.from_rows([(1, 2)], ["a", "b"]).map(lambda row: row, ["b", "a"]).collect() == [
        (2, 1)
    ]


@pytest.mark.parametrize("how", ["inner", "left", "semi", "anti"])
def test_a_join_on_dense_ids(session, how):
    probes = [0, 4998, 4999, 9998, 9999, 10_000, 2**70, -2, None, 2.0, True, "2"]
    ids = session.from_rows([(0, -1), *((2 * n, n) for n in range(5000))], ["k", "half"])
    matches = [(0, 0), (4998, 2499), (9998, 4999)]
    misses = [probes[2], *probes[4:]]
    expected = {
        "inner": [(0, -1), *matches],
        "left": [(0, -1), *matches, *((key, None) for key in misses)],
        "semi": [row[:1] for row in matches],
        "anti": [(key,) for key in misses],
    }[how]
    pairs = [session.from_rows(probes[at : at + 2], "k") for at in range(0, len(probes), 2)]
    joined = pairs[0].union(*pairs[1:]).join(ids, on="k", how=how, strategy="replicated")
    assert bag(joined) == bag(expected)


def test_empty_datasets(session):
    empty, one = session.from_rows([], ["k", "a"]), session.from_rows([(1, 2)], ["k", "b"])
    assert empty.count() == 0
    assert empty.order_by("k").collect() == empty.top(1, "k").collect() == []
    assert one.limit(0).collect() == one.select("b").cross(empty).collect() == []
    assert empty.scalar("a", default=5).get() == 5
    for strategy in cases.STRATEGIES:
        assert one.join(empty, on="k", how="left", strategy=strategy).collect() == [(1, 2, None)]


def test_a_long_flow_and_a_wide_union(session):
    rows = session.from_rows([1], "n")
    wide = rows.union(*[rows] * 299).group_by("n").aggregate(total=flow.count())
    for _ in range(1000):
        wide = wide.derive(total=lambda row: row.total + 1)
    assert wide.collect() == [(1, 1300)]


def test_a_limit_finds_its_order_far_below(session):
    rows = session.from_rows([(2, 0), (3, 0), (1, 0)], ["n", "total"]).order_by(flow.desc("n"))
    for _ in range(1000):
        rows = rows.derive(total=lambda row: row.total + 1)
    assert rows.drop("n").limit(1).collect() == [(1000,)]
    first = rows.rename(m="n").filter(lambda row: row.m < 3).limit(1)
    assert first.collect() == [(2, 1000)]
    assert "limit(1, m descending)" in str(first.explain())
