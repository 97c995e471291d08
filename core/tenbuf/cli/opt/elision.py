"""Leaves large constants out of printed IR, which then cannot run."""

from __future__ import annotations

from tenbuf.ir.attributes import ArrayAttr, Attribute, DenseAttr, DictAttr, ResourceAttr
from tenbuf.module import Module, Resources


def elided(module: Module, most_elements: int | None, most_characters: int | None) -> Module:
    """A copy without the dense literals and the resources that are larger. None is no limit."""
    if most_elements is None and most_characters is None:
        return module
    copy = module.clone()
    if most_elements is not None:
        for op in copy.op.walk():
            op.attrs = {name: _elided_attribute(each, most_elements) for name, each in op.attrs.items()}
    if most_characters is not None:
        copy.resources = _short_resources(copy.resources, most_characters)
    return copy


def _elided_attribute(attribute: Attribute, most: int) -> Attribute:
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr([_elided_attribute(each, most) for each in attribute.items])
    if isinstance(attribute, DictAttr):
        return DictAttr([(name, _elided_attribute(each, most)) for name, each in attribute.entries])
    if (
        isinstance(attribute, DenseAttr)
        and not attribute.is_splat
        and (attribute.type.element_count or 0) > most
    ):
        return ResourceAttr("__elided__", attribute.type)
    return attribute


def _short_resources(entries: Resources, most: int) -> Resources:
    kept: Resources = {}
    for key, value in entries.items():
        if isinstance(value, str):
            kept |= {key: value} if len(value) <= most else {}
        elif inner := _short_resources(value, most):
            kept[key] = inner
    return kept
