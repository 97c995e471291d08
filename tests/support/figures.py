"""Holds the figures of `explain` against those of a run."""

import math
from itertools import accumulate

import numpy as np

import tenbuf
from tenbuf.api import INDEX, IntegerType, symbol_name

METRICS = ("allocated", "peak", "copied", "moved")
OPERATORS = {
    "+": lambda *terms: sum(terms),
    "*": lambda *factors: math.prod(factors),
    "min": min,
    "max": max,
    "floordiv": lambda a, b: b and a // b,
    "mod": lambda a, b: b and a % b,
    "select": lambda test, a, b: a if test >= 0 else b,
}


def evaluate(expression, sizes):
    """The value of an `Amount.expression`, as the docs define it; None if it has an unknown."""
    if isinstance(expression, int):
        return expression
    operator, *operands = expression
    if operator in ("size", "unknown"):
        return sizes.get(operands[0])
    values = [evaluate(each, sizes) for each in operands]
    return None if None in values else OPERATORS[operator](*values)


def sizes_of(module, name, inputs):
    """The `sizes` of a call with these inputs."""
    (function,) = [each for each in module.functions() if symbol_name(each) == name]
    sizes = {}
    for argument, array in zip(function.body.args, inputs, strict=True):
        type_, key = argument.type, (name, argument.index)
        if type_ is INDEX or isinstance(type_, IntegerType):
            sizes[key] = int(array)
        elif (type_.is_tensor or type_.is_memref) and type_.ranked:
            sizes |= {(*key, at): np.shape(array)[at] for at, size in enumerate(type_.shape) if size is None}
    return sizes


def highest_sum(profile, sizes):
    """The peak that a profile's holdings add up to; None if a size is unknown."""
    changes = [0] * (len(profile.lines) + 1)
    for holding in filter(lambda each: each.is_heap, profile.holdings):
        if (size := evaluate(holding.size.expression, sizes)) is None:
            return None
        changes[holding.start] += size
        changes[holding.end] -= size
    return max(accumulate(changes))


def compare_figures(module, name, inputs, **options):
    """Assert that no figure is below the run's, nor above it without a caveat. Gives those that equal it."""
    sizes = sizes_of(module, name, inputs)
    explanation = tenbuf.explain(module, sizes=sizes, **options)
    run = tenbuf.execute(explanation.output, name, *inputs, allow_undefined=True, allow_leaks=True)
    by_key = {each.key: each.value for each in explanation.parameters}
    may_be_higher = explanation.caveats or sum(each.is_entry for each in explanation.profiles) > 1
    exact = []
    for metric in METRICS:
        amount, counted = getattr(explanation, metric), getattr(run, metric)
        general = evaluate(amount.expression, by_key)
        assert general is None or general >= counted, (metric, amount.expression, counted)
        if amount.value is not None:
            assert amount.value == counted or (may_be_higher and amount.value > counted), (metric, counted)
            exact += [metric] * (amount.value == counted)
    (profile,) = [each for each in explanation.profiles if each.function == f"@{name}"]
    if run.workspace is not None:
        supplied = profile.workspace, profile.result_buffers
        assert [each.value for each in supplied] == [run.workspace, run.result_buffers], supplied
    summed = highest_sum(profile, by_key)
    assert summed is None or summed >= run.peak
    return exact
