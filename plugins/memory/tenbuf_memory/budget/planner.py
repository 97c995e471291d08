"""Chooses the loops over slices that bring a graph's peak within a limit at the least cost.

It is a shortest path through the block's ops. An edge is one op as it stands, if that fits, or a stretch of
ops in a loop, whose body may in turn hold loops.
"""

from __future__ import annotations

from math import isqrt
from typing import Final, NamedTuple, final

from tenbuf_memory.budget.graph import Graph, Node
from tenbuf_memory.budget.groups import Group
from tenbuf_memory.budget.survey import MAX_LENGTH, NO_LOOP, SAMPLED, Estimates, Stretch, Survey

MAX_DEPTH: Final = 2  # loops within one another
MAX_NESTED: Final = 2  # stretches with one end and one axis whose bodies are searched for loops
PRECISION: Final = 50  # The least peak is found to within this part of it.


@final
class Cost:
    """Compared by its work, then its loops, then their slices."""

    def __init__(self, work: int = 0, loops: int = 0, slices: int = 0) -> None:
        self.work, self.loops, self.slices = work, loops, slices

    def plus(self, other: Cost, times: int = 1) -> Cost:
        return Cost(self.work + other.work * times, self.loops + other.loops, self.slices + other.slices)

    def is_below(self, other: Cost) -> bool:
        if self.work != other.work:
            return self.work < other.work
        return self.loops < other.loops if self.loops != other.loops else self.slices < other.slices

    def may_be_beaten(self, work: int, loops: int) -> bool:
        """Whether that much is less, whatever the slices."""
        return work < self.work or (work == self.work and loops < self.loops)


class Choice(NamedTuple):
    """The nodes from `start` to `end` in one loop; or with a `size` of 0, one node that has blocks.

    `room` is what the loop's body, or those blocks, may hold.
    """

    start: int
    end: int
    axis: int
    size: int
    room: int


class Plan:
    """For the nodes up to some position: the last choice, and the plan ahead of that."""

    def __init__(self, cost: Cost, peak: int, choice: Choice | None, earlier: Plan | None) -> None:
        self.cost, self.peak, self.choice, self.earlier = cost, peak, choice, earlier

    def then(self, cost: Cost, peak: int, choice: Choice) -> Plan:
        return Plan(self.cost.plus(cost), max(self.peak, peak), choice, self)

    def choices(self) -> list[Choice]:
        """The last first."""
        found: list[Choice] = []
        plan: Plan | None = self
        while plan is not None:
            found += [plan.choice] if plan.choice else []
            plan = plan.earlier
        return found


@final
class _Loop:
    """A candidate for the last loop of a plan. `ahead` bytes are held at its start; its body has `room`."""

    def __init__(self, before: Plan, ahead: int, group: Group, stretch: Stretch, end: int, room: int) -> None:
        self.before, self.ahead, self.group, self.stretch, self.end, self.room = (
            before,
            ahead,
            group,
            stretch,
            end,
            room,
        )

    def choice(self) -> Choice:
        return Choice(
            self.end - self.stretch.length, self.end, self.stretch.axis, self.group.slicing.size, self.room
        )

    def slack(self) -> int:
        return self.room * 1024 // (self.group.largest + 1)


def _most_promising(stretches: list[list[_Loop]]) -> list[list[_Loop]]:
    """For each axis, those whose smallest slices come the nearest to fitting."""
    by_axis: dict[int, list[list[_Loop]]] = {}
    for loops in sorted([each for each in stretches if each], key=lambda each: -each[-1].slack()):
        by_axis.setdefault(loops[0].stretch.axis, []).append(loops)
    return [loops for ranked in by_axis.values() for loops in ranked[:MAX_NESTED]]


