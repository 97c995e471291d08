"""docs/ops.md is generated from the plugins. Run this file to write it anew."""

from pathlib import Path

import tenbuf
from tenbuf.api import Bufferizable, OpDef

PAGE = Path(__file__).parents[2] / "docs" / "ops.md"
RUN_BY_OTHERS = ("memref.global", "ml_program.global", "gpu.module", "tensor.parallel_insert_slice")
LOWERED = ("async.await", "async.execute", "async.yield", "ml_program.global", "quant.", "shape.")
HEAD = """# Supported ops

tenbuf reads, verifies and prints these ops, in custom and generic form. Any other op is read in generic form,
and needs a [plugin](plugins.md) or `--allow-unknown-ops` if it has a tensor.
`python tests/docs/test_ops_page.py` generates this page.

| On tensors | Means |
|---|---|
| Buffer form | The op is replaced by its form on memrefs |
| Expanded | Some or all of its forms are first rewritten into other tensor ops |
| Lowered | A step of its plugin rewrites it first; see [dialects.md](dialects.md) |
| Control flow | Tensors pass through it, and become memrefs |
| None | It takes no tensor of its own |
| Generic form only | It is not verified, and is otherwise treated as any other op in generic form |

"Runs" says whether `tenbuf run` and `tenbuf check` can execute it.

| Dialect | On tensors | Runs | Ops |
|---|---|---|---|
"""


def on_tensors(kind, interface):
    if kind.flow or kind.successors or kind.is_function or (kind.is_terminator and interface):
        return "Control flow"
    groups = kind.signature.operands + kind.signature.results
    takes_tensors = any(
        word in group.constraint for group in groups for word in ("any", "tensor", "like", "shaped")
    )
    if kind.is_terminator and takes_tensors and kind.name.startswith(("scf.", "affine.", "vector.")):
        return "Control flow"
    if (takes_tensors or kind.name in LOWERED) and kind.name.startswith(LOWERED):
        return "Lowered"
    is_for_memrefs = any(group.constraint == "ranked-memref" for group in groups)
    is_for_scalars = not takes_tensors or kind.name.startswith("index.")
    if not isinstance(interface, Bufferizable) or is_for_scalars or is_for_memrefs:
        return "None"
    return "Expanded" if interface.overrides("expand") else "Buffer form"


def page():
    context, rows = tenbuf.Context(), {}
    for kind in (kind for each in context.plugins if each.is_built_in for kind in each.ops):
        dialect, _, name = kind.name.partition(".")
        runs = type(kind).evaluate is not OpDef.evaluate or kind.name in RUN_BY_OTHERS
        runs |= kind.is_terminator or kind.is_function
        key = dialect, on_tensors(kind, context.interfaces.get(kind.name)), "Yes" if runs else "No"
        if dialect != "tenbuf":  # Those exist only during a bufferization.
            rows.setdefault(key, []).append(f"`{name}`")
    for full_name in (name for each in context.plugins if each.is_built_in for name in each.meanings):
        dialect, _, name = full_name.partition(".")
        kind = context.definition(full_name)
        runs = "evaluate" in vars(kind) or kind.is_terminator
        rows.setdefault((dialect, "Generic form only", "Yes" if runs else "No"), []).append(f"`{name}`")
    return HEAD + "".join(f"| {' | '.join(key)} | {', '.join(sorted(rows[key]))} |\n" for key in sorted(rows))


def test_the_page_is_current():
    assert PAGE.read_text() == page(), f"run `python {__file__}`"


if __name__ == "__main__":
    PAGE.write_text(page())
