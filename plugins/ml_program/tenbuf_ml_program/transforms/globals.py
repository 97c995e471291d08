"""Turns globals into `memref.global`, ahead of the analysis.

    %old = ml_program.global_load @g        %old = bufferization.to_tensor %memory
    ml_program.global_store @g = %new       bufferization.materialize_in_destination %new in %memory

A loaded tensor then is copied wherever a store may change the memory under it, as any `to_tensor` is.
"""

from collections import Counter

from tenbuf.api import (
    UNCHANGED,
    UNIT,
    Bufferizable,
    BufferizeError,
    Builder,
    DenseAttr,
    FloatAttr,
    FloatType,
    Hazard,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    Operation,
    Origin,
    Rewriter,
    Run,
    Symbols,
    TensorType,
    Value,
    enclosing_scope,
    has_buffer_type,
    is_private,
    is_pure,
    natural_alignment,
    nearest_table,
    require_buffer_types,
    symbol_name,
)
from tenbuf_memref import build as memref
from tenbuf_ml_program.ops.globals import Global, GlobalAccess, Load, LoadConst, Store, Token, is_external
from tenbuf_ml_program.transforms.dynamic_globals import DynamicGlobal

VIEWS = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape", "tensor.extract_slice")


class ConstantLoad(Bufferizable):
    """An immutable global never changes, so its tensor is never copied for fear of a store."""

    def origin(self, op: Operation, result: int) -> Origin:
        return Origin.READ_ONLY

    def bufferize(self, op: Operation, rewriter: Rewriter) -> None:
        rewriter.replace(op, [_get_global(rewriter, op, rewriter.buffer_type(op.result))])


INTERFACES = {LoadConst.name: ConstantLoad()}


def lower_globals(run: Run) -> object:
    accesses: dict[Operation, list[Operation]] = {
        op: [] for op in run.ops(lambda kind: isinstance(kind, Global))
    }
    if not accesses:
        return UNCHANGED
    symbols, builder = Symbols(), run.builder()
    for op in run.ops(lambda kind: isinstance(kind, GlobalAccess)):
        assert isinstance(op.kind, GlobalAccess)
        accesses.get(op.kind.target(op, symbols), []).append(op)
    # Another plugin's load or store expects the global as it is.
    if run.ops(lambda kind: kind.name.startswith(f"{Global.name}_") and not isinstance(kind, GlobalAccess)):
        return UNCHANGED
    is_optimized = run.options.optimize and not run.options.upstream_convention
    updates = {
        load: store for ops in accesses.values() if is_optimized for load, store in _updates(ops).items()
    }
    for target, ops in accesses.items():
        type_ = _buffer_type(run, target, ops) if all(map(run.selects, [target, *ops])) else None
        if type_ and not type_.is_static:
            dynamic = DynamicGlobal(run, target, symbols.table(nearest_table(target)))
            for op in ops:
                _replace(builder, op, dynamic.access(builder.before(op), op))
        elif type_:
            _lower_accesses(run, target, ops, type_, updates)
            _lower_global(run, target, type_)
    return None


def _buffer_type(run: Run, target: Operation, accesses: list[Operation]) -> MemRefType | None:
    """The type of the global's memory, or None if the global stays as it is."""
    type_ = target.attrs["type"]
    is_near = all(nearest_table(op) is target.parent for op in accesses)
    if not type_.is_tensor:
        is_number = isinstance(type_, IntegerType | IndexType | FloatType)
        return run.fresh_type(TensorType((), type_)) if is_number and is_near else None
    # A pointer to a buffer of dynamic shape is a convention that no other module knows.
    has_memory = type_.is_static or (type_.ranked and is_private(target) and not is_external(target))
    if has_memory and is_near and has_buffer_type(type_, run.options):
        return run.fresh_type(type_)
    if run.options.allow_unknown_ops and all(op.name != LoadConst.name for op in accesses):
        return None
    require_buffer_types([type_], run.options, target.location)
    need = (
        "a static shape, or else a rank and no use outside its file"
        if is_near
        else "to be in the module that uses it"
    )
    raise BufferizeError(f"cannot bufferize @{symbol_name(target)}: a global needs {need}", target.location)


