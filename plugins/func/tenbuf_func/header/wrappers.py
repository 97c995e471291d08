"""The C text for one function: its macros, and an inline wrapper around MLIR's C interface.

void _mlir_ciface_f(const TenbufMemref1d_float *);
static inline void tenbuf_f(const float *arg0) {
  TenbufMemref1d_float arg0_memref = {(float *)arg0, (float *)arg0, 0, {4}, {1}};
  _mlir_ciface_f(&arg0_memref);
}
"""

from __future__ import annotations

from tenbuf.api import I1, MemRefType, byte_size
from tenbuf_func.header import c_types
from tenbuf_func.header.names import C_INTERFACE, comment
from tenbuf_func.header.signature import WORKSPACE, Passing, Signature, Slot


def buffer_type(slot: Slot) -> MemRefType | None:
    """The memref that a slot is passed as, if it is passed as one."""
    if slot.passing is Passing.VALUE:
        return None
    return MemRefType((), slot.type) if slot.passing is Passing.BOXED else slot.type


class Wrapper:
    """`identifier` is the wrapper's name, and `callee` that of the function in the module."""

    def __init__(self, signature: Signature, identifier: str, callee: str) -> None:
        self.slots, self.identifier, self.callee = signature.listed, identifier, C_INTERFACE + callee
        self.inputs = signature.inputs + [each for each in signature.outputs if each.passing is Passing.BOXED]
        self.outputs = [each for each in signature.outputs if each.passing is not Passing.BOXED]
        # MLIR returns a lone scalar as C does, and anything else through a pointer ahead of the arguments.
        self.gets_scalar = [each.passing for each in self.outputs] == [Passing.VALUE]
        self.gives_scalar = self.gets_scalar and len(signature.results) == 1

    def text(self, title: str) -> str:
        notes = [f"  {each.name}: {each.type}{each.note and '; '}{each.note}" for each in self.slots]
        macros = [
            f"#define {self.identifier.upper()}_{each.name.upper()}_{name} {figure}"
            for each in self.slots
            for name, figure in each.figures.items()
        ]
        body = [f"  {line}" for line in self._body()]
        return "\n".join([comment([title, *notes]), *macros, self._callee(), self._prototype(), *body, "}"])

    def _callee(self) -> str:
        parameters = ["void *"] * (bool(self.outputs) and not self.gets_scalar)
        for each in self.inputs:
            type_ = buffer_type(each)
            parameters.append(f"const {c_types.descriptor_type(type_)} *" if type_ else _scalar(each))
        result = _register(self.outputs[0]) if self.gets_scalar else "void"
        return f"{_declare(result, self.callee)}({', '.join(parameters) or 'void'});"

    def _prototype(self) -> str:
        returned = {each.name for each in self.outputs}
        parameters = [
            _parameter(each, each.name in returned)
            for each in self.slots
            if each.passing is not Passing.IN_ARGUMENT and not (self.gives_scalar and each.name in returned)
        ]
        result = _scalar(self.outputs[0]) if self.gives_scalar else "void"
        return f"static inline {_declare(result, self.identifier)}({', '.join(parameters) or 'void'}) {{"

    def _body(self) -> list[str]:
        lines, passed = [], []
        for each in self.inputs:
            is_bare = each.passing in (Passing.POINTER, Passing.BOXED)
            lines += [_descriptor(each)] if is_bare else []
            passed.append(f"&{each.name}_memref" if is_bare else each.name)
        if self.gets_scalar:
            value = _cleaned(self.outputs[0], f"{self.callee}({', '.join(passed)})")
            return [
                *lines,
                f"return {value};" if self.gives_scalar else f"*{self.outputs[0].name} = {value};",
            ]
        if self.outputs:
            lines.append(f"struct {{ {' '.join(map(_field, self.outputs))} }} returned;")
            passed.insert(0, "&returned")
        lines.append(f"{self.callee}({', '.join(passed)});")
        return lines + [line for each in self.outputs for line in _hand_over(each)]


def _declare(type_: str, name: str) -> str:
    return f"{type_}{name}" if type_.endswith("*") else f"{type_} {name}"


def _scalar(slot: Slot) -> str:
    return c_types.value_type(slot.type) or "void"


def _register(slot: Slot) -> str:
    """The type to read a returned scalar as. LLVM leaves the bits above a narrow integer undefined."""
    return "uint32_t" if (byte_size(slot.type) or 4) < 4 else _scalar(slot)


def _cleaned(slot: Slot, value: str) -> str:
    if c_types.has_spare_bits(slot.type):
        return f"({_scalar(slot)})({value} & {(1 << slot.type.width) - 1:#x}u)"
    return value if _register(slot) == _scalar(slot) else f"({_scalar(slot)}){value}"


def _parameter(slot: Slot, is_returned: bool) -> str:
    type_ = buffer_type(slot)
    if type_ is None:
        return _declare(_scalar(slot), "*" * is_returned + slot.name)
    if slot.name == WORKSPACE:
        return "void *workspace" + ", int64_t workspace_bytes" * (not type_.is_static)
    if slot.passing is Passing.DESCRIPTOR:
        return f"{'const ' * (not is_returned)}{c_types.descriptor_type(type_)} *{slot.name}"
    return f"{'const ' * slot.is_const}{c_types.element_type(type_.element)} *{slot.name}"


def _descriptor(slot: Slot) -> str:
    """The statement that makes a descriptor of a plain pointer. Only a workspace may have a dynamic size."""
    type_ = buffer_type(slot)
    assert type_ is not None
    strides, offset = c_types.static_layout(type_) or ([1], 0)
    sizes = ["workspace_bytes" if size is None else str(size) for size in type_.shape]
    value = c_types.descriptor_value(type_, slot.name, str(offset), sizes, list(map(str, strides)))
    return f"{c_types.descriptor_type(type_)} {slot.name}_memref = {value};"


def _field(slot: Slot) -> str:
    if slot.type.is_memref:
        return f"{c_types.descriptor_type(slot.type)} {slot.name};"
    return _declare("uint8_t" if slot.type is I1 else _scalar(slot), slot.name) + ";"


def _hand_over(slot: Slot) -> list[str]:
    """The statements that take a result from the struct `returned` to the caller."""
    field = f"returned.{slot.name}"
    if slot.passing is Passing.COPIED:
        size = byte_size(slot.type)
        copy = f"memcpy({slot.name}, {field}.aligned, {size});" if size else f"(void){slot.name};"
        return [copy, f"TENBUF_FREE({field}.allocated);"]
    if slot.passing is Passing.IN_ARGUMENT:
        return []
    return [f"*{slot.name} = {_cleaned(slot, field) if slot.passing is Passing.VALUE else field};"]