class Planner:
    """None of its plans adds more work than `allowance`."""

    def __init__(self, allowance: int) -> None:
        self.allowance = allowance
        self._surveys: dict[Graph, Survey] = {}
        self._plans: dict[Graph, list[tuple[int, Plan]]] = {}  # each with the most room that it is for
        self._too_little: dict[Graph, int] = {}  # the most room that is known to have no plan
        self._estimates = Estimates(allowance)

    def survey(self, graph: Graph) -> Survey:
        if graph not in self._surveys:
            self._surveys[graph] = Survey(graph, self._estimates, lambda inner: self.survey(inner).peak)
        return self._surveys[graph]

    def forget(self, graph: Graph) -> None:
        """Drop what is known of a graph that is no longer needed."""
        self._surveys.pop(graph, None)
        self._plans.pop(graph, None)
        self._too_little.pop(graph, None)

    def fit(self, graph: Graph, room: int, depth: int = 0) -> Plan | None:
        """The cheapest plan that holds at most `room` bytes. `depth` counts our loops around the graph."""
        survey = self.survey(graph)
        if survey.peak <= room:
            return Plan(Cost(), survey.peak, None, None)
        if depth >= MAX_DEPTH:
            return None
        for most, known in self._plans.get(graph, []):
            if known.peak <= room <= most:
                return known
        if room <= self._too_little.get(graph, -1):
            return None
        plan = self._search(survey, room, depth)
        if plan is None:
            self._too_little[graph] = room
        else:
            self._plans.setdefault(graph, []).append((room, plan))
        return plan

    def fit_all(self, graphs: list[Graph], room: int, depth: int = 0) -> Plan | None:
        """The cost and the peak of graphs that run one after another."""
        cost, peak = Cost(), 0
        for graph in graphs:
            plan = self.fit(graph, room, depth)
            if plan is None:
                return None
            cost, peak = cost.plus(plan.cost), max(peak, plan.peak)
        return Plan(cost, peak, None, None)

    def least(self, graphs: list[Graph], allowance: int, low: int = 0, high: int = 0, depth: int = 0) -> int:
        """The least room above `low` whose plans add at most `allowance` work. `high` is enough, if given."""
        high = high or max([self.survey(graph).peak for graph in graphs], default=0)
        peak = high
        while peak - low > peak // PRECISION + 1:
            room = max(isqrt(low * peak), peak // 2, low + 1)
            plan = self.fit_all(graphs, room, depth)
            if plan is not None and plan.cost.work <= allowance:
                high, peak = room, plan.peak
            else:
                low = room
        return high

    def _search(self, survey: Survey, room: int, depth: int) -> Plan | None:
        nodes = survey.graph.nodes
        best: list[Plan | None] = [Plan(Cost(), 0, None, None)]
        last_over = last_reached = -1
        for node in nodes:
            end, need, before = node.position + 1, survey.needs[node.position], best[-1]
            plan: Plan | None = None
            if need > room:
                last_over = node.position
            if before is not None:
                last_reached = node.position
                if need <= room:
                    plan = before if need <= before.peak else Plan(before.cost, need, None, before)
                elif node.inner and survey.heap.during[node.position] <= room:
                    plan = self._within(survey, node, before, room, depth)
            if end - last_reached > MAX_LENGTH:
                return None
            if last_over >= max(0, end - MAX_LENGTH) and node.indexing is not None:
                plan = self._best_loop(survey, end, last_over, best, plan, room, depth)
            best.append(plan)
        return best[-1]

    def _within(self, survey: Survey, node: Node, before: Plan, room: int, depth: int) -> Plan | None:
        around = survey.around(node)
        inner = self.fit_all(node.inner, room - around, depth)
        if inner is None:
            return None
        choice = Choice(node.position, node.position + 1, 0, 0, room - around)
        peak = max(around + inner.peak, survey.heap.during[node.position])
        return before.then(Cost().plus(inner.cost, node.trips), peak, choice)

    def _best_loop(
        self,
        survey: Survey,
        end: int,
        last_over: int,
        best: list[Plan | None],
        plan: Plan | None,
        room: int,
        depth: int,
    ) -> Plan | None:
        """The best of `plan` and those whose last loop ends at `end`. The most promising go first."""
        if survey.heap.ahead[end] > room:
            return plan
        hopes: list[tuple[int, int, int, int, int, Stretch]] = []
        for stretch, extra in survey.stretches(end):
            before = best[end - stretch.length]
            if before is not None and end - stretch.length <= last_over:
                work, count = before.cost.work + extra, before.cost.loops + 1
                if work <= self.allowance and (plan is None or plan.cost.may_be_beaten(work, count)):
                    hopes.append((work, count, before.cost.slices, stretch.length, stretch.axis, stretch))
        hopes.sort()
        too_large: list[list[_Loop]] = []
        for work, count, _, length, _, stretch in hopes:
            before = best[end - length]
            if before is None or (plan is not None and not plan.cost.may_be_beaten(work, count)):
                break
            too_large.append([])
            if (
                found := self._largest_slices(survey, stretch, end, before, plan, room, too_large[-1])
            ) is not None:
                plan = self._cheaper(plan, found)
        if plan is None and depth + 1 < MAX_DEPTH:
            # The smallest slices are the likeliest to fit, and the largest that do recompute the least.
            for loops in _most_promising(too_large):
                at = len(loops) - 1
                while at >= 0 and (found := self._with_loop(loops[at], depth + 1)) is not None:
                    plan, at = self._cheaper(plan, found), at // 2 if at else -1
        return plan

    def _cheaper(self, old: Plan | None, new: Plan) -> Plan | None:
        is_better = new.cost.work <= self.allowance and (old is None or new.cost.is_below(old.cost))
        return new if is_better else old

    def _largest_slices(
        self,
        survey: Survey,
        stretch: Stretch,
        end: int,
        before: Plan,
        rival: Plan | None,
        room: int,
        too_large: list[_Loop],
    ) -> Plan | None:
        """The plan with the largest slices of the stretch that fit as they are, if it may beat `rival`.

        `too_large` gains the loops that leave their body some room, but not enough.
        """
        ahead, misses = survey.heap.ahead[end - stretch.length], 0
        for size in stretch.sizes:
            extra = survey.extra(stretch, end, size)
            least = before.cost.plus(Cost(extra, 1, 2))
            may_win = (
                extra != NO_LOOP
                and least.work <= self.allowance
                and (rival is None or least.is_below(rival.cost))
            )
            group = survey.like_group(stretch, end, size) if may_win else None
            if group is not None and ahead + max(group.held + 1, group.prelude) <= room:
                misses, loop = 0, _Loop(before, ahead, group, stretch, end, room - ahead - group.held)
                if group.largest <= loop.room and (found := self._with_loop(loop, MAX_DEPTH)) is not None:
                    return found
                too_large.append(loop)
            elif (misses := misses + 1) == SAMPLED:
                break
        return None

    def _with_loop(self, loop: _Loop, depth: int) -> Plan | None:
        group = loop.group
        if (body := self.fit(group.body(), loop.room, depth)) is None:
            return None
        peak, count = loop.ahead + max(group.prelude, group.held + body.peak), group.slicing.trips()
        return loop.before.then(Cost(group.extra, 1, count).plus(body.cost, count), peak, loop.choice())
