"""The types that a function takes and returns, read from mlir-opt's printing of it."""

import ctypes
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "index": np.int64,
    "i64": np.int64,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "i1": np.bool_,
}


@dataclass(frozen=True)
class Slot:
    """An argument or a result."""

    dtype: np.dtype
    shape: tuple[int | None, ...] | None  # None for a scalar; a None inside is a dynamic size

    @classmethod
    def parse(cls, printed: str) -> "Slot":
        type_ = re.sub(r"^%\w+: | \{.*\}$", "", printed)
        shaped = re.fullmatch(r"(?:tensor|memref)<((?:[\d?]+x)*)(\w+)(?:, .*)?>", type_)
        element = shaped[2] if shaped else type_
        if element not in DTYPES or type_ in ("f16", "bf16"):
            raise ValueError(f"cannot pass a {type_} to or from native code")
        shape = shaped and tuple(None if size == "?" else int(size) for size in shaped[1].split("x")[:-1])
        return cls(np.dtype(DTYPES[element]), shape)

    @property
    def ctype(self) -> type:
        """A memref is its base pointer, data pointer, offset, sizes and strides."""
        if self.shape is None:
            return np.ctypeslib.as_ctypes_type(self.dtype)
        return ctypes.c_int64 * (3 + 2 * len(self.shape))

    def private_copy(self, value: np.typing.ArrayLike) -> np.ndarray:
        array, shape = np.array(value, self.dtype, order="C"), self.shape or ()
        if array.ndim != len(shape) or any(
            wanted not in (None, size) for wanted, size in zip(shape, array.shape, strict=True)
        ):
            raise ValueError(f"an argument has shape {array.shape}, not {shape}")
        return array


@dataclass(frozen=True)
class Signature:
    name: str
    arguments: list[Slot]
    results: list[Slot]

    @classmethod
    def find(cls, printed: str, name: str) -> "Signature":
        """`printed` comes from `mlir-opt --mlir-print-local-scope`, which uses no aliases."""
        head = re.search(
            rf"func\.func (?:\w+ )?@{re.escape(name)}\((.*?)\)(?: -> (.*?))?(?: attributes \{{.*\}})? \{{$",
            printed,
            re.MULTILINE,
        )
        if not head:
            raise ValueError(f"no function @{name} is defined")
        results = head[2] or ""
        return cls(name, _slots(head[1]), _slots(results[1:-1] if results.startswith("(") else results))


def _slots(printed: str) -> list[Slot]:
    """Split a list at its outermost commas."""
    items, depth = [""], 0
    for char in printed.replace("->", ""):
        depth += (char in "<([{") - (char in ">)]}")
        if char == "," and depth == 0:
            items.append("")
        else:
            items[-1] += char
    return [Slot.parse(item.strip()) for item in items if item]
