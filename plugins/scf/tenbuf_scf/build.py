"""Creates loops and branches, for other plugins."""

from collections.abc import Callable, Sequence

from tenbuf.api import Block, Builder, Region, Value

Arm = Callable[[Builder], Sequence[Value] | None]


def loop(
    b: Builder,
    lower: int | Value,
    upper: int | Value,
    step: int | Value,
    inits: Sequence[Value],
    body: Callable[[Builder, Value, list[Value]], Sequence[Value] | None],
) -> list[Value]:
    """An `scf.for`. `body(inner, variable, carried)` gives the values to yield."""
    bounds = [b.index(bound) for bound in (lower, upper, step)]
    types = [init.type for init in inits]
    block = Block([bounds[0].type, *types])
    op = b.create("scf.for", *bounds, inits, types=types, regions=[Region(block)])
    _fill(b, block, lambda inner: body(inner, block.args[0], block.args[1:]))
    return op.results.copy()


def branch(b: Builder, condition: Value, then: Arm, otherwise: Arm | None = None) -> list[Value]:
    """An `scf.if`. Each arm takes a builder and gives the values to yield."""
    op = b.create("scf.if", condition, regions=[Region(Block()), Region()])
    yielded = _fill(b, op.body, then)
    if otherwise is not None:
        _fill(b, op.regions[1].append(Block()), otherwise)
    return [op.add_result(value.type) for value in yielded]


def _fill(b: Builder, block: Block, arm: Arm) -> Sequence[Value]:
    yielded = arm(b.inside(block)) or ()
    b.inside(block).create("scf.yield", yielded)
    return yielded
