"""`gpu.launch` and `gpu.launch_func`.

A launch has no `flow`, so its region may run many times at once: it writes no tensor's buffer from outside,
and no allocation leaves it. Each thread thus has scratch of its own.
"""

from collections.abc import Callable
from typing import Any

from tenbuf.api import (
    INDEX,
    Argument,
    Draft,
    Effect,
    Machine,
    OpDef,
    Operation,
    Parser,
    Printer,
    Property,
    Ref,
    RunError,
    SymbolRefAttr,
    Symbols,
    Synchronization,
    Value,
    exits,
    np,
    require_types,
    tasks,
)
from tenbuf_gpu.ops import functions
from tenbuf_gpu.ops.execution import Thread, run_grid
from tenbuf_gpu.ops.host import TOKEN, Work, is_async, parse_dependencies, print_dependencies

SHARED_SIZE = "dynamic_shared_memory_size"
LEVELS = ("clusters", "blocks", "threads")


def _groups(level: str) -> list[str]:
    return [f"{level}_{axis}" for axis in "xyz"]


def _operands(sizes: str) -> str:
    fixed = [f"{name}:{sizes}" for name in _groups("blocks") + _groups("threads")]
    clusters = [f"{name}:{sizes}?" for name in _groups("clusters")]
    return " ".join([f"dependencies:{TOKEN}*", *fixed, *clusters, "shared_size:i32?"])


def _sizes(op: Operation, level: str) -> list[Value]:
    return [value for name in _groups(level) for value in op.group(name)]


def _parse_shared_size(parser: Parser, draft: Draft) -> None:
    if parser.accept(SHARED_SIZE):
        draft.operands["shared_size"] = [parser.operand()]


def _print_shared_size(printer: Printer, op: Operation) -> str:
    return "".join(f" {SHARED_SIZE} {printer.value(size)}" for size in op.group("shared_size"))


def _shared_bytes(op: Operation, args: list[Any]) -> int:
    return sum(int(args[at - len(op.span("dependencies"))]) for at in op.span("shared_size"))


def _three(parser: Parser, item: Callable[[], Any]) -> list[Any]:
    start, items = parser.pos, parser.delimited("()", item)
    if len(items) != 3:
        raise parser.error("expected three values, for x, y and z", start)
    return items


class Terminator(OpDef):
    name = "gpu.terminator"
    format = "attr-dict"
    parents = "gpu.launch"
    effect = Effect.NONE
    is_terminator = True


class Launch(Work):
    name = "gpu.launch"
    operands = _operands("index")
    regions = "body"
    properties = {key: Property(SymbolRefAttr, optional=True) for key in ("module", "function")}
    # For each level, where its three ids and its three sizes start among the block's arguments.
    _POSITIONS = {"clusters": (12, 15), "blocks": (0, 6), "threads": (3, 9)}

    has_portable_generic_form = False

    def drop_implied(self, op: Operation) -> None:
        """LLVM 24 has a twelfth operand segment, for a stream."""
        if op.segments and op.segments[11:] == (0,):
            op.segments = op.segments[:11]

    def parse(self, parser: Parser, draft: Draft) -> None:

        parse_dependencies(parser, draft)
        arguments: dict[int, Argument] = {}
        for level in LEVELS[parser.peek_word() != "clusters" :]:
            ids, sizes = self._POSITIONS[level]
            parser.expect(level)
            arguments.update(enumerate(_three(parser, lambda: parser.argument(INDEX)), ids))
            parser.expect("in")
            pairs = _three(parser, lambda: parser.assignment(INDEX))
            for at, (name, (argument, ref)) in enumerate(zip(_groups(level), pairs, strict=True), sizes):
                arguments[at], draft.operands[name] = argument, [ref]
        _parse_shared_size(parser, draft)
        for key in self.properties:
            if parser.accept(key):
                parser.expect("(")
                draft.attrs[key] = SymbolRefAttr(parser.symbol())
                parser.expect(")")
        ordered = [arguments[at] for at in sorted(arguments)]
        draft.regions.append(parser.region(ordered + functions.parse_attributions(parser, draft)))
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        text, arguments = print_dependencies(printer, op), op.body.args
        for level in LEVELS:
            if values := _sizes(op, level):
                ids, sizes = self._POSITIONS[level]
                pairs = printer.assignments(arguments[sizes : sizes + 3], values)
                text += f" {level}({printer.values(arguments[ids : ids + 3])}) in {pairs}"
        text += _print_shared_size(printer, op)
        text += "".join(f" {key}({op.attrs[key]})" for key in self.properties if key in op.attrs)
        text += functions.print_attributions(printer, op, self._index_count(op))
        region = printer.region(op.regions[0], entry_arguments=False)
        return f"{text} {region}{printer.attr_dict(op, (*self.properties, functions.WORKGROUP_COUNT))}"

    def _index_count(self, op: Operation) -> int:
        return 12 + 2 * len(_sizes(op, "clusters"))

    def verify(self, op: Operation) -> None:
        op.require(len(_sizes(op, "clusters")) in (0, 3), "needs all three sizes of a cluster, or none")
        op.require(op.regions[0].blocks, "needs a body")
        functions.verify_attributions(op, self._index_count(op))
        for terminator in exits(op):
            terminator.require(terminator.name == Terminator.name, f"cannot end '{op.name}'")

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        if _sizes(op, "clusters"):
            raise RunError(f"'{op.name}' cannot be run with clusters", op.location)

        def arguments(thread: Thread) -> list[Any]:
            return [np.int64(each) for each in (*thread.block_id, *thread.thread_id, *args[:6])]

        attributions, captured = functions.attributions(op, 12), tasks.captured(op, machine)
        return lambda: run_grid(machine, op, args, _shared_bytes(op, args), attributions, arguments, captured)


