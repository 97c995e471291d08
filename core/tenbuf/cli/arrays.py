"""Arrays in files and on the screen. Importing this loads NumPy."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenbuf.cli.files import write_bytes
from tenbuf.errors import OptionError

_is_input_name = re.compile(r"in[0-9]+").fullmatch


def load_arrays(paths: Sequence[str]) -> list[Any]:
    """An archive gives its arrays named in0, in1, ... if it has any, and else all, in their stored order."""
    arrays = []
    for path in paths:
        data = io.BytesIO(Path(path).read_bytes())
        try:
            stored = np.load(data, allow_pickle=False)
            if isinstance(stored, np.ndarray):
                arrays.append(stored)
            else:
                numbered = sorted(filter(_is_input_name, stored), key=lambda name: int(name[2:]))
                arrays += [stored[name] for name in numbered or stored]
        except Exception:  # NumPy passes on whatever its zip, zlib and header readers raise.
            raise OptionError(f"{path}: this is not a .npy or .npz file of numbers") from None
    return arrays


def save_arrays(path: str, arrays: dict[str, Any]) -> None:
    """Elements of a type that NumPy cannot name, such as bf16, are stored as raw bytes."""
    storable: dict[str, Any] = {
        name: array if array.dtype.isbuiltin == 1 else np.asarray(array).view(f"V{array.itemsize}")
        for name, array in arrays.items()
    }
    data = io.BytesIO()
    if not path.endswith(".npy"):
        np.savez(data, **storable)
    elif len(storable) == 1:
        np.save(data, *storable.values())
    else:
        raise OptionError(f"{path}: a .npy file holds one array, but there are {len(storable)}; use .npz")
    write_bytes(path, [data.getvalue()])


def spell_array(name: str, type_: object, array: Any) -> str:
    text = np.array2string(np.asarray(array), separator=", ")
    separator = "\n" if "\n" in text else " "
    return f"{name}: {type_} ={separator}{text}\n"
