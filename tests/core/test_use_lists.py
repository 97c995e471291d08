"""Each value knows its users, however operands change."""

import random

import pytest

import tenbuf
from tenbuf.api import F32, Block, Operation

KIND = tenbuf.Context().definition("some.op", foreign=True)


@pytest.mark.parametrize("seed", range(5))
def test_the_users_of_a_value_are_the_ops_that_have_it_as_an_operand(seed):
    rng, block = random.Random(seed), Block([F32] * 8)

    def some(most):
        return rng.choices(block.args, k=rng.randint(1, most))

    for _ in range(400):
        op = block.insert(Operation(KIND, some(3), (), {})) if rng.random() < 0.4 else block.last
        if op is not None:
            changes = [
                op.erase,
                lambda op=op: op.set_operand(rng.randrange(len(op.operands)), *some(1)),
                lambda op=op: op.set_operands(some(4)),
                lambda op=op: op.append_operand(*some(1)),
                lambda: some(1)[0].replace_uses(*some(1)),
            ]
            rng.choice(changes)()
        for value in block.args:
            uses = [(op, at) for op in block for at, operand in enumerate(op.operands) if operand is value]
            assert set(value.uses()) == set(uses) and len(value.users) == len({op for op, _ in uses})
            assert all(value.use_count(op) == op.operands.count(value) for op in block)
            assert value.sole_user is (uses[0][0] if len(uses) == 1 else None)
