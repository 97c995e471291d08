"""A memory budget slices a plugin's op by its `iteration_space`."""

import numpy as np
import pytest
from support.budgets import mlp, tensor

import tenbuf
from tenbuf.api import AffineMap, DestinationStyleOp, IterationSpace, hookimpl


class Cumulative(DestinationStyleOp):
    """Sums along each row, so only the rows can be cut."""

    name = "toy.cumsum"

    def reads(self, op, index):
        return index == 0

    def update(self, op, source, out):
        out[...] = np.cumsum(source, axis=1)

    def iteration_space(self, op):
        return IterationSpace([AffineMap.identity(2)] * 2, sliceable=[0])


def toy_context(kind):
    class Toy:
        @hookimpl
        def tenbuf_ops(self):
            return [kind]

    return tenbuf.Context(plugins=[Toy()])


def with_cumsum():
    wide = tensor(64, 64)
    between = f"%e = tensor.empty() : {wide}\n%s = toy.cumsum ins(%h : {wide}) outs(%e : {wide}) -> {wide}"
    return mlp(between=between).replace("ins(%h, %down", "ins(%s, %down")


def test_an_op_of_a_plugin_is_sliced_along_the_loops_that_it_allows():
    agreement = tenbuf.check(with_cumsum(), context=toy_context(Cumulative), memory_budget="least")
    assert agreement.after.peak == 64 * 4 * 4 + 2 * 64 * 4


def test_a_wrong_iteration_space_names_the_plugin():
    class Wrong(Cumulative):
        def iteration_space(self, op):
            return IterationSpace([AffineMap.identity(2)], sliceable=[0])

    with pytest.raises(
        tenbuf.PluginError, match=r"`iteration_space` of 'toy\.cumsum'.*one map for each operand"
    ):
        tenbuf.bufferize(with_cumsum(), context=toy_context(Wrong), memory_budget="least")
