"""Complex arithmetic on NumPy scalars and arrays, with the same bits for both."""

from collections.abc import Callable
from typing import Any

from tenbuf.api import np


def create(real: Any, imaginary: Any) -> Any:
    """`real + 1j * imaginary` would turn an infinity into NaN, and lose the sign of a zero."""
    number = np.empty(np.broadcast(real, imaginary).shape, np.result_type(real, np.complex64))
    number.real, number.imag = real, imaginary
    return number


def multiply(x: Any, y: Any) -> Any:
    """Each product is rounded. NumPy's own multiplication fuses some, depending on the array's layout."""
    return create(x.real * y.real - x.imag * y.imag, x.imag * y.real + x.real * y.imag)


def widened(ufunc: str) -> Callable[..., Any]:
    """NumPy's function of this name, worked out in double precision."""
    return lambda *numbers: getattr(np, ufunc)(*[np.asarray(each, np.complex128) for each in numbers])


def magnitude(x: Any) -> Any:
    return np.hypot(x.real, x.imag, dtype=np.float64)


def sign(x: Any) -> Any:
    length = magnitude(x)
    return np.where(length == 0, x, create(x.real / length, x.imag / length))


def rsqrt(x: Any) -> Any:
    return np.divide(1, widened("sqrt")(x))


def atan2(y: Any, x: Any) -> Any:
    """-i log((x + iy) / sqrt(x^2 + y^2))"""
    length = widened("sqrt")(multiply(x, x) + multiply(y, y))
    logarithm = np.log(np.divide(create(x.real - y.imag, x.imag + y.real), length))
    return create(logarithm.imag, -logarithm.real)
