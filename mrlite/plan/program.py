"""A plan's recipes as work for tasks."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

from mrlite.files.lines import read_blocks
from mrlite.plan import shuffle, stored
from mrlite.plan.cut import Arrival, Recipe, chain_of, result_name
from mrlite.plan.nodes import Keyed, Map, Node, Read, walk
from mrlite.plan.operators.base import Context, Site, blamed
from mrlite.plan.operators.batches import Batches, length
from mrlite.task.context import Task
from mrlite.task.work import MapWork, ReduceWork

BYTES = "#bytes"  # the one field of a sink's output: chunks of the part
_CODEC = shuffle.ParcelCodec()


class StagePrograms:
    """All of a Program but the shipping of its code, which is the session's business."""

    reuses_workers = True

    def __init__(self, recipes: Sequence[Recipe], cached: Collection[str]) -> None:
        self.recipes = recipes
        self._cached = cached
        self._latest: _Evaluator | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def map_work(self, stage: int, input_index: int, task: Task) -> MapWork:
        recipe, evaluator = self.recipes[stage], self._evaluator(task)
        top = recipe.mappers[input_index]
        *_, read = chain_of(top)
        assert isinstance(read, Read)

        # What combines spans a task's splits, or each small file would shuffle its keys.
        last_by_split = top
        while recipe.keys and isinstance(last_by_split, Map) and last_by_split.operator.combines:
            last_by_split = last_by_split.inputs[0]

        def mapper(batches: Batches) -> Batches:
            return evaluator.rows(last_by_split, lambda _: batches)

        def to_parcels(batches: Batches) -> Iterator[Any]:
            rows = evaluator.rows(top, lambda _: batches, last_by_split)
            key, memory = recipe.keys[input_index], task.options.memory
            parcels = shuffle.parcels(rows, key, recipe.partitions, memory)
            return blamed(parcels, _site_of(recipe.reducer), Context(task))

        work = MapWork(read.source.read, mapper, partial(_write, top), _CODEC)
        if not recipe.keys:
            return work
        return work._replace(side=recipe.stage.inputs[input_index].name, to_pairs=to_parcels)

    def reduce_work(self, stage: int, task: Task) -> ReduceWork:
        recipe, evaluator = self.recipes[stage], self._evaluator(task)
        top, memory = recipe.reducer, task.options.memory
        assert top
        last_keyed = next(node for node in chain_of(top) if isinstance(node, Keyed))
        evaluator.has_one_keyed = sum(isinstance(node, Keyed) for node in walk([top])) == 1
        rows_in = 0

        def arrivals(sides: list[Iterable[shuffle.Parcel]], node: Node) -> Batches:
            nonlocal rows_in
            assert isinstance(node, Arrival)
            for batch in shuffle.opened(chain(*(sides[n] for n in node.numbers)), memory):
                rows_in += length(batch)
                yield batch

        def by_partition(groups: Iterator[Any]) -> Batches:
            if recipe.stage.has_reducer_hooks:  # it has one partition, even with no rows
                groups = iter([next(groups, (0, *(() for _ in recipe.mappers)))])
            for sides in shuffle.partitions(groups, memory):
                task.locate = lambda: None  # a partition's number would tell the user nothing
                yield from evaluator.rows(last_keyed, partial(arrivals, sides))
            task.stats.records_in, task.stats.largest_keys = rows_in, []

        def reducer(groups: Iterator[Any]) -> Batches:
            return evaluator.rows(top, lambda _: by_partition(groups), last_keyed)

        sides = tuple(side.name for side in recipe.stage.inputs)
        return ReduceWork(_CODEC, reducer, partial(_write, top), sides)

    def _evaluator(self, task: Task) -> "_Evaluator":
        """One for all of a task's splits, so that what it loads is loaded once."""
        if not self._latest or self._latest.task is not task:
            stored.forget_all_but(self._cached)
            self._latest = _Evaluator(task)
        return self._latest


class _Evaluator:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.has_one_keyed = False  # which may then have the memory of several
        self._contexts: dict[RowOrKey, Context] = {}

    def rows(
        self, node: Node, given: Callable[[Node], Batches], end: Node | None = None
    ) -> Batches:
        """The node's rows. Those of the leaves, or of ``end``, are ``given``."""
        if node is end or not isinstance(node, (Map, Keyed)):
            return given(node)
        if node not in self._contexts:
            paths = (self.task.broadcasts[result_name(side)] for side in node.sides)
            self._contexts[node] = Context(self.task, [partial(_read, each) for each in paths])
            if isinstance(node, Keyed) and self.has_one_keyed:
                self._contexts[node].memory *= 3
        inputs = [self.rows(each, given, end) for each in node.inputs]
        return run_operator(node, inputs, self._contexts[node])


RowOrKey = Map | Keyed


def run_operator(node: RowOrKey, inputs: Sequence[Batches], context: Context) -> Batches:
    def batches() -> Batches:
        if isinstance(node, Map):
            yield from node.operator.run(inputs[0], context)
        else:
            yield from node.operator.run(inputs, context)

    return blamed(batches(), node.operator.site, context)


def _site_of(node: Node | None) -> Site:
    assert node
    return next(each.operator.site for each in chain_of(node) if isinstance(each, Keyed))


def _read(paths: Sequence[str]) -> Batches:
    for path in paths:
        with open(path, "rb") as file:
            yield from stored.from_lines(read_blocks(file))


def _write(node: Node, batches: Batches, task: Task) -> Iterator[bytes]:
    if BYTES in node.schema:
        return chain.from_iterable(batch[BYTES] for batch in batches)

    def counted() -> Batches:
        for batch in batches:
            task.stats.records_out += length(batch)
            yield batch

    return stored.as_lines(counted(), Context(task).batch_bytes)
