"""Every operator keeps to --task-memory, in the driver and in workers, even for one hot key."""

import json
import tracemalloc
from unittest import mock

import pytest

from mrlite import flow
from mrlite.plan.operators.batches import column_weight
from mrlite.task.context import Task
from tests.support import run_script, write_script

pytestmark = pytest.mark.slow

# 100,000 rows of 1 KB, of which 4 in 5 have one key. Held whole, they would take 130 MB.
SCRIPT = """
    import json, resource
    from mrlite import flow

    N = 100_000

    def peak(*_):
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024

    with flow.Session("local", conf_paths=[], num_cores=1, task_memory="16M") as session:
        probe = session.from_rows([0], "n").map(peak, "peak").scalar()
        before = probe.get(), peak()
        made = ((n if n % 5 == 0 else 1, n, f"{n * 7919 % N:01000d}") for n in range(N))
        rows = session.from_rows(made, ["k", "n", "text"]).cache()
        keys = session.from_rows([(1, "a"), (1, "b"), (5, "c")], ["k", "name"])
        wide = session.from_rows(range(N // 50), "n").derive(text=lambda _: "x" * 50_000)

        def sizes(key, one, other):
            yield len(one) + sum(1 for _ in one) + len(other)

        found = {}
        for name, data, size in [
            ("cache", rows, N),
            ("wide rows", wide.distinct(), N // 50),
            ("distinct", rows.distinct("text"), N),
            ("count_distinct", rows.aggregate(n=flow.count_distinct("text")), 1),
            ("cogroup", flow.cogroup(rows, keys, on="k").apply(sizes, "size"), N // 5 + 1),
            ("join", keys.join(rows, on="k", strategy="shuffle"), N * 8 // 5 + 1),
            ("order_by", rows.order_by("k", "text"), N),
            ("top", rows.group_by("k").top(N // 2, "text"), N * 7 // 10),
        ]:
            assert sum(1 for _ in data) == size, name
            found[name] = probe.get() - before[0]
        print(json.dumps(found | {"driver": peak() - before[1]}))
"""


def test_peak_memory(tmp_path):
    grown = json.loads(run_script(write_script(tmp_path, SCRIPT)).stdout)
    assert len(grown) == 9
    assert max(grown.values()) <= 16, grown


@pytest.mark.parametrize("kind", ["csv", "jsonl", "text", "stream"])
def test_a_large_value_that_a_join_repeats_is_written_in_portions(kind):
    with flow.Session(conf_paths=[], task_memory="16M") as session:
        large = session.from_rows([(1, "x" * 20_000)], ["k", "text"])
        texts = session.from_rows([1] * 2000, "k").join(large, on="k").select("text")
        tracemalloc.start()
        try:
            if kind == "stream":
                assert texts.stream("wc -l", {"n": int}).collect() == [(2000,)]
            else:
                getattr(texts, f"write_{kind}")("out")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert peak < 16 * 2**20


@pytest.mark.parametrize(("rows_a_key", "is_rewritten"), [(2_000, False), (20_000, True)])
def test_a_partition_is_written_again_only_if_it_does_not_fit(rows_a_key, is_rewritten):
    spy = mock.patch.object(Task, "scratch_path", autospec=True, side_effect=Task.scratch_path)
    with spy as scratch_path, flow.Session(conf_paths=[], task_memory="64M") as session:
        rows = session.from_rows(range(2 * rows_a_key), "n")
        rows = rows.map(lambda row: (row.n % 2, f"{row.n:01000d}"), ["k", "text"])
        sizes = rows.group_by("k").apply(lambda _, texts: [len(texts)], "size", values="text")
        assert sorted(sizes) == [(0, rows_a_key), (1, rows_a_key)]
    assert scratch_path.called == is_rewritten


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"time": n + 1000, "page": f"/page/{n}", "seconds": n / 7},
        lambda n: json.loads(f'{{"time": {n + 1000}, "page": "/page/{n}"}}'),
        lambda n: {f"{n:0200d}": n + 1000},
        lambda n: {f"word {n} {m}": m / 7 for m in range(50)},
        lambda n: {f"{n:0200d}" if n > 9 else "first": n + 1000},
        lambda n: {"inner": {"text": f"{n:0500d}"}},
    ],
    ids=["one literal", "parsed", "long keys", "many keys", "long keys later", "nested"],
)
def test_dicts_are_weighed_near_the_memory_that_they_take(make):
    tracemalloc.start()
    try:
        column = list(map(make, range(1000)))
        taken, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert 0.9 * taken < column_weight(column) < 1.4 * taken
