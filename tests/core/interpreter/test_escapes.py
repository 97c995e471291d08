"""Memrefs in memory, raw pointers, tasks, DMA and the stack."""

from types import SimpleNamespace

import pytest
from support.checking import parse

import tenbuf
from tenbuf import MemoryFault, RunError
from tenbuf.api import hookimpl

TEMPLATE = """!m = memref<4xi32>
!v = !async.value<i32>
memref.global "private" @kept : memref<!m> = uninitialized
func.func @f() -> i32 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %m = memref.alloc() : !m
  linalg.fill ins(%one : i32) outs(%m : !m)
  {}
  return %r : i32
}}"""
FREE = "memref.dealloc %m : !m\n"
STORE = "memref.store %two, %m[%c1] : !m\n"
POINTER = """%address = memref.extract_aligned_pointer_as_index %m : !m -> index
  %next = arith.addi %address, %c4 : index
  %bits = arith.index_cast %next : index to i64
  %p = "llvm.inttoptr"(%bits) : (i64) -> !llvm.ptr
  %q = "llvm.getelementptr"(%p) <{{elem_type = i32, rawConstantIndices = array<i32: {}>}}>
    : (!llvm.ptr) -> !llvm.ptr
"""
PEEK = '%r = "llvm.load"(%q) : (!llvm.ptr) -> i32\n'
TASK = """%t, %v = "async.execute"() ({
    %x = memref.load %m[%c1] : !m
    "async.yield"(%x) : (i32) -> ()
  }) : () -> (!async.token, !v)
"""
AWAIT = '%r = "async.await"(%v) : (!v) -> i32\n'
GATE = '%gate = "async.runtime.create"() : () -> !async.token\n'
GATED = GATE + TASK.replace('execute"()', 'execute"(%gate)').replace(": () ->", ": (!async.token) ->")
TABLES = ["%table = memref.alloca() : memref<!m>\n", "%table = memref.get_global @kept : memref<!m>\n"]
KEEP = "memref.store %m, %table[] : memref<!m>\n"
FETCH = "%same = memref.load %table[] : memref<!m>\n %r = memref.load %same[%c1] : !m\n"


def execute(body):
    return tenbuf.execute(parse(TEMPLATE.format(body)))


def result(body):
    return execute(body).results[0]


@pytest.mark.parametrize("table", TABLES)
def test_a_memref_in_memory_is_the_same_buffer(table):
    assert result(table + KEEP + STORE + FETCH + FREE) == 2
    with pytest.raises(MemoryFault, match="after it was freed"):
        result(table + KEEP + FREE + FETCH)
    with pytest.raises(MemoryFault, match="never stored"):
        result(table + FETCH + FREE)


def test_a_buffer_that_a_global_holds_is_no_leak():
    assert result(TABLES[1] + KEEP + FETCH) == 1
    with pytest.raises(MemoryFault, match="memory leak"):
        result(TABLES[0] + KEEP + FETCH)


def test_raw_pointers_read_and_write_the_buffer():
    assert result(POINTER.format(0) + STORE + PEEK + FREE) == 2
    poke = '"llvm.store"(%two, %q) : (i32, !llvm.ptr) -> ()\n %r = memref.load %m[%c0] : !m\n'
    assert result(POINTER.format(-1) + poke + FREE) == 2


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (POINTER.format(0) + FREE + PEEK, "after it was freed"),
        (POINTER.format(3) + PEEK + FREE, "out of bounds"),
        (POINTER.format(-2) + PEEK + FREE, "from no buffer"),
    ],
)
def test_a_bad_pointer_is_a_fault(body, message):
    with pytest.raises(MemoryFault, match=message):
        result(body)


def test_a_task_runs_when_it_is_awaited():
    assert result(TASK + STORE + AWAIT + FREE) == 2
    assert result(TASK + '"async.await"(%t) : (!async.token) -> ()\n' + STORE + FREE + AWAIT) == 1
    for body in (TASK + FREE + AWAIT, TASK + FREE + "%r = arith.constant 0 : i32"):
        with pytest.raises(MemoryFault, match="after it was freed"):
            result(body)


