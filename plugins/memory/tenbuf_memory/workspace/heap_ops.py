"""Leaves `memref.alloc` as a program's only use of the heap, or says which op cannot do without it.

The program's own allocations are planned like temporaries. Each of its frees becomes a mere use, so that a
buffer keeps its place until then.
"""

from __future__ import annotations

from tenbuf.api import (
    INDEX,
    BufferizeError,
    Cause,
    Location,
    Operation,
    Reason,
    Rewriter,
    Run,
    Window,
    is_private,
    symbol_name,
)
from tenbuf.api.analysis import (
    AliasAnalysis,
    Fate,
    Role,
    analyze_aliases,
    has_body,
    is_allocation,
    is_buffer,
    is_opaque,
    viewed,
)
from tenbuf_affine.build import minimum
from tenbuf_memory.arena.alignment import calls_outside, reaches_user


def leave_plain_allocations(run: Run) -> None:
    aliases, rewriter, ops = analyze_aliases(run), Rewriter(run), run.module.op.walk()
    has_frees = any(op.name in ("memref.dealloc", "memref.realloc") for op in ops)
    for op in ops:
        if has_frees:
            _require_no_foreign_free(aliases, op)
        if op.kind.is_call or op.kind.is_indirect_call:
            _require_no_foreign_result(run, op)
        elif op.kind.is_function and has_body(op):
            if any(each.is_memref and not each.ranked for each in op.attrs["function_type"].results):
                raise _needs_heap(f"@{symbol_name(op)} returns an unranked memref", op.location)
        elif op.name == "memref.copy" and not all(each.type.ranked for each in op.operands):
            raise BufferizeError(
                "with a workspace, no memref can be copied whose rank is unknown", op.location
            )
    _require_no_unseen_keeper(
        aliases, [op for op in ops if run.buffers.allocates(op) and op.result not in run.owned]
    )
    if task := next((op for op in ops if op.name in ("async.execute", "async.func")), None):
        run.warn("MLIR lowers a task to a coroutine, whose frame is still on the heap", task.location)
    for op in ops:
        if op.name == "memref.realloc" or (op.name == "bufferization.clone" and op.result.type.ranked):
            _allocate_and_copy(rewriter.before(op), op)
        elif op.name == "memref.dealloc":
            rewriter.before(op).value("memref.rank", op.operands[0], type=INDEX)
            op.erase()
        elif op.name == "tenbuf.hand_over":  # No task has a buffer to own.
            op.erase()
        elif (is_allocation(op) and not run.buffers.allocates(op)) or op.name == "bufferization.dealloc":
            raise _needs_heap(f"'{op.name}' allocates or frees memory in its own way", op.location)


def _needs_heap(cause: str, location: Location | None) -> BufferizeError:
    return BufferizeError(f"a workspace cannot stand in for the heap: {cause}", location)


def _allocate_and_copy(b: Rewriter, op: Operation) -> None:
    """Spell out a clone or a realloc."""
    source, type_, reason = op.operands[0], op.result.type, Reason(Cause.REQUESTED, None, op.location)
    if op.name == "memref.realloc":
        buffer = b.new_buffer(type_, op.operands[1:], reason)
        kept = minimum(b, b.size(source, 0), b.size(buffer, 0))
        parts = [
            b.subview(each, Window([0], [kept], [1]), [kept if isinstance(kept, int) else None])
            for each in (source, buffer)
        ]
        b.copy(parts[0], parts[1], reason)
    else:
        buffer = b.duplicate_as(source, type_, reason)
    b.run.owned.pop(viewed(buffer))
    op.replace([buffer])


def _require_no_foreign_result(run: Run, call: Operation) -> None:
    """A function that tenbuf cannot change must not return new memory."""
    callee = run.analysis.callees.get(call)
    if callee is not None and not has_body(callee):
        if any(each.is_new for each in run.analysis.summaries[callee].outcomes.values()):
            raise _needs_heap(
                f"@{symbol_name(callee)} has no body, and allocates the tensor that it returns", call.location
            )
    elif any(result in run.owned for result in call.results):
        raise _needs_heap("this indirect call returns a tensor, which its callee allocates", call.location)


def _require_no_unseen_keeper(aliases: AliasAnalysis, allocations: list[Operation]) -> None:
    """The program may leave a buffer that it never frees with an external function, for good."""
    unfreed = [op.result for op in allocations if Fate.FREED not in aliases.reach(op.result).fate]
    gets_outside = reaches_user(aliases, unfreed, lambda op: calls_outside(aliases, op))
    for buffer in unfreed:
        if gets_outside[buffer]:
            cause = "this buffer is never freed, so the external function that gets it may keep it"
            raise _needs_heap(f"{cause}; --free-input-allocations says that it does not", buffer.location)


def _require_no_foreign_free(aliases: AliasAnalysis, op: Operation) -> None:
    """Memory that the op brings in from outside the module must not be freed."""
    if op.kind.is_function:
        foreign = op.body.args if has_body(op) and not is_private(op) else []
    else:
        is_foreign = calls_outside(aliases, op) or not op.kind.is_registered or op.name == "memref.get_global"
        foreign = op.results if is_foreign else []
    for value in foreign:
        if (is_buffer(value) or is_opaque(value.type)) and any(
            Fate.FREED in aliases.reach(value, role).fate for role in (Role.POINTER, Role.CONTAINER)
        ):
            cause = "the program frees memory that may come from outside the module, by way of this"
            raise _needs_heap(cause, value.location or op.location)
