"""Mistakes fail early, and say where they are."""

import threading
from pathlib import Path

import pytest

from mrlite import flow
from mrlite.errors import DataError, StepFailedException, UsageError
from tests.flow import cases

FIELDS = "among user, page, seconds, day"


def line_of(function):
    return f"{__file__}:{function.__code__.co_firstlineno}"


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda v, u: v.select("usr"), f"no field 'usr' {FIELDS}; did you mean user?"),
        (lambda v, u: v.drop("x"), FIELDS),
        (lambda v, u: v.group_by("x"), FIELDS),
        (lambda v, u: v.group_by(["user", "day"]), "give each name as an argument"),
        (lambda v, u: v.aggregate(n=flow.sum("x")), FIELDS),
        (lambda v, u: v.filter(bool, on="x"), FIELDS),
        (lambda v, u: v.order_by(flow.desc("x")), FIELDS),
        (lambda v, u: v.flatten("x"), FIELDS),
        (lambda v, u: v.scalar("x"), FIELDS),
        (lambda v, u: v.join(u, on="page"), "no field 'page' among user, age"),
        (lambda v, u: v.join(v, on="user"), "'page' comes twice in user, page, seconds, day, page"),
        (lambda v, u: v.rename(key="day").group_by(len), "'key' comes twice"),
        (lambda v, u: v.cross(u), "'user' comes twice"),
        (lambda v, u: v.rename(day="page"), "'day' comes twice"),
        (lambda v, u: v.group_by("user").aggregate(user=flow.count()), "'user' comes twice"),
        (lambda v, u: v.group_by("user").apply(print, ["user"]), "'user' comes twice"),
        (lambda v, u: v.group_by("user").apply(print, "x", values=["day"]), "one field's name"),
        (lambda v, u: flow.cogroup(v, u, on="user").apply(print, "x", values="age"), FIELDS),
        (lambda v, u: v.union(u), "fields differ: (user, page, seconds, day) and (user, age)"),
        (lambda v, u: v.join(u, on={"page": "age"}), "'page' is str but 'age' is int"),
        (lambda v, u: flow.cogroup(v.group_by("day"), u.group_by("age")), "'day' is date but"),
        (lambda v, u: v.join(u, on="user", how="sideways"), "inner, left, right, full"),
        (lambda v, u: v.join(u, on="user", strategy="fast"), "auto, shuffle, replicated"),
        (lambda v, u: v.join(u, on="user", how="full", strategy="replicated"), "cannot be rep"),
        (lambda v, u: v.join([(1, 2)], on="user"), "not a dataset"),
        (lambda v, u: v.aggregate(n=len), "such as flow.count()"),
        (lambda v, u: v.filter(bool, using=u), "using= takes"),
        (lambda v, u: v.map(repr, {"a": "int"}), "such as int or str"),
        (lambda v, u: v.limit(-1), "0 or more"),
        (lambda v, u: v.sample(10), "from 0 to 1"),
        (lambda v, u: v.session.from_rows([(1, 2, 3)], ["a", "b"]), "(1, 2, 3) is not a tuple"),
    ],
)
def test_a_mistake_fails_at_its_line(session, build, message):
    tables = cases.open_tables(session)
    with pytest.raises(UsageError) as caught:
        build(*tables)
    assert f" at {line_of(build)}: " in str(caught.value)
    assert message in str(caught.value)


def divide(*arguments):
    return 1 / 0


def stop(row):
    return next(iter(()))


def failing(add=lambda state, _: state, merge=max, finish=None):
    return flow.aggregator(int, add, merge, finish)


