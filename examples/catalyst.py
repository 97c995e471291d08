"""Bufferizes the ops of PennyLane's Catalyst, in generic form. Load it with `--plugin`."""

from tenbuf import api

ARGUMENTS, GRADIENTS, VALUES, COTANGENTS = range(4)  # the operand segments of gradient.backprop


class Backprop(api.GenericFreshResult):
    def writes(self, op, index):
        return index in api.segment_span(op, COTANGENTS)

    def bufferize(self, op, rewriter):
        reason = api.Reason(api.Cause.REQUESTED, None, op.location)
        values = [rewriter.allocate_like(each, each.type, reason) for each in api.get_segment(op, COTANGENTS)]
        kept = api.get_property(op, "resultSegmentSizes").values[0]  # the callee's values, if it keeps them
        gradients = [rewriter.allocate(result) for result in op.results[kept:] if result.type.is_tensor]
        api.set_segment(op, GRADIENTS, gradients)
        api.set_segment(op, VALUES, values)
        rewriter.drop_results(op, values[:kept] + gradients)


def sink_to_tensor(run):  # Catalyst fills a memref after its `to_tensor`, and means the tensor to show that.
    for op in run.ops(lambda kind: kind.name == "bufferization.to_tensor"):
        if "restrict" in op.attrs and (user := op.result.sole_user):
            op.move_before(user.ancestor_in(op.block) or user)


@api.hookimpl
def tenbuf_steps():
    return [api.Step("sink-to-tensor", api.Phase.NORMALIZE, sink_to_tensor)]


@api.hookimpl
def tenbuf_ops():
    readers = ("unitary", "hermitian", "hamiltonian", "set_state", "set_basis_state")
    return {
        **{f"quantum.{name}": api.GenericFreshResult() for name in readers},
        **{f"quantum.{name}": api.GenericFreshResult(into=-1) for name in ("probs", "sample", "state")},
        "gradient.backprop": Backprop(into=(GRADIENTS, VALUES)),
    }
