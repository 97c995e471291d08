"""The func dialect."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, OpDef, Pass, Phase, Step, hookimpl
from tenbuf_func import build
from tenbuf_func.ops.calls import Call, CallIndirect, Constant
from tenbuf_func.ops.functions import Func, Return
from tenbuf_func.transforms import boundaries, conventions, signatures
from tenbuf_func.transforms.callers import survey_callers
from tenbuf_func.transforms.destinations import pass_destinations


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return Func, Return, Call, CallIndirect, Constant


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    return boundaries.INTERFACES


@hookimpl
def tenbuf_services() -> Mapping[str, object]:
    return {"function": build.function}


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step(
            "check-donations",
            Phase.NORMALIZE,
            conventions.check_donations,
            "Check that each donated argument exists.",
            before="take-over-frees",
        ),
        Step(
            "pass-destinations",
            Phase.PLACE,
            pass_destinations,
            "Have callers give private functions their results' buffers.",
            after="schedule-ops",
            before="place-values",
            optional=True,
        ),
        Step("survey-callers", Phase.PRE_ANALYSIS, survey_callers, "Note how each function is called."),
        Step(
            "retype-function-values",
            Phase.REWRITE,
            signatures.retype_function_values,
            "Put memrefs in the types of function values.",
        ),
        Step(
            "drop-returned-arguments",
            Phase.CLEAN_UP,
            signatures.drop_returned_arguments,
            "Drop private results that are arguments.",
            before="rejoin-edges",
        ),
        Step(
            "write-header",
            Phase.CLEAN_UP,
            "tenbuf_func.header.writer:write_header",
            "With --header, describe the public functions in C.",
            after="rejoin-edges",
            when=lambda run: run.options.header,
        ),
    )


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_func.transforms.func_bufferize import PASSES

    return PASSES
