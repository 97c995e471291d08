"""Common subexpression elimination."""

from collections.abc import Hashable

from tenbuf.analysis.motion_rules import has_opaque_regions
from tenbuf.ir.behaviour import is_pure
from tenbuf.ir.effects import Effect
from tenbuf.ir.graphs import dominator_tree, reverse_postorder
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.passes.simplify import remove_dead_code

Known = dict[Hashable, Operation]


def eliminate_common_subexpressions(root: Operation) -> None:
    for region in root.regions:
        _region(region, {})
    remove_dead_code(root)


def _region(region: Region, known: Known) -> None:
    """Go down the dominator tree; `known` holds the ops that dominate the current block."""
    if not region.blocks:
        return
    order = reverse_postorder(region)
    dominated = dominator_tree(order)
    outer = len(known)
    pending = [(order[0], outer)]
    while pending:
        block, count = pending.pop()
        _forget(known, count)
        _block(block, known)
        pending += ((below, len(known)) for below in dominated[block])
    _forget(known, outer)


def _forget(known: Known, count: int) -> None:
    while len(known) > count:
        known.popitem()


def _block(block: Block, known: Known) -> None:
    reads: Known = {}  # since the last op that may have written
    for op in block:
        for region in op.regions:
            _region(region, {} if has_opaque_regions(op) else known)
        if is_pure(op):
            table = known
        elif op.kind.effect_of(op) is Effect.READ and not op.regions:
            table = reads
            if any(result.type.is_memref or result.type.is_tensor for result in op.results):
                continue  # It may stand for new memory.
        else:
            reads.clear()
            continue
        if op.results and all(len(region.blocks) <= 1 for each in op.walk() for region in each.regions):
            earlier = table.setdefault(_key(op, {}), op)
            if earlier is not op:
                op.replace(earlier.results)


def _key(op: Operation, local: dict[Value, int]) -> Hashable:
    """Equal for ops that compute the same. `local` numbers the values that are defined within."""

    def defined(values: list[Value]) -> Hashable:
        for value in values:
            local[value] = len(local)
        return tuple(value.type for value in values)

    operands = tuple(local.get(value, value) for value in op.operands)
    regions = tuple(
        tuple((defined(block.args), *[_key(inner, local) for inner in block]) for block in region.blocks)
        for region in op.regions
    )
    return op.kind, operands, op.segments, frozenset(op.attrs.items()), regions, defined(op.results)
