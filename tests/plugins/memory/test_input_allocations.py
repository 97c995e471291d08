"""Allocations that the input makes itself: freeing them on request, and letting them share memory."""

import numpy as np
import pytest

import tenbuf

M = "memref<64xf32>"
LOOP = "scf.for %i = %c0 to %c3 step %c1"


def make(name, attrs=""):
    return f"{name} = memref.alloc() {attrs} : {M}\n linalg.fill ins(%x : f32) outs({name} : {M})\n"


def use(name):
    return f"linalg.add ins({name}, %out : {M}, {M}) outs(%out : {M})\n"


def free(name):
    return f"memref.dealloc {name} : {M}\n"


def program(body):
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (0, 1, 3))
    return tenbuf.parse(f"""func.func private @release(%m: {M}) {{ {free("%m")} return }}
    func.func private @make(%x: f32) -> {M} {{ {make("%m")} return %m : {M} }}
    func.func @f(%out: {M}, %x: f32, %c: i1) {{ {constants} {body}\n return }}""")


def run(module, condition=True):
    return tenbuf.execute(module, "f", np.zeros(64, np.float32), 2.0, condition, allow_leaks=True)


MADE = f"%m = func.call @make(%x) : (f32) -> {M}\n"
RELEASE = f"func.call @release(%m) : ({M}) -> ()\n"
BODIES = {
    "plain": make("%m") + use("%m"),
    "loop": f"{LOOP} {{ {make('%m')} {use('%m')} }}",
    "carried": f"""{make("%first")} %r = {LOOP} iter_args(%old = %first) -> {M} {{
        {use("%old")} {make("%m")} scf.yield %m : {M} }}\n {use("%r")}""",
    "selected": f"{make('%m')} %r = arith.select %c, %m, %out : {M}\n {use('%r')}",
    "returned": MADE + use("%m"),
    "freed": make("%m") + use("%m") + free("%m"),
    "freed by a callee": make("%m") + use("%m") + RELEASE,
    "freed by the caller": MADE + use("%m") + free("%m"),
    "as a tensor": f"""{make("%m")} %t = bufferization.to_tensor %m restrict : {M} to tensor<64xf32>
        bufferization.materialize_in_destination %t in writable %out : (tensor<64xf32>, {M}) -> ()""",
}


@pytest.mark.parametrize("arena", [False, True])
@pytest.mark.parametrize("body", BODIES)
def test_each_is_freed_once(body, arena):
    module = program(BODIES[body])
    result = tenbuf.bufferize(module, free_input_allocations=True, arena=arena)
    for condition in (True, False):
        before, after = run(module, condition), run(result, condition)
        assert np.array_equal(before.arguments[0], after.arguments[0])
        assert not after.leaks and bool(before.leaks) == ("freed" not in body)


def test_they_stay_without_the_option_or_with_the_mark():
    assert run(tenbuf.bufferize(program(BODIES["plain"]))).leaks
    marked = program(make("%m", "{bufferization.manual_deallocation}") + use("%m"))
    assert run(tenbuf.bufferize(marked, free_input_allocations=True)).leaks


IN_TURN = "".join(make(name) + use(name) + free(name) for name in ("%a", "%b", "%d"))
TOGETHER = make("%a") + use("%a") + make("%b") + use("%a") + use("%b") + free("%a") + free("%b")
ADDRESS = f"%p = memref.extract_aligned_pointer_as_index %d : {M} -> index\n"


@pytest.mark.parametrize("pipeline", ["reuse-buffers", "func.func(reuse-buffers)", "plan-arenas"])
@pytest.mark.parametrize(
    ("body", "allocated"),
    [
        (IN_TURN, 256),
        (f"{LOOP} {{ {IN_TURN} }}", 256),
        (TOGETHER, 512),
        (IN_TURN.replace(free("%d"), ADDRESS + free("%d")), 512),
        (IN_TURN + BODIES["freed by a callee"], 512),
    ],
)
def test_the_passes_share_memory(pipeline, body, allocated):
    module = program(body)
    before, after = run(module), run(tenbuf.optimize(module, pipeline))
    assert np.array_equal(before.arguments[0], after.arguments[0])
    assert not after.leaks and after.allocated == allocated
