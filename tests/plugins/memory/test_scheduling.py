"""Ops are ordered for a low peak, as far as data and effects allow."""

import numpy as np
import pytest
from support.checking import check_in_interpreter, parse

import tenbuf

DONATED = "{bufferization.writable = true}"
WIDE, ROW = "tensor<16x16xf32>", "tensor<16xf32>"
WIDE_BYTES, ROW_BYTES = 1024, 64


def lockstep(count, wide=WIDE, between=""):
    """Each branch widens, is multiplied, and narrows; a stage at a time."""
    sizes = "%n" * ("?" in wide)
    stages = [
        f"%t# = linalg.matmul ins(%a, %w : {wide}, {WIDE}) outs(%zeros : {wide}) -> {wide}",
        f"%u# = linalg.matmul ins(%t#, %w : {wide}, {WIDE}) outs(%zeros : {wide}) -> {wide}",
        f"%r# = linalg.reduce {{ arith.addf }} ins(%u# : {wide}) outs(%zero_row : {ROW}) dimensions = [0]",
        f"%s# = linalg.add ins(%s@, %r# : {ROW}, {ROW}) outs(%row : {ROW}) -> {ROW}",
    ]
    lines = [
        "\n".join(stage.replace("#", str(n + 1)).replace("@", str(n)) for n in range(count))
        for stage in stages
    ]
    return f"""(%a: {wide}, %w: {WIDE}, %s0: {ROW}, %ok: i1) -> {ROW} {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : {wide}
      %f = arith.constant 0.0 : f32
      %e = tensor.empty({sizes}) : {wide}
      %row = tensor.empty() : {ROW}
      %zeros = linalg.fill ins(%f : f32) outs(%e : {wide}) -> {wide}
      %zero_row = linalg.fill ins(%f : f32) outs(%row : {ROW}) -> {ROW}
      {f"{chr(10)}{between}{chr(10)}".join(lines)}
      return %s{count} : {ROW}
    }}"""


def lockstep_inputs():
    return np.ones((16, 16), np.float32), np.eye(16, dtype=np.float32), np.ones(16, np.float32), True


@pytest.mark.parametrize("count", [2, 3, 12, 100])
@pytest.mark.parametrize("wide", [WIDE, "tensor<?x16xf32>"])
@pytest.mark.parametrize("between", ["", 'cf.assert %ok, "bad"'])
def test_branches_are_finished_one_at_a_time(count, wide, between):
    after = check_in_interpreter(
        f"func.func @entry{lockstep(count, wide, between)}", *lockstep_inputs()
    ).after
    rows = count if "?" in wide else 2  # Beside a size that is unknown, they count as negligible.
    assert after.peak <= 2 * WIDE_BYTES + rows * ROW_BYTES


def test_branches_in_a_callee_of_a_loop():
    text = f"""func.func private @step{lockstep(4)}
    func.func @entry(%a: {WIDE}, %w: {WIDE}, %s: {ROW} {DONATED}, %ok: i1) -> {ROW} {{
      %r = affine.for %i = 0 to 3 iter_args(%t = %s) -> {ROW} {{
        %next = func.call @step(%a, %w, %t, %ok) : ({WIDE}, {WIDE}, {ROW}, i1) -> {ROW}
        affine.yield %next : {ROW}
      }}
      return %r : {ROW}
    }}"""
    assert check_in_interpreter(text, *lockstep_inputs()).after.peak <= 2 * WIDE_BYTES + 2 * ROW_BYTES


INSERT = f"tensor.insert_slice %row into %table[1, 0] [1, 16] [1, 1] : {ROW} into {WIDE}"
PRODUCT = f"linalg.matvec ins(%table, %row : {WIDE}, {ROW}) outs(%sums : {ROW}) -> {ROW}"
UPDATES = {
    "insert": f"%new = {INSERT}",
    "elementwise": f"%new = linalg.abs ins(%table : {WIDE}) outs(%table : {WIDE}) -> {WIDE}",
    "call": f"%new = func.call @update(%table, %row) : ({WIDE}, {ROW}) -> {WIDE}",
    "loop": f"""%new = affine.for %i = 0 to 3 iter_args(%t = %table) -> {WIDE} {{
        %u = tensor.insert_slice %row into %t[%i, 0] [1, 16] [1, 1] : {ROW} into {WIDE}
        affine.yield %u : {WIDE}
      }}""",
    "branch": f"""%new = scf.if %c -> {WIDE} {{
        %u = {INSERT}
        scf.yield %u : {WIDE}
      }} else {{
        scf.yield %table : {WIDE}
      }}""",
    "of a slice": f"""%part = tensor.extract_slice %table[1, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %sum = linalg.add ins(%part, %row : {ROW}, {ROW}) outs(%part : {ROW}) -> {ROW}
      %new = tensor.insert_slice %sum into %table[1, 0] [1, 16] [1, 1] : {ROW} into {WIDE}""",
}
READS = {
    "product": f"%s = {PRODUCT}",
    "call": f"%s = func.call @read(%table, %row, %sums) : ({WIDE}, {ROW}, {ROW}) -> {ROW}",
    "slice": f"""%old = tensor.extract_slice %table[1, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %s = linalg.sub ins(%sums, %old : {ROW}, {ROW}) outs(%sums : {ROW}) -> {ROW}""",
    "loop": f"""%s = affine.for %j = 0 to 3 iter_args(%t = %sums) -> {ROW} {{
        %v = {PRODUCT.replace("%sums", "%t")}
        affine.yield %v : {ROW}
      }}""",
}