class LaunchFunc(Work):
    name = "gpu.launch_func"
    operands = f"{_operands('index|i32|i64')} arguments* stream?"
    properties = {"kernel": Property(SymbolRefAttr)}

    def parse(self, parser: Parser, draft: Draft) -> None:
        def typed(group: str) -> None:
            draft.operands.setdefault(group, []).append(parser.operand())
            parser.expect(":")
            draft.types.setdefault(group, []).append(parser.type())

        parse_dependencies(parser, draft)
        if parser.accept("<"):
            typed("stream")
            parser.expect(">")
        draft.attrs["kernel"] = parser.attribute()
        sizes: dict[str, Ref] = {}
        for level in LEVELS[parser.peek_word() != "clusters" :]:
            parser.expect(level, "in")
            sizes.update(zip(_groups(level), _three(parser, parser.operand), strict=True))
        type_ = parser.type() if parser.accept(":") else INDEX
        for name, ref in sizes.items():
            draft.operands[name], draft.types[name] = [ref], [type_]
        _parse_shared_size(parser, draft)
        if parser.accept("args"):
            parser.delimited("()", lambda: typed("arguments"))
        draft.attrs.update(parser.dictionary())

    def print(self, printer: Printer, op: Operation) -> str:
        text = print_dependencies(printer, op)
        text += f" <{printer.typed_values(op.group('stream'))}>" if op.span("stream") else ""
        text += f" {op.attrs['kernel']}"
        text += "".join(
            f" {level} in ({printer.values(sizes)})" for level in LEVELS if (sizes := _sizes(op, level))
        )
        type_ = op.operand("blocks_x").type
        text += ("" if type_ is INDEX else f" : {type_}") + _print_shared_size(printer, op)
        if arguments := [printer.typed_values([value]) for value in op.group("arguments")]:
            text += f" args({', '.join(arguments)})"
        return text + printer.attr_dict(op, self.properties)

    def verify_symbols(self, op: Operation, symbols: Symbols) -> None:
        reference = op.attrs["kernel"]
        holder, kernel = symbols.lookup(op, reference.root), symbols.resolve(op, reference)
        op.require(holder is not None, f"refers to {reference}, which is not in this module")
        if holder is not None and isinstance(holder.kind, functions.GpuModule):
            op.require(
                kernel and functions.KERNEL in kernel.attrs, f"refers to {reference}, which is no kernel"
            )
        if kernel is not None and isinstance(kernel.kind, functions.Func):
            given = [value.type for value in op.group("arguments")]
            require_types(op, "the kernel", given, kernel.attrs["function_type"].inputs)

    def synchronization(self, op: Operation) -> Synchronization:
        """Work on a stream goes on until some unknown op waits for that."""
        return (
            Synchronization.UNKNOWN if op.span("stream") and not is_async(op) else super().synchronization(op)
        )

    def work(self, op: Operation, args: list[Any], machine: Machine) -> Callable[[], object]:
        kernel = machine.symbols.resolve(op, op.attrs["kernel"])
        if kernel is None or not isinstance(kernel.kind, functions.Func) or op.span("stream"):
            raise RunError(f"'{op.name}' runs only a gpu.func, and on no stream", op.location)
        passed = args[op.span("arguments").start - len(op.span("dependencies")) :]
        attributions = functions.attributions(kernel, len(passed))
        return lambda: run_grid(
            machine, kernel, args, _shared_bytes(op, args), attributions, lambda _: passed, {}
        )


OPS = (Launch(), Terminator(), LaunchFunc())
