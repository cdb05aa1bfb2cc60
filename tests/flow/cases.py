"""A flow for every operator and join strategy, with DuckDB's answer, for any runner."""

import datetime
import random
from collections import Counter

import duckdb

from mrlite import flow

HOWS = ("inner", "left", "right", "full", "semi", "anti")
STRATEGIES = ("auto", "shuffle", "replicated", "bloom", "skewed")
VISIT = {"user": int, "page": str, "seconds": int, "day": datetime.date}
USER = {"user": int, "age": int}


def _tables():
    rng = random.Random(3)
    users = [None, *[7] * 20, *range(40)]  # 7 is hot
    visits = [
        (
            rng.choice(users),
            rng.choice(["a", "b b", "é", "c"]),
            rng.choice([None, *range(-5, 120)]),
            datetime.date(2024, 1, rng.randint(1, 9)),
        )
        for _ in range(300)
    ]
    # Users 5 to 9 have two rows, and 7 more than it has salts that are used.
    ages = [(user, rng.randint(20, 24)) for user in [None, *range(5, 10), *range(5, 50)]]
    return visits, ages


VISITS, USERS = _tables()


def open_tables(session):
    for name, fields, rows in ("visits", VISIT, VISITS), ("users", USER, USERS):
        with open(f"{name}.tsv", "w", encoding="utf-8") as file:
            for row in [fields, *rows]:
                file.write("\t".join("" if cell is None else str(cell) for cell in row) + "\n")
    return session.read_tsv("visits.tsv", VISIT), session.read_tsv("users.tsv", USER)


_database = None


def answer(query):
    global _database
    if _database is None:
        # No threads, which would keep the local runner from forking.
        _database = duckdb.connect(config={"threads": 1})
        _database.sql("CREATE TABLE v (user INT, page TEXT, seconds INT, day DATE)")
        _database.sql("CREATE TABLE u (user INT, age INT)")
        for name, rows in ("v", VISITS), ("u", USERS):
            _database.sql(f"INSERT INTO {name} VALUES {', '.join(map(_literal, rows))}")
    return _database.sql(query).fetchall()


def _literal(row):
    return f"({', '.join('NULL' if cell is None else repr(str(cell)) for cell in row)})"


def bag(rows):
    """Rows in no order, with their types."""
    return Counter(repr(tuple(row)) for row in rows)


def _product_mod_7():
    return flow.aggregator(
        lambda: [1],
        lambda state, seconds: [state[0] * (abs(seconds or 0) % 6 + 1) % 7],
        lambda one, other: [one[0] * other[0] % 7],
        lambda state: state[0],
        field="seconds",
    )


def _cogroup(v, u):
    def sides(key, visits, users):  # nested, so that nodes need not import this module
        yield len(visits), len(users), sum(row.seconds or 0 for _ in users for row in visits)

    return flow.cogroup(v, u, on="user").apply(sides, ["visits", "users", "total"])


