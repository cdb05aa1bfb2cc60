"""The one grouping loop: from blocks of entries to each key and its values on every side."""

from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest
from itertools import chain, compress, repeat
from operator import add, itemgetter, ne
from typing import Any, NamedTuple

from mrlite.task.codec import Block, Codec
from mrlite.task.context import Cursor, Position, Task
from mrlite.task.pairs import show
from mrlite.task.spilled import SpilledValues
from mrlite.task.work import ReduceWork

_LARGEST_KEYS = 10


class Groups(NamedTuple):
    """Whole groups: their decoded keys and, for each side, the values of each."""

    keys: list[Any]
    sides: list[Sequence[Sequence[Any]]]


class LargeGroup(NamedTuple):
    key: bytes
    sides: list[SpilledValues]


def whole_groups(
    blocks: Iterable[Block], work: ReduceWork, task: Task
) -> Iterator[Block | LargeGroup]:
    """Recuts blocks so that none ends inside a key. A key that outgrows memory comes alone."""
    limit = work.codec.group_bytes(task.options.memory)
    held, weight = Block([], []), 0
    large: LargeGroup | None = None
    for block in blocks:
        keys = block.keys
        open_key = large.key if large else held.keys[0] if held.keys else None
        if keys[0] == open_key:
            end = next(compress(range(len(keys)), map(ne, keys, repeat(open_key))), len(keys))
            held = held.then(block.part(0, end))
            # Each entry has a copy of the key, which, unlike values, does not grow when decoded.
            weight += sum(work.codec.weights(block.packs[:end])) + (4 + len(keys[0]) // 32) * end
            if large or weight > limit:
                large = large or _start_large(keys[0], work, task)
                for number, side in enumerate(large.sides):
                    side.add(_side(held, number).packs)
                held = Block([], [])
            if end == len(keys):
                continue
            block = block.part(end)
            keys = block.keys
        if large:
            yield _in_order(large, work)
            large = None
        backwards = map(ne, reversed(keys), repeat(keys[-1]))
        last_start = next(compress(range(len(keys), 0, -1), backwards), 0)
        if held.keys or last_start:
            yield held.then(block.part(0, last_start))
        held = block.part(last_start)
        weight = sum(work.codec.weights(held.packs))
    if large:
        yield _in_order(large, work)
    elif held.keys:
        yield held


def _side(block: Block, number: int) -> Block:
    if not block.sides:
        return block
    mask = block.sides.translate(bytes(number) + b"\1" + bytes(255 - number))
    return Block(list(compress(block.keys, mask)), list(compress(block.packs, mask)))


def _start_large(key: bytes, work: ReduceWork, task: Task) -> LargeGroup:
    task.stats.spills += 1
    return LargeGroup(key, [SpilledValues(key, work.codec, task) for _ in work.sides or [None]])


def _in_order(group: LargeGroup, work: ReduceWork) -> LargeGroup:
    sides = group.sides
    if work.sort_values:
        sides = [side.sorted(None) for side in sides]
    if work.sort_key:
        sides = [side.sorted(work.sort_key) for side in sides]
    return LargeGroup(group.key, sides)


def group_starts(keys: list[bytes]) -> list[int]:
    return list(compress(range(len(keys)), map(ne, keys, [None, *keys])))


def one_pack_a_key(block: Block, codec: Codec, *, sort_values: bool) -> Block:
    keys, packs, _ = block
    starts = group_starts(keys)
    if len(starts) < len(keys):
        keys, packs = [keys[start] for start in starts], codec.join(packs, starts)
    return Block(keys, codec.sort_each(packs) if sort_values else packs)


def decode_groups(groups: Block | LargeGroup, work: ReduceWork) -> Groups:
    codec = work.codec
    if isinstance(groups, LargeGroup):
        pack = next(chain.from_iterable(side.packs() for side in groups.sides))
        return Groups(codec.decode([groups.key], [pack])[0], [[side] for side in groups.sides])

    def decode_side(number: int) -> tuple[list[bytes], list[Any], list[list[Any]]]:
        keys, packs, _ = one_pack_a_key(_side(groups, number), codec, sort_values=work.sort_values)
        decoded, lists = codec.decode(keys, packs)
        if work.sort_key:
            for values in lists:
                values.sort(key=work.sort_key)
        return keys, decoded, lists

    if not work.sides:
        _, decoded, lists = decode_side(0)
        return Groups(decoded, [lists])
    decoded_keys = dict.fromkeys(groups.keys)
    sides: list[Sequence[Sequence[Any]]] = []
    for number in range(len(work.sides)):
        keys, decoded, lists = decode_side(number)
        decoded_keys.update(zip(keys, decoded, strict=True))
        if len(keys) == len(decoded_keys):
            sides.append(list(map(tuple, lists)))
        else:
            by_key = dict(zip(keys, map(tuple, lists), strict=True))
            sides.append(list(map(by_key.get, decoded_keys, repeat(()))))
    return Groups(list(decoded_keys.values()), sides)


def measure(groups: Groups, task: Task) -> Groups:
    """Counts a reducer's records, and remembers its largest keys."""
    sizes = list(map(len, groups.sides[0]))
    for side in groups.sides[1:]:
        sizes = list(map(add, sizes, map(len, side)))
    task.stats.records_in += sum(sizes)
    largest = task.stats.largest_keys
    floor = largest[-1][0] if len(largest) == _LARGEST_KEYS else 0
    if max(sizes) > floor:
        found = nlargest(_LARGEST_KEYS, zip(sizes, groups.keys, strict=True), key=itemgetter(0))
        largest += [(size, show(key)) for size, key in found if size > floor]
        largest[:] = nlargest(_LARGEST_KEYS, largest, key=itemgetter(0))
    return groups


def arguments(batches: Iterable[Groups], work: ReduceWork, task: Task) -> Iterator[tuple[Any, ...]]:
    """The reducer's arguments for each key. The task can tell which key is the current one."""
    cursor = Cursor()

    def locate() -> Position | None:
        return Position(None, None, show(cursor.batch[cursor.index])) if cursor.index >= 0 else None

    def each_batch() -> Iterator[Iterator[tuple[Any, ...]]]:
        for keys, sides in batches:
            task.locate = locate
            columns = sides if work.sides else [map(iter, sides[0])]
            yield zip(cursor.follow(keys), *columns, strict=False)
            cursor.follow(())

    return chain.from_iterable(each_batch())
