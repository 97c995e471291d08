"""Turns each `!async.value<tensor>`, a future, into an `!async.value<memref>` that owns its buffer.

    %token, %future = async.execute { async.yield %t }      // gives the buffer of %t away
    %u = async.await %future                                // takes it over, and frees it

A future with one use that runs once passes its buffer on to that use. Otherwise each use gets a copy, and
one more wait, after them all, frees the buffer.
"""

from typing import Any

from tenbuf.api import (
    UNCHANGED,
    UNIT,
    Block,
    BufferizeError,
    Builder,
    FunctionType,
    Operation,
    Region,
    Run,
    Value,
    is_private,
    parse_type,
    require_buffer_types,
)
from tenbuf.api.analysis import has_body, starts_task
from tenbuf_async.ops.functions import Call, Return
from tenbuf_async.ops.markers import HandOver, Receive
from tenbuf_async.ops.tasks import AddToGroup, Await, Execute, Yield
from tenbuf_async.ops.types import TOKEN, VALUE, payloads


def pass_buffers(run: Run) -> object:
    if not run.ops(lambda kind: isinstance(kind, Execute | Await | Call | Return)):
        return UNCHANGED
    futures = [value for op in run.module.op.walk() for value in _defined_by(op) if _holds_tensor(value.type)]
    functions = [op for op in run.module.functions() if any(map(_holds_tensor, _slots(op)))]
    # A third party's interface for these ops expects the tensors as they are.
    is_ours = all(name not in run.interfaces for name in (Execute.name, Yield.name, Await.name))
    is_selected = all(run.selects(op) for future in futures for op in _ops_of(future))
    if not ((futures or functions) and is_ours and is_selected):
        return UNCHANGED
    try:
        _check(run, futures, functions)
    except BufferizeError:
        if run.options.allow_unknown_ops:
            return UNCHANGED
        raise
    builder = run.builder()
    for future in futures:
        for task in [user for user in future.users if isinstance(user.kind, Execute)]:
            _await_inputs(builder, task)
    owners = {_share(builder, future) for future in futures}
    for op in run.module.op.walk():
        _retype(run, builder, op, op in owners)
    return None


def erase_handovers(run: Run) -> object:
    marks = run.ops(lambda kind: isinstance(kind, HandOver))
    for op in marks:
        op.erase()
    return None if marks else UNCHANGED


def _holds_tensor(type_: Any) -> bool:
    return any(each.is_tensor for each in payloads([type_]))


def _slots(function: Operation) -> tuple[Any, ...]:
    signature = function.attrs["function_type"]
    return (*signature.inputs, *signature.results)


def _defined_by(op: Operation) -> list[Value]:
    return op.results + [value for region in op.regions for block in region.blocks for value in block.args]


def _ops_of(future: Value) -> list[Operation]:
    return [future.op or future.block.parent, *future.users]


def _consumers(future: Value) -> list[tuple[Operation, int]]:
    """The uses that get at the tensor. A group only waits."""
    return [(op, slot) for op, slot in future.uses() if not isinstance(op.kind, AddToGroup)]


def _between(future: Value, user: Operation) -> list[Operation]:
    """The user, and the ops around it up to the future's block, or up to the module if it is in another."""
    chain = [user]
    while chain[-1].block is not future.block and chain[-1].parent is not None:
        chain.append(chain[-1].parent)
    return chain


def _is_passed_on(future: Value) -> bool:
    """Whether the future has one use, which runs exactly once."""
    uses = _consumers(future)
    return len(uses) == 1 and all(isinstance(op.kind, Execute) for op in _between(future, uses[0][0])[1:])


