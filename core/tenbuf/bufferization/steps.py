"""The stages of the pipeline, and how the steps within a stage are ordered."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum, auto
from importlib import import_module
from itertools import pairwise
from typing import Final

from tenbuf.bufferization.run import Run
from tenbuf.errors import PluginError
from tenbuf.ir.graphs import components

UNCHANGED: Final = object()


class Phase(IntEnum):
    """The stages, in the order in which they run. `tenbuf plugins --steps` lists their steps."""

    NORMALIZE = auto()  # the program as it was written
    EXPAND = auto()  # ops that have no buffer form become ops that have one
    SIMPLIFY = auto()  # false dependences between tensors are removed
    PREPARE = auto()  # other rewrites of tensor programs
    PLACE = auto()  # ops get the destinations in which their results end up
    PRE_ANALYSIS = auto()  # what the analysis must know of the program's own memory, and of calls
    ANALYSIS = auto()  # decides which writes are in place
    POST_ANALYSIS = auto()  # reads `run.analysis` and writes dialect state; changes no op
    REWRITE = auto()  # tensors become buffers
    MEMORY = auto()  # buffers are freed and reused
    FINISH = auto()  # other rewrites of buffer programs
    CLEAN_UP = auto()  # rewrites after which buffers can no longer be followed


class Step:
    """A named part of the pipeline. `before` and `after` name one step or several, which need not be loaded.

    `run` may return `UNCHANGED` if it touched no op, which spares the next step a walk of the module.
    Given as "module:function", it is imported only once the step runs.
    """

    def __init__(
        self,
        name: str,
        phase: Phase,
        run: Callable[[Run], object] | str,
        summary: str = "",
        *,
        before: str | Sequence[str] = (),
        after: str | Sequence[str] = (),
        optional: bool = False,  # it only saves memory or time, so `optimize=False` skips it
        when: Callable[[Run], object] | None = None,  # the step is skipped unless this is true
    ) -> None:
        self.name, self.phase, self.run, self.summary = name, phase, run, summary
        self.before, self.after, self.optional, self.when = _names(before), _names(after), optional, when
        if not isinstance(phase, Phase):
            raise PluginError(f"the step '{name}' needs a Phase, not {phase!r}")
        for text in (summary, *self.before, *self.after):
            if not isinstance(text, str):
                raise PluginError(
                    f"the step '{name}' has {text!r:.80} where text belongs; "
                    "order it by the names of steps, with `before` and `after`"
                )

    def apply(self, run: Run) -> object:
        """Run the step, unless it is to be skipped."""
        if (self.optional and not run.options.optimize) or (self.when and not self.when(run)):
            return UNCHANGED
        if not isinstance(self.run, str):
            return self.run(run)
        module, _, name = self.run.partition(":")
        return getattr(import_module(module), name)(run)


def dialect_in_use(dialect: str) -> Callable[[Run], bool]:
    """A `when` for the steps of a dialect that loads on demand: it has, so a program may hold it."""
    return lambda run: run.context.has_loaded(dialect)


def op_in_use(name: str) -> Callable[[Run], bool]:
    """A `when` for a step that has work only if the program holds such an op."""
    return lambda run: bool(run.ops(lambda kind: kind.name == name))


def order_steps(built_in: list[Sequence[Step]], others: list[Sequence[Step]]) -> list[Step]:
    """All steps in the order in which they run, given those of each plugin.

    The order within each plugin is settled first, then that of the built-in steps. So no other plugin can
    change either.
    """

    def own_order(steps: Sequence[Step]) -> list[Step]:
        return _merge([[step] for step in steps]) if len(steps) > 1 else list(steps)

    return _merge([_merge([own_order(steps) for steps in built_in]), *map(own_order, others)])


def _merge(chains: list[list[Step]]) -> list[Step]:
    """The steps by stage and then as given, but each preceded by those that must run before it.

    Within a stage, the steps of each chain keep their order.
    """
    steps = {step.name: step for chain in chains for step in chain}
    edges = [(a.name, b.name) for chain in chains for a, b in pairwise(chain) if a.phase is b.phase]
    for name, step in steps.items():
        edges += [(name, other) for other in step.before if other in steps]
        edges += [(other, name) for other in step.after if other in steps]
    default = sorted(steps, key=lambda name: steps[name].phase)
    predecessors: dict[str, list[str]] = {name: [] for name in default}
    turns = {name: turn for turn, name in enumerate(default)}
    for first, second in sorted(edges, key=lambda edge: turns[edge[0]]):
        if first == second:
            raise PluginError(f"the step '{first}' cannot run before itself")
        if steps[first].phase > steps[second].phase:
            raise PluginError(
                f"the step '{first}' cannot run before '{second}', "
                f"since {steps[first].phase.name} comes after {steps[second].phase.name}"
            )
        predecessors[second].append(first)
    ordered = []
    for group in components(default, predecessors.__getitem__):
        if len(group) > 1:
            circle = ", ".join(f"'{name}'" for name in default if name in group)
            raise PluginError(f"`before` and `after` put the steps {circle} in a circle")
        ordered.append(steps[group[0]])
    return ordered


def _names(given: str | Sequence[str]) -> Sequence[str]:
    return given if isinstance(given, list | tuple) else [given]  # type: ignore[list-item]
