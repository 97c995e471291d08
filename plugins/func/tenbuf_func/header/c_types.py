"""The C types that match what MLIR's lowering to LLVM makes of a type."""

from __future__ import annotations

from tenbuf.api import (
    F32,
    F64,
    I1,
    INDEX,
    ComplexType,
    FloatType,
    IntegerType,
    MemRefType,
    Type,
    VectorType,
    byte_size,
    fit_layout,
)

UNRANKED = "TenbufUnrankedMemref"
_NAMED = {I1: "bool", INDEX: "int64_t", F32: "float", F64: "double"}


def value_type(type_: Type) -> str | None:
    """The C type of a scalar that C and LLVM pass alike; None for any other."""
    if type_.text == "!llvm.ptr":
        return "void *"
    is_integer = isinstance(type_, IntegerType) and 0 < type_.width <= 64
    return element_type(type_) if is_integer or type_ in _NAMED else None


def element_type(type_: Type) -> str:
    """What a pointer to such elements points to: the number, its bits, or its parts; else `void`."""
    if isinstance(type_, ComplexType | VectorType):
        is_packed = isinstance(type_, VectorType) and has_spare_bits(type_.element)
        return "void" if is_packed else element_type(type_.element)
    if type_ in _NAMED:
        return _NAMED[type_]
    if not isinstance(type_, IntegerType | FloatType) or type_.width > 64:
        return "void"
    is_signed = isinstance(type_, IntegerType) and type_.text[0] != "u" and not has_spare_bits(type_)
    return f"{'int' if is_signed else 'uint'}{8 * (byte_size(type_) or 1)}_t"


def has_spare_bits(type_: Type) -> bool:
    """Whether a number fills only the low bits of its bytes, as an `i1` or an `i24` does."""
    return isinstance(type_, IntegerType | FloatType) and type_.width != 8 * (byte_size(type_) or 0)


def static_layout(type_: MemRefType) -> tuple[list[int], int] | None:
    """The strides and the offset, if the type alone tells where each element is."""
    if not type_.is_static or (layout := type_.strides_and_offset()) is None:
        return None
    if type_.layout is not None and None in (*layout[0], layout[1]):
        return None
    return [stride or 0 for stride in layout[0]], layout[1] or 0


def bytes_of(type_: Type) -> int | None:
    """The bytes of a scalar, or from a buffer's start to the end of its last element, if they are known."""
    if not isinstance(type_, MemRefType) or type_.layout is None:
        return byte_size(type_)
    element = byte_size(type_.element)
    return element and static_layout(type_) and element * fit_layout(type_, type_.shape)[0]


def descriptor_type(type_: MemRefType) -> str:
    return f"TenbufMemref{type_.rank}d_{element_type(type_.element)}" if type_.ranked else UNRANKED


def descriptor_definition(type_: MemRefType) -> str:
    """The struct, and a function that fills it for a dense array. Several headers may define it."""
    name = descriptor_type(type_)
    if not type_.ranked:
        body = f"typedef struct {{\n  int64_t rank;\n  void *descriptor;\n}} {name};"
        return f"#ifndef {name}_DEFINED\n#define {name}_DEFINED\n{body}\n#endif"
    element, axes = element_type(type_.element), range(type_.rank)
    strides = [" * ".join(f"size{inner}" for inner in axes[axis + 1 :]) or "1" for axis in axes]
    sizes = [f"size{axis}" for axis in axes]
    arrays = f", sizes[{type_.rank}], strides[{type_.rank}]" if type_.rank else ""
    return f"""#ifndef {name}_DEFINED
#define {name}_DEFINED
typedef struct {{
  {element} *allocated, *aligned;
  int64_t offset{arrays};
}} {name};
static inline {name} {name}_of({", int64_t ".join([f"const {element} *data", *sizes])}) {{
  {name} made = {descriptor_value(type_, "data", "0", sizes, strides)};
  return made;
}}
#endif"""


def descriptor_value(type_: MemRefType, data: str, offset: str, sizes: list[str], strides: list[str]) -> str:
    pointer = f"({element_type(type_.element)} *){data}"
    arrays = [f"{{{', '.join(each)}}}" for each in (sizes, strides) if each]
    return f"{{{', '.join([pointer, pointer, offset, *arrays])}}}"
