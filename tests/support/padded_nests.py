"""Random tiled loop nests that pad their operands, with and without traps for pad hoisting.

A nest tiles one `linalg.generic` over dimensions d0, d1, ... It is well defined for the inputs that come
with it: where a loop does not run, its windows may lie out of bounds.
"""

from dataclasses import dataclass
from random import Random

import numpy as np

TRAPS = ("sum", "peek", "reverse", "divide", "shifted", "reread", "carried-offset", "triangular", "branch")


@dataclass
class Dimension:
    name: str
    start: int
    end: int
    extent: int  # of the tensors
    step: int
    low: int  # padding ahead of a tile
    room: int | None  # the padded size; None for one more than the tile and `low`
    is_dynamic: bool

    @property
    def padded(self) -> str:
        return "?" if self.room is None else str(self.room)


def padded_nest(seed: int) -> tuple[str, list[np.ndarray]]:
    """The text of a function, and inputs for it."""
    nest = _Nest(Random(seed))
    return nest.text(), nest.inputs(np.random.default_rng(seed))


def _type(sizes) -> str:
    return f"tensor<{''.join(f'{size}x' for size in sizes)}i32>"


def _join(pattern: str, dims) -> str:
    return ", ".join(pattern.format(d=d.name) for d in dims)


class _Nest:
    def __init__(self, random: Random) -> None:
        self.random, self.lines, self.count = random, [], 0
        self.dims = [self.dimension(f"d{at}") for at in range(random.randint(1, 3))]
        self.operands = {name: self.some_dims() for name in ("a", "b")}
        self.out = self.some_dims()
        self.trap = random.choice(TRAPS) if self.chance(0.4) else None
        # Loops that index nothing.
        self.repeats = [f"r{at}" for at in range(random.choice((0, 1, 1, 2)))]
        self.repeat_counts = [random.choice((0, 0, 1, 2, 3, 3)) for _ in self.repeats]
        self.order = random.sample([*self.dims, *self.repeats], len(self.dims) + len(self.repeats))
        if self.chance(0.6):
            self.order.sort(key=lambda loop: loop not in self.out)
        # The tile of the result is cut out at this depth, and the loops within carry only that.
        last = max(self.order.index(d) for d in self.out) + 1
        self.cut = random.randint(last, len(self.order)) if self.chance(0.5) else len(self.order)
        if 0 in self.repeat_counts:
            for d in self.dims:
                if d.is_dynamic and (d not in self.out or self.cut == len(self.order)):
                    d.extent = 0  # No tile is ever taken, so none need exist.

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def dimension(self, name: str) -> Dimension:
        pick = self.random.choice
        start, step, low, is_dynamic = (
            pick((0, 0, 1, 3)),
            pick((1, 2, 3, 4)),
            pick((0, 0, 1, 2)),
            self.chance(0.4),
        )
        end = extent = start + self.random.randint(1, 2 * step + 1)
        if is_dynamic and self.chance(0.15):
            end, extent = start - pick((0, 1, 5)), pick((0, 1))
        room = None if self.chance(0.15) else low + step + pick((0, 0, 1))
        return Dimension(name, start, end, extent, step, low, room, is_dynamic)

    def some_dims(self) -> list[Dimension]:
        return self.random.sample(self.dims, self.random.randint(1, len(self.dims)))

    def inputs(self, random) -> list[np.ndarray]:
        shapes = [[d.extent for d in dims] for dims in (*self.operands.values(), self.out)]
        numbers = [*(d.end for d in self.dims), *self.repeat_counts]
        return [*(random.integers(1, 9, shape, np.int32) for shape in shapes), *map(np.int64, numbers)]

    def emit(self, text: str, results: int = 1) -> str:
        self.count += 1
        self.lines.append(f"%v{self.count}{f':{results}' * (results > 1)} = {text}")
        return f"%v{self.count}"

    def index(self, number: int) -> str:
        return self.emit(f"arith.constant {number} : index")

    def whole(self, dims) -> str:
        return _type("?" if d.is_dynamic else d.extent for d in dims)

    def window(self, dims, offsets: str = "%{d}") -> str:
        return f"[{_join(offsets, dims)}] [{_join('%size_{d}', dims)}] [{_join('1', dims)}]"

    def text(self) -> str:
        whole = self.whole(self.out)
        arguments = [
            f"%{name}: {self.whole(dims)}" for name, dims in (*self.operands.items(), ("c", self.out))
        ]
        arguments += [f"%end_{name}: index" for name in (*(d.name for d in self.dims), *self.repeats)]
        self.lines.append("%zero = arith.constant 0 : i32")
        result, extra = self.loops(0, "%c", whole, "%zero")
        body = "\n".join([*self.lines, f"return {result}, {extra} : {whole}, i32"])
        return f"func.func @entry({', '.join(arguments)}) -> ({whole}, i32) {{\n{body}\n}}\n"

    def loops(
        self, depth: int, carried: str, type_: str, extra: str, is_cut: bool = False
    ) -> tuple[str, str]:
        """`extra` is a number that the loops carry besides."""
        if depth == self.cut and not is_cut:
            part, window = _type("?" * len(self.out)), self.window(self.out)
            tile = self.emit(f"tensor.extract_slice {carried}{window} : {type_} to {part}")
            updated, extra = self.loops(depth, tile, part, extra, True)
            if self.chance(0.2):
                types = f"({part}, {part}) -> {part}"
                updated = self.emit(f"bufferization.materialize_in_destination {updated} in {tile} : {types}")
            return self.emit(
                f"tensor.insert_slice {updated} into {carried}{window} : {part} into {type_}"
            ), extra
        if depth == len(self.order):
            return self.update(carried, extra)
        dialect, header = self.header(depth)
        inits = f"iter_args(%t{depth} = {carried}, %x{depth} = {extra}) -> ({type_}, i32)"
        loop = self.emit(f"{dialect}.for {header} {inits} {{", 2)
        if isinstance(d := self.order[depth], Dimension):
            self.measure(d)
        results = self.loops(depth + 1, f"%t{depth}", type_, f"%x{depth}", is_cut)
        self.lines.append(f"{dialect}.yield {', '.join(results)} : {type_}, i32\n}}")
        return f"{loop}#0", f"{loop}#1"

    def header(self, depth: int) -> tuple[str, str]:
        d = self.order[depth]
        if isinstance(d, Dimension):
            lower, upper = self.index(d.start), f"%end_{d.name}" if d.is_dynamic else self.index(d.end)
            if self.trap == "triangular" and depth and isinstance(outer := self.order[depth - 1], str):
                lower = self.emit(f"arith.addi {lower}, %{outer} : index")
            return "scf", f"%{d.name} = {lower} to {upper} step {self.index(d.step)}"
        count = self.repeat_counts[self.repeats.index(d)]
        if self.chance(0.25):
            return "affine", f"%{d} = 0 to {self.random.choice((count, f'%end_{d}'))}"
        lower = self.index(0)
        if self.trap == "triangular" and depth:
            outer = self.order[depth - 1]
            lower = f"%{outer if isinstance(outer, str) else outer.name}"
        upper = f"%end_{d}" if self.chance(0.5) else self.index(count)
        return "scf", f"%{d} = {lower} to {upper} step {self.index(1)}"

    def measure(self, d: Dimension) -> None:
        name, end = d.name, "s0" if d.is_dynamic else d.end
        gap = 1 if d.room is None else f"{d.room - d.low} - d0"
        self.lines += [
            f"%size_{name} = affine.min affine_map<(d0)[s0] -> ({end} - d0, {d.step})>(%{name})[%end_{name}]",
            f"%high_{name} = affine.apply affine_map<(d0) -> ({gap})>(%size_{name})",
        ]

    def pad(self, tile: str, dims, filler: int) -> str:
        body = f"%f = arith.constant {filler} : i32"
        if self.chance(0.2):
            at = self.random.choice(("%p_" + dims[0].name, "%" + dims[0].name, "%" + self.dims[-1].name))
            body = f"%at = arith.index_cast {at} : index to i32\n%one = arith.constant 1 : i32\n"
            body += "%f = arith.addi %at, %one : i32"
        amounts = f"low[{', '.join(str(d.low) for d in dims)}] high[{_join('%high_{d}', dims)}]"
        region = f"{{\n^bb0({_join('%p_{d}: index', dims)}):\n{body}\ntensor.yield %f : i32\n}}"
        types = f"{_type('?' * len(dims))} to {_type(d.padded for d in dims)}"
        return self.emit(f"tensor.pad {tile}{' nofold' * self.chance(0.3)} {amounts} {region} : {types}")

    def padded_input(self, name: str, extra: str) -> str:
        dims, offsets = self.operands[name], "%{d}"
        if self.trap == "carried-offset" and name == "a":
            number, two = self.emit(f"arith.index_cast {extra} : i32 to index"), self.index(2)
            shift, offsets = self.emit(f"arith.remui {number}, {two} : index"), "%moved_{d}"
            self.lines += [f"%moved_{d.name} = arith.muli %{d.name}, {shift} : index" for d in dims]
        types = f"{self.whole(dims)} to {_type('?' * len(dims))}"
        tile = self.emit(f"tensor.extract_slice %{name}{self.window(dims, offsets)} : {types}")
        return self.pad(tile, dims, self.random.randint(0, 3))

    def update(self, tile: str, extra: str) -> tuple[str, str]:
        out, part, padded = self.out, _type("?" * len(self.out)), _type(d.padded for d in self.out)
        a, b = (self.padded_input(name, extra) for name in self.operands)
        value = self.generic(a, b, self.pad(tile, out, 1))
        if self.chance(0.3):
            value = self.emit(
                f"linalg.add ins({value}, {value} : {padded}, {padded}) outs({value} : {padded}) -> {padded}"
            )
        seen = self.emit("arith.constant 1 : i32")
        corner = ", ".join([self.index(0)] * len(out))
        if self.trap == "peek":
            seen = self.emit(f"tensor.extract {value}[{corner}] : {padded}")
        elif self.trap == "reread":
            seen = self.emit(f"tensor.extract {tile}[{corner}] : {part}")
        elif self.trap in ("sum", "reverse", "divide"):
            value = self.mixed(value)
        elif self.trap == "branch":
            even = self.emit(f"arith.trunci {extra} : i32 to i1")
            choice = self.emit(f"scf.if {even} -> {padded} {{")
            self.lines.append(f"scf.yield {self.generic(a, b, value)} : {padded}\n}} else {{")
            self.lines.append(f"scf.yield {value} : {padded}\n}}")
            value = choice
        lows = ", ".join(str(0 if self.trap == "shifted" else d.low) for d in out)
        window = f"[{lows}] [{_join('%size_{d}', out)}] [{_join('1', out)}]"
        trimmed = self.emit(f"tensor.extract_slice {value}{window} : {padded} to {part}")
        return trimmed, self.emit(f"arith.addi {extra}, {seen} : i32")

    def generic(self, a: str, b: str, accumulator: str) -> str:
        operands = (*self.operands.values(), self.out)
        used = [d for d in self.dims if any(d in dims for dims in operands)]
        maps = [f"({_join('{d}', used)}) -> ({_join('{d}', dims)})" for dims in operands]
        types = [_type(d.padded for d in dims) for dims in operands]
        body = "%m = arith.muli %e0, %e1 : i32\n%y = arith.addi %m, %e2 : i32"
        return self.structured(maps, [d in self.out for d in used], [a, b, accumulator], types, body)

    def mixed(self, value: str) -> str:
        """Lets the border into the interior, or divides by it."""
        out, padded = self.out, _type(d.padded for d in self.out)
        names = _join("{d}", out)
        same, parallel = f"({names}) -> ({names})", [True] * len(out)
        add = "%y = arith.addi %e0, %e1 : i32"
        if self.trap == "sum":
            maps = [
                f"({names}, k) -> ({', '.join(['k', *(d.name for d in out[1:])])})",
                f"({names}, k) -> ({names})",
            ]
            return self.structured(maps, [*parallel, False], [value, value], [padded] * 2, add)
        if self.trap == "reverse" and out[0].room is not None:
            flipped = ", ".join([f"{out[0].room - 1} - {out[0].name}", *(d.name for d in out[1:])])
            return self.structured(
                [f"({names}) -> ({flipped})", same], parallel, [value, value], [padded] * 2, add
            )
        body = "%one = arith.constant 1 : i32\n%odd = arith.ori %e0, %one : i32\n"
        body += "%y = arith.divui %e1, %odd : i32"
        return self.structured([same, same], parallel, [value, value], [padded] * 2, body)

    def structured(self, maps, parallel, operands, types, body: str) -> str:
        maps = ", ".join(f"affine_map<{each}>" for each in maps)
        iterators = ", ".join('"parallel"' if each else '"reduction"' for each in parallel)
        scalars = ", ".join(f"%e{at}: i32" for at in range(len(operands)))
        return self.emit(
            f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{iterators}]}} "
            f"ins({', '.join(operands[:-1])} : {', '.join(types[:-1])}) outs({operands[-1]} : {types[-1]}) "
            f"{{\n^bb0({scalars}):\n{body}\nlinalg.yield %y : i32\n}} -> {types[-1]}"
        )