def test_a_task_waits_for_its_dependencies():
    opened = '"async.runtime.set_available"(%gate) : (!async.token) -> ()\n'
    assert result(GATED + opened + AWAIT + FREE) == 1
    opener = (
        f'%o = "async.execute"() ({{ {STORE} {opened} "async.yield"() : () -> () }}) : () -> !async.token\n'
    )
    assert result(GATED + opener + AWAIT + FREE) == 2
    with pytest.raises(RunError, match="never becomes available"):
        result(GATED + AWAIT + FREE)


def test_each_task_of_a_group_keeps_the_values_of_its_iteration():
    body = """%g = "async.create_group"(%c4) : (index) -> !async.group
      scf.for %i = %c0 to %c4 step %c1 {
        %t = "async.execute"() ({
          memref.store %two, %m[%i] : !m
          "async.yield"() : () -> ()
        }) : () -> !async.token
        %n = "async.add_to_group"(%t, %g) : (!async.token, !async.group) -> index
      }
      %early = memref.load %m[%c1] : !m
      "async.await_all"(%g) : (!async.group) -> ()
      %late = memref.load %m[%c1] : !m
      %r = arith.addi %early, %late : i32
    """
    assert result(body + FREE) == 3


@pytest.mark.parametrize("dialect", ["memref", "affine"])
def test_a_dma_moves_its_data_at_the_wait(dialect):
    count_and_tag = "%c4, %tag[%c0]" if dialect == "memref" else "%tag[%c0], %c4"
    start = f"""%to = memref.alloca() : !m
      %tag = memref.alloca() : memref<1xi32>
      {dialect}.dma_start %m[%c0], %to[%c0], {count_and_tag} : !m, !m, memref<1xi32>
    """
    wait = f"{dialect}.dma_wait %tag[%c0], %c4 : memref<1xi32>\n %r = memref.load %to[%c1] : !m\n"
    assert result(start + STORE + wait + FREE) == 2
    with pytest.raises(MemoryFault, match=r"dma_start' uses a buffer after it was freed"):
        result(start + FREE + wait)


@pytest.mark.parametrize(
    ("op", "size"), [("memref.alloca() : !m", 16), ("memref.cast %m : !m to memref<*xi32>", 40)]
)
def test_the_stack_grows_in_a_loop_unless_a_scope_releases_it(op, size):
    def peak(body):
        loop = f"scf.for %i = %c0 to %c4 step %c1 {{ {body} }}\n %r = arith.constant 0 : i32\n"
        return execute(loop + FREE).stack_peak

    assert peak(f"%s = {op}") == 4 * size
    assert peak(f"memref.alloca_scope {{ %s = {op} }}") == size


def test_the_program_may_free_the_buffer_of_a_tensor_once():
    body = f"""{FREE} %t = tensor.splat %two : tensor<4xi32>
      %b = bufferization.to_buffer %t : tensor<4xi32> to !m
      memref.dealloc %b : !m
      %r = tensor.extract %t[%c0] : tensor<4xi32>
    """
    assert result(body) == 2
    with pytest.raises(MemoryFault, match="twice"):
        result(body + "memref.dealloc %b : !m")


def test_a_third_party_may_give_these_ops_its_own_meaning():
    class Plugin:
        @hookimpl
        def tenbuf_meanings(self):
            return {
                "llvm.load": SimpleNamespace(evaluate=lambda op, args, machine: [args[0].astype("i4") * 0])
            }

    text = TEMPLATE.format(POINTER.format(0) + PEEK + FREE)
    assert tenbuf.run(text, context=tenbuf.Context([Plugin()])) == (0,)


@pytest.mark.parametrize(("flags", "seen"), [("restrict writable", 2), ("restrict", 1)])
def test_what_is_materialized_in_a_writable_tensor_reaches_its_memref(flags, seen):
    body = f"""%t = bufferization.to_tensor %m {flags} : !m to tensor<4xi32>
      %s = tensor.splat %two : tensor<4xi32>
      %u = bufferization.materialize_in_destination %s in %t : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
      %r = memref.load %m[%c0] : !m
    """
    assert result(body + FREE) == seen
