"""The planner: pure rewrites that change no row and add no shuffle.

Each rule takes a node whose inputs are already rewritten, and gives None where it does not apply.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from mrlite.plan.nodes import (
    Keyed,
    Map,
    Node,
    Read,
    Shuffle,
    Store,
    Union,
    mapped,
    rewrite,
    shuffled,
    stored,
    walk,
)
from mrlite.plan.operators.aggregates import Aggregation, Count, Partial, Sum
from mrlite.plan.operators.batches import Fields
from mrlite.plan.operators.joins import SALT, Join, Lookup
from mrlite.plan.operators.rows import EarlyFilter, Filter, Sample, Select, Transform
from mrlite.plan.operators.sorting import RANGE, AssignRange, SampleValues, Sort
from mrlite.plan.operators.tally import AMOUNT, Tally

RULES = (
    "aggregate_early",
    "fuse_row_operators",
    "share_shuffles",
    "free_unions_and_small_sides",
    "run_forks_once",
    "shrink_early",
    "keep_partial",
)
_TINY = 16
_ROW_BYTES = 1024  # a generous guess, for datasets of which only the length is known
_MOST_FUSED = 100  # nodes in a stage, which bounds its inputs and the depth of its calls


def plan(roots: Sequence[Node], rules: Collection[str], small: int, ranges: int) -> list[Node]:
    """``small`` is the most bytes to replicate, and ``ranges`` the partitions of a total order."""
    nodes = place_stores(roots, rules)
    if "shrink_early" in rules:
        nodes = rewrite(nodes, lambda node, _: filter_keys_early(node) or top_needs_no_sort(node))
    if "free_unions_and_small_sides" in rules:
        nodes = rewrite(nodes, lambda node, _: replicate_small_side(node, small))
    if "keep_partial" in rules:
        nodes = rewrite(nodes, lambda node, _: keep_partial(node))
    nodes = rewrite(nodes, lambda node, _: sort_by_ranges(node, ranges))
    if "share_shuffles" in rules:
        nodes = rewrite(nodes, lambda node, _: share_shuffles(node))
    if "aggregate_early" in rules:
        nodes = rewrite(nodes, lambda node, _: aggregate_early(node))
        nodes = rewrite(nodes, lambda node, _: tally_results(node))
    return nodes


def place_stores(roots: Sequence[Node], rules: Collection[str]) -> list[Node]:
    """Unplanned, each operator's output is stored. Planned, only what is read twice is.

    The other rules stop at a Store, so none of them can copy a fork's work.
    """
    readers = Counter([*roots, *(n for node in walk(roots) for n in (*node.inputs, *node.sides))])

    fused: Counter[Node] = Counter()

    def place(node: Node, original: Node) -> Node | None:
        fused[node] = 1 if isinstance(node, Store) else 1 + sum(fused[n] or 1 for n in node.inputs)
        if isinstance(node, (Store, Shuffle)) or (isinstance(node, Read) and node.is_cheap):
            return None
        if readers[original] > 1 and "run_forks_once" in rules:
            return stored(node, f"it is read {readers[original]} times")
        if fused[node] > _MOST_FUSED:
            return stored(node, "a stage holds no more operators")
        if isinstance(node, Union):
            is_free = "free_unions_and_small_sides" in rules
            return None if is_free else stored(node, "it ends a union")
        if isinstance(node, Read) or "fuse_row_operators" in rules or original in roots:
            return None
        return stored(node, "operators are not fused")

    return rewrite(roots, place)


def filter_keys_early(node: Node) -> Node | None:
    """A filter that reads only key fields drops whole groups, so it can run before the shuffle."""
    match node:
        case Map(operator=Filter(call=call) as original, inputs=(Keyed() as group,)):
            keys = group.operator.keys
            if not call.on or node.sides or not {*call.on} <= {*keys[0]}:
                return None
            inputs = []
            for shuffle, key in zip(group.inputs, keys, strict=True):
                on = _renamed(call.on, keys[0], key)
                copy = EarlyFilter(original.site, call._replace(on=on))
                early = mapped(shuffle.inputs[0], copy, shuffle.schema)
                inputs.append(replace(shuffle, inputs=(filter_keys_early(early) or early,)))
            return replace(node, inputs=(replace(group, inputs=tuple(inputs)),))
    return None


def top_needs_no_sort(node: Node) -> Node | None:
    """The first k rows of a total order are found without sorting the rest."""
    match node:
        case Keyed(operator=Sort(order=[_, *_]), inputs=(Shuffle(inputs=(below,)) as shuffle,)):
            if is_total_sort(below):
                return replace(node, inputs=(replace(shuffle, inputs=below.inputs[0].inputs),))
    return None


def is_total_sort(node: Node) -> bool:
    return (
        isinstance(node, Keyed) and isinstance(node.operator, Sort) and node.operator.most is None
    )


def replicate_small_side(node: Node, small: int) -> Node | None:
    """A side that is known to fit in memory goes to every task, and the other is not shuffled."""
    match node:
        case Keyed(operator=Join(is_free=True, how="inner" | "left" | "semi" | "anti") as join):
            sources = [shuffle.inputs[0] for shuffle in node.inputs]
            sizes = {1: _size(sources[1])}
            if join.how == "inner":  # with the right side's size unknown, the left must be tiny
                sizes[0] = _size(sources[0]) * (_TINY if sizes[1] == float("inf") else 1)
            side = min(sizes, key=sizes.__getitem__)
            if sizes[side] + _replicated_below(sources[1 - side]) <= small:
                lookup = Lookup(join.site, join, side)
                return mapped(sources[1 - side], lookup, node.schema, sources[side])
    return None


def _replicated_below(node: Node) -> float:
    """What the planner has already given the same tasks to hold."""
    total = 0.0
    for each in walk([node], lambda below: isinstance(below, (Store, Shuffle))):
        match each:
            case Map(operator=Lookup(join=Join(is_free=True))):
                total += _size(each.sides[0])
    return total


def _size(node: Node) -> float:
    while isinstance(node, Store) or (
        isinstance(node, Map) and isinstance(node.operator, (Select, Filter, Sample))
    ):
        node = node.inputs[0]
    match node:
        case Read():
            size = node.source.size()
            return float("inf") if size is None else size
        case Union():
            return sum(map(_size, node.inputs))
        case Keyed(operator=Sort(keys=((),), most=int(most))):
            return most * _ROW_BYTES
    return float("inf")


def keep_partial(node: Node) -> Node | None:
    """A sum of counts or sums is the same if those are partial, so they need no shuffle."""
    match node:
        case Keyed(operator=Aggregation() as outer, inputs=(shuffle,)):
            if all(type(each) is Sum for each in outer.aggregates.values()):
                summed = {each.field or "" for each in outer.aggregates.values()}
                if partial := _left_partial(shuffle.inputs[0], summed, {*outer.keys[0]}):
                    return replace(node, inputs=(replace(shuffle, inputs=(partial,)),))
    return None


def _left_partial(node: Node, summed: set[str], looked_at: set[str]) -> Node | None:
    """The node with its aggregate partial, if only the ``summed`` fields show the difference."""
    match node:
        case Keyed(operator=Aggregation(keys=(key,), aggregates=aggregates) as inner):
            adds_up = all(isinstance(aggregates.get(name), Sum) for name in summed)
            if key and adds_up and looked_at <= {*key}:
                return mapped(node.inputs[0].inputs[0], Partial(inner.site, inner), node.schema)
        case Map(operator=Select() | Lookup() as operator):
            looked_at = {origin for name in looked_at if (origin := operator.origin(name))}
            if isinstance(operator, Lookup):
                looked_at.update(operator.join.keys[1 - operator.side])
            origins = {operator.origin(name) or "" for name in summed}
            if below := _left_partial(node.inputs[0], origins, looked_at):
                return replace(node, inputs=(below,))
    return None


def share_shuffles(node: Node) -> Node | None:
    """Rows that are partitioned by some of a key's fields are partitioned by the key.

    So of two shuffles in a row, where one's key contains the other's, the narrower serves both.
    """
    if not isinstance(node, Keyed):
        return None
    inputs, keys = list(node.inputs), node.operator.keys
    for number, key in enumerate(keys):
        shuffle = inputs[number]
        assert isinstance(shuffle, Shuffle)
        present = _partitioning(shuffle.inputs[0])
        if present is None or shuffle.key == (RANGE,):
            continue
        known = tuple(name for name in present if name)
        common = known if {*known} <= {*shuffle.key} else shuffle.key
        if not common and (present or shuffle.key):
            continue  # that would put every row in one partition
        sources = [*inputs[:number], shuffle.inputs[0], *inputs[number + 1 :]]
        wanted = [_renamed(common, key, other) for other in keys]
        shared = [each for each in map(_partitioned, sources, wanted) if each]
        if len(shared) == len(inputs):
            inputs = shared
    return replace(node, inputs=tuple(inputs))


def _partitioning(node: Node) -> Fields | None:
    """The fields that the shuffle below went by, with "" for each that is not in the rows now."""
    match node:
        case Shuffle():
            return None if node.key == (RANGE,) else node.key
        case Keyed():
            return _partitioning(node.inputs[0])
        case Map() if (below := _partitioning(node.inputs[0])) is not None:
            names = {node.operator.origin(name): name for name in node.schema}
            if any(names):  # otherwise it may need to see a task's rows all at once
                return tuple(names.get(name, "") for name in below)
    return None


def _partitioned(node: Node, fields: Fields) -> Node | None:
    """The same rows, partitioned by the fields, if narrowing the shuffles below can do that."""
    match node:
        case Shuffle() if SALT in node.key and SALT not in fields:
            return None  # a skewed join's hot keys would come together again
        case Shuffle() if {*fields} <= {*node.key}:
            return replace(node, key=fields)
        case Keyed() if {*fields} <= {*node.operator.keys[0]}:
            wanted = [_renamed(fields, node.operator.keys[0], key) for key in node.operator.keys]
        case Map():
            wanted = [tuple(node.operator.origin(name) or "" for name in fields)]
            if not all(wanted[0]):
                return None
        case _:
            return None
    inputs = tuple(each for each in map(_partitioned, node.inputs, wanted) if each)
    return replace(node, inputs=inputs) if len(inputs) == len(wanted) else None


def _renamed(fields: Fields, key: Fields, other: Fields) -> Fields:
    return tuple(other[key.index(name)] for name in fields)


def aggregate_early(node: Node) -> Node | None:
    """Each task shrinks its own rows first, and the shuffle carries what is left."""
    match node:
        case Keyed(inputs=(Shuffle() as shuffle,)) if parts := node.operator.split():
            before = mapped(shuffle.inputs[0], parts[0], node.schema)
            return replace(node, operator=parts[1], inputs=(shuffled(before, shuffle.key),))
    return None


def tally_results(node: Node) -> Node | None:
    """A lone sum or count by key starts inside the loop that calls the function before it."""
    match node:
        case Map(
            operator=Partial(whole=whole), inputs=(Map(operator=Transform() as made) as below,)
        ):
            (key,), aggregates = whole.keys, list(whole.aggregates.values())
            if key and len(aggregates) == 1:
                (only,) = aggregates
                if type(only) is (Sum if only.field else Count):
                    tally = Tally(made.site, made.call, made.results, key, only.field)
                    schema = {name: below.schema[name] for name in key} | {AMOUNT: object}
                    rest = replace(whole, aggregates=dict.fromkeys(whole.aggregates, Sum(AMOUNT)))
                    amounts = replace(below, operator=tally, schema=schema)
                    return mapped(amounts, Partial(rest.site, rest), node.schema)
    return None


def sort_by_ranges(node: Node, ranges: int) -> Node | None:
    """No choice, but how a total order is made: a sample of the rows bounds each partition."""
    match node:
        case Keyed(operator=Sort(most=None, order=(first, *_), site=site)):
            rows = node.inputs[0].inputs[0]
            if not isinstance(rows, (Read, Store)):
                rows = stored(rows, "it is sampled, and then sorted")
            sample = mapped(rows, SampleValues(site, first.field), {"value": object, "rows": int})
            numbered = mapped(rows, AssignRange(site, first, ranges), rows.schema, sample)
            return replace(node, inputs=(shuffled(numbered, (RANGE,)),))
    return None