def update_then_read(update, read):
    return f"""func.func private @update(%table: {WIDE}, %row: {ROW}) -> {WIDE} {{
      %new = {INSERT}
      return %new : {WIDE}
    }}
    func.func private @read(%table: {WIDE}, %row: {ROW}, %sums: {ROW}) -> {ROW} {{
      %s = {PRODUCT}
      return %s : {ROW}
    }}
    func.func @entry(%table: {WIDE} {DONATED}, %sums: {ROW} {DONATED}, %row: {ROW}, %c: i1, %i0: index)
        -> ({WIDE}, {ROW}) {{
      {update}
      {read}
      return %new, %s : {WIDE}, {ROW}
    }}"""


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("read", READS)
def test_the_last_read_goes_ahead_of_the_update(update, read):
    text = update_then_read(UPDATES[update], READS[read])
    assert check_in_interpreter(text, function="entry").after.peak == 0


def test_a_read_that_can_trap_stays_behind_its_assertion():
    read = f"""cf.assert %c, "out of bounds"
      %old = tensor.extract_slice %table[%i0, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %s = linalg.sub ins(%sums, %old : {ROW}, {ROW}) outs(%sums : {ROW}) -> {ROW}"""
    text = update_then_read(UPDATES["elementwise"], read)
    wide, _, row, _ = lockstep_inputs()
    check_in_interpreter(text, wide, row, row, False, 99, function="entry", traps=True)
    entry = str(tenbuf.bufferize(parse(text))).split("@entry")[1]
    assert entry.index("cf.assert") < entry.index("memref.subview")


def test_a_read_that_needs_the_update_stays_behind_it():
    read = f"""%new_row = tensor.extract_slice %new[1, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %s = {PRODUCT.replace("%row", "%new_row")}"""
    text = update_then_read(UPDATES["insert"], read)
    assert check_in_interpreter(text, function="entry").after.peak == WIDE_BYTES


def test_softmax_does_not_hold_its_scores_twice():
    """As PyTorch exports it, the scores are read once more after they have been normalized."""
    text = f"""func.func @entry(%q: {WIDE}, %k: {WIDE}) -> ({WIDE}, {ROW}) {{
      %f = arith.constant 0.0 : f32
      %e = tensor.empty() : {WIDE}
      %row = tensor.empty() : {ROW}
      %zeros = linalg.fill ins(%f : f32) outs(%e : {WIDE}) -> {WIDE}
      %scores = linalg.matmul ins(%q, %k : {WIDE}, {WIDE}) outs(%zeros : {WIDE}) -> {WIDE}
      %weights = linalg.exp ins(%scores : {WIDE}) outs(%e : {WIDE}) -> {WIDE}
      %zero_row = linalg.fill ins(%f : f32) outs(%row : {ROW}) -> {ROW}
      %most = linalg.reduce {{ arith.maximumf }} ins(%scores : {WIDE}) outs(%zero_row : {ROW})
        dimensions = [1]
      return %weights, %most : {WIDE}, {ROW}
    }}"""
    assert check_in_interpreter(text).after.peak == WIDE_BYTES + ROW_BYTES


def test_no_use_is_delayed_past_the_free_of_its_tensor():
    text = f"""func.func @entry(%x: {ROW}, %w: {WIDE}) -> {WIDE} {{
      %e = tensor.empty() : {WIDE}
      %new = bufferization.alloc_tensor() : {ROW}
      %row = linalg.abs ins(%x : {ROW}) outs(%new : {ROW}) -> {ROW}
      %rows = linalg.generic {{
        indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]}} ins(%row : {ROW}) outs(%e : {WIDE}) {{
      ^bb0(%in: f32, %out: f32):
        %square = arith.mulf %in, %in : f32
        linalg.yield %square : f32
      }} -> {WIDE}
      bufferization.dealloc_tensor %row : {ROW}
      %a = linalg.matmul ins(%w, %w : {WIDE}, {WIDE}) outs(%w : {WIDE}) -> {WIDE}
      %b = linalg.matmul ins(%a, %a : {WIDE}, {WIDE}) outs(%w : {WIDE}) -> {WIDE}
      %r = linalg.add ins(%b, %rows : {WIDE}, {WIDE}) outs(%e : {WIDE}) -> {WIDE}
      return %r : {WIDE}
    }}"""
    seen = {}
    tenbuf.bufferize(parse(text), after_step=lambda name, module: seen.update({name: str(module)}))
    assert seen["schedule-ops"].index("linalg.generic") < seen["schedule-ops"].index("dealloc_tensor")
    check_in_interpreter(text)


def test_an_insert_of_a_view_still_goes_ahead():
    """The inserts of a concat count as one op, unless one of them lets go of more than it takes."""
    pair = "tensor<32xf32>"
    text = f"""func.func @entry(%w: {WIDE}, %row: {ROW}) -> ({WIDE}, {pair}) {{
      %e = tensor.empty() : {WIDE}
      %a = linalg.exp ins(%w : {WIDE}) outs(%e : {WIDE}) -> {WIDE}
      %first = tensor.extract_slice %a[0, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %b = linalg.add ins(%a, %a : {WIDE}, {WIDE}) outs(%a : {WIDE}) -> {WIDE}
      %last = tensor.extract_slice %b[1, 0] [1, 16] [1, 1] : {WIDE} to {ROW}
      %joined = tensor.concat dim(0) %first, %last : ({ROW}, {ROW}) -> {pair}
      return %b, %joined : {WIDE}, {pair}
    }}"""
    assert check_in_interpreter(text).after.peak == WIDE_BYTES + 2 * ROW_BYTES
