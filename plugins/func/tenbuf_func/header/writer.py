"""Puts the header together, and marks the functions that it calls."""

from __future__ import annotations

from zlib import crc32

from tenbuf.api import (
    UNIT,
    Builder,
    MemRefType,
    OpaqueAttr,
    Operation,
    Run,
    Symbols,
    Value,
    is_private,
    symbol_name,
)
from tenbuf.api.analysis import has_body
from tenbuf_func import build
from tenbuf_func.header import c_types
from tenbuf_func.header.names import C_INTERFACE, comment, identifiers, is_plain
from tenbuf_func.header.signature import Passing, Signature, signatures
from tenbuf_func.header.wrappers import Wrapper, buffer_type

PREAMBLE = [
    "Written by tenbuf; do not edit. It fits the MLIR of the same run, lowered to LLVM by the stock passes.",
    "Buffers that are written must overlap no others.",
]
FREEING = """#include <stdlib.h>
#include <string.h>
#ifndef TENBUF_FREE
#define TENBUF_FREE free
#endif"""


def write_header(run: Run) -> None:
    symbols = Symbols().table(run.module.op)
    defined = {name: op for name, op in symbols.items() if op.name == "func.func" and has_body(op)}
    public = {name: op for name, op in defined.items() if not is_private(op)}
    found = signatures(run, list(public.values()))
    c_names = identifiers(list(public), lambda name: name in symbols or C_INTERFACE + name in symbols)
    wrappers = []
    for name, function in public.items():
        signature, callee = found[function], function
        has_boxes = any(each.passing is Passing.BOXED for each in signature.listed)
        if has_boxes or not is_plain(name) or C_INTERFACE + name in symbols:
            callee = _forwarder(run.builder().after(function), c_names[name], function, signature)
        callee.attrs["llvm.emit_c_interface"] = UNIT
        wrapper = Wrapper(signature, c_names[name], symbol_name(callee) or "")
        wrappers.append(wrapper.text(f"@{name}" if is_plain(name) else f'@"{name}"'))
    for function in defined.values():  # Else @main or @write would take the place of C's own at link time.
        function.attrs.setdefault("llvm.linkage", OpaqueAttr("#llvm.linkage<internal>"))
    run.module.header = _file(list(found.values()), wrappers)


def _forwarder(b: Builder, name: str, function: Operation, signature: Signature) -> Operation:
    """A function that C can name and call, and that calls the given one.

    func.func @tenbuf_a_b(%x: memref<f16>, %result: memref<f16>) {
      %0 = memref.load %x[]
      %1 = call @"a.b"(%0)
      memref.store %1, %result[]
    """
    boxes = [each for each in signature.outputs if each.passing is Passing.BOXED]

    def body(b: Builder, *arguments: Value) -> list[Value]:
        passed = [
            b.value("memref.load", value, [], type=slot.type) if slot.passing is Passing.BOXED else value
            for slot, value in zip(signature.inputs, arguments, strict=False)
        ]
        results = build.call(
            b, symbol_name(function) or "", passed, [each.type for each in signature.outputs]
        )
        by_name = {slot.name: value for slot, value in zip(signature.outputs, results, strict=True)}
        for slot, box in zip(boxes, arguments[len(passed) :], strict=True):
            b.create("memref.store", by_name.pop(slot.name), box, [])
        return list(by_name.values())

    return build.function(
        b, name, [buffer_type(each) or each.type for each in signature.inputs + boxes], body
    )


def _file(functions: list[Signature], wrappers: list[str]) -> str:
    slots = [slot for signature in functions for slot in signature.listed]
    buffers: list[MemRefType] = [type_ for slot in slots if (type_ := buffer_type(slot))]
    parts = [
        "#include <stdbool.h>\n#include <stdint.h>",
        *[FREEING] * any(slot.passing is Passing.COPIED for slot in slots),
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        *sorted({c_types.descriptor_definition(type_) for type_ in dict.fromkeys(buffers)}),
        *wrappers,
        "#ifdef __cplusplus\n}\n#endif",
    ]
    body = "\n\n".join(parts)
    guard = f"TENBUF_{crc32(body.encode()):08X}_H"
    return f"{comment(PREAMBLE)}\n#ifndef {guard}\n#define {guard}\n\n{body}\n\n#endif\n"
