"""The tensor dialect."""

from collections.abc import Iterable
from importlib import import_module

from tenbuf.api import OpDef, Pass, Phase, Step, hookimpl, op_in_use
from tenbuf_tensor.transforms import empties, inserts, placement, reads, sizes

ON_DEMAND = "tensor tenbuf"
# The commonest come first, since a file loads only those up to the last that it needs.
FAMILIES = "markers slices elements generators reshapes assembly indexed bitcast"


@hookimpl
def tenbuf_ops() -> Iterable[type[OpDef] | OpDef]:
    for family in FAMILIES.split():
        yield from import_module(f"tenbuf_tensor.ops.{family}").OPS


@hookimpl
def tenbuf_steps() -> list[Step]:
    return [
        Step(
            "nest-concats",
            Phase.NORMALIZE,
            "tenbuf_tensor.transforms.concats:nest_concats",
            "Build a concat on an earlier one that starts or ends it.",
            optional=True,
            when=op_in_use("tensor.concat"),
        ),
        Step(
            "rejoin-slices",
            Phase.NORMALIZE,
            "tenbuf_tensor.transforms.concats:rejoin_slices",
            "Join the parts of a tensor in that tensor.",
            optional=True,
            when=op_in_use("tensor.concat"),
        ),
        Step(
            "preallocate-growing-carries",
            Phase.EXPAND,
            "tenbuf_tensor.transforms.growth:preallocate_growing_carries",
            "Allocate what a loop appends to only once.",
            after="check-tensor-types",
            before="expand",
            optional=True,
            when=op_in_use("tensor.concat"),
        ),
        Step(
            "unify-sizes",
            Phase.SIMPLIFY,
            sizes.unify_sizes,
            "Give an elementwise result its input's dynamic sizes.",
            optional=True,
        ),
        Step(
            "resolve-sizes",
            Phase.SIMPLIFY,
            empties.resolve_sizes,
            "Take each size from where it is first known.",
            optional=True,
        ),
        Step(
            "read-tiles-from-carried",
            Phase.SIMPLIFY,
            reads.read_tiles_from_carried,
            "Read a tile from the iter_arg, not from the init.",
            optional=True,
        ),
        Step(
            "hoist-reads",
            Phase.SIMPLIFY,
            reads.hoist_reads,
            "Move a small read ahead of a conflicting write.",
            optional=True,
        ),
        Step(
            "untie-empties",
            Phase.SIMPLIFY,
            empties.untie_empties,
            "Give each use of an empty tensor its own.",
            optional=True,
        ),
        Step(
            "place-values",
            Phase.PLACE,
            placement.place_values,
            "Compute values where they are inserted or yielded.",
            optional=True,
        ),
        Step(
            "shift-in-chunks",
            Phase.PLACE,
            "tenbuf_tensor.transforms.shifts:shift_in_chunks",
            "Move a window within its tensor, in chunks that do not overlap.",
            optional=True,
            when=op_in_use("tensor.insert_slice"),
        ),
        Step(
            "warn-of-copies-in-loops",
            Phase.POST_ANALYSIS,
            inserts.warn_of_copies_in_loops,
            "Warn of inserts that copy on every iteration.",
        ),
        Step(
            "find-in-place-inserts",
            Phase.POST_ANALYSIS,
            inserts.find_in_place_inserts,
            "Find the inserts that need no copy.",
        ),
    ]


@hookimpl
def tenbuf_retired_ops() -> dict[str, str]:
    return {"tensor.pack": "write 'linalg.pack'", "tensor.unpack": "write 'linalg.unpack'"}


@hookimpl
def tenbuf_passes() -> tuple[Pass, ...]:
    from tenbuf_tensor.transforms.passes import PASSES

    return PASSES
