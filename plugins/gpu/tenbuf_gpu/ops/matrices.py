"""A subgroup's matrix ops. They cannot be run."""

from typing import Any

from tenbuf.api import INDEX, FlagProperty, IntegerProperty, KeywordProperty, OpDef

MATRIX = "!gpu.mma_matrix"
_LAYOUT = {"leadDimension": IntegerProperty(INDEX), "transpose": FlagProperty()}
_FUNCTIONS = "addf mulf subf maxf minf divf addi muli subi divs divu negatef negates extf"


class MatrixOp(OpDef):
    results = f"result:{MATRIX}"

    def __init__(self, name: str, operands: str, format: str, **members: Any) -> None:
        self.name, self.operands, self.format = f"gpu.subgroup_mma_{name}", operands, format
        vars(self).update(members)


OPS = (
    MatrixOp(
        "load_matrix",
        "source:memref at:index*",
        "$source `[` $at `]` attr-dict `:` type($source) `->` type($result)",
        properties=_LAYOUT,
    ),
    MatrixOp(
        "store_matrix",
        f"matrix:{MATRIX} target:memref at:index*",
        "$matrix `,` $target `[` $at `]` attr-dict `:` type($matrix) `,` type($target)",
        results="",
        properties=_LAYOUT,
    ),
    MatrixOp(
        "compute",
        f"a:{MATRIX} b:{MATRIX} c:{MATRIX}",
        "$a `,` $b `,` $c attr-dict `:` type($a) `,` type($b) `->` type($result)",
        properties={"a_transpose": FlagProperty(), "b_transpose": FlagProperty()},
    ),
    MatrixOp("constant_matrix", "value", "$value attr-dict `:` type($result)"),
    MatrixOp(
        "elementwise",
        f"inputs:{MATRIX}*",
        "$opType $inputs attr-dict `:` functional-type($inputs, $result)",
        properties={"opType": KeywordProperty("gpu", "mma_element_wise", _FUNCTIONS)},
    ),
    MatrixOp(
        "extract_thread_local",
        f"matrix:{MATRIX} at:index*",
        "$matrix `[` $at `]` attr-dict `:` type($matrix) `->` type($result)",
        results="result",
    ),
    MatrixOp(
        "insert_thread_local",
        f"value matrix:{MATRIX} at:index*",
        "$value `,` $matrix `[` $at `]` attr-dict `:` type($value) `,` type($matrix) `->` type($result)",
    ),
)
