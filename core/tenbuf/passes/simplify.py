"""Folding, constant sharing and dead-code removal."""

from collections.abc import Iterable

from tenbuf.analysis.motion_rules import has_opaque_regions
from tenbuf.ir.attributes import Attribute
from tenbuf.ir.behaviour import is_removable
from tenbuf.ir.builder import Builder, with_nested
from tenbuf.ir.graphs import reverse_postorder
from tenbuf.ir.nodes import Block, Operation
from tenbuf.ir.registry import Registry


def simplify(context: Registry, root: Operation) -> None:
    """Fold the ops within `root`, remove dead code and share constants."""
    fold(Builder(context, is_checked=False), [op for op in root.walk()[1:] if op.kind.has_fold])
    remove_dead_code(root)
    share_constants(root)


def fold(builder: Builder, ops: list[Operation]) -> None:
    """Fold each op once, in order, so that it sees its operands folded."""
    pending = ops[::-1]
    created = builder.created = [] if builder.created is None else builder.created
    while pending:
        op, count = pending.pop(), len(created)
        if op.block is None:
            continue
        values = op.kind.fold(op, builder.before(op))
        if values is not None and values is not op.results:
            op.replace(values)
        if len(created) > count:
            pending += [new for new in reversed(with_nested(created[count:])) if new.kind.has_fold]


def drop_unreachable_blocks(ops: list[Operation]) -> None:
    """Erase the blocks of these ops' regions that never run."""
    for parent in ops:
        for region in parent.regions:
            if len(region.blocks) > 1:
                reachable = set(reverse_postorder(region))
                for op in [op for block in region.blocks if block not in reachable for op in block]:
                    op.erase()
                region.blocks = [block for block in region.blocks if block in reachable]


def remove_dead_code(root: Operation) -> None:
    _remove_dead_code(root)


def _remove_dead_code(root: Operation) -> bool:
    """Whether an unused op had to stay for its effects. Those around it then need not be searched for any."""
    is_kept = False
    for region in root.regions:
        for block in reversed(region.blocks):
            op = block.last
            while op is not None:
                current, op = op, op.prev
                if current.regions and _remove_dead_code(current):
                    is_kept = True
                    continue
                for result in current.results:
                    if result.users:
                        break
                else:
                    if current.kind.is_terminator:
                        continue
                    if is_removable(current):
                        current.erase()
                    elif not root.kind.is_terminator:  # There it may only publish a part of a result.
                        is_kept = True
    return is_kept


def share_constants(root: Operation, candidates: Iterable[Operation] | None = None) -> None:
    """Gather equal scalar constants into one, at the start of their function."""
    homes: dict[Block, Block] = {}
    known: dict[Block, dict[Attribute, Operation]] = {}
    for op in root.walk() if candidates is None else candidates:
        if op.operands or op.block is None or (constant := op.kind.constant_value(op)) is None:
            continue
        if len(op.attrs) > 1 or op.result.type.is_tensor:
            continue
        if op.block not in homes:
            homes[op.block] = _home(op.block, root)
        home = homes[op.block]
        shared = known.setdefault(home, {})
        if constant in shared:
            op.replace(shared[constant].results)
            continue
        latest = next(reversed(shared.values()), None)
        op.detach()
        shared[constant] = home.insert(op, latest.next if latest else home.first)


def _home(block: Block, root: Operation) -> Block:
    """The outermost entry block that a constant of this block may move to."""
    owner = block.parent
    while owner is not root and not has_opaque_regions(owner) and owner.block:
        block, owner = owner.block, owner.block.parent
    assert block.region is not None
    return block.region.blocks[0]
