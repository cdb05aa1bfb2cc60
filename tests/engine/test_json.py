"""The bulk JSON paths against the standard module, with the accelerator and without."""

import importlib.util
import json
import random
import struct
import sys
from collections import Counter, OrderedDict, namedtuple
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrlite.task import fastjson
from mrlite.task.live_table import JSONLiveTable
from tests.engine.strategies import VALUES, canonical


@pytest.fixture(scope="module", params=["orjson", "standard"])
def bulk(request):
    spec = importlib.util.spec_from_file_location("a_fastjson", fastjson.__file__)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "standard":
            patch.setitem(sys.modules, "orjson", None)
        spec.loader.exec_module(module)
    assert hasattr(module, "orjson") == (request.param == "orjson")
    return module


@settings(max_examples=300)
@given(VALUES, VALUES)
def test_values_have_the_bytes_of_json(bulk, first, second):
    expected = f"{json.dumps(first)}\n{json.dumps(second)}\n".encode()
    assert bulk.restyle(bulk.encode(first) + bulk.encode(second)) == expected
    assert bulk.restyle(expected) == expected


@settings(max_examples=300)
@given(VALUES)
def test_values_decode_as_json_decodes_them(bulk, value):
    expected = repr(json.loads(json.dumps(value)))
    assert repr(bulk.decode(bulk.encode(value))) == expected
    assert repr(bulk.decode_each([json.dumps(value).encode()])[0]) == expected


@settings(max_examples=300)
@given(VALUES)
def test_a_key_has_one_encoding(bulk, key):
    compact = bulk.encode_key(key)
    assert bulk.restyle(compact) == canonical(key).encode() + b"\n"
    assert bulk.encode_key(bulk.decode(compact)) == compact


@settings(max_examples=200)
@given(VALUES)
def test_readable_output_is_utf8_and_means_the_same(bulk, value):
    text = bulk.restyle(bulk.encode(value), ascii_only=False).decode()
    assert json.dumps(json.loads(text)) == json.dumps(json.loads(json.dumps(value)))
    assert bulk.restyle(bulk.encode(["雪", None]), ascii_only=False) == '["雪", null]\n'.encode()


AWKWARD = st.sampled_from(["a,b", ",", "null", "x\nnull\n", "\x7f", "\ud800", "\\x41", "\\U0001"])
PLAIN_KEYS = st.none() | st.integers() | st.text() | AWKWARD


@settings(max_examples=300)
@given(st.lists(PLAIN_KEYS, min_size=1), st.lists(PLAIN_KEYS | st.floats(), min_size=1))
def test_scalars_encoded_together_have_the_bytes_of_json(bulk, keys, values):
    assert bulk.scalar_keys(keys) == [json.dumps(key).encode() for key in keys]
    lines = list(map(bulk.restyle, bulk.encode_scalars(values)))
    assert lines == [f"{json.dumps(value)}\n".encode() for value in values]


def test_floats_of_every_size_have_the_digits_of_repr(bulk):
    rng = random.Random(3)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(20_000)]
    floats += [rng.random() * 10 ** rng.randint(-8, 20) for _ in range(20_000)]
    floats += [2.0**power + half for power in range(-70, 70) for half in (0, 0.25, 0.5)]
    text = bulk.restyle(b"".join(map(bulk.encode, floats)))
    assert text.decode().split() == list(map(json.dumps, floats))


def test_subclasses_and_numpy_are_plain(bulk):
    moved = OrderedDict(a=1, b=2)
    moved.move_to_end("a")
    value = [Counter("aa"), moved, namedtuple("P", "x")(1), np.int64(3), np.bool_(1), np.ones(1)]
    assert (
        bulk.restyle(bulk.encode(value)) == b'[{"a": 2}, {"b": 2, "a": 1}, [1], 3, true, [1.0]]\n'
    )
    assert bulk.encode(np.float32("nan")) == b"NaN\n"


@pytest.mark.parametrize("value", [{1}, b"x", date(2020, 1, 1), Decimal(1), iter(()), {(1,): 1}])
def test_what_json_refuses_is_refused(bulk, value):
    for encode in (bulk.encode, bulk.encode_key):
        with pytest.raises(TypeError):
            encode([value])


KEYS = st.sampled_from(["a", "1", 1, 2, True, 1.0, (1,)])


@given(
    st.lists(st.tuples(st.sampled_from(["a", "1", 1, 2]), st.just(1))),
    st.lists(st.tuples(KEYS, st.sampled_from([1, 1.0, True, 2, "1"])) | st.just(["a", 1])),
    st.sampled_from([1, 1000, 10**6]),
)
def test_a_combiners_table_keeps_each_value_whether_it_counts_or_not(ones, others, memory):
    expected, found = {}, {}
    for key, value in ones + others:
        expected.setdefault(canonical(key), []).append(repr(value))
    table, pairs, more = JSONLiveTable(memory), iter(ones + others), True
    while more:
        more = table.fill(pairs)
        for key, values in zip(*table.take(), strict=True):
            found.setdefault(canonical(key), []).extend(map(repr, values))
    assert found == expected
