"""Every named structured op."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tenbuf_linalg.ops import bodies
from tenbuf_linalg.ops.named import (
    CAST,
    Broadcast,
    Contract,
    Copy,
    Einsum,
    Elementwise,
    Fill,
    Matmul,
    Named,
    Pointwise,
    Pooling,
    Transpose,
    Windowed,
)

MATMULS = {
    "matmul": "mnk: mk kn mn",
    "batch_matmul": "bmnk: bmk bkn bmn",
    "batch_reduce_matmul": "bmnk: bmk bkn mn",
}
PRODUCTS = {
    "dot": "k: k k -",
    "matvec": "mk: mk k m",
    "vecmat": "nk: k kn n",
    "batch_matvec": "bmk: bmk bk bm",
    "batch_vecmat": "bnk: bk bkn bn",
    "mmt4d": "mnkMNK: mkMK nkNK mnMN",
    "batch_mmt4d": "bmnkMNK: bmkMK bnkNK bmnMN",
}
QUANTIZED_PRODUCTS = {
    "quantized_matmul": "mnk: mk kn - - mn",
    "quantized_batch_matmul": "bmnk: bmk bkn - - bmn",
}
# The layouts of the image and of the filter; `_q` takes their zero points too.
CONVOLUTIONS = """
    nwc_wcf ncw_fcw
    nhwc_hwcf nhwc_hwcf_q nhwc_fhwc nhwc_fhwc_q nchw_fchw nchw_fchw_q
    ngchw_fgchw ngchw_gfchw ngchw_gfchw_q nhwgc_gfhwc nhwgc_gfhwc_q
    ndhwc_dhwcf ndhwc_dhwcf_q ncdhw_fcdhw
"""
DEPTHWISE_CONVOLUTIONS = """
    nwc_wc ncw_cw nwc_wcm
    nhwc_hwc nhwc_hwc_q nchw_chw nhwc_hwcm nhwc_hwcm_q
    ndhwc_dhwc ncdhw_cdhw ndhwc_dhwcm
"""
POOLINGS = {
    "nwc": "sum max min max_unsigned min_unsigned",
    "ncw": "sum max",
    "nhwc": "sum max min max_unsigned min_unsigned",
    "nchw": "sum max",
    "ndhwc": "sum max min",
}
_FUNCTIONS = {"sum": "add", "max": "max_signed", "min": "min_signed"}  # where the op has another name
_TO_WINDOW = str.maketrans("dhw", "DHW")


def _only(letters: str, layout: str) -> str:
    return "".join(letter for letter in layout if letter in letters)


def _convolution(suffix: str, is_depthwise: bool) -> Windowed:
    image, kernel, *is_quantized = suffix.split("_")
    space = _only("dhw", image)
    if is_depthwise:
        multiplier = _only("m", kernel)
        output = image + multiplier
        inner = f"{multiplier}{space.upper()}"
        loops = f"n{space}{inner}c" if len(space) == 3 else f"n{space}c{inner}"
    else:
        output = image.replace("c", "f")
        loops = output + _only("cdhw", image).translate(_TO_WINDOW)
    return Windowed(
        f"{'depthwise_' * is_depthwise}conv_{len(space)}d_{suffix}",
        bodies.quantized if is_quantized else bodies.multiply_add,
        f"{loops}: {image} {kernel.translate(_TO_WINDOW)} {'- - ' if is_quantized else ''}{output}",
    )


def named_ops() -> Iterator[Named]:
    yield from (Transpose(), Broadcast(), Contract(), Elementwise())
    yield Fill("fill", bodies.unchanged, 1)
    yield Copy("copy", bodies.converted, 1, {"cast": CAST})
    yield Einsum("fill_rng_2d", bodies.random_uniform, "mn: - - - mn")
    for function, arity in bodies.ARITIES.items():
        if function not in ("max_unsigned", "min_unsigned", *bodies.SINCE_24):
            yield Pointwise(function.removesuffix("_signed"), bodies.ELEMENTWISE[function], arity)
    for name, layout in MATMULS.items():
        yield Matmul(name, layout)
    for builder, products in ((bodies.multiply_add, PRODUCTS), (bodies.quantized, QUANTIZED_PRODUCTS)):
        for name, layout in products.items():
            yield Einsum(name, builder, layout)
    for space in ("w", "hw", "dhw"):
        layout = f"{space}{space.upper()}: {space} {space.upper()} {space}"
        yield Windowed(f"conv_{len(space)}d", bodies.multiply_add, layout, strided=False)
    for suffixes, is_depthwise in ((CONVOLUTIONS, False), (DEPTHWISE_CONVOLUTIONS, True)):
        for suffix in suffixes.split():
            yield _convolution(suffix, is_depthwise)
    for image, names in POOLINGS.items():
        window = _only("dhw", image).upper()
        for name in names.split():
            pooled = partial(bodies.pooled, _FUNCTIONS.get(name, name))
            yield Pooling(f"pooling_{image}_{name}", pooled, f"{image}{window}: {image} {window} {image}")
