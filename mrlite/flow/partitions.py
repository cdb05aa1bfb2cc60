"""How many partitions a plan's shuffles have."""

from collections.abc import Iterable
from itertools import count

from mrlite.plan.nodes import Node, Read, walk
from mrlite.runners.options import RunOptions
from mrlite.task.jobconf import lookup

_MEMORY_FOR_A_BYTE = 128  # a byte of a file makes some 16 of objects, which get 1/8 of the budget
_MEMORY_FOR_A_PARTITION = 2**16  # with less, a mapper's parcels would hold too few rows
_MOST = 8192


def partition_count(options: RunOptions, roots: Iterable[Node]) -> int:
    """A prime. Where sizes are known, enough that reducers need not split any again."""
    reducers = lookup(options.jobconf, "mapreduce.job.reduces") or ""
    tasks = max(int(reducers) if reducers.isdecimal() else 0, options.num_cores or 0)
    size = sum(node.source.size() or 0 for node in walk(roots) if isinstance(node, Read))
    memory = options.task_memory
    fitting = min(size * _MEMORY_FOR_A_BYTE // memory, memory // _MEMORY_FOR_A_PARTITION, _MOST)
    least = max(127 if options.runner in ("inline", "local") else 509, 8 * tasks, fitting)
    return next(n for n in count(least) if all(n % d for d in range(2, int(n**0.5) + 1)))
