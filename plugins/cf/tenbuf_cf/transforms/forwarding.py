"""Drops the tensor arguments of blocks that only ever hold one value."""

from __future__ import annotations

from tenbuf.api import Region, Run, Value, ValueFlow, passed_values, reverse_postorder

MAX_ROUNDS = 20


def forward_block_arguments(run: Run) -> None:
    branches = run.ops(lambda kind: bool(kind.successors) and kind.is_registered)
    for region in {op.block.region: None for op in branches if op.block}:
        if region and all(block.terminator.kind.is_registered for block in region.blocks):
            _forward(region)


def _forward(region: Region) -> None:
    order = reverse_postorder(region)
    same = _only_values([value for block in order[1:] for value in block.args if value.type.is_tensor])
    for block in order:
        branch, changed = block.terminator, {}
        for number, successor in enumerate(branch.successors):
            passed = zip(successor.args, passed_values(branch, number), strict=True)
            kept = [value for argument, value in passed if argument not in same]
            if len(kept) < len(successor.args):
                changed[number] = kept
        if changed:
            branch.kind.set_successor_operands(branch, changed)
    for argument, value in same.items():
        argument.replace_uses(value)
    for block in order[1:]:
        block.keep_arguments([argument for argument in block.args if argument not in same])


def _only_values(arguments: list[Value]) -> dict[Value, Value]:
    """Assume that each edge not yet seen agrees with the others, and go round until that holds."""
    flows = ValueFlow()
    choices = {argument: flows.incoming(argument) or [] for argument in arguments}
    known: dict[Value, Value] = {}
    for _ in range(MAX_ROUNDS):
        before = known.copy()
        for argument, passed in choices.items():
            values = {known.get(value, value) for value in passed if value in known or value not in choices}
            known[argument] = values.pop() if len(values) == 1 else argument
        if known == before:
            return {argument: value for argument, value in known.items() if value is not argument}
    return {}
