"""Cuts a planned graph into stages, and says what each one's tasks do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mrlite.plan.nodes import Keyed, Map, Node, Read, Shuffle, Store, Union, label, walk
from mrlite.plan.operators.batches import Fields
from mrlite.plan.operators.joins import Lookup
from mrlite.plan.operators.rows import Select
from mrlite.plan.operators.sorting import RANGE
from mrlite.plan.stages import Result, Stage
from mrlite.plan.stored import Stored


@dataclass(frozen=True, eq=False)
class Arrival(Node):
    """In a reducer: one partition's rows from these inputs of the stage."""

    numbers: tuple[int, ...]


class Recipe(NamedTuple):
    """A stage's work. Its nodes reach no further back than what earlier stages stored."""

    stage: Stage
    mappers: tuple[Node, ...]  # for each input, Maps over a Read
    keys: tuple[Fields, ...]  # for each input of a shuffle
    reducer: Node | None  # Maps and Keyed nodes over Arrivals
    partitions: int = 1  # of its shuffle


def cut(roots: Mapping[str, Node], whys: Sequence[str], prefix: str) -> list[Recipe]:
    """Stages that leave each root under its name. Other results' names start with ``prefix``."""
    cutter = _Cutter(prefix)
    for node in walk(roots.values()):
        if isinstance(node, Store):  # in this order, so that a long flow needs no deep recursion
            cutter.result(node)
    for (name, root), why in zip(roots.items(), whys, strict=True):
        if not (isinstance(root, Store) and root.name == name):
            cutter.add_stage(root, name, why)
    return cutter.recipes


def in_reducer(node: Node) -> bool:
    while isinstance(node, Map):
        node = node.inputs[0]
    return isinstance(node, Keyed)


class _Cutter:
    def __init__(self, prefix: str) -> None:
        self.recipes: list[Recipe] = []
        self._prefix = prefix
        self._results: dict[Node, Read] = {}

    def result(self, node: Node, why: str = "") -> Read:
        """Has the node's rows stored, once."""
        if isinstance(node, Read) and isinstance(node.source, Stored) and not node.source.path:
            return node
        if node not in self._results:
            name = f"{self._prefix}-{len(self._results)}"
            source, is_cached = node, False
            if isinstance(node, Store):
                name, is_cached = node.name or name, bool(node.name)
                source, why = node.inputs[0], node.why
            self._results[node] = Read((), node.schema, Stored(name, is_cached))
            self.add_stage(source, name, why)
        return self._results[node]

    def add_stage(self, node: Node, output: str, why: str) -> None:
        mappers: list[Node] = []
        keys: list[Fields] = []

        def reducing(node: Node) -> Node:
            if not isinstance(node, Shuffle):
                return self._detached(node, tuple(map(reducing, node.inputs)))
            branches = list(self._branches(node.inputs[0], "another shuffle reads it"))
            numbers = tuple(range(len(mappers), len(mappers) + len(branches)))
            mappers.extend(branches)
            keys.extend(node.key for _ in branches)
            return Arrival((), node.schema, numbers)

        reducer = reducing(node) if in_reducer(node) else None
        if reducer is None:
            mappers.extend(self._branches(node, "a union reads it"))
        nodes = list(walk([*mappers, *([reducer] if reducer else [])]))
        sides = [side for each in nodes for side in each.sides]
        inputs = []
        for number, mapper in enumerate(mappers):
            *_, read = chain_of(mapper)
            assert isinstance(read, Read)
            given = read.source.input()
            keep = _keep_name(mapper, keys[number], number) if keys else None
            inputs.append(given._replace(name=f"{given.name}{number + 1}", keep=keep))
        is_whole = keys[:1] == [()]
        stage = Stage(
            number=len(self.recipes),
            title=_title(nodes),
            inputs=tuple(inputs),
            output=output,
            shuffles=bool(keys),
            cogroup=bool(keys),
            has_reducer_hooks=is_whole,
            ordered=keys[:1] == [(RANGE,)],
            broadcasts=tuple(dict.fromkeys(map(result_name, sides))),
            jobconf={"mapreduce.job.reduces": "1"} if is_whole else {},
            why="; ".join([*_shuffle_reason(keys, nodes), why]),
        )
        self.recipes.append(Recipe(stage, tuple(mappers), tuple(keys), reducer))

    def _branches(self, node: Node, why: str) -> Iterator[Node]:
        """A union costs nothing: each of its inputs runs what follows it."""
        if isinstance(node, Store) or in_reducer(node):
            yield self.result(node, why)
        elif isinstance(node, Union):
            for each in node.inputs:
                yield from self._branches(each, "a union reads it")
        elif isinstance(node, Map):
            yield from (self._detached(node, (n,)) for n in self._branches(node.inputs[0], why))
        else:
            yield node

    def _detached(self, node: Node, inputs: tuple[Node, ...]) -> Node:
        sides = tuple(
            self.result(side, f"every task of {label(node)} reads it") for side in node.sides
        )
        return replace(node, inputs=inputs, sides=sides)


def chain_of(mapper: Node) -> Iterator[Node]:
    """From the last operator back to its source, by way of first inputs."""
    yield mapper
    while mapper.inputs:
        mapper = mapper.inputs[0]
        yield mapper


def result_name(node: Node) -> str:
    assert isinstance(node, Read)
    (result,) = node.source.input().sources
    assert isinstance(result, Result)
    return result.name


def _keep_name(mapper: Node, key: Fields, number: int) -> str | None:
    """A cached dataset that is shuffled as it stands will shuffle the same way next time."""
    *maps, read = chain_of(mapper)
    selects = [n.operator for n in maps if isinstance(n, Map) and isinstance(n.operator, Select)]
    match read:
        case Read(source=Stored(is_cached=True, name=name)) if len(selects) == len(maps):
            return f"{name} {number} {key} {[each.sources for each in selects]}"
    return None


def _title(nodes: list[Node]) -> str:
    chief: list[Node] = [n for n in nodes if isinstance(n, Keyed)]
    if not chief:
        chief = [n for n in nodes if isinstance(n, Map) and isinstance(n.operator, Lookup)]
    maps: list[Node] = [n for n in nodes if isinstance(n, Map)]
    chief = chief or maps[-1:] or nodes[:1]
    return ", ".join(dict.fromkeys(map(label, chief)))


def _shuffle_reason(keys: list[Fields], nodes: list[Node]) -> list[str]:
    users = [label(node) for node in nodes if isinstance(node, Keyed)]
    if not keys:
        return []
    how = f"by {', '.join(keys[0])}" if keys[0] else "to one task"
    how = "into ranges" if keys[0] == (RANGE,) else how
    return [f"shuffles {how} for {' and '.join(users)}{', which share it' * (len(users) > 1)}"]
