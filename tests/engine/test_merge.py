"""Merging more sorted runs than may be open at once, against a stable sort."""

import random
import tracemalloc

import pytest

from mrlite.task import runs
from mrlite.task.codec import BLOCK_BYTES, Block, take_blocks
from mrlite.task.context import Task, TaskOptions
from mrlite.task.json_codec import JSONCodec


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


@pytest.mark.parametrize(
    ("value_bytes", "is_rewritten"), [(0, True), (1_000, False), (20_000, False), (400_000, True)]
)
def test_a_merge_is_as_wide_as_its_blocks_leave_room_for(value_bytes, is_rewritten, tmp_path):
    rng, codec, memory = random.Random(value_bytes), JSONCodec(), 2**24
    count = max(3, 450_000 // (value_bytes + 25))

    def write(number):
        table = codec.table(2**30)
        table.fill((rng.randrange(10**6), "x" * value_bytes) for _ in range(count))
        blocks = (block for block, _ in take_blocks(table, codec))
        return runs.write_run(blocks, str(tmp_path / f"run-{number}"))

    written = list(map(write, range(30)))
    task = Task(TaskOptions(memory=memory), print, lambda: str(tmp_path))
    tracemalloc.start()
    try:
        merged = sum(codec.count(b.packs) for b in runs.merge_range(written, None, None, task))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert merged == 30 * count
    assert peak < memory
    assert bool(task.stats.spills) == is_rewritten
