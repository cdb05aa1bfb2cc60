"""What ``group_by`` and ``cogroup`` give."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from mrlite.flow import groups
from mrlite.flow.joins import selected
from mrlite.flow.schema import (
    Declared,
    Names,
    check_keys,
    combined,
    common_type,
    declared,
    here,
    known,
    refuse,
)
from mrlite.flow.sides import Using
from mrlite.plan.nodes import Node, keyed
from mrlite.plan.operators.aggregates import Aggregate
from mrlite.plan.operators.base import Site
from mrlite.plan.operators.batches import Fields
from mrlite.plan.operators.calls import Results
from mrlite.plan.operators.groups import CoGroup
from mrlite.plan.operators.sorting import Order

if TYPE_CHECKING:
    from mrlite.flow.dataset import Dataset


class Grouped:
    """The rows of each key, from one dataset or several. None is a key like any other."""

    def __init__(self, datasets: Sequence["Dataset"], keys: Sequence[Fields]) -> None:
        self._datasets, self._keys = datasets, tuple(keys)

    def aggregate(self, /, **aggregates: Aggregate) -> "Dataset":
        """A row for each key: its fields, then these. Tasks aggregate before the shuffle."""
        site = here("aggregate")
        source = self._only(site)
        return source._with(groups.aggregated(site, source._node, self._keys[0], aggregates))

    def top(self, k: int, by: str | Order | Sequence[str | Order]) -> "Dataset":
        """Each key's k rows that are largest by these fields."""
        site = here("top")
        source = self._only(site)
        names = [by] if isinstance(by, (str, Order)) else by
        order = [
            Order(n.field, not n.descending) if isinstance(n, Order) else Order(n, descending=True)
            for n in names
        ]
        return source._with(groups.ordered(site, source._node, self._keys[0], order, k))

    def apply(
        self,
        function: Callable[..., Any],
        fields: Declared,
        *,
        values: str | None = None,
        using: Using = (),
    ) -> "Dataset":
        """Calls ``function(key, rows, ...)``, with a sequence of rows for each dataset.

        It gives any number of results, as for ``flat_map``, and each follows the key's fields.
        A sequence can be read again, and spills if it is large. Every row is shuffled.
        With ``values``, the sequences hold only that field's values, which is quicker.
        """
        site, first = here("apply"), self._datasets[0]
        nodes = [each._node for each in self._datasets]
        if values is not None:
            nodes = [_narrowed(site, *each, values) for each in zip(nodes, self._keys, strict=True)]
        call, side_nodes = first._call(site, function, None, using)
        made = declared(site, fields)
        key = [
            (names[0], common_type(n.schema[name] for n, name in zip(nodes, names, strict=True)))
            for names in zip(*self._keys, strict=True)
        ]
        results = Results(tuple(made), isinstance(fields, str), many=True)
        operator = CoGroup(site, self._keys, call, results, values)
        return first._with(
            keyed(nodes, operator, combined(site, [*key, *made.items()]), *side_nodes)
        )

    def _only(self, site: Site) -> "Dataset":
        if len(self._datasets) > 1:
            raise refuse(site, "a cogroup takes apply(); aggregate each dataset, then join them")
        return self._datasets[0]


def _narrowed(site: Site, node: Node, key: Fields, field: str) -> Node:
    if not isinstance(field, str):
        raise refuse(site, f"values= takes one field's name, not {field!r}")
    return selected(site, node, {name: name for name in (*key, *known(site, field, node.schema))})


def cogroup(*sources: "Dataset | Grouped", on: Names | None = None) -> Grouped:
    """Groups datasets by the same key. Where its names differ, pass ``dataset.group_by(...)``."""
    site = here("cogroup")
    if not sources or (on is None and not all(isinstance(each, Grouped) for each in sources)):
        raise refuse(site, "give datasets, and the key's fields as on=")
    grouped = [
        each
        if isinstance(each, Grouped)
        else Grouped([each], [known(site, on or (), each._node.schema)])
        for each in sources
    ]
    datasets = [dataset for each in grouped for dataset in each._datasets]
    keys = [key for each in grouped for key in each._keys]
    check_keys(site, keys, [datasets[0]._ours(site, each).schema for each in datasets])
    return Grouped(datasets, keys)
