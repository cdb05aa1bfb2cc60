"""Merging more sorted runs than may be open at once, against a stable sort."""

import random

import pytest

from mrlite.task import runs
from mrlite.task.codec import BLOCK_BYTES, Block
from mrlite.task.context import Task, TaskOptions


@pytest.mark.parametrize("fan_in", [2, 3, 5])
@pytest.mark.parametrize("count", [0, 1, 2, 3, 4, 6, 9, 10, 26, 40])
def test_a_merge_is_stable_and_opens_and_spills_few(count, fan_in, tmp_path):
    rng = random.Random(count)
    inputs = [
        sorted((b"%d" % rng.randrange(9), b"%02d %d" % (run, n)) for n in range(8))
        for run in range(count)
    ]
    open_now = []

    def source(entries):
        def blocks():
            open_now.append(entries)
            assert len(open_now) <= fan_in
            yield from (Block([key], [pack]) for key, pack in entries)
            open_now.remove(entries)

        return blocks

    task = Task(TaskOptions(memory=96 * BLOCK_BYTES * fan_in), print, lambda: str(tmp_path))
    merged = runs.merge(list(map(source, inputs)), task)
    found = [entry for block in merged for entry in zip(block.keys, block.packs, strict=True)]
    assert found == sorted(entry for entries in inputs for entry in entries)
    assert task.stats.spills == max(0, -(-(count - fan_in) // (fan_in - 1)))
    assert not list(tmp_path.iterdir())