def _lower_global(run: Run, target: Operation, type_: MemRefType) -> None:
    attrs = dict(target.attrs, type=type_)
    value, contents = attrs.pop("value", UNIT), TensorType(type_.shape, type_.element)
    if isinstance(value, IntegerAttr | FloatAttr) and value.type is target.attrs["type"]:
        value = DenseAttr(value.spelling, contents)
    if not is_external(target):
        if value is not UNIT and getattr(value, "type", None) is not contents:
            raise BufferizeError(
                f"the value of @{symbol_name(target)} is no '{target.attrs['type']}'", target.location
            )
        attrs["initial_value"] = value
    if attrs.pop("is_mutable", None) is None:
        attrs["constant"] = UNIT
    if alignment := run.options.alignment:
        attrs["alignment"] = IntegerAttr(max(alignment, natural_alignment(type_.element)))
    run.builder().before(target).create("memref.global", attrs=attrs)
    target.erase()


def _lower_accesses(
    run: Run,
    target: Operation,
    accesses: list[Operation],
    type_: MemRefType,
    updates: dict[Operation, Operation],
) -> None:
    is_tensor, builder = target.attrs["type"].is_tensor, run.builder()
    buffers: dict[Operation, Value] = {}  # an update's store uses the very memref of its load
    for op in accesses:
        builder.before(op)
        if is_tensor and "is_mutable" not in target.attrs:
            values = [
                builder.value(LoadConst.name, type=op.results[0].type, **{"global": op.attrs["global"]})
            ]
        elif isinstance(op.kind, Store):
            _store(builder, op.operands[0], buffers.get(op) or _get_global(builder, op, type_))
            values = []
        elif is_tensor:
            buffer = _get_global(builder, op, type_)
            flags = {"restrict": UNIT, "writable": UNIT} if op in updates else {}
            buffers[updates.get(op, op)] = buffer
            values = [builder.value("bufferization.to_tensor", buffer, type=op.results[0].type, **flags)]
        else:
            values = [memref.load(builder, _get_global(builder, op, type_), ())]
        _replace(builder, op, values)


def _replace(builder: Builder, op: Operation, values: list[Value]) -> None:
    """Replace a load or a store. The order of the ops now says what its token did."""
    op.replace(values + [builder.value(Token.name, type=each.type) for each in op.results[len(values) :]])


def _store(builder: Builder, value: Value, buffer: Value) -> None:
    if value.type.is_tensor:
        builder.create("bufferization.materialize_in_destination", value, buffer, attrs={"writable": UNIT})
    else:
        memref.store(builder, value, buffer, ())


def _get_global(builder: Builder, op: Operation, type_: MemRefType) -> Value:
    return builder.create("memref.get_global", types=[type_], attrs={"name": op.attrs["global"]}).result


def _updates(accesses: list[Operation]) -> dict[Operation, Operation]:
    """The loads whose tensor may be written in the global itself, each with the store that ends the update.

    %old = ml_program.global_load @g        // the only load of @g in its function
    %new = tensor.insert %x into %old[%i]   // nothing here can look at @g, or leave
    ml_program.global_store @g = %new
    """
    loads = [op for op in accesses if isinstance(op.kind, Load)]
    counts, stores = Counter(map(enclosing_scope, loads)), set(accesses).difference(loads)
    ends = {load: _end_of_update(load, stores) for load in loads if counts[enclosing_scope(load)] == 1}
    return {load: store for load, store in ends.items() if store}


def _end_of_update(load: Operation, stores: set[Operation]) -> Operation | None:
    """The next store of the block, unless an op before it may see, or trap with, a half-written global."""
    derived, is_written, op = {load.results[0]}, False, load.next
    while op and op not in stores:
        if not (is_pure(op) or isinstance(op.kind, GlobalAccess)):
            return None
        parts = op.walk()
        uses_it = any(value in derived for part in parts for value in part.operands)
        writes = uses_it and op.name not in VIEWS and any(each.type.is_tensor for each in op.results)
        # An op traps before it writes, but one in its regions may trap afterwards.
        late = parts if is_written else parts[1:] if writes else []
        if any(part.kind.hazard_of(part) is not Hazard.NONE for part in late):
            return None
        derived.update([each for each in op.results if uses_it and each.type.is_tensor])
        is_written, op = is_written or writes, op.next
    return op