CASES = {
    "row operators": (
        lambda v, u: (
            v.filter(lambda row: row.seconds is not None)
            .derive(minutes=lambda row: row.seconds + 1, twice=lambda row: 2 * row.minutes)
            .rename(who="user")
            .map(
                lambda row: {"page": row.page, "n": row.twice, "who": row.who}, ["who", "page", "n"]
            )
            .flat_map(lambda row: [(row.who, row.page.split()), (row.n, [])], ["n", "words"])
            .flatten("words", "word")
        ),
        "SELECT user, unnest(string_split(page, ' ')) FROM v WHERE seconds IS NOT NULL",
    ),
    "union and distinct": (
        lambda v, u: v.select("user", n="seconds").union(u.select(n="age", user="user")).distinct(),
        "SELECT user, seconds FROM v UNION SELECT user, age FROM u",
    ),
    "aggregates": (
        lambda v, u: (
            v.group_by("user", "page")
            .aggregate(
                rows=flow.count(),
                timed=flow.count("seconds"),
                total=flow.sum("seconds"),
                mean=flow.mean("seconds"),
                first=flow.min("day"),
                longest=flow.max("seconds"),
                days=flow.count_distinct("day"),
                lengths=flow.count_distinct("seconds"),
                all=flow.collect("day"),
            )
            .derive(all=sorted, on="all")
        ),
        """SELECT user, page, count(*), count(seconds), sum(seconds), avg(seconds), min(day),
        max(seconds), count(DISTINCT day), count(DISTINCT seconds), list(day ORDER BY day)
        FROM v GROUP BY ALL""",
    ),
    "own aggregate by a function": (
        lambda v, u: (
            v.group_by(lambda row: (row.page, row.day))
            .aggregate(n=_product_mod_7())
            .map(lambda row: (*row.key, row.n), ["page", "day", "n"])
        ),
        """SELECT page, day, list_reduce(list(abs(coalesce(seconds, 0)) % 6 + 1),
        lambda a, b: a * b % 7) FROM v GROUP BY ALL""",
    ),
    "aggregate of nothing": (
        lambda v, u: v.filter(lambda _: False).aggregate(n=flow.count(), total=flow.sum("seconds")),
        "SELECT count(*), sum(seconds) FROM v WHERE false",
    ),
    "cogroup": (
        _cogroup,
        """SELECT coalesce(a.user, b.user), coalesce(a.n, 0), coalesce(b.n, 0),
        coalesce(total * b.n, 0)
        FROM (SELECT user, count(*) n, sum(seconds) total FROM v GROUP BY ALL) a
        FULL JOIN (SELECT user, count(*) n FROM u GROUP BY ALL) b
        ON a.user IS NOT DISTINCT FROM b.user""",
    ),
    "values of a group": (
        lambda v, u: v.group_by("user").apply(
            lambda _, days: [(len(days), max(days), sorted(days[:])[len(days) // 2])],
            ["n", "last", "middle"],
            values="day",
        ),
        """SELECT user, count(*), max(day), list_sort(list(day))[count(*) // 2 + 1]
        FROM v GROUP BY user""",
    ),
    "top by group": (
        lambda v, u: v.group_by("page").top(3, "seconds").select("page", "seconds"),
        """SELECT page, seconds FROM v
        QUALIFY row_number() OVER (PARTITION BY page ORDER BY seconds DESC NULLS LAST) <= 3""",
    ),
    "limit": (
        lambda v, u: v.limit(17).join(v.distinct("page"), on="page").aggregate(n=flow.count()),
        "SELECT 17",
    ),
    "sample by a key": (
        lambda v, u: (
            v.sample(0.5, on="user")
            .group_by("user")
            .aggregate(n=flow.count())
            .join(v.group_by("user").aggregate(all=flow.count()), on="user")
            .map(lambda row: row.n == row.all, "is_whole")
            .distinct()
        ),
        "SELECT true",
    ),
    "stream": (
        lambda v, u: v.select("page", "seconds").stream("tr a-c A-C", {"page": str, "n": int}),
        "SELECT translate(page, 'abc', 'ABC'), seconds FROM v",
    ),
    "cross": (
        lambda v, u: v.select("page").cross(u.select("age")),
        "SELECT page, age FROM v, u",
    ),
    "scalar and side inputs": (
        lambda v, u: v.map(
            lambda user, n, ages: (n, ages.get(user)),
            ["n", "age"],
            on="user",
            using=[
                u.aggregate(n=flow.count()).scalar(),
                u.group_by("user").aggregate(age=flow.max("age")).as_dict("user", "age"),
            ],
        ),
        """SELECT (SELECT count(*) FROM u),
        (SELECT max(age) FROM u WHERE u.user IS NOT DISTINCT FROM v.user) FROM v""",
    ),
    "three-way join": (
        lambda v, u: v.join(u, u.rename(again="age"), on="user", strategy="shuffle"),
        "SELECT v.*, u.age, w.age FROM v JOIN u USING (user) JOIN u w USING (user)",
    ),
}

ORDERED = {
    "order_by": (
        lambda v, u: v.order_by(flow.desc("seconds"), "user", "page", "day"),
        "SELECT * FROM v ORDER BY seconds DESC NULLS LAST, user NULLS FIRST, page, day",
    ),
    "order_by and limit": (
        lambda v, u: v.order_by("page", flow.desc("seconds")).select("seconds").limit(9),
        "SELECT seconds FROM v ORDER BY page, seconds DESC NULLS LAST LIMIT 9",
    ),
    "top": (
        lambda v, u: v.top(5, "seconds").select("seconds"),
        "SELECT seconds FROM v ORDER BY seconds DESC NULLS LAST LIMIT 5",
    ),
}


def join_case(how, strategy):
    bits = {"bloom_bits": 40} if strategy == "bloom" else {}  # so few that it lets rows by
    return (
        lambda v, u: v.join(u, on="user", how=how, strategy=strategy, **bits),
        f"SELECT * FROM v {how} JOIN u USING (user)",
    )


JOINS = {
    f"{how} {strategy}": join_case(how, strategy)
    for how in HOWS
    for strategy in STRATEGIES
    if not (strategy == "replicated" and how in ("right", "full"))
}
ALL = CASES | ORDERED | JOINS
# For runners on which a stage takes seconds: each strategy, and each kind of join, once.
SOME_JOINS = ["semi auto", "full shuffle", "left replicated", "inner bloom", "right skewed"]


def check(name, tables):
    build, query = ALL[name]
    rows, expected = build(*tables).collect(), answer(query)
    assert expected
    if name in ORDERED:
        assert rows == expected, name
    assert bag(rows) == bag(expected), name
