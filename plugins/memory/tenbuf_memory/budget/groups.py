"""Which ops of a stretch of a block run in a loop over slices, and which stay ahead of it."""

from __future__ import annotations

from typing import Final

from tenbuf_memory.budget.boxes import Box, Range, contains, is_dynamic, shape_of, volume
from tenbuf_memory.budget.graph import NO_SLOT, VIEW, Graph, Node, Tensor
from tenbuf_memory.budget.heap import Heap
from tenbuf_memory.budget.indexing import FOREVER, Indexing, Tile, slice_of
from tenbuf_memory.budget.iteration import Instance, Iteration, Output, Slicing

MAX_FOLLOWED: Final = 24  # ops through which an output's axis is followed back to a sliced tensor
# Work along each later axis weighs this part more, since its slices are less contiguous.
OUTER_FIRST: Final = 64
SMALL: Final = 8  # An invariant of under this part of a usual result is kept rather than recomputed.


class Sweep:
    """Goes backward from the op ahead of `end`, whose domain is cut along `axis`, in a middle iteration.

    It stops where the loop would add more work than `allowance`, or than `growth` percent of its ops' own.
    """

    def __init__(self, graph: Graph, end: int, axis: int, size: int, allowance: int, growth: int) -> None:
        last = graph.nodes[end - 1]
        assert last.indexing is not None
        self.graph, self.end, self.start = graph, end, end
        self.axis, self.allowance, self.growth = axis, allowance, growth
        self.slicing = Slicing(last.indexing.domain[axis], size)
        self.is_dynamic = is_dynamic(self.slicing.axis)
        self.probe = Iteration(self.slicing, 0 if self.is_dynamic else (self.slicing.trips() - 1) // 2)
        self.members: list[Node] = []  # the ops that run in the loop, the last first
        self.hoisted: list[Node] = []  # the others of the stretch, which stay ahead of it
        self.outputs: dict[Node, Output] = {last: Output(last, last.indexing, axis, size)}
        self.used_inside: set[Tensor] = set()
        self.extra: dict[int, int] = {}  # the work that the loop adds, for each start
        self._used_ahead: set[Tensor] = set()  # needed whole before the loop, so not made in it
        self._largest = 0  # the bytes of the largest result that a member computes
        self._count = self.slicing.trips()
        self.repeated = 0  # the work that each iteration does alike
        self._work = self._sliced = self._extra = 0
        self._is_stuck = False

    def reaches(self, start: int) -> bool:
        """Whether a loop can hold the ops from `start` on."""
        while self.start > start and not self._is_stuck:
            self._is_stuck = not self._take(self.graph.nodes[self.start - 1])
            if not self._is_stuck:
                self.start -= 1
                self.extra[self.start] = self._extra + self._extra * self.axis // OUTER_FIRST
        return self.start <= start

    def _take(self, node: Node) -> bool:
        """Whether the stretch can grow by this op, which becomes a member or is hoisted."""
        if node.is_fence:
            return False
        indexing, used = node.indexing, node.used
        tiles = [] if indexing is None else self.probe.tiles_for(node, indexing)
        if indexing is None or not self._joins(node, indexing, tiles):
            self.hoisted.append(node)
            self._used_ahead.update(used)
            # The op that makes a large input would have to stay ahead too, and so on.
            sizes = [each.root.size for each in used if each.root.producer is not None]
            return node.position < self.end - 1 and max(sizes, default=0) * SMALL <= self._largest
        output = self.outputs.get(node)
        tiles = self.probe.add(node, indexing, tiles, output)
        if not tiles and used and not node.is_view:
            return False  # Only other iterations need it, at a cost that is not known.
        self.members.append(node)
        self.used_inside.update(used)
        if node.captured:
            self._used_ahead.update(node.captured)
        if output is not None and output.accumulates():
            self._used_ahead.update([each for each in _inits(node) if each is not None])
        if indexing.cost:
            self._largest = max(self._largest, node.results[0].size)
            self._count_work(indexing, tiles)
        is_affordable = self._extra <= min(self.allowance, (self._work + self.repeated) * self.growth // 100)
        return is_affordable and (not self.is_dynamic or self._scales(tiles))

    def _count_work(self, indexing: Indexing, tiles: list[Tile]) -> None:
        """The first and the last slice have a halo on one side only."""
        before = self._sliced
        for tile in tiles:
            if tile.moves:
                self._sliced += tile.points * indexing.cost
            else:
                self.repeated += tile.points * indexing.cost
        self._work += indexing.points * indexing.cost if self._sliced > before else 0
        count = self._count
        halos = max(0, self._sliced * self.slicing.axis.size // self.slicing.size - self._work)
        self._extra = self.repeated * (count - 1) + (halos if count == 2 else halos * (count - 1) // count)

    def _scales(self, tiles: list[Tile]) -> bool:
        """Whether a shorter last slice only shortens these tiles, each by a whole multiple."""
        boxes = [box for tile in tiles for box in (tile.domain, *tile.operands) if box is not None]
        steps = [each.step for box in boxes for each in box]
        return self.probe.lasting == FOREVER and not any(step % self.slicing.size for step in steps)

    def _joins(self, node: Node, indexing: Indexing, tiles: list[Tile]) -> bool:
        """Whether the op runs in the loop. If its results are used later, it is noted as an output."""
        outlives = False
        for result in node.results:
            outlives = outlives or result.last_use >= self.end
            if result in self._used_ahead:
                return False
        if node.deadline < self.end:
            return False
        if node.is_view or node in self.outputs:
            return True
        moving = [tile for tile in tiles if tile.moves]
        if not outlives:
            is_large = node.results[0].size * SMALL >= min(self._largest, self.graph.usual_size())
            return bool(moving) or not tiles or not node.used or is_large
        if len(moving) < len(tiles):
            return False
        cuts = self._cuts_of(moving[0].domain) if moving else self._cuts_like_inputs(node, indexing)
        for axis, step in cuts:
            if self._is_partition(indexing.domain[axis], step):
                self.outputs[node] = Output(node, indexing, axis, step)
                return True
        return False

    def _is_partition(self, axis: Range, step: int) -> bool:
        """Whether each iteration gets a share of an output's axis."""
        if self.is_dynamic or is_dynamic(axis):
            return axis.whole == self.slicing.axis.whole and step == self.slicing.size
        return step * (self.slicing.trips() - 1) < axis.size

    def _cuts_of(self, box: Box) -> list[tuple[int, int]]:
        return [(axis, each.step) for axis, each in enumerate(box) if each.step]

    def _cuts_like_inputs(self, node: Node, indexing: Indexing) -> list[tuple[int, int]]:
        """For an output that no op in the loop reads: the axes that lead back to one that is cut already."""
        axes = indexing.parallel.copy()
        if can_accumulate(node) and not any(each in self.used_inside for each in node.results):
            axes.append(indexing.reduction)
        steps = [(axis, self._step_behind(node, axis, indexing.domain[axis])) for axis in axes]
        return [(axis, step) for axis, step in steps if step]

    def _step_behind(self, node: Node, axis: int, length: Range) -> int:
        """The step by which the loop already cuts a tensor that this axis runs along, or 0."""
        pending = [(node, axis)] if length.size > 1 else []
        for each, along in pending:
            for slot, own, tied in each.indexing.ties() if each.indexing else []:
                operand = each.operands[slot] if tied == along else None
                if operand is None or operand.shape[own] != length:
                    continue
                for need in self.probe.needs.get(operand, []):
                    if need.box[own].step:
                        return need.box[own].step
                producer = operand.producer
                if producer is not None and producer.indexing is not None and len(pending) < MAX_FOLLOWED:
                    pending.append(
                        (producer, producer.indexing.axis_of(producer.results.index(operand), own))
                    )
        return 0


def can_accumulate(node: Node) -> bool:
    """Whether the op can run on one part of its outermost reduction after another."""
    return node.indexing is not None and node.indexing.reduction >= 0 and NO_SLOT not in node.role.updated


def _inits(node: Node) -> list[Tensor | None]:
    return [None if slot == NO_SLOT else node.operands[slot] for slot in node.role.updated]


class Group:
    """The ops from `start` to the sweep's end, as one loop."""

    def __init__(self, sweep: Sweep, start: int, heap: Heap) -> None:
        self.slicing, self.end, self.extra = sweep.slicing, sweep.end, sweep.extra[start]
        self.members = [node for node in sweep.members if node.position >= start]  # the last first
        self.outputs = [sweep.outputs[node] for node in reversed(self.members) if node in sweep.outputs]
        self._probe = sweep.probe
        self._instances = [each for each in sweep.probe.instances if each.node.position >= start]
        self.inits: dict[Tensor, Tensor] = {}  # for an output's result, the input that it overwrites
        self._fresh: list[Tensor] = []  # the results that need a new buffer
        self._pair_with_inputs(heap)
        hoisted = [
            result
            for node in sweep.hoisted
            if node.position >= start and not node.is_view
            for result in node.results
        ]
        used = {each.root for each in sweep.used_inside}
        kept = [each for each in hoisted if each in used or each.last_use >= self.end]
        self.prelude = sum([each.size for each in hoisted])  # the bytes that are added ahead of the loop
        self.held = sum([heap.bytes_for(each, start) for each in kept + self._fresh])  # and during it
        made = [
            (node, tile) for node, tile in self._instances if not node.is_view and node not in sweep.outputs
        ]
        self.largest = max(
            [volume(tile.results[0]) * node.results[0].element for node, tile in made], default=0
        )
        self._body: Graph | None = None

    def _pair_with_inputs(self, heap: Heap) -> None:
        """An output may overwrite a dying input, if each iteration reads only its own share of that."""
        reads = reads_of(self._instances, set(self.members))
        for output in self.outputs:
            for at, (result, updated) in enumerate(
                zip(output.node.results, _inits(output.node), strict=True)
            ):
                alike = [
                    tensor
                    for tensor, boxes in reads.items()
                    if (tensor.shape, tensor.value.type) == (result.shape, result.value.type)
                    and self._probe.stays_in_share(output, at, boxes)
                    and tensor not in self.inits.values()
                ]
                if output.accumulates():
                    alike = [] if updated is None else [updated]
                dying = [
                    each for each in alike if each.root.last_use < self.end and heap.may_hold(each, result)
                ]
                if dying:
                    self.inits[result] = dying[0]
                else:
                    self._fresh.append(result)
                    if updated is not None and updated in alike:  # It is copied once, and not slice by slice.
                        self.inits[result] = updated

    def iteration(self, number: int) -> Iteration:
        iteration = Iteration(self.slicing, number)
        outputs = {each.node: each for each in self.outputs}
        for node in self.members:
            assert node.indexing is not None
            iteration.add(node, node.indexing, iteration.tiles_for(node, node.indexing), outputs.get(node))
        return iteration

    def body(self) -> Graph:
        """The graph that the loop's body would have."""
        if self._body is None:
            self._body = _Body(self, self._instances).graph
        return self._body


def reads_of(instances: list[Instance], members: set[Node]) -> dict[Tensor, list[Box]]:
    """The parts that the instances read of each tensor from outside the loop."""
    reads: dict[Tensor, list[Box]] = {}
    for node, tile in instances:
        for operand, box in zip(node.operands, tile.operands, strict=False):
            if operand is not None and box is not None and operand.producer not in members:
                reads.setdefault(operand, []).append(box)
    return reads


class _Body:
    """Builds the graph of one iteration, with a node for each tile."""

    def __init__(self, group: Group, instances: list[Instance]) -> None:
        self.graph = Graph(is_body=True)
        self._overwritten = set(group.inits.values())
        self._made: dict[Tensor, list[tuple[Box, Tensor]]] = {}
        self._inputs: dict[tuple[Tensor, Box], Tensor] = {}
        for node, tile in reversed(instances):
            pairs = [(operand, box) for operand, box in zip(node.operands, tile.operands, strict=False)]
            operands = [
                None if operand is None or box is None else self._read(node, operand, box)
                for operand, box in pairs
            ]
            made = self._add(
                node, Node(node.op, len(self.graph.nodes), node.role, tile.indexing), operands, tile.results
            )
            for result, box, tensor in zip(node.results, tile.results, made, strict=True):
                self._made.setdefault(result, []).append((box, tensor))
        for output in group.outputs:
            for result in output.node.results:
                tensor = self._made[result][-1][1]
                tensor.is_placed = result not in group.inits
                self.graph.note_use(tensor, len(self.graph.nodes))

    def _add(
        self, like: Node, node: Node, operands: list[Tensor | None], boxes: tuple[Box, ...]
    ) -> list[Tensor]:
        node.operands = operands
        node.results = [
            Tensor(shape_of(box), result.element, result.value, node)
            for result, box in zip(like.results, boxes, strict=True)
        ]
        self.graph.add(node)
        return node.results

    def _read(self, reader: Node, tensor: Tensor, box: Box) -> Tensor:
        for outer, made in self._made.get(tensor, []):
            if outer == box:
                return made
            if contains(outer, box):
                node = Node(reader.op, len(self.graph.nodes), VIEW, slice_of(outer, box))
                node.operands = [made]
                node.results = [Tensor(shape_of(box), made.element, made.value, node)]
                self.graph.add(node)
                return node.results[0]
        if (tensor, box) not in self._inputs:
            self._inputs[tensor, box] = Tensor(shape_of(box), tensor.element, tensor.value)
            self._inputs[tensor, box].is_writable = tensor in self._overwritten
        return self._inputs[tensor, box]
