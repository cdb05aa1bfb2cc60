"""The mapper's table, whose keys wait to be encoded, against a plain dict of lists."""

import enum
import pickle
import random
import tracemalloc
from collections import Counter, deque

import numpy as np
import pytest

from mrlite.errors import YieldError
from mrlite.protocol import JSONProtocol, PickleProtocol, ReprProtocol
from mrlite.task import table
from mrlite.task.codec import BLOCK_BYTES, PACK_BYTES, take_blocks
from mrlite.task.protocols import codec_for
from tests.engine.strategies import canonical


class Name(str):
    pass


class Count(int):
    pass


class Level(enum.IntEnum):
    LOW = 1


def codec_of(protocol):
    return codec_for(protocol().read, protocol().write)


LOOKALIKES = [1, "1", 1.0, True, None, "null", "None", (1,), "[1]", "(1,)", "é", "a,b", 2**70]
SUBCLASSES = [Name("1"), Name("é"), Name("[1]"), Count(1), Count(2**70)]


@pytest.mark.parametrize("spread", [0, 2000, 10**6], ids=["few keys", "many", "hardly repeated"])
@pytest.mark.parametrize(
    ("protocol", "others"),
    [
        (JSONProtocol, [*SUBCLASSES, Level.LOW, np.int64(1), np.str_("1"), np.float64(1), [1]]),
        (ReprProtocol, [*SUBCLASSES, b"1"]),
        (PickleProtocol, [b"1"]),
    ],
)
def test_keys_that_are_written_alike_meet_with_their_values_in_order(
    protocol, others, spread, monkeypatch
):
    monkeypatch.setattr(table, "CACHED_KEYS", 100)
    monkeypatch.setattr(table, "_BATCH_BYTES", 2048)
    monkeypatch.setattr(table, "_RANGE_ENTRIES", 200)
    rng = random.Random(spread)
    pairs, expected = [], {}
    for number in range(6000):
        is_special = not spread or rng.random() < 0.2
        key = rng.choice(LOOKALIKES + others) if is_special else f"k{rng.randrange(spread)}"
        pairs.append((key, rng.choice([number, f"{number},", [number], "x" * 200, None])))
        expected.setdefault(protocol().write(key, 0).partition(b"\t")[0], []).append(pairs[-1][1])
    codec = codec_of(protocol)
    held = codec.table(2**30)
    assert not held.fill(iter(pairs))
    assert held.records == len(pairs)
    found, keys = {}, []
    for block, _ in take_blocks(held, codec):
        keys += block.keys
        for key, values in zip(block.keys, codec.decode(block.keys, block.packs)[1], strict=True):
            found.setdefault(key, []).extend(values)
    assert keys == sorted(keys)
    assert found == expected


REFUSED = {
    "a set": (JSONProtocol, ("k", {1})),
    "bytes in a tuple": (JSONProtocol, ("k", (1, b"x"))),
    "a bytes key": (JSONProtocol, (b"k", 1)),
    "a set in a key": (JSONProtocol, (("k", {1}), 1)),
    "too many digits": (JSONProtocol, ("k", 10**5000)),
    "too many digits in a key": (JSONProtocol, (10**5000, 1)),
    "too many digits in a literal key": (ReprProtocol, (10**5000, 1)),
}


@pytest.mark.parametrize(("protocol", "bad"), REFUSED.values(), ids=REFUSED)
def test_a_record_is_refused_before_the_mapper_goes_on(protocol, bad):
    """Otherwise the error would name a later line."""
    pairs = iter([("a", 1), bad, ("z", 1)])
    with pytest.raises(YieldError, match="cannot write the record"):
        codec_of(protocol).table(2**30).fill(pairs)
    assert list(pairs) == [("z", 1)]


@pytest.mark.parametrize("protocol", [JSONProtocol, ReprProtocol, PickleProtocol])
@pytest.mark.parametrize("shape", [str, lambda text: (text,)], ids=["string", "tuple"])
@pytest.mark.parametrize("in_key", [False, True])
def test_long_keys_and_values_count_against_the_budget(protocol, shape, in_key):
    texts = (shape(f"{number:010000d}") for number in range(10_000))
    held = codec_of(protocol).table(2**20)
    assert held.fill((text, 1) if in_key else (1, text) for text in texts)
    assert held.records * 10_000 < 1.1 * 2**20


def test_floats_booleans_and_dicts_are_keys_of_their_own():
    alike = [
        [1e16, np.float64(1e16)],
        [1e-7, np.float64(1e-7)],
        [0.0],
        [-0.0],
        [0],
        [False, np.False_],
        [float("nan"), -float("nan")],
        [float("inf")],
        [None],
        [{"a": 1, "é": 2}, {"é": 2, "a": 1}, Counter({"é": 2, "a": 1})],
        [{"1": None}, {1: None}],
    ]
    codec = codec_of(JSONProtocol)
    held = codec.table(2**30)
    held.fill((key, number) for number, keys in enumerate(alike) for key in keys)
    found = [
        entry for block, _ in take_blocks(held, codec) for entry in zip(*block[:2], strict=True)
    ]
    assert found == sorted(
        (canonical(keys[0]).encode(), b"%d\n" % number * len(keys))
        for number, keys in enumerate(alike)
    )


@pytest.mark.parametrize("seed", range(6))
def test_blocks_are_bounded_however_uneven_the_keys(seed):
    rng = random.Random(seed)
    pairs = [(int(rng.paretovariate(0.2)) % 10**9, "x" * rng.randrange(300)) for _ in range(20_000)]
    codec = codec_of(JSONProtocol)
    held = codec.table(2**30)
    held.fill(iter(pairs))
    blocks, sizes = zip(*take_blocks(held, codec), strict=True)
    assert list(sizes) == list(map(codec.size, blocks))
    assert max(map(codec.size, blocks)) < max(2 * BLOCK_BYTES, PACK_BYTES) + 400
    assert sum(codec.count(block.packs) for block in blocks) == len(pairs)


def test_pickles_made_in_a_batch_are_those_made_alone():
    shared = ["shared"]
    values = [1, shared, (shared, shared), shared, Level.LOW, Name("n"), {"a": {1, 2}}, None]
    values += ["x" * 200_000, [b"y" * 70_000, bytearray(70_000)], list(map(str, range(30_000)))]
    dumps = PickleProtocol.FORMAT.batch_dumps()
    for value in values * 2:
        assert dumps(value) == pickle.dumps(value, 4).decode("latin-1").encode("unicode_escape")


@pytest.mark.parametrize("keys", [1, 3, 1000])
def test_emptying_a_table_does_not_copy_it(keys):
    codec = codec_of(JSONProtocol)
    held = codec.table(2**23)
    tracemalloc.start()
    try:
        assert held.fill((number % keys, "x" * 500) for number in range(10**6))
        deque(take_blocks(held, codec), 0)
        assert tracemalloc.get_traced_memory()[1] < 1.25 * 2**23
    finally:
        tracemalloc.stop()
