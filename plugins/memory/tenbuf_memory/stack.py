"""Keeps unranked memrefs in loops from filling the stack.

Each one that an op makes has its descriptor on the stack until its function returns. `memref.alloca_scope`
cannot hold control flow once that is lowered, so the block that makes one becomes a function of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import count

from tenbuf.api import (
    Block,
    Builder,
    Effect,
    Operation,
    Run,
    StringAttr,
    Symbols,
    Value,
    enclosing_scope,
    nearest_table,
    symbol_name,
)
from tenbuf.api.analysis import blocks_in_cycles, viewed
from tenbuf_func.build import call, function


def outline_unranked_loop_bodies(run: Run) -> object:
    makers = [op for op in run.module.op.walk() if _makes_descriptor(op)]
    if run.options.upstream_convention:  # As in mlir-opt, only our own copies count.
        makers = [op for op in makers if op.name == "memref.reshape"]
    cyclic = cyclic_blocks(run.module.op)
    symbols, numbers, passes_stack = Symbols(), count(), cache(_passes_on_stack_memory)
    for block in {found: None for op in makers if (found := _repeated_block(op, cyclic, passes_stack))}:
        scope = enclosing_scope(block.terminator)
        names = (f"{symbol_name(scope)}_body_{number}" for number in numbers)
        name = next(name for name in names if name not in symbols.table(nearest_table(scope)))
        _outline(run.builder(), block, scope, name)
    return None


def cyclic_blocks(root: Operation) -> set[Block]:
    return {block for op in root.walk() for region in op.regions for block in blocks_in_cycles(region.blocks)}


def _is_unranked(value: Value) -> bool:
    return bool(value.type.is_memref and not value.type.ranked)


def _makes_descriptor(op: Operation) -> bool:
    makes = op.kind.is_view or op.kind.is_call or op.kind.is_indirect_call
    return makes and any(map(_is_unranked, op.results))


def _repeated_block(op: Operation, cyclic: set[Block], passes_stack: Callable[[Block], bool]) -> Block | None:
    """The innermost block around the op that no stack memory leaves, if that block is in a loop."""
    found = None
    while (block := op.block) is not None:
        if found is None and not passes_stack(block):
            found = block
        op = block.parent
        if op.kind.is_isolated or not op.kind.is_registered:
            return found if block in cyclic else None
        if found is not None and (block in cyclic or op.kind.flow.is_loop or op.kind.inductions(op)):
            return found
    return None


def _passes_on_stack_memory(block: Block) -> bool:
    has_allocas = any(op.kind.effect is Effect.STACK for op in block)
    return any(
        _is_unranked(value) or (value.type.is_memref and has_allocas and not _is_heap_view(value))
        for value in _outputs(block)
    )


def _is_heap_view(value: Value) -> bool:
    op = viewed(value).op
    return op is not None and op.kind.effect is Effect.ALLOCATE


def _outputs(block: Block) -> list[Value]:
    """The results of the block's ops that its terminator or other blocks use."""
    return [
        result
        for op in block.ops()[:-1]
        for result in op.results
        if any(user.ancestor_in(block) in (None, block.last) for user in result.users)
    ]


def _outline(builder: Builder, block: Block, scope: Operation, name: str) -> None:
    ops, outputs = block.ops()[:-1], _outputs(block)
    inner = {each: None for op in ops for each in op.walk()}
    used = {
        value: None for op in inner for value in op.operands if (value.op or value.block.parent) not in inner
    }
    constants = {value.op: None for value in used if value.op and value.op.kind.constant_value(value.op)}
    inputs = [value for value in used if value.op not in constants]
    results = call(builder.before(block.terminator), name, inputs, [value.type for value in outputs])
    for old, new in zip(outputs, results, strict=True):
        for user, slot in old.uses():
            if user not in inner:
                user.set_operand(slot, new)

    def body(b: Builder, *arguments: Value) -> list[Value]:
        mapping = dict(zip(inputs, arguments, strict=True))
        for constant in constants:
            b.insert(constant.clone(mapping))
        for op in ops:
            b.insert(op.detach())
        for op in inner:
            op.set_operands([mapping.get(value, value) for value in op.operands], op.segments)
        return outputs

    outlined = function(builder.before(scope), name, [value.type for value in inputs], body)
    outlined.attrs["sym_visibility"] = StringAttr("private")
