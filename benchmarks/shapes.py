"""Large programs of many shapes: `python benchmarks/shapes.py SHAPE OPS` prints one."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

Lines = Iterator[str]
ROW = "tensor<16xf32>"
SQUARE = "tensor<16x16xf32>"
DONATED = "{bufferization.writable = true}"
SHAPES: dict[str, Callable[[int], Lines]] = {}


def shape(make: Callable[[int], Lines]) -> Callable[[int], Lines]:
    SHAPES[make.__name__.replace("_", "-")] = make
    return make


def binary(name: str, result: str, left: str, right: str, out: str, type_: str = ROW) -> str:
    operands = f"ins({left}, {right} : {type_}, {type_}) outs({out} : {type_})"
    return f"  {result} = linalg.{name} {operands} -> {type_}"


add = partial(binary, "add")


@shape
def updates(ops: int) -> Lines:
    """One long chain of in-place element updates."""
    yield f"func.func @entry(%t0: {ROW} {DONATED}, %i: index, %j: index) -> {ROW} {{"
    for n in range(count := ops // 3):
        yield f"  %x{n} = tensor.extract %t{n}[%i] : {ROW}"
        yield f"  %y{n} = arith.mulf %x{n}, %x{n} : f32"
        yield f"  %t{n + 1} = tensor.insert %y{n} into %t{n}[%j] : {ROW}"
    yield f"  return %t{count} : {ROW}\n}}"


@shape
def network(ops: int) -> Lines:
    """Residual layers that share one empty tensor and one zero fill, as after CSE."""
    yield f"func.func @entry(%t0: {SQUARE}, %w: {SQUARE}) -> {SQUARE} {{"
    yield f"  %zero = arith.constant 0.0 : f32\n  %e = tensor.empty() : {SQUARE}"
    yield f"  %z = linalg.fill ins(%zero : f32) outs(%e : {SQUARE}) -> {SQUARE}"
    for n in range(count := ops // 3):
        yield f"  %p{n} = linalg.transpose ins(%w : {SQUARE}) outs(%e : {SQUARE}) permutation = [1, 0]"
        yield binary("matmul", f"%m{n}", f"%t{n}", f"%p{n}", "%z", SQUARE)
        yield add(f"%t{n + 1}", f"%m{n}", f"%t{n}", "%e", SQUARE)
    yield f"  return %t{count} : {SQUARE}\n}}"


@shape
def live_values(ops: int) -> Lines:
    """Every value stays live until the second half sums them up."""
    yield f"func.func @entry(%t0: {ROW}) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(count := ops // 2):
        yield add(f"%t{n + 1}", f"%t{n}", "%t0", "%e")
    for n in range(count):
        yield add(f"%t{count + n + 1}", f"%t{count + n}", f"%t{n}", "%e")
    yield f"  return %t{2 * count} : {ROW}\n}}"


def _rows(count: int, is_moving: bool) -> Lines:
    whole, row = f"tensor<{count + 8 * is_moving}x16xf32>", "%at" if is_moving else ""
    yield f"func.func @entry(%t0: {whole} {DONATED}{', %row: index' * is_moving}) -> {whole} {{"
    for n in range(count):
        if is_moving:
            yield f"  %at{n} = affine.apply affine_map<(i) -> (i + {n})>(%row)"
        yield f"  %s{n} = tensor.extract_slice %t0[{row}{n}, 0] [1, 16] [1, 1] : {whole} to {ROW}"
    for n in range(count):
        yield add(f"%u{n}", f"%s{n}", f"%s{n}", f"%s{n}")
    for n in range(count):
        window = f"[{row}{n}, 0] [1, 16] [1, 1]"
        yield f"  %t{n + 1} = tensor.insert_slice %u{n} into %t{n}{window} : {ROW} into {whole}"
    yield f"  return %t{count} : {whole}\n}}"


@shape
def live_slices(ops: int) -> Lines:
    """All rows of one tensor are sliced, then all updated, then all put back."""
    return _rows(ops // 3, is_moving=False)


@shape
def moving_slices(ops: int) -> Lines:
    """The same, at offsets from a row that is known only at run time."""
    return _rows(ops // 4, is_moving=True)


@shape
def wide_concat(ops: int) -> Lines:
    """One concat of as many computed parts as there are ops."""
    whole = f"tensor<{16 * ops}xf32>"
    yield f"func.func @entry(%t0: {ROW}) -> {whole} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(ops):
        yield add(f"%t{n + 1}", f"%t{n}", "%t0", "%e")
    parts, types = ", ".join(f"%t{n + 1}" for n in range(ops)), ", ".join([ROW] * ops)
    yield f"  %r = tensor.concat dim(0) {parts} : ({types}) -> {whole}\n  return %r : {whole}\n}}"


@shape
def deep_nests(ops: int, depth: int = 100) -> Lines:
    """Nests of a hundred loops, each carrying the tensor inwards."""
    yield f"func.func @entry(%t0: {ROW} {DONATED}, %w: {ROW}, %lo: index, %hi: index) -> {ROW} {{"
    for n in range(count := max(1, ops // (2 * depth))):
        for level in range(depth):
            result, init = (f"%r{level}", f"%a{level - 1}") if level else (f"%t{n + 1}", f"%t{n}")
            carried = f"iter_args(%a{level} = {init}) -> {ROW}"
            yield f"  {result} = scf.for %i{level} = %lo to %hi step %hi {carried} {{"
        yield add(f"%r{depth}", f"%a{depth - 1}", "%w", f"%a{depth - 1}")
        for level in range(depth, 0, -1):
            yield f"  scf.yield %r{level} : {ROW}\n  }}"
    yield f"  return %t{count} : {ROW}\n}}"


@shape
def branches(ops: int) -> Lines:
    """A chain of `scf.if`, each of which keeps the tensor or makes a new one."""
    yield f"func.func @entry(%t0: {SQUARE}, %c: i1) -> {SQUARE} {{\n  %e = tensor.empty() : {SQUARE}"
    for n in range(count := ops // 4):
        yield f"  %t{n + 1} = scf.if %c -> {SQUARE} {{"
        yield f"  %p = linalg.transpose ins(%t{n} : {SQUARE}) outs(%e : {SQUARE}) permutation = [1, 0]"
        yield f"  scf.yield %p : {SQUARE}\n  }} else {{\n  scf.yield %t{n} : {SQUARE}\n  }}"
    yield f"  return %t{count} : {SQUARE}\n}}"


@shape
def live_branches(ops: int) -> Lines:
    """Such a chain whose every result is read again, so that each may be any earlier one."""
    yield f"func.func @entry(%t0: {ROW}, %c: i1) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(count := ops // 5):
        yield f"  %t{n + 1} = scf.if %c -> {ROW} {{\n{add('%p', f'%t{n}', '%t0', '%e')}"
        yield f"  scf.yield %p : {ROW}\n  }} else {{\n  scf.yield %t{n} : {ROW}\n  }}"
    for n in range(count):
        yield add(f"%t{count + n + 1}", f"%t{count + n}", f"%t{n}", "%e")
    yield f"  return %t{2 * count} : {ROW}\n}}"


@shape
def selects(ops: int) -> Lines:
    """A chain of selects between the tensor and a new one."""
    yield f"func.func @entry(%t0: {ROW}, %c: i1) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(count := ops // 2):
        yield add(f"%p{n}", f"%t{n}", "%t0", "%e")
        yield f"  %t{n + 1} = arith.select %c, %p{n}, %t{n} : {ROW}"
    yield f"  return %t{count} : {ROW}\n}}"


@shape
def blocks(ops: int) -> Lines:
    """The same chain written with blocks, all in one loop."""
    yield f"func.func @entry(%a: {SQUARE}, %c: i1, %d: i1) -> {SQUARE} {{\n  %e = tensor.empty() : {SQUARE}"
    yield f"  cf.br ^b0(%a : {SQUARE})"
    for n in range(count := ops // 3):
        yield f"^b{n}(%t{n}: {SQUARE}):\n  cf.cond_br %c, ^n{n}, ^b{n + 1}(%t{n} : {SQUARE})\n^n{n}:"
        yield f"  %p{n} = linalg.transpose ins(%t{n} : {SQUARE}) outs(%e : {SQUARE}) permutation = [1, 0]"
        yield f"  cf.br ^b{n + 1}(%p{n} : {SQUARE})"
    yield f"^b{count}(%r: {SQUARE}):\n  cf.cond_br %d, ^end, ^b0(%r : {SQUARE})"
    yield f"^end:\n  return %r : {SQUARE}\n}}"


@shape
def live_blocks(ops: int) -> Lines:
    """A chain of diamonds that each make a tensor, and a second chain that reads them one by one."""
    yield f"func.func @entry(%t0: {ROW}, %c: i1) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(2 * (count := ops // 6)):
        yield add(f"%t{n + 1}", f"%t{n}", f"%t{max(0, n - count)}", "%e")
        yield f"  cf.cond_br %c, ^n{n}, ^b{n}\n^n{n}:\n  cf.br ^b{n}\n^b{n}:"
    yield f"  return %t{2 * count} : {ROW}\n}}"


@shape
def early_exits(ops: int) -> Lines:
    """A chain of updates, after each of which the function may end with what it has."""
    yield f"func.func @entry(%t0: {ROW}, %c: i1) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    for n in range(ops // 2):
        yield add(f"%t{n + 1}", f"%t{n}", "%t0", "%e")
        yield f"  cf.cond_br %c, ^n{n}, ^end(%t{n + 1} : {ROW})\n^n{n}:"
    yield f"  cf.br ^end(%t0 : {ROW})\n^end(%r: {ROW}):\n  return %r : {ROW}\n}}"


@shape
def switch(ops: int) -> Lines:
    """One `cf.switch`, whose every case takes a tensor and updates it."""
    yield f"func.func @entry(%a: {ROW}, %k: i32) -> {ROW} {{\n  %e = tensor.empty() : {ROW}"
    yield add("%t", "%a", "%a", "%e")
    yield add("%u", "%t", "%a", "%e")
    cases = "".join(f", {n}: ^b{n}(%{'tu'[n % 2]} : {ROW})" for n in range(ops // 2))
    yield f"  cf.switch %k : i32, [default: ^end(%t : {ROW}){cases}]"
    for n in range(ops // 2):
        yield f"^b{n}(%x{n}: {ROW}):\n{add(f'%y{n}', f'%x{n}', '%t', f'%x{n}')}\n  cf.br ^end(%y{n} : {ROW})"
    yield f"^end(%r: {ROW}):\n  return %r : {ROW}\n}}"


@shape
def calls(ops: int) -> Lines:
    """Each function updates its argument and calls the one before."""
    for n in range(count := ops // 4):
        yield f"func.func {f'private @f{n}' if n < count - 1 else '@entry'}(%a: {ROW}) -> {ROW} {{"
        yield add("%s", "%a", "%a", "%a")
        yield f"  %r = call @f{n - 1}(%s) : ({ROW}) -> {ROW}" if n else add("%r", "%s", "%s", "%s")
        yield f"  return %r : {ROW}\n}}"


@shape
def wide_signature(ops: int) -> Lines:
    """As many arguments and results as there are ops, as in a training step."""
    types = ", ".join([ROW] * ops)
    yield f"func.func @entry({', '.join(f'%a{n}: {ROW} {DONATED}' for n in range(ops))}) -> ({types}) {{"
    for n in range(ops):
        yield (
            add(f"%r{n}", f"%a{n}", f"%a{n}", f"%a{n}")
            if n % 2
            else f"  %r{n} = arith.negf %a{n // 4 * 4} : {ROW}"
        )
    yield f"  return {', '.join(f'%r{n}' for n in range(ops))} : {types}\n}}"


def _each(form: str, count: int) -> str:
    return ", ".join(form.format(n=n) for n in range(count))


@shape
def wide_loop(ops: int) -> Lines:
    """One loop that carries a tensor for every two ops, as a training loop does, each to a new buffer."""
    count = ops // 2
    types, arguments = _each(SQUARE, count), _each(f"%a{{n}}: {SQUARE}", count)
    yield f"func.func @entry({arguments}, %lo: index) -> ({types}) {{\n  %e = tensor.empty() : {SQUARE}"
    yield "  %hi = arith.constant 4 : index"
    carried = f"iter_args({_each('%x{n} = %a{n}', count)}) -> ({types})"
    yield f"  %r:{count} = scf.for %i = %lo to %hi step %lo {carried} {{"
    for n in range(count):
        yield f"  %p{n} = linalg.transpose ins(%x{n} : {SQUARE}) outs(%e : {SQUARE}) permutation = [1, 0]"
        yield add(f"%y{n}", f"%p{n}", f"%a{n}", "%e", SQUARE)
    yield f"  scf.yield {_each('%y{n}', count)} : {types}\n  }}"
    yield f"  return {_each('%r#{n}', count)} : {types}\n}}"


def _rotation(count: int, start: str) -> Lines:
    """The loop over %a1 and on, and the end of its function."""
    types, passed = _each(ROW, count), "".join(f"%y{n}, " for n in range(1, count))
    carried = ", ".join(f"%x{n} = %a{n + 1}" for n in range(count))
    yield "  %hi = arith.constant 4 : index\n  %one = arith.constant 1 : index"
    yield f"  %r:{count} = scf.for %i = {start} to %hi step {start} iter_args({carried}) -> ({types}) {{"
    yield from (add(f"%y{n}", f"%x{n}", "%a0", f"%x{n}") for n in range(count))
    yield f"  scf.yield {passed}%y0 : {types}\n  }}\n  return {_each('%r#{n}', count)} : {types}\n}}"


def _own_rotation(count: int, start: str) -> Lines:
    yield f"func.func @entry(%a0: {ROW}, %lo: index) -> ({_each(ROW, count)}) {{"
    yield f"  %e = tensor.empty() : {ROW}"
    yield from (add(f"%a{n + 1}", f"%a{n}", "%a0", "%e") for n in range(count))
    yield from _rotation(count, start)


@shape
def rotating_loop(ops: int) -> Lines:
    """One loop that moves each carried tensor on by a slot, as a delay line does."""
    return _own_rotation(ops // 2, "%lo")


@shape
def counted_rotation(ops: int) -> Lines:
    """The same, with a constant trip count."""
    return _own_rotation(ops // 2, "%one")


@shape
def rotating_arguments(ops: int) -> Lines:
    """Such a loop over donated arguments."""
    count = ops // 2
    arguments = ", ".join(f"%a{n + 1}: {ROW} {DONATED}" for n in range(count))
    yield f"func.func @entry(%a0: {ROW}, {arguments}, %lo: index) -> ({_each(ROW, count)}) {{"
    yield from _rotation(count, "%lo")


@shape
def swapping_loops(ops: int) -> Lines:
    """A chain of loops that each swap their two carried tensors."""
    yield f"func.func @entry(%x0: {ROW}, %y0: {ROW}, %lo: index, %hi: index) -> ({ROW}, {ROW}) {{"
    for n in range(count := ops // 2):
        carried = f"iter_args(%p = %x{n}, %q = %y{n}) -> ({ROW}, {ROW})"
        yield f"  %x{n + 1}, %y{n + 1} = scf.for %i = %lo to %hi step %lo {carried} {{"
        yield f"  scf.yield %q, %p : {ROW}, {ROW}\n  }}"
    yield f"  return %x{count}, %y{count} : {ROW}, {ROW}\n}}"


@shape
def selected_arguments(ops: int) -> Lines:
    """A chain of selects, so that each value may be any of the arguments before it."""
    count = ops // 2
    yield f"func.func @entry(%t0: {ROW}, {_each(f'%a{{n}}: {ROW}', count)}, %c: i1) -> {ROW} {{"
    for n in range(count):
        yield f"  %t{n + 1} = arith.select %c, %a{n}, %t{n} : {ROW}"
    yield f"  return %t{count} : {ROW}\n}}"


@shape
def chosen_arguments(ops: int) -> Lines:
    """A chain of `scf.if`, each of which updates the tensor or takes another donated argument."""
    count = ops // 4
    arguments = ", ".join(f"%a{n}: {ROW} {DONATED}" for n in range(count))
    yield f"func.func @entry(%t0: {ROW}, {arguments}, %c: i1) -> {ROW} {{"
    for n in range(count):
        yield f"  %t{n + 1} = scf.if %c -> {ROW} {{\n{add('%p', f'%t{n}', f'%t{n}', f'%t{n}')}"
        yield f"  scf.yield %p : {ROW}\n  }} else {{\n  scf.yield %a{n} : {ROW}\n  }}"
    yield f"  return %t{count} : {ROW}\n}}"


@shape
def located(ops: int) -> Lines:
    """Element updates with a location for each op, as exporters write them."""
    head, *body, end = updates(ops)
    yield from (f'#loc{n} = loc("model.py":{n}:1)' for n in range(len(body)))
    yield from (head, *(f"{line} loc(#loc{n})" for n, line in enumerate(body)), end)


@shape
def generic_form(ops: int) -> Lines:
    """Element updates in generic form."""
    yield f'"func.func"() <{{function_type = ({ROW}, index) -> {ROW}, sym_name = "entry"}}> ({{'
    yield f"^bb0(%t0: {ROW}, %i: index):"
    for n in range(count := ops // 2):
        yield f'  %x{n} = "tensor.extract"(%t{n}, %i) : ({ROW}, index) -> f32'
        yield f'  %t{n + 1} = "tensor.insert"(%x{n}, %t{n}, %i) : (f32, {ROW}, index) -> {ROW}'
    yield f'  "func.return"(%t{count}) : ({ROW}) -> ()\n}}) : () -> ()'


def _weights(ops: int, spell: Callable[[int, str], str]) -> Lines:
    """Five hundred bytes of text for each op asked for: 200 MB at 400,000."""
    type_ = "tensor<125000xf32>"
    yield f"func.func @entry(%t0: {type_}) -> {type_} {{"
    for n in range(count := max(1, ops // 2000)):
        yield f"  %w{n} = arith.constant {spell(n, f'{n:08X}' * 125_000)} : {type_}"
        yield add(f"%t{n + 1}", f"%t{n}", f"%w{n}", f"%t{n}", type_)
    yield f"  return %t{count} : {type_}\n}}"


@shape
def inline_weights(ops: int) -> Lines:
    return _weights(ops, lambda n, data: f'dense<"0x{data}">')


@shape
def resource_weights(ops: int) -> Lines:
    blobs: list[str] = []

    def spell(n: int, data: str) -> str:
        blobs.append(f'w{n}: "0x04000000{data}"')
        return f"dense_resource<w{n}>"

    yield from _weights(ops, spell)
    yield "{-# dialect_resources: { builtin: {\n" + ",\n".join(blobs) + "\n} } #-}"


def program(name: str, ops: int) -> str:
    return "\n".join([*SHAPES[name](ops), ""])


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in SHAPES:
        sys.exit(f"{__doc__}\nShapes: {', '.join(SHAPES)}")
    print(program(sys.argv[1], int(sys.argv[2])), end="")
