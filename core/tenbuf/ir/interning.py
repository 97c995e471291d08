"""Immutable values that exist once each, so that comparing and hashing them is by identity."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar

from tenbuf.ir.uniquing import unique

Record = TypeVar("Record", bound=tuple[Any, ...])


def constructor_of(kind: type[Record]) -> Callable[[Iterable[Any]], Record]:
    """A function that makes a named tuple of all its fields, thrice as fast as the class does."""
    return MethodType(tuple.__new__, kind)


class Interned:
    """A subclass's `__new__` returns `_intern(*fields)`. They are its parameters, or else `_field_names`."""

    _field_names: ClassVar[tuple[str, ...]] = ()
    _is_small: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "__new__" in vars(cls) and "_field_names" not in vars(cls):
            code = cls.__new__.__code__
            cls._field_names = code.co_varnames[1 : code.co_argcount]

    def __new__(cls) -> Self:
        return cls._intern()

    if TYPE_CHECKING:

        @classmethod
        def _intern(cls, *fields: object) -> Self: ...
    else:
        _intern = classmethod(unique)

    @property
    def fields(self) -> tuple[object, ...]:
        """The constructor's arguments. Fields that it derives from them come last, and are left out."""
        argument_count = self.__new__.__code__.co_argcount - 1
        return tuple([getattr(self, name) for name in self._field_names[:argument_count]])

    @cached_property
    def text(self) -> str:
        """The MLIR spelling, without aliases."""
        return self._spell()

    def _spell(self) -> str:
        raise NotImplementedError

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__} {self.text:.200}>"

    def __reduce__(self) -> tuple[object, ...]:
        return self.__class__, self.fields

    if not TYPE_CHECKING:  # mypy would stop reporting assignments to misspelt names

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            raise AttributeError(f"{self.__class__.__name__} is immutable")

        __delattr__ = __setattr__


class Small(Interned):
    """A value that holds no weights, and so may be kept for a while after its last use."""

    _is_small = True


class Attribute(Interned):
    """A compile-time value. Those that are written `value : type` have a `type`."""

    type: Type | None = None

    @property
    def short_text(self) -> str:
        """The spelling within an array or as a memory space, where `: i64` and `: f64` are implied."""
        return self.text


class Type(Attribute, Small):
    """A type is also the attribute that holds it."""

    is_tensor: ClassVar[bool] = False
    is_memref: ClassVar[bool] = False
