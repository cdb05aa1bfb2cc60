"""What each rule does to a plan, and how plans and rows are shown."""

import os
import re
from pathlib import Path

import pytest

from mrlite import events, flow
from tests.flow import cases


def purchases(visits, users, strategy):
    counts = visits.group_by("user", "page").aggregate(n=flow.count())
    joined = counts.join(users, on="user", strategy=strategy)
    return joined.group_by("page", "age").aggregate(n=flow.sum("n"))


def shuffles(build, **options):
    with flow.Session(conf_paths=[], **options) as session:
        return build(*cases.open_tables(session)).explain().shuffles


def without(rule):
    return {*flow.RULES} - {rule}


def shuffled_rows(build, **options):
    heard = []
    with flow.Session(conf_paths=[], listener=heard.append, **options) as session:
        data = build(*cases.open_tables(session))
        stages = data.explain().stages
        data.collect()
    rows = 0
    for event in heard:
        if isinstance(event, events.StageStarted):
            stage = stages[event.number]
        elif isinstance(event, events.TaskFinished) and event.phase == "map" and stage.shuffles:
            rows += event.stats.records_out
    return rows


@pytest.mark.parametrize(
    ("strategy", "rules", "expected"),
    [
        ("shuffle", (), 3),
        ("shuffle", flow.RULES, 2),
        ("replicated", without("keep_partial"), 2),
        ("replicated", flow.RULES, 1),
        ("auto", flow.RULES, 1),
    ],
)
def test_the_purchases_flow(strategy, rules, expected):
    assert shuffles(lambda v, u: purchases(v, u, strategy), rules=rules) == expected


def test_a_side_is_replicated_only_when_known_to_be_small():
    assert shuffles(lambda v, u: v.join(u.filter(bool), on="user")) == 0
    assert shuffles(lambda v, u: v.join(u, on="user"), task_memory=10_000) == 1
    assert shuffles(lambda v, u: v.join(u.derive(x=repr), on="user", how="left")) == 1


def test_replicated_sides_share_one_budget():
    def build(visits, users):
        return visits.join(users, users.rename(x="age"), users.rename(y="age"), on="user")

    assert shuffles(build, task_memory=64 * 1000) == 0
    assert shuffles(build, task_memory=64 * 600) == 1  # the file has about 300 bytes


def test_a_filled_cache_has_a_known_size(session):
    visits, users = cases.open_tables(session)
    named = users.derive(name=repr).cache()
    named.count()
    assert visits.join(named, on="user", how="left").explain().shuffles == 0


def joined(v, u):
    return v.join(u, on="user", strategy="shuffle")


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda v, u: joined(v, u).group_by("age", "user").aggregate(n=flow.count()), 1),
        (lambda v, u: joined(v.distinct("page", "user"), u.distinct()), 1),
        (lambda v, u: joined(v, u).rename(who="user").filter(bool).distinct("who", "day"), 1),
        (lambda v, u: v.join(u, u.rename(x="age"), on="user", strategy="shuffle"), 1),
        (lambda v, u: flow.cogroup(joined(v, u), u, on="user").apply(print, "x").distinct(), 1),
        (lambda v, u: v.union(v, v).distinct(), 1),
        # The key is not known to be the same.
        (lambda v, u: joined(v, u).derive(user=lambda row: row.age).distinct("user"), 2),
        (lambda v, u: joined(v, u).map(lambda row: row.user, "user").distinct(), 2),
        (lambda v, u: joined(v, u).distinct("age"), 2),
    ],
)
def test_groupings_share_a_joins_shuffle_when_their_key_contains_its_key(build, expected):
    assert shuffles(build) == expected


def test_rows_are_aggregated_before_the_shuffle():
    def build(visits, _):
        return visits.group_by("page").aggregate(n=flow.count())

    assert shuffled_rows(build) == 4
    assert shuffled_rows(build, rules=without("aggregate_early")) == len(cases.VISITS)


def test_a_key_filter_crosses_the_shuffle_and_is_not_failed_by_keys_it_would_not_meet():
    def build(visits, users):
        return joined(visits, users).filter(lambda user: user > 30, on="user")  # raises on None

    keys = [row[0] for row in cases.VISITS + cases.USERS]
    assert shuffled_rows(build) == sum(key is None or key > 30 for key in keys)
    assert shuffled_rows(build, rules=without("shrink_early")) == len(keys)


def test_a_sort_and_a_limit_become_top_k():
    assert shuffled_rows(lambda v, _: v.order_by("seconds").limit(3)) == 3


def test_a_bloom_filter_drops_rows_before_the_shuffle():
    def build(visits, users):
        return visits.join(users.filter(lambda row: row.user == 11), on="user", strategy="bloom")

    assert shuffled_rows(build) == 1 + sum(row[0] == 11 for row in cases.VISITS)


@pytest.mark.parametrize("is_grouped_after", [False, True])
def test_a_skewed_join_spreads_a_hot_key_over_reducers(is_grouped_after):
    def busiest(strategy):
        heard = []
        options = {"jobconf": {"mapreduce.job.reduces": 4}, "listener": heard.append}
        with flow.Session(conf_paths=[], **options) as session:
            left = session.from_rows([n if n % 10 == 0 else 5 for n in range(4000)], "k")
            rows = left.join(session.from_rows(range(100), "k"), on="k", strategy=strategy)
            if is_grouped_after:
                assert sum(n for _, n in rows.group_by("k").aggregate(n=flow.count())) == 3610
            else:
                assert len(rows.collect()) == 3610
        tasks = (each for each in heard if isinstance(each, events.TaskFinished))
        return max(task.stats.records_in for task in tasks if task.phase == "reduce")

    assert busiest("shuffle") >= 3600
    assert busiest("skewed") < 2000


