"""Changes what a loop carries."""

from collections.abc import Collection

from tenbuf.ir.nodes import Operation, Value


def drop_carried(loop: Operation, slots: Collection[int]) -> None:
    """Remove carried values that nothing uses. Slots count from the end, as negative indices.

    This also takes the shared outputs of a parallel loop, whose terminator has no operands.
    """
    if not slots:
        return
    dropped = set(slots)

    inits = loop.kind.flow.inits
    loop.set_group(inits, _without(loop.group(inits), dropped))
    loop.body.keep_arguments(_without(loop.body.args, dropped))
    back = loop.regions[-1].blocks[0].terminator
    back.set_operands(_without(back.operands, dropped))
    if not loop.kind.flow.is_while_like:
        loop.keep_results(_without(loop.results, dropped))


def _without(values: list[Value], slots: set[int]) -> list[Value]:
    return [value for at, value in enumerate(values) if at - len(values) not in slots]


def add_carried(loop: Operation, init: Value, following: Value) -> Value:
    """Carry one more value, and give the first region's argument for it."""
    loop.append_operand(init)
    loop.regions[-1].blocks[0].terminator.append_operand(following)
    if loop.kind.flow.is_for_like:
        loop.add_result(init.type)
    return loop.body.add_argument(init.type)


def forward_carried(loop: Operation, value: Value) -> Value:
    """Pass a value of a `while`'s first region to its second, and give it as that one sees it."""
    loop.body.terminator.append_operand(value)
    loop.add_result(value.type)
    return loop.regions[1].blocks[0].add_argument(value.type)