def _check(run: Run, futures: list[Value], functions: list[Operation]) -> None:
    """Raise unless the owner of each future's buffer can be told."""
    for function in functions:
        takes = any(map(_holds_tensor, function.attrs["function_type"].inputs))
        if run.interface(function) is None or not has_body(function) or (takes and not is_private(function)):
            raise BufferizeError(
                "cannot tell who frees an async tensor that crosses this signature", function.location
            )
    for future in futures:
        require_buffer_types(payloads([future.type]), run.options, future.location)
        for op in _ops_of(future):
            kind = op.kind
            only_passes = (
                kind.flow or kind.is_function or kind.is_call or (kind.is_terminator and not op.successors)
            )
            is_known = isinstance(kind, Execute | Call | AddToGroup) or kind.name == Await.name
            if not (kind.is_registered and (only_passes or is_known)):
                raise BufferizeError(f"cannot follow an async tensor through '{op.name}'", op.location)
        for user, _ in () if _is_passed_on(future) else _consumers(future):
            *inner, outermost = _between(future, user)
            # A nested use is over with the op around it only if it waits, and starts no task.
            is_over = not inner or (isinstance(user.kind, Await) and not any(map(starts_task, inner)))
            if outermost.block is not future.block or not is_over:
                message = (
                    "cannot tell when this use of an async tensor is over; await it in its own block first"
                )
                raise BufferizeError(message, user.location)


def _await_inputs(builder: Builder, task: Operation) -> None:
    """Have the task await its tensors itself."""
    pairs = list(zip(task.group("inputs"), task.body.args, strict=True))
    builder.before(task).at_start(task.body)
    for future, argument in pairs:
        if _holds_tensor(future.type):
            argument.replace_uses(builder.value(Await.name, future, type=argument.type))
    kept = [pair for pair in pairs if not _holds_tensor(pair[0].type)]
    task.set_group("inputs", [future for future, _ in kept])
    task.body.keep_arguments([argument for _, argument in kept])


def _share(builder: Builder, future: Value) -> Operation:
    """The use that takes over the future's buffer. It is added if none of those that exist can."""
    if _is_passed_on(future):
        return _consumers(future)[0][0]
    for user, slot in _consumers(future):
        if not isinstance(user.kind, Await):  # It needs a future of its own.
            user.set_operand(slot, _task_awaiting(builder.before(user), future, [], gives=True).results[1])
    outermost = {_between(future, user)[-1] for user, _ in _consumers(future)}
    users = [op for op in future.block if op in outermost]
    tokens = [op.results[0] for op in users if isinstance(op.kind, Execute)]
    if users and not tokens and isinstance(users[-1].kind, Await):
        return users[-1]
    if last := users[-1] if users else future.op:
        builder.after(last)
    else:
        builder.before(future.block.parent).at_start(future.block)
    if not tokens and any(isinstance(op.kind, Await) for op in users):  # It is available by now.
        return builder.create(Await.name, future, types=payloads([future.type]))
    return _task_awaiting(builder, future, tokens, gives=False).body.ops()[0]


def _task_awaiting(builder: Builder, future: Value, tokens: list[Value], *, gives: bool) -> Operation:
    """A task that awaits the future after the tokens, and that may give the tensor as its own result."""
    types = [parse_type(TOKEN, builder.context), *[future.type] * gives]
    task = builder.create(Execute.name, tokens, types=types, regions=[Region(Block())])
    inner = builder.inside(task.body)
    awaited = inner.create(Await.name, future, types=payloads([future.type]))
    inner.create(Yield.name, awaited.results * gives)
    return task


def _retype(run: Run, builder: Builder, op: Operation, is_owner: bool) -> None:
    def converted(type_: Any) -> Any:
        if not _holds_tensor(type_):
            return type_
        return parse_type(f"{VALUE}<{run.fresh_type(payloads([type_])[0])}>", run.context)

    for value in _defined_by(op):
        value.type = converted(value.type)
    if op.kind.is_function:
        signature = op.attrs["function_type"]
        op.attrs["function_type"] = FunctionType(
            map(converted, signature.inputs), map(converted, signature.results)
        )
    elif isinstance(op.kind, Yield | Return):
        for slot, tensor in enumerate(op.operands):
            if tensor.type.is_tensor:
                buffer = builder.before(op).value(
                    "bufferization.to_buffer", tensor, type=run.fresh_type(tensor.type)
                )
                builder.create(HandOver.name, buffer)
                op.set_operand(slot, buffer)
    elif isinstance(op.kind, Await) and op.results and op.result.type.is_tensor:
        type_, uses = op.result.type, op.result.uses()
        op.result.type = run.fresh_type(type_)
        received = builder.after(op).value(
            Receive.name, op.result, type=type_, **({} if is_owner else {"copy": UNIT})
        )
        for user, slot in uses:
            user.set_operand(slot, received)