def test_row_operators_and_unions_are_fused():
    def stages(rules):
        with flow.Session(conf_paths=[], rules=rules) as session:
            visits, users = cases.open_tables(session)
            both = visits.select("user").union(users.select("user")).derive(x=repr)
            return len(both.distinct().filter(bool).explain().stages)

    assert stages(flow.RULES) == 1
    assert stages(without("free_unions_and_small_sides")) == 2
    assert stages(without("fuse_row_operators")) == 5


def test_a_fork_runs_once_for_all_outputs(session):
    calls = []
    shared = session.from_rows(range(5), "n").derive(m=lambda row: calls.append(row) or -row.n)
    with session.together():
        shared.select("m").write_text("one")
        shared.aggregate(total=flow.sum("m")).write_text("two")
        assert not Path("one").exists()
    assert len(calls) == 5
    assert Path("one/part-00000").read_text().split() == ["0", "-1", "-2", "-3", "-4"]
    assert Path("two/part-00000").read_text() == "-10\n"


def test_explain_says_why_and_runs_nothing(session):
    visits, users = cases.open_tables(session)
    plan = purchases(visits.filter(lambda _: 1 / 0), users, "shuffle").explain()
    assert str(plan).startswith("2 stages, 2 shuffles\n")
    assert "shuffles by user for aggregate(user, page) and inner join(user), which share" in str(
        plan
    )
    assert "map     read_tsv(visits.tsv) > filter > partial aggregate(user, page)" in str(plan)


def test_the_picture_has_every_edge_and_keeps_names_as_text(session):
    lines = session.read_text('a"]-->b.txt')
    picture = lines.cross(lines.distinct().rename(other="line")).explain().mermaid()
    boxes = dict(re.findall(r'^  (n\d+)\["([^"]*)"\]$', picture, re.M))
    edges = re.findall(r"^  (n\d+) (\S+) (n\d+)$", picture, re.M)
    source = "read_text(a#34;#93;--#62;b.txt)"
    assert {(boxes[a], arrow, boxes[b]) for a, arrow, b in edges} == {
        (source, "==>", "1. distinct(line)"),
        (source, "-->", "2. cross"),
        ("1. distinct(line)", "-.->", "2. cross"),
    }
    assert len(picture.splitlines()) == 1 + len(boxes) + len(edges)


def test_describe_follows_types(session):
    found = purchases(*cases.open_tables(session), "auto").derive(x=repr).describe()
    assert found == {"page": str, "age": int, "n": int, "x": object}
    assert str(found) == "page  str\nage   int\nn     int\nx     any"


def test_illustrate_finds_real_rows_that_pass_a_rare_filter_and_meet_in_a_join(session):
    left = [(n, n % 3) for n in range(1500)]
    right = [(1499 - n, f"name {n}") for n in range(700)]
    rare = session.from_rows(left, ["k", "v"]).filter(lambda row: row.k % 500 == 400)
    both = rare.join(session.from_rows(right, ["k", "name"]), on="k")
    shown = both.group_by("v").aggregate(n=flow.count()).illustrate()
    (_, lefts), (title, passed), (_, rights), (_, met), (_, counts) = shown.steps
    assert {*lefts} <= {*left} and {*rights} <= {*right} and len(lefts) + len(rights) <= 6
    assert title.startswith(f"filter at {__file__}:")
    assert passed == [row for row in lefts if row.k % 500 == 400] != lefts
    assert met == [(k, v, name) for k, v in passed for other, name in rights if k == other] != []
    assert sum(row.n for row in counts) == len(met)
    assert repr(met[0].name) in str(shown)


@pytest.mark.parametrize(
    "name", ["aggregates", "scalar and side inputs", "left skewed", "order_by"]
)
def test_illustrate_shows_rows_at_every_step(session, name):
    steps = cases.ALL[name][0](*cases.open_tables(session)).illustrate().steps
    assert all(rows for _, rows in steps)


def test_small_files_share_a_partial_aggregate_but_each_knows_its_name(tmp_path):
    (tmp_path / "in").mkdir()
    for number in range(200):
        (tmp_path / "in" / f"{number % 2}-{number}").write_text("a\nb\n")

    def kind_of_file(row):
        return os.path.basename(os.environ["mapreduce_map_input_file"])[0]

    heard = []
    with flow.Session("local", num_cores=2, conf_paths=[], listener=heard.append) as session:
        lines = session.read_text(str(tmp_path / "in")).derive(kind=kind_of_file)
        counts = lines.group_by("kind", "line").aggregate(n=flow.count()).collect()
    assert sorted(counts) == [(kind, line, 100) for kind in "01" for line in "ab"]
    tasks = [each for each in heard if isinstance(each, events.TaskFinished)]
    assert sum(each.stats.records_out for each in tasks if each.phase == "map") <= 8


def test_a_larger_input_gets_more_partitions_unless_its_shuffle_is_kept():
    Path("small").write_text("a\n")
    Path("large").write_text("".join(f"{n % 1000:0999d}\n" for n in range(20_000)))

    def partitions(data):
        return data.explain().recipes[-1].partitions

    with flow.Session(conf_paths=[], task_memory="12M") as session:
        small, large = session.read_text("small"), session.read_text("large")
        assert partitions(small.distinct()) == 127 < partitions(large.order_by("line"))
        assert [int(row.line) for row in large.order_by("line")] == sorted([*range(1000)] * 20)
        kept = session.from_rows(["0" * 999], "line").cache()
        assert kept.count() == 1
        for other, matches in (small, 0), (large, 20):
            assert kept.join(other, on="line", strategy="shuffle").count() == matches
