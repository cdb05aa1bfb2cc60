"""A reduce task: sorted entries in, chunks of output lines out."""

from collections.abc import Iterable, Iterator
from typing import Any

from mrlite.task import groups
from mrlite.task.codec import Block
from mrlite.task.context import Task
from mrlite.task.feed import Feed
from mrlite.task.sorted_lines import parse_lines, require_grouped
from mrlite.task.work import ReduceWork


def reduce_blocks(work: ReduceWork, blocks: Iterable[Block], task: Task) -> Iterator[bytes]:
    """The task's output, given blocks in which each key's entries are adjacent."""
    if work.reducer is None:
        return count_output(filtered_lines(work, blocks, task), task)
    return count_output(work.writer(reduce_records(work, blocks, task), task), task)


def reduce_feed(work: ReduceWork, feed: Feed, task: Task, *, packed: bool) -> Iterator[bytes]:
    """The task's output, given the lines that a sort has grouped."""
    blocks = parse_lines(feed, work.codec, work.sides, packed=packed, task=task)
    return reduce_blocks(work, require_grouped(blocks, task), task)


def reduce_records(
    work: ReduceWork, blocks: Iterable[Block], task: Task, *, measured: bool = True
) -> Iterator[Any]:
    reducer = work.reducer
    assert reducer
    if work.filter:
        assert work.filtered_codec
        feed = Feed.of_chunks(filtered_lines(work, blocks, task), "the pre-filter's output")
        blocks = require_grouped(parse_lines(feed, work.filtered_codec, packed=False), task)
        work = work._replace(codec=work.filtered_codec, filter=None, sort_values=False)
    batches = (groups.decode_groups(some, work) for some in groups.whole_groups(blocks, work, task))
    if measured and task.options.measured:
        batches = (groups.measure(batch, task) for batch in batches)
    return reducer(groups.arguments(batches, work, task))


def filtered_lines(work: ReduceWork, blocks: Iterable[Block], task: Task) -> Iterator[bytes]:
    assert work.filter
    codec = work.codec

    def in_order() -> Iterator[Block]:
        for some in groups.whole_groups(blocks, work._replace(sort_key=None), task):
            if isinstance(some, Block):
                yield groups.one_pack_a_key(some, codec, sort_values=work.sort_values)
            else:
                yield from (Block([some.key], [pack]) for pack in some.sides[0].packs())

    lines = (codec.format(block, None, packed=False) for block in in_order())
    return work.filter(Feed.of_chunks(lines, "the sorted input"))


def count_output(chunks: Iterable[bytes], task: Task) -> Iterator[bytes]:
    """A writer that does not put one record on each line counts its records itself."""
    if not task.options.measured:
        yield from chunks
        return
    lines, before = 0, task.stats.records_out
    for chunk in chunks:
        lines += chunk.count(b"\n")
        task.stats.bytes_out += len(chunk)
        yield chunk
    if task.stats.records_out == before:
        task.stats.records_out += lines
