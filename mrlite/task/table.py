"""A mapper's encoded records, grouped and sorted by key within a memory budget.

A dict is quickest while keys repeat. Once it outgrows the processor's cache, each lookup costs
several misses, and so does each key when it is sorted and freed. Records whose keys rarely repeat
are therefore kept as plain bytes, dealt into key ranges at the end, and grouped a range at a time.
"""

from bisect import bisect
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, repeat
from operator import iadd, length_hint, lt
from typing import Any

from mrlite.new_python import take_bytes
from mrlite.task.codec import Block

KEY_COST = 360  # bytes of memory for a key in a dict, at the peak of sorting it
_KEY_CHARACTER_COST = 6  # and for each of its characters, which escaping may lengthen
CACHED_KEYS = 16_384
_FAIR_SPREAD = 400_000
_RANGE_ENTRIES = 4_000
_MOST_RANGES = 2_048
_BATCH_BYTES = 32 * 1024
_END = b"\r"  # in no key and no pack, since it would end a line

# Keys and packs of one record each, in the order they were made. A key may be a *stand-in* for its
# encoded form: a string, an integer, None or other bytes. Equal keys have equal stand-ins.
Batch = tuple[list[Any], list[bytes]]
Encode = Callable[[Iterator[Any], int], Iterator[Batch]]


def repeats_enough(keys: int, records: int) -> bool:
    """Even a few early repeats show that the keys are drawn from no great number."""
    return records > keys * min(1.5, 1 + keys / _FAIR_SPREAD)


class PackTable:
    """``encode(pairs, size)`` gives batches of about that size. ``finish_keys`` turns their
    stand-ins into the real keys, as late as it can."""

    def __init__(
        self,
        memory: int,
        encode: Encode,
        finish_keys: Callable[[list[Any]], list[bytes]] = lambda keys: keys,
    ) -> None:
        self._memory, self._encode, self._finish_keys = memory, encode, finish_keys
        self._empty()

    def _empty(self) -> None:
        self._groups: defaultdict[Any, bytearray] = defaultdict(bytearray)
        self._log: deque[tuple[bytes, bytes]] = deque()
        self._samples: list[bytes] = []
        self.records = self._logged = 0
        self._last_key: bytes | None = b""  # None once the log is out of order

    def fill(self, pairs: Iterator[Any]) -> bool:
        room = self._memory
        for keys, packs in self._encode(pairs, min(_BATCH_BYTES, self._memory // 32)):
            self.records += len(keys)
            if self._log:
                room -= self._add_to_log(keys, packs)
            else:
                room -= self._add_to_groups(keys, packs)
                if len(self._groups) >= CACHED_KEYS and self.records <= 2.5 * len(self._groups):
                    room = self._memory - self._add_to_log(*_drain(self._groups))
            if room < 0:
                return True
        return False

    def _add_to_groups(self, keys: list[Any], packs: list[bytes]) -> int:
        known = len(self._groups)
        deque(map(iadd, map(self._groups.__getitem__, keys), packs), 0)
        new = len(self._groups) - known
        characters = sum(map(length_hint, islice(reversed(self._groups), new)))
        return new * KEY_COST + characters * _KEY_CHARACTER_COST + len(b"".join(packs))

    def _add_to_log(self, keys: list[Any], packs: list[bytes]) -> int:
        keys = self._finish_keys(keys)
        if self._last_key is not None:
            ascends = self._last_key < keys[0] and all(map(lt, keys, islice(keys, 1, None)))
            self._last_key = keys[-1] if ascends else None
        self._samples += keys[-self._logged % 256 :: 256]
        self._logged += len(keys)
        self._log.append((_END.join(keys), _END.join(packs)))
        return sum(map(len, self._log[-1])) * 5 // 4

    def take(self) -> Iterable[Block]:
        groups, log, samples, in_order = self._groups, self._log, self._samples, self._last_key
        ranges = min(self._logged // _RANGE_ENTRIES + 1, _MOST_RANGES)
        self._empty()
        if not log:
            keys, packs = list(groups), list(groups.values())
            groups.clear()
            return _as_bytes(Block(self._finish_keys(keys), packs).sorted()) if keys else []
        if in_order:  # as a combiner's output is
            return (Block(*batch) for batch in _read(log))
        cuts = sorted(set(sorted(samples)[:: len(samples) // ranges + 1]))
        return map(_grouped, _deal(_read(log), cuts))


def _drain(groups: "defaultdict[Any, bytearray]") -> Batch:
    batch = list(groups), list(map(take_bytes, groups.values()))
    groups.clear()
    return batch


def _as_bytes(block: Block) -> Iterator[Block]:
    """A few at a time, so that each copy takes the memory of the last rather than new pages."""
    keys, packs, _ = block
    step = len(keys) * 8 * _BATCH_BYTES // sum(map(len, packs)) + 1
    for start in range(0, len(keys), step):
        some = list(map(take_bytes, packs[start : start + step]))
        packs[start : start + step] = [None] * len(some)
        yield Block(keys[start : start + step], some)


def _read(log: "deque[tuple[bytes, bytes]]") -> Iterator[Batch]:
    while log:
        keys, packs = log.popleft()
        yield keys.split(_END), packs.split(_END)


def _deal(batches: Iterable[Batch], cuts: list[bytes]) -> Iterator[list[bytes]]:
    """For each range between the cuts, pieces that hold its keys and packs by turns."""
    ranges: list[list[bytes]] = [[] for _ in range(len(cuts) + 1)]
    batches = iter(batches)
    for first in batches:
        hands: list[list[bytes]] = [[] for _ in ranges]
        # With more ranges, it takes more batches to make pieces that are worth their overhead.
        for keys, packs in chain([first], islice(batches, len(ranges) // 32)):
            chosen = map(hands.__getitem__, map(bisect, repeat(cuts), keys))
            deque(map(list.extend, chosen, zip(keys, packs, strict=True)), 0)
        for hand, pieces in zip(hands, ranges, strict=True):
            if hand:
                pieces.append(_END.join(hand))
    return filter(None, ranges)


def _grouped(pieces: list[bytes]) -> Block:
    """Empties the list. A range with a hot key can be large, so it is split a stretch at a time."""
    entries = Block([], [])
    pieces.reverse()
    while pieces:
        fields: list[bytes] = []
        while pieces and len(fields) < 4 * _RANGE_ENTRIES:
            fields += pieces.pop().split(_END)
        keys, packs = _fewer(fields[::2], fields[1::2])
        entries.keys.extend(keys)
        entries.packs.extend(packs)
    return entries.sorted()


def _fewer(keys: list[bytes], packs: list[bytes]) -> tuple[Iterable[bytes], Iterable[bytes]]:
    """One entry for each key, unless so few repeat that joining would cost more than it saves."""
    sample = keys[: len(keys) // 4 + 1]
    if len(set(sample)) > 0.96 * len(sample):
        return keys, packs
    groups: defaultdict[bytes, list[bytes]] = defaultdict(list)
    deque(map(list.append, map(groups.__getitem__, keys), packs), 0)
    return groups, map(b"".join, groups.values())
