"""A map task: feeds in; chunks of output lines, or sorted entries for a shuffle, out."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from mrlite.task import groups
from mrlite.task.codec import Block, Codec, LiveTable, Table, take_blocks
from mrlite.task.context import Task
from mrlite.task.feed import Feed
from mrlite.task.reducing import count_output, filtered_lines, reduce_records
from mrlite.task.sorted_lines import parse_lines
from mrlite.task.table import Batch, PackTable
from mrlite.task.work import MapWork, ReduceWork

Flush = Iterator[Block]  # one table's entries, ascending by key


def map_to_lines(work: MapWork, feed: Feed, task: Task) -> Iterator[bytes]:
    """The output of a stage that does not shuffle."""
    return count_output(_lines(work, feed, task), task)


def map_to_flushes(parts: Iterable[tuple[MapWork, Feed]], task: Task) -> Iterator[Flush]:
    """Maps feeds of one input into one table. Read each flush before asking for the next."""
    parts = iter(parts)
    first = next(parts)
    work, codec = first[0], first[0].codec
    assert codec
    parts = chain([first], parts)
    memory = task.options.memory // (4 if work.combiner else 2)
    contents: Iterator[Any]
    if work.combiner and not work.combiner_gives_lines:
        table = codec.table(memory)
        flushes = _combined(work, parts, task, live=True)
        contents = chain.from_iterable(records for _, records in flushes)
    elif work.mapper and not work.combiner:
        table = codec.table(memory)
        mapped = chain.from_iterable(_mapped(*part, task) for part in parts)
        contents = work.to_pairs(mapped) if work.to_pairs else mapped
    else:
        table = _table_of_entries(memory)
        lines = (_lines_feed(*part, task) for part in parts)
        is_own = work.has_own_lines and not work.combiner
        contents = chain.from_iterable(_entries(feed, codec, is_own) for feed in lines)
    more = True
    while more:
        more = table.fill(contents)
        task.stats.spills += more
        task.stats.records_out += table.records
        yield _counted(take_blocks(table, codec), task)


def map_to_shuffle_lines(work: MapWork, feed: Feed, task: Task, *, packed: bool) -> Iterator[bytes]:
    """Lines for an engine that does the sorting itself."""
    assert work.codec
    for block in chain.from_iterable(map_to_flushes([(work, feed)], task)):
        yield work.codec.format(block, work.side, packed=packed)


def _counted(blocks: Iterable[tuple[Block, int]], task: Task) -> Flush:
    for block, size in blocks:
        task.stats.bytes_out += size
        yield block


def _filtered(work: MapWork, feed: Feed, task: Task) -> Feed:
    task.side = work.side
    if work.filter:
        feed = Feed.of_chunks(work.filter(feed), f"{feed.name} (after the command)")
    if work.mapper:  # its reader does the counting
        return feed

    def counted() -> Iterator[bytes]:
        for chunk in feed.chunks():
            task.stats.records_in += chunk.count(b"\n")
            task.has_read(len(chunk))
            yield chunk

    return Feed.of_chunks(counted(), feed.name)._replace(count_lines_before=feed.lines_before)


def _mapped(work: MapWork, feed: Feed, task: Task) -> Iterator[Any]:
    assert work.mapper
    return work.mapper(work.reader(_filtered(work, feed, task), task))


def _entries(feed: Feed, codec: Codec, is_own: bool) -> Iterator[Batch]:
    blocks = (
        map(codec.parse_own, feed.chunks()) if is_own else parse_lines(feed, codec, packed=False)
    )
    return ((keys, packs) for keys, packs, _ in blocks)


def _table_of_entries(memory: int) -> Table:
    return PackTable(memory, lambda batches, size: batches)


def _lines_feed(work: MapWork, feed: Feed, task: Task) -> Feed:
    if not work.combiner:
        return _filtered(work, feed, task)
    return Feed.of_chunks(_lines(work, feed, task), "the combiner's output")


def _lines(work: MapWork, feed: Feed, task: Task) -> Iterator[bytes]:
    if work.combiner and work.combiner_gives_lines:
        for combiner, output in _combined(work, [(work, feed)], task, live=False):
            yield from combiner.writer(output, task) if combiner.reducer else output
    elif work.combiner:
        flushes = _combined(work, [(work, feed)], task, live=False)
        yield from work.writer(chain.from_iterable(records for _, records in flushes), task)
    elif work.mapper:
        yield from work.writer(_mapped(work, feed, task), task)
    else:
        yield from _filtered(work, feed, task).chunks()


def _combined(
    work: MapWork, parts: Iterable[tuple[MapWork, Feed]], task: Task, *, live: bool
) -> Iterator[tuple[ReduceWork, Iterator[Any]]]:
    """For each tableful of the mapper's records, a new combiner and its output.

    A ``live`` table is quicker, but does not give the keys in order.
    """
    assert work.combiner
    combiner = work.combiner()
    codec, memory = combiner.codec, task.options.memory // 2
    live_table = None
    if live and work.mapper and not (combiner.filter or combiner.sort_values or combiner.sort_key):
        live_table = codec.live_table(memory)
    memory //= 2  # this one's output may be as large as its input, and fills the next table
    table: Table = codec.table(memory) if work.mapper else _table_of_entries(memory)
    if work.mapper:
        contents = chain.from_iterable(_mapped(*part, task) for part in parts)
    else:
        feeds = (_filtered(*part, task) for part in parts)
        contents = chain.from_iterable(_entries(feed, codec, work.has_own_lines) for feed in feeds)
    while True:
        more = (live_table or table).fill(contents)
        with _aside_from_the_mapper(task):
            if live_table:
                yield combiner, _combine_live(combiner, live_table, task)
            else:
                yield combiner, _combine_sorted(combiner, table, task)
        if not more:
            return
        if live_table and not live_table.pays_off:
            live_table = None
        combiner = work.combiner()


def _combine_live(combiner: ReduceWork, table: LiveTable, task: Task) -> Iterator[Any]:
    assert combiner.reducer
    task.stats.combiner_in += table.records
    keys, lists = table.take()
    return combiner.reducer(groups.arguments(iter([groups.Groups(keys, [lists])]), combiner, task))


def _combine_sorted(combiner: ReduceWork, table: Table, task: Task) -> Iterator[Any]:
    task.stats.combiner_in += table.records
    blocks = (block for block, _ in take_blocks(table, combiner.codec))
    if combiner.reducer:
        return reduce_records(combiner, blocks, task, measured=False)
    return filtered_lines(combiner, blocks, task)


@contextmanager
def _aside_from_the_mapper(task: Task) -> Iterator[None]:
    """The mapper's place comes back afterwards; on an error it is the combiner's that counts."""
    place = task.function, task.locate
    task.locate = lambda: None
    yield
    task.function, task.locate = place
