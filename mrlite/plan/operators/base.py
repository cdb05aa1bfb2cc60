"""The two kinds of operator, and what one is given while it runs."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar

from mrlite.errors import MrliteError
from mrlite.plan.operators.batches import MOST_ROWS, Batch, Batches, Fields, Row, part, rows_of
from mrlite.task.context import Cursor, Task
from mrlite.task.pairs import show
from mrlite.task.running import user_traceback

T = TypeVar("T")
Schema = dict[str, Any]  # each field's type; ``object`` where it is not known


class Site(NamedTuple):
    """The call that made an operator."""

    name: str
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.name} at {self.file}:{self.line}"


class OperatorError(MrliteError):
    """An operator failed. The cause is the original error."""


class Context:
    """One operator's state in one task."""

    def __init__(self, task: Task, sides: Sequence[Callable[[], Batches]] = ()) -> None:
        self.task = task
        self.sides = sides  # each reads one broadcast dataset from its start
        self.memory = task.options.memory // 8  # several operators share a task
        self.batch_bytes = min(task.options.memory // 64, 2**20)
        self.batch_rows = 8  # grows once rows are seen to be small
        self.current: Batch | None = None  # what a user's function is being called on
        self.totals: dict[Any, Any] | None = None  # a Tally's, while it adds up
        self.cursor = Cursor()
        self._made: list[Any] = []

    def once(self, make: Callable[[], T]) -> T:
        self._made = self._made or [make()]
        return self._made[0]  # type: ignore[no-any-return]

    def pace(self, rows: int, size: int) -> None:
        """Sizes the next batch, given that this many rows took this many bytes."""
        fitting = rows * self.batch_bytes // size + 1
        self.batch_rows = min(MOST_ROWS, 8 * self.batch_rows, fitting)


@dataclass(frozen=True, eq=False)
class RowOperator(ABC):
    """Works on any share of the rows, so it can run in a mapper or a reducer."""

    site: Site
    combines: ClassVar[bool] = False  # before a shuffle, one run takes all of a task's splits

    @abstractmethod
    def run(self, batches: Batches, context: Context) -> Batches: ...

    def origin(self, field: str) -> str | None:
        """The input field that an output field is known to equal."""
        return None

    def label(self) -> str:
        return self.site.name


@dataclass(frozen=True, eq=False)
class KeyOperator(ABC):
    """Needs all rows of a key together. Its output has the key under the first input's names."""

    site: Site
    keys: tuple[Fields, ...]  # for each input

    @abstractmethod
    def run(self, inputs: Sequence[Batches], context: Context) -> Batches: ...

    def split(self) -> "tuple[RowOperator, KeyOperator] | None":
        """A part that shrinks the rows before a shuffle, and the part that follows it."""
        return None

    def label(self) -> str:
        return f"{self.site.name}({', '.join(self.keys[0])})"


def blamed(batches: Iterable[T], site: Site, context: Context) -> Iterator[T]:
    """Names the operator, its line and the row in any error that does not have a place yet."""
    try:
        yield from batches
    except (MrliteError, MemoryError):
        raise
    except Exception as error:
        index, on, hint = context.cursor.index, "", ""
        if context.current and index >= 0:
            on = f", on {show(next(rows_of(part(context.current, index, index + 1))))}"
        if isinstance(error, AttributeError) and isinstance(error.obj, Row):
            hint = f"\nThe row's fields are {', '.join(error.obj._fields)}."
        elif "tuple indices must be integers or slices, not str" in str(error):
            hint = "\nA row's fields are attributes, as in row.name or getattr(row, name)."
        elif isinstance(error, pickle.PicklingError) or "cannot pickle" in str(error):
            hint = "\nA row can hold only values that pickle."
        raise OperatorError(f"{site} failed{on}\n{user_traceback(error)}{hint}") from error