@pytest.mark.parametrize(
    ("name", "build", "message"),
    [
        ("map", lambda d: d.map(lambda row: 1 / row.n, "x"), "on Row(n=0, word='b')"),
        ("filter", lambda d: d.filter(lambda n: 1 / n, on="n"), "on Row(n=0, word='b')"),
        ("derive", lambda d: d.derive(x=lambda row: row.wrd), "The row's fields are n, word"),
        ("flat_map", lambda d: d.flat_map(divide, "x"), "return 1 / 0"),
        ("apply", lambda d: d.group_by("word").apply(divide, "x"), "on Row(word="),
        ("apply", lambda d: d.group_by("n").apply(lambda *_: {"x": 1}, "x"), "yield each result"),
        ("apply", lambda d: d.group_by("n").apply(lambda *_: "ab", "x"), "yield each result"),
        ("map", lambda d: d.map(lambda row: row["n"], "x"), "fields are attributes"),
        ("aggregate", lambda d: d.aggregate(x=failing(add=divide)), "ZeroDivisionError"),
        ("aggregate", lambda d: d.aggregate(x=failing(merge=divide)), "ZeroDivisionError"),
        ("aggregate", lambda d: d.aggregate(x=failing(finish=divide)), "ZeroDivisionError"),
        ("aggregate", lambda d: d.aggregate(x=flow.sum("word")), "+: 'str'"),
        ("distinct", lambda d: d.derive(x=lambda _: object()).distinct(), "cannot be a key"),
        ("map", lambda d: d.map(lambda _: "ab", ["x", "y"]), "'ab' is not a tuple or dict of x, y"),
        ("map", lambda d: d.map(lambda _: threading.Lock(), "x"), "only values that pickle"),
        ("filter", lambda d: d.filter(stop), "StopIteration"),
        ("map", lambda d: d.map(stop, "x"), "StopIteration"),
        ("flatten", lambda d: d.flatten("word"), "holds text"),
        ("stream", lambda d: d.stream("echo no >&2; exit 3", "x"), "exited with status 3: no"),
        ("stream", lambda d: d.stream("cat", {"n": int, "x": int}), "line 1: field 'x' holds 'a'"),
        ("scalar", lambda d: d.filter(max, using=d.scalar("n")), "needs one row, got 1 and 0"),
        ("scalar", lambda d: d.filter(max, using=d.limit(0).scalar()), "got none; give a default"),
        ("as_dict", lambda d: d.filter(max, using=d.union(d).as_dict("n")), "1 has two rows"),
    ],
)
def test_a_failure_names_the_operator_and_its_line(session, name, build, message):
    data = build(session.from_rows([(1, "a"), (0, "b")], ["n", "word"]).filter(bool))
    with pytest.raises(StepFailedException) as caught:
        data.filter(bool).collect()
    assert f"{name} at {line_of(build)}" in str(caught.value)
    assert message in str(caught.value)


@pytest.mark.parametrize("runner", ["inline", "local"])
def test_a_failure_leaves_no_output_and_a_session_that_works(runner):
    with flow.Session(runner, conf_paths=[]) as session:
        numbers = session.from_rows([1, 0], "n").cache()
        with pytest.raises(StepFailedException, match="ZeroDivisionError"), session.together():
            numbers.write_tsv("good")
            numbers.map(divide, "x").write_tsv("bad")
        assert not list(Path().iterdir())
        assert numbers.collect() == [(1,), (0,)]


def test_a_function_that_cannot_be_sent_says_why():
    with flow.Session("local", conf_paths=[], start_method="spawn") as session:
        numbers = session.from_rows([1], "n")
        with pytest.raises(UsageError, match=r"refers to a Dataset.*using="):
            numbers.filter(lambda row: row in numbers).collect()


def test_a_replicated_side_past_the_budget_is_refused():
    with flow.Session(conf_paths=[], task_memory=50_000) as session:
        numbers = session.from_rows(range(5000), "n")
        with pytest.raises(StepFailedException, match="half of --task-memory"):
            numbers.join(numbers, on="n", strategy="replicated").count()


def test_a_field_that_a_file_lacks_fails_where_it_is_read(session):
    Path("a.csv").write_text("user,age\n1,2\n")
    Path("a.jsonl").write_text('{"user": 1, "Age": 2}\n')
    with pytest.raises(DataError, match="no field 'years' among user, age"):
        session.read_csv("a.csv", ["user", "years"], header=True)
    with pytest.raises(UsageError, match="no field 'age' among user, Age"):
        session.read_jsonl("a.jsonl", ["user", "age"])
