"""The func dialect."""

from collections.abc import Iterable, Mapping

from tenbuf.api import Bufferizable, OpDef, Pass, Phase, Step, hookimpl
from tenbuf_func.ops.calls import Call, CallIndirect, Constant
from tenbuf_func.ops.functions import Func, Return
from tenbuf_func.transforms import boundaries, conventions, signatures
from tenbuf_func.transforms.callers import survey_callers


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef]]:
    return Func, Return, Call, CallIndirect, Constant


@hookimpl
def tenbuf_interfaces() -> Mapping[str, Bufferizable]:
    return boundaries.INTERFACES


@hookimpl
def tenbuf_steps() -> Iterable[Step]:
    return (
        Step("check-donations", Phase.NORMALIZE, conventions.check_donations, 0),
        Step("survey-callers", Phase.PREPARE, survey_callers, 90),
        Step("retype-function-values", Phase.FINISH, signatures.retype_function_values, 0),
        Step("drop-returned-arguments", Phase.FINISH, signatures.drop_returned_arguments, 80),
    )


@hookimpl
def tenbuf_passes() -> Iterable[Pass]:
    from tenbuf_func.transforms.func_bufferize import PASSES

    return PASSES
