"""What a job or a flow hands to tasks. Tasks know nothing else of either."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from mrlite.task.codec import Codec
from mrlite.task.context import Task
from mrlite.task.feed import Feed

Transform = Callable[[Iterator[Any]], Iterator[Any]]
LineFilter = Callable[[Feed], Iterator[bytes]]  # gives chunks of whole lines
Reader = Callable[[Feed, Task], Iterator[Any]]
Writer = Callable[[Iterator[Any], Task], Iterator[bytes]]


class ReduceWork(NamedTuple):
    """A reducer or a combiner.

    ``reducer`` gets ``(key, values)`` for each key, with a one-pass iterator of values. In a
    co-group, which has ``sides``, it gets ``(key, side1, side2, ...)``, with sequences.
    With a ``filter``, the sorted lines go through that first, and ``filtered_codec`` reads what
    comes out; with no ``reducer``, that is the output.
    """

    codec: Codec
    reducer: Transform | None
    writer: Writer
    sides: tuple[str, ...] = ()
    sort_values: bool = False  # by their encoded text
    sort_key: Callable[[Any], Any] | None = None
    filter: LineFilter | None = None
    filtered_codec: Codec | None = None


class MapWork(NamedTuple):
    """The map side of one input. Lines go through ``filter``, then ``reader``, then ``mapper``.

    With no ``mapper`` the lines pass as they are. Before a shuffle a mapper gives ``(key, value)``
    pairs, for ``codec``; otherwise it gives what ``writer`` takes. With ``to_pairs``, it is that
    which gives the pairs, from what the mapper makes of all of a task's feeds.
    """

    reader: Reader
    mapper: Transform | None
    writer: Writer
    codec: Codec | None = None
    combiner: Callable[[], ReduceWork] | None = None  # called for each flush of the table
    combiner_gives_lines: bool = False  # it is a command, or its protocol is not the shuffle's
    filter: LineFilter | None = None
    has_own_lines: bool = False  # with no mapper: mrlite wrote them, in the codec's protocol
    side: str | None = None  # its name in a co-group
    to_pairs: Transform | None = None


class Program(Protocol):
    """The code behind a plan's stages."""

    reuses_workers: bool  # False: every task gets a new process

    def map_work(self, stage: int, input_index: int, task: Task) -> MapWork: ...

    def reduce_work(self, stage: int, task: Task) -> ReduceWork: ...

    def dumps(self) -> bytes:
        """A pickle of the program, for a new interpreter that can import ``source_files()``."""

    def source_files(self) -> Mapping[str, str]:
        """The user's own code, as {path relative to an import root: local path}."""
