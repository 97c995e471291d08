"""Drops the tensor arguments of blocks that only ever hold one value.

cf.br ^loop(%t)
^loop(%u: tensor<4xf32>):           // %u is always %t, so its users get %t
  cf.cond_br %again, ^loop(%u), ^exit
"""

from __future__ import annotations

from tenbuf.api import Region, Run, Value, passed_values
from tenbuf.api.analysis import ValueFlow, reverse_postorder

MAX_ITERATIONS = 20


def forward_block_arguments(run: Run) -> None:
    branches = run.ops(lambda kind: bool(kind.successors) and kind.is_registered)
    for region in {op.block.region: None for op in branches if op.block}:
        if region and all(block.terminator.kind.is_registered for block in region.blocks):
            _forward(region)


def _forward(region: Region) -> None:
    order = reverse_postorder(region)
    unique = _unique_values([value for block in order[1:] for value in block.args if value.is_tensor])
    shortened = {argument.block for argument in unique}
    for block in order if unique else ():
        branch, changed = block.terminator, {}
        for number, successor in enumerate(branch.successors):
            if successor in shortened:
                passed = passed_values(branch, number)
                changed[number] = [passed[each.index] for each in successor.args if each not in unique]
        if changed:
            branch.kind.set_successor_operands(branch, changed)
    for argument, value in unique.items():
        argument.replace_uses(value)
    for block in shortened:
        block.keep_arguments([argument for argument in block.args if argument not in unique])


def _unique_values(arguments: list[Value]) -> dict[Value, Value]:
    """For each argument that only ever holds one value: that value.

    This is an optimistic fixed point: an edge whose value is not known yet is taken to agree with the others.
    """
    flows = ValueFlow()
    incoming = {argument: flows.incoming(argument) or [] for argument in arguments}
    known: dict[Value, Value] = {}
    for _ in range(MAX_ITERATIONS):
        is_changed = False
        for argument, passed in incoming.items():
            values = [known.get(value, value) for value in passed if value in known or value not in incoming]
            found = values[0] if values and all(value is values[0] for value in values) else argument
            if known.get(argument) is not found:
                known[argument], is_changed = found, True
        if not is_changed:
            return {argument: value for argument, value in known.items() if value is not argument}
    return {}
