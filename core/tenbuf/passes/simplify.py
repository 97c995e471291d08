"""Folding, constant sharing and dead-code removal."""

from tenbuf.context import Context
from tenbuf.ir.attributes import Attribute
from tenbuf.ir.builder import Builder
from tenbuf.ir.definition import OpDef, is_removable
from tenbuf.ir.nodes import Block, Operation, Value


def simplify(context: Context, root: Operation) -> None:
    """Fold each op once, in order, so that it sees its operands folded; then drop what is unused."""
    builder = Builder(context)
    builder.created = []
    folding = {kind for kind in context.definitions.values() if type(kind).fold is not OpDef.fold}
    pending = [op for op in root.walk()[:0:-1] if op.kind in folding]
    while pending:
        op = pending.pop()
        if op.block is None:
            continue
        values = op.kind.fold(op, builder.before(op))
        if values is not None and values is not op.results:
            op.replace(values)
        if builder.created:
            pending += (new for new in reversed(builder.created) if new.kind in folding)
            builder.created.clear()
    remove_dead_code(root)
    share_constants(root)


def remove_dead_code(root: Operation) -> None:
    for region in root.regions:
        for block in reversed(region.blocks):
            op = block.last
            while op is not None:
                current, op = op, op.prev
                for result in current.results:
                    if result.users:
                        break
                else:
                    if not current.kind.is_terminator and is_removable(current):
                        current.erase()
                        continue
                if current.regions:
                    remove_dead_code(current)


def share_constants(root: Operation) -> None:
    """Gather equal scalar constants into one, at the start of their function."""
    _share(root, None, {})


def _share(parent: Operation, entry: Block | None, known: dict[Attribute, Value]) -> None:
    for region in parent.regions:
        if region.blocks and (entry is None or parent.kind.is_isolated or not parent.kind.is_registered):
            entry, known = region.blocks[0], {}
        for block in region.blocks:
            for op in block.ops():
                if op.regions:
                    _share(op, entry, known)
                elif not op.operands and (constant := op.kind.constant_value(op)) is not None:
                    if len(op.attrs) > 1 or op.result.type.is_tensor:
                        continue
                    if constant in known:
                        op.replace([known[constant]])
                        continue
                    assert entry is not None
                    latest = next(reversed(known.values())).op if known else None
                    op.detach()
                    entry.insert(op, latest.next if latest else entry.first)
                    known[constant] = op.result
        if not parent.kind.is_registered:
            entry = None
