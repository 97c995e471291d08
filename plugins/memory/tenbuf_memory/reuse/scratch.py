"""Has callers lend a private function its scratch, so that one buffer can serve many calls.

    func.func private @f(%x) {              // becomes @f(%x, %scratch)
      %scratch = memref.alloc()             // moves ahead of each call,
      ...
      memref.dealloc %scratch               // and this behind it; `reuse-buffers` then shares them
    }

The buffer then lasts for the whole call. So that the peak does not rise, it stays where it is if the function
frees anything before it, or allocates anything after it.
"""

from __future__ import annotations

from tenbuf.api import UNCHANGED, Operation, Run, enclosing_scope, is_private
from tenbuf.api.analysis import Motion, is_allocation, is_deallocation
from tenbuf_func.transforms.signatures import append_argument
from tenbuf_func.transforms.symbol_uses import changeable_functions
from tenbuf_memory.arena.packing import own_allocations
from tenbuf_memory.deallocation.functions import Transferred

MAX_LENT = 8  # buffers of one function, so that nested calls do not multiply them


def lend_scratch(run: Run) -> object:
    if run.options.arena or run.options.workspace or not run.options.deallocate:
        return UNCHANGED
    private = set(filter(is_private, run.module.functions()))
    if not private or not any(enclosing_scope(op) in private for op in own_allocations(run)):
        return UNCHANGED
    b, is_changed = run.builder(), False
    for function, calls in changeable_functions(run):
        if (len(calls) == 1 and not _repeats(calls[0])) or not all(map(_takes_scratch, calls)):
            continue
        for allocation, free in _lendable(run, function)[:MAX_LENT]:
            passed = {call: b.before(call).insert(allocation.clone()).result for call in calls}
            for call, buffer in passed.items():
                assert buffer.op is not None
                run.own(buffer)
                run.reasons[buffer.op] = run.reasons[allocation]
                run.buffers.free(b.after(call), buffer)
            free.erase()
            del run.owned[allocation.result], run.reasons[allocation]
            allocation.replace([append_argument(function, allocation.result.type, passed)])
            is_changed = True
    return None if is_changed else UNCHANGED


def _repeats(call: Operation) -> bool:
    """Whether the call is in a sequential loop."""
    parent = call.parent
    while parent is not None and parent.kind.flow.is_branch:
        parent = parent.parent
    return parent is not None and parent.kind.flow.is_loop


def _takes_scratch(call: Operation) -> bool:
    """Whether an allocation and a free may stand beside the call."""
    parent = call.parent
    return parent is not None and bool(parent.kind.is_function or parent.kind.flow)


def _lendable(run: Run, function: Operation) -> list[tuple[Operation, Operation]]:
    """The static allocations that are live whenever the function is at its peak, each with its free."""
    ops, motion, transferred = function.body.ops(), Motion(), run.state(Transferred)
    first_free = next((at for at, op in enumerate(ops) if _may_change_heap(op, frees=True)), 0)
    last_allocation = max((at for at, op in enumerate(ops) if _may_change_heap(op, frees=False)), default=0)
    frees = {op.operands[0]: op for op in ops[last_allocation:] if is_deallocation(op)}
    return [
        (op, frees[op.result])
        for op in ops[:first_free]
        if run.buffers.allocates(op)
        and not op.operands
        and op in run.reasons
        and op.result in run.owned
        and op.result in frees
        and op.result not in transferred
        and (op is ops[0] or motion.may_move(op, ops[0]))
    ]


def _may_change_heap(op: Operation, *, frees: bool) -> bool:
    """Whether the op may free memory, or else whether it may allocate some."""
    is_wanted = is_deallocation if frees else is_allocation
    return any(each.kind.is_call or each.kind.is_indirect_call or is_wanted(each) for each in op.walk())
