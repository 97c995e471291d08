"""A tensor program with one public function, its inputs, and its right results."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import common  # noqa: F401
import numpy as np
from support.llvm import mlir_opt
from support.native import NativeRun, reference_native

import tenbuf
from tenbuf.api import FALSE, ArrayAttr, DictAttr, symbol_name
from tenbuf.interpreter.functions import argument_types, find_function, marked_writable, result_types
from tenbuf_func.ops.functions import WRITABLE


class Case:
    """Inputs and results come from the `.npz` beside the file.

    Without one, the inputs are seeded random numbers, and the results are those of mlir-opt when it copies
    before every write. No result may depend on uninitialized memory.
    """

    def __init__(self, path: Path, text: str = "") -> None:
        self.path = path
        self.module = tenbuf.parse(text or path.read_text(encoding="utf-8"), filename=str(path))
        function = find_function(self.module, None)
        self.function = str(symbol_name(function))
        self.tensor_results = [at for at, type_ in enumerate(result_types(function)) if type_.is_tensor]
        tensors = {at for at, type_ in enumerate(argument_types(function)) if type_.is_tensor}
        donated = marked_writable(function, True)
        self.donated, self.read_only = tensors & donated, tensors - donated
        self._stored = {}
        if path.with_suffix(".npz").exists():
            with np.load(path.with_suffix(".npz")) as stored:
                self._stored = dict(stored)
        self.tolerance = float(self._stored.get("tolerance", 0))

    @cached_property
    def inputs(self) -> Sequence[np.ndarray]:
        return self._arrays("in") if self._stored else tenbuf.random_inputs(self.module)

    @cached_property
    def expected(self) -> Sequence[np.ndarray]:
        if self._stored:
            return self._arrays("out")
        return reference_native(self._for_mlir_opt, self.function, *self.inputs).results

    def _arrays(self, prefix: str) -> list[np.ndarray]:
        return [array for name, array in self._stored.items() if name.startswith(prefix)]

    @cached_property
    def _for_mlir_opt(self) -> str:
        """mlir-opt may write to any argument unless told otherwise; tenbuf only to those that are donated."""
        module = self.module.clone()
        function = find_function(module, None)
        given = function.attrs.get("arg_attrs", ArrayAttr([DictAttr([])] * len(argument_types(function))))
        function.attrs["arg_attrs"] = ArrayAttr(
            DictAttr({**dict(each.entries), WRITABLE: FALSE}.items()) if at in self.read_only else each
            for at, each in enumerate(given.items)
        )
        return str(module)

    @cached_property
    def has_tensor_arithmetic(self) -> bool:
        """mlir-opt bufferizes most of it only after `--convert-elementwise-to-linalg`."""
        return any(
            op.name.startswith(("arith.", "math.")) and any(value.type.is_tensor for value in op.operands)
            for op in self.module.op.walk()
        )

    def through_mlir_opt(self, *flags: str) -> str:
        return mlir_opt(self._for_mlir_opt, *flags)

    def is_right(self, run: NativeRun) -> bool:
        """Whether the results are the expected ones, and the read-only arguments are as they were."""
        kept = all(agree([run.arguments_after[at]], [self.inputs[at]], 0) for at in self.read_only)
        return kept and agree(run.results, self.expected, self.tolerance)


def agree(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float) -> bool:
    def is_same(a: np.ndarray, b: np.ndarray) -> bool:
        if tolerance:
            return np.allclose(a.astype(float), b.astype(float), tolerance, tolerance, equal_nan=True)
        return bool(((a == b) | ((a != a) & (b != b))).all())

    return all(a.shape == b.shape and is_same(a, b) for a, b in zip(actual, expected, strict=True))
