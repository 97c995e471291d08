"""Finds the mistakes in a plugin that would otherwise go unnoticed, such as a misspelt hook."""

from __future__ import annotations

from collections.abc import Collection
from difflib import get_close_matches
from types import NoneType
from typing import Any

from tenbuf.bufferization.interface import Bufferizable, DestinationStyle
from tenbuf.bufferization.steps import Step
from tenbuf.errors import PluginError
from tenbuf.ir.effects import Effect, Hazard
from tenbuf.ir.region_branch import RegionFlow
from tenbuf.ir.signature import CONSTRAINTS
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.destination import DestinationStyleOp
from tenbuf.plugins.loading import Plugin
from tenbuf.text.dialects import DialectAttr, DialectType


def _public(owner: object) -> set[str]:
    return {name for name in dir(owner) if not name.startswith("_")}


REQUIRED_HOOKS = ("reads", "writes", "aliasing", "bufferize")
INTERFACE_HOOKS = _public(Bufferizable) - {"overrides"}
OP_HOOKS = {name for name in _public(OpDef) if callable(getattr(OpDef, name))}
MEANING_MEMBERS = (
    "evaluate",
    "effect",
    "effect_of",
    "hazard",
    "hazard_of",
    "access",
    "capture",
    "synchronization",
    "tag",
    "dimension",
    "is_terminator",
    "is_view",
)
_KNOWN = _public(DestinationStyleOp)
_DECLARED: dict[str, tuple[type, ...]] = {
    **{name: (kind,) for name in _public(OpDef) if (kind := type(getattr(OpDef, name))) in (bool, str)},
    **dict.fromkeys(
        (
            "has_custom_form",
            "has_fold",
            "is_call",
            "is_destination_style",
            "may_capture",
            "uses_symbols",
        ),
        (bool,),
    ),
    "segmented": (bool, NoneType),
    "flow": (RegionFlow,),
    "effect": (Effect,),
    "hazard": (Hazard, NoneType),
}
_TYPO_CUTOFF = 0.82  # `wirtes` is a typo, but `compute` is not one for `complete`


def is_overridden(owner: object, member: str) -> bool:
    """Whether the owner has the member, and not merely as a default of `OpDef` or `Bufferizable`."""
    if not hasattr(owner, member):
        return False
    found = getattr(owner, member)
    found = getattr(found, "__func__", found)
    return not any(getattr(base, member, base) is found for base in (OpDef, Bufferizable))


def check(plugin: Plugin) -> None:
    for hook, kind, entries in (("ops", OpDef, plugin.ops), ("steps", Step, plugin.steps)):
        for entry in entries:
            if not isinstance(entry, kind):
                raise PluginError(f"`tenbuf_{hook}` gives {entry!r:.80}, which is no {kind.__name__}")
    for literal in plugin.literals:
        if not (isinstance(literal, type) and issubclass(literal, DialectType | DialectAttr)):
            raise PluginError(f"{literal!r:.80} is no subclass of DialectType or DialectAttr")
        _check_name(literal.__name__, literal.name)
        _check_spelling(f"'{literal.name}'", literal, _public(DialectType), DialectType)
    for op in plugin.ops:
        _check_name(type(op).__name__, op.name)
        _check_op(f"the op '{op.name}'", op)
    for name, interface in plugin.interfaces.items():
        subject = f"the interface for '{name}'"
        _check_spelling(subject, interface, INTERFACE_HOOKS | {"destinations"}, DestinationStyle)
        _check_interface(subject, interface)
    for name, meaning in plugin.meanings.items():
        subject = f"the meaning of '{name}'"
        _check_spelling(subject, meaning, MEANING_MEMBERS, object)
        _check_declarations(subject, meaning)
        if not any(hasattr(meaning, member) for member in MEANING_MEMBERS):
            raise PluginError(f"{subject} has none of {', '.join(MEANING_MEMBERS)}")


def _check_name(subject: str, name: object) -> None:
    if not isinstance(name, str) or "." not in name.strip("."):
        raise PluginError(f"{subject} needs a `name` such as 'dialect.word', not {name!r}")


def _check_op(subject: str, op: OpDef) -> None:
    _check_spelling(subject, op, _KNOWN, DestinationStyleOp)
    _check_declarations(subject, op)
    for group in op.signature.operands + op.signature.results:
        for constraint in group.constraint.split("|"):
            if constraint not in CONSTRAINTS and not constraint.startswith("!"):
                raise PluginError(
                    f"{subject} has the constraint '{constraint}'; use {', '.join(CONSTRAINTS)}"
                )
    if (
        isinstance(op, DestinationStyle)
        and type(op).writes is DestinationStyle.writes
        and op.destinations not in op.signature.positions
    ):
        raise PluginError(f"{subject} has no operands called '{op.destinations}'; set `destinations`")
    if any(hasattr(op, hook) for hook in INTERFACE_HOOKS):
        _check_interface(subject, op)


def _check_declarations(subject: str, owner: object) -> None:
    for name, kinds in _DECLARED.items():
        if hasattr(owner, name) and not isinstance(value := getattr(owner, name), kinds):
            raise PluginError(f"{subject} has {value!r:.80} as its `{name}`, which is no {kinds[0].__name__}")


def _check_interface(subject: str, interface: Any) -> None:
    if isinstance(interface, type):
        raise PluginError(f"{subject} is the class {interface.__name__}; give an instance of it")
    for hook in REQUIRED_HOOKS:
        if not callable(getattr(interface, hook, None)):
            raise PluginError(f"{subject} lacks the hook `{hook}`; the base class Bufferizable has defaults")
    if not is_overridden(interface, "bufferize") and not is_overridden(interface, "expand"):
        raise PluginError(f"{subject} lacks the hook `bufferize`, or else `expand`")


def _check_spelling(subject: str, owner: object, members: Collection[str], base: type) -> None:
    """A name that is nearly a member which the owner leaves at its default was likely meant to be that."""
    kind = owner if isinstance(owner, type) else type(owner)
    for name in sorted(_public(owner) - _KNOWN - set(members)):
        as_long = [member for member in members if abs(len(member) - len(name)) < 3]
        for meant in get_close_matches(name, as_long, 1, _TYPO_CUTOFF):
            inherited = [None, *(getattr(each, meant, None) for each in base.__mro__)]
            if getattr(kind, meant, None) in inherited and meant not in getattr(owner, "__dict__", ()):
                raise PluginError(
                    f"{subject} has `{name}`; did you mean `{meant}`? If not, call it `_{name}`"
                )
