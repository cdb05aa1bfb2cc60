"""Planning graphs and running them on one Run, whose results outlive each plan."""

import os
import pickle
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

from mrlite import events
from mrlite.errors import UsageError
from mrlite.flow.captures import Captures
from mrlite.flow.groups import sorted_again
from mrlite.flow.partitions import partition_count
from mrlite.flow.schema import here
from mrlite.flow.sinks import TYPES_GROUP
from mrlite.plan import rules, stored
from mrlite.plan.cut import Recipe, cut
from mrlite.plan.explain import Explanation
from mrlite.plan.nodes import Keyed, Map, Node, Read, Store, rewrite, walk
from mrlite.plan.program import StagePrograms
from mrlite.plan.stored import Stored
from mrlite.runners import shipping
from mrlite.runners.options import RunOptions
from mrlite.runners.run import Run


class FlowProgram(StagePrograms):
    scripts: Collection[str] = ()  # the files in which the flow was built

    _pickled = b""

    def dumps(self) -> bytes:
        if not self._pickled:
            self._pickled = pickle.dumps(shipping.ByValue(self, "one of the flow's functions"), 4)
        return self._pickled

    def source_files(self) -> Mapping[str, str]:
        # A notebook has no file, but its modules are among its globals.
        main = vars(sys.modules["__main__"])
        things = () if "__file__" in main else main.values()
        names = [
            thing.__name__ if isinstance(thing, type(sys)) else getattr(thing, "__module__", None)
            for thing in things
        ]
        for name, module in list(sys.modules.items()):
            if getattr(module, "__dict__", {}).get("__file__", "") in self.scripts:
                names.append(name)
        return shipping.neighbours(self.scripts, [name for name in names if isinstance(name, str)])


class Executor:
    def __init__(
        self, options: RunOptions, listener: events.Listener, planner_rules: Collection[str]
    ) -> None:
        self.options = options
        self.counters: dict[str, events.Counters] = {}  # of the latest plan's stages, by output
        self._listener = listener
        self.captures = Captures(listener)
        self._rules = planner_rules
        script = os.path.splitext(os.path.basename(sys.argv[0]))[0].lstrip("-")
        self.run = Run(options, self._hear, label=script or "flow")
        self._numbers = count()
        self._sizes: dict[str, int] = {}  # the bytes of each result that is held
        self._kept: set[str] = set()
        self._outputs: list[str] = []  # of the latest plan's stages
        self._written = {"map": 0, "reduce": 0}
        self._stage_sizes: dict[str, int] = {}
        self.has_failed = self.is_closed = False
        self.instead_of_running: Callable[[Explanation], None] | None = None

    def new_name(self, kind: str) -> str:
        """Unlike any other session's, since inline sessions share one cache of batches."""
        return f"{kind}-{id(self):x}-{next(self._numbers)}"

    def holds(self, name: str | None) -> bool:
        return name in self._sizes

    def plan(self, roots: Mapping[str, Node], whys: Sequence[str]) -> list[Recipe]:
        def is_filled(node: Node) -> bool:
            return isinstance(node, Store) and self.holds(node.name)

        def read_back(node: Node, _: Node) -> Node | None:
            if isinstance(node, Store) and node.name and is_filled(node):
                return self.reader(node.name, node, is_cached=True)
            return None

        nodes = list(roots.values())
        if self.options.runner == "hadoop":
            nodes = sorted_again(nodes)
        nodes = rewrite(nodes, read_back, is_filled)
        for node in walk(nodes):
            match node:
                case Read(source=Stored(path=None, name=name)) if not self.holds(name):
                    raise UsageError("a dataset of an earlier round is gone; collect() it in time")
        partitions = partition_count(self.options, nodes)
        # As Python objects, rows take about twenty times the bytes of their file.
        nodes = rules.plan(nodes, self._rules, self.options.task_memory // 64, partitions)
        recipes = cut(dict(zip(roots, nodes, strict=True)), whys, self.new_name("rows"))
        # A shuffle that is kept must meet the same partitions in every later plan.
        steady = partition_count(self.options, ())
        return [
            each._replace(
                partitions=steady if any(s.keep for s in each.stage.inputs) else partitions
            )
            for each in recipes
        ]

    def reader(self, name: str, like: Node, *, is_cached: bool = False) -> Read:
        source = Stored(name, is_cached, self._sizes[name] or None)
        return Read((), like.schema, source, is_cheap=True)

    def execute(
        self,
        roots: Mapping[str, Node],
        whys: Sequence[str],
        outputs: Mapping[str, str],
        extras: Callable[[str], Mapping[str, bytes]] | None = None,
    ) -> None:
        """Leaves each root under its name, and fills the caches on the way."""
        if self.is_closed:
            raise UsageError("the session is closed; run actions inside its `with` block")
        recipes = self.plan(roots, whys)
        if self.instead_of_running:
            self.instead_of_running(Explanation(recipes))
        stages = [recipe.stage for recipe in recipes]
        nodes = list(walk(roots.values(), lambda n: isinstance(n, Store) and self.holds(n.name)))
        self.captures.check(nodes)
        wanted = {*roots, *(node.name for node in nodes if isinstance(node, Store) and node.name)}
        program = FlowProgram(recipes, {*self._sizes, *wanted})
        files = {node.operator.site.file for node in nodes if isinstance(node, (Map, Keyed))}
        files.add(here("action").file)
        program.scripts = sorted(map(os.path.abspath, filter(_is_users_file, files)))
        if self.options.runner != "inline":
            program.dumps()  # before any fork, so that workers and driver know a class as one
        self._outputs = [stage.output for stage in stages]
        self._kept.update(side.keep for stage in stages for side in stage.inputs if side.keep)
        self.counters, self._stage_sizes, self.has_failed = {}, {}, True
        try:
            self.run.execute(program, stages, outputs, protected=program.scripts, extras=extras)
            self.has_failed = False
        finally:
            self.run.counters.clear()
            for name in self._outputs:
                if name in wanted and name not in outputs and not self.has_failed:
                    self._sizes[name] = self._stage_sizes[name]
                else:
                    self.release(name)

    @contextmanager
    def result(self, node: Node, why: str) -> Iterator[str]:
        """The name of the node's rows, which are held for the block."""
        match node:
            case Store(name=str(name)) | Read(source=Stored(path=None, name=name)):
                if not self.holds(name) or self.is_closed:
                    self.execute({name: node}, [why], {})
                yield name
                return
        name = self.new_name("result")
        self.execute({name: node}, [why], {})
        try:
            yield name
        finally:
            self.release(name)

    def release(self, name: str) -> None:
        if self.is_closed:
            return
        self._sizes.pop(name, None)
        self.run.release(name)
        for kept in [kept for kept in self._kept if kept.startswith(f"{name} ")]:
            self._kept.remove(kept)
            self.run.engine.forget(kept)

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            stored.forget_all_but(())
            options = self.options
            self.run.close(options.cleanup_on_failure if self.has_failed else options.cleanup)

    def _hear(self, event: events.Event) -> None:
        if isinstance(event, events.StageStarted):
            self._written = {"map": 0, "reduce": 0}
        elif isinstance(event, events.PhaseStarted) and event.phase == "reduce":
            self._written["map"] = 0
        elif isinstance(event, events.TaskFinished):
            self._written[event.phase] += event.stats.bytes_out
        elif isinstance(event, events.StageFinished):
            name = self._outputs[event.number]
            self.counters[name] = event.counters
            self._stage_sizes[name] = self._written["reduce"] or self._written["map"]
        if isinstance(event, (events.TaskFinished, events.StageFinished)):
            shown = {group: some for group, some in event.counters.items() if group != TYPES_GROUP}
            event = event._replace(counters=shown)
        self._listener(event)


def _is_users_file(path: str) -> bool:
    """An installed library's neighbours are all that is installed, and must not be shipped."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    is_standard = path.startswith(os.path.dirname(os.__file__) + os.sep)
    return os.path.isfile(path) and not (is_installed or is_standard)
