"""Checks a third party's plugin, and names it when it fails. Built-in plugins never load this."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from functools import partial
from types import GeneratorType, SimpleNamespace
from typing import Any

from tenbuf.bufferization.interface import Bufferizable, Completed
from tenbuf.bufferization.rewriter import Rewriter
from tenbuf.errors import PluginError, TenbufError, VerifyError, failure
from tenbuf.interpreter.lazy import memory
from tenbuf.interpreter.machine import Steps
from tenbuf.ir.builder import Builder
from tenbuf.ir.nodes import Operation
from tenbuf.locations import Location
from tenbuf.plugins.definition import OpDef
from tenbuf.plugins.guards import answers, registrations
from tenbuf.plugins.guards.registrations import INTERFACE_HOOKS, MEANING_MEMBERS, OP_HOOKS, is_overridden
from tenbuf.plugins.loading import Plugin
from tenbuf.text.draft import Draft
from tenbuf.text.scanning import LiteralError


def guard(plugin: Plugin) -> None:
    """Check what the plugin registered, and replace it by copies whose hooks are watched."""
    registrations.check(plugin)
    watch = partial(_watched, str(plugin))
    plugin.ops = [watch(kind.name, kind) for kind in plugin.ops]
    for kind in plugin.ops:
        kind.allows_templates = False  # Its syntax may depend on more than the op's own text.
    plugin.interfaces = {
        name: watch(name, each if isinstance(each, Bufferizable) else Completed(each))
        for name, each in plugin.interfaces.items()
    }
    for name, meaning in plugin.meanings.items():
        members = {each: getattr(meaning, each) for each in MEANING_MEMBERS if hasattr(meaning, each)}
        plugin.meanings[name] = watch(name, SimpleNamespace(**members))


def _watched(culprit: str, name: str, original: Any) -> Any:
    watched = copy(original)  # Other contexts may have the same object.
    if isinstance(watched, OpDef):  # A base cannot vouch for a subclass's `verify`.
        watched.has_local_verifier = bool(vars(type(watched)).get("has_local_verifier"))
    for hook in OP_HOOKS | INTERFACE_HOOKS:
        # The default `parse` and `print` run the plugin's format string, directives and properties.
        if is_overridden(watched, hook) or (hook in ("parse", "print") and isinstance(watched, OpDef)):
            kind = {"bufferize": _Bufferize, "evaluate": _Evaluate}.get(hook, _Hook)
            vars(watched)[hook] = kind(culprit, f"in `{hook}` of '{name}'", hook, getattr(watched, hook))
    return watched


class _Hook:
    def __init__(self, culprit: str, doing: str, name: str, function: Callable[..., Any]) -> None:
        self.culprit = culprit
        self.doing = doing
        self.function = function
        self.check = answers.CHECKS.get(name)
        self.convert = answers.CONVERSIONS.get(name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        unchecked = [each for each in arguments if isinstance(each, Builder) and not each.is_checked]
        for builder in unchecked:
            builder.is_checked = True
        try:
            return self.ask(*arguments, **keywords)
        except Exception as error:
            raise self.blamed(error, _location(arguments))  # noqa: B904 (`failure` sets the cause)
        finally:
            for builder in unchecked:
                builder.is_checked = False

    def ask(self, *arguments: Any, **keywords: Any) -> Any:
        answer = self.function(*arguments, **keywords)
        if self.check is not None:
            self.check(answer, *arguments, *keywords.values())
        return answer if self.convert is None else self.convert(answer)

    def blamed(self, error: Exception, location: Location | None) -> Exception:
        """An error about the user's program stays as it is."""
        if isinstance(error, answers.InvalidAnswer):
            return PluginError(f"{self.culprit} failed {self.doing}: {error}", location)
        return (
            error if isinstance(error, LiteralError) else failure(self.culprit, self.doing, error, location)
        )


class _Bufferize(_Hook):
    def ask(self, op: Operation, rewriter: Rewriter) -> None:
        outer, results = rewriter.created, op.results.copy()
        created: list[Operation] = []
        rewriter.created = created
        try:
            self.function(op, rewriter)
        finally:
            rewriter.created = outer
        try:
            answers.check_buffer_form(op, results, created)
        except VerifyError as error:
            raise answers.InvalidAnswer(f"it builds an invalid op: {error.message}") from None


class _Evaluate(_Hook):
    def ask(self, op: Operation, *arguments: Any) -> Any:
        outcome = self.function(op, *arguments)
        if isinstance(outcome, GeneratorType):
            return self._steps(op, outcome)
        answers.check_outcome(outcome, op)
        return outcome

    def _steps(self, op: Operation, steps: Steps) -> Steps:
        try:
            outcome = yield from steps
            answers.check_outcome(outcome, op)
        except Exception as error:
            raise self.blamed(error, op.location)  # noqa: B904
        return outcome

    def blamed(self, error: Exception, location: Location | None) -> Exception:
        return error if isinstance(error, memory.Fault | TenbufError) else super().blamed(error, location)


def _location(arguments: tuple[Any, ...]) -> Location | None:
    """Of the op that a hook is asked about, which is still a draft while it is parsed."""
    for argument in arguments:
        if isinstance(argument, Operation):
            return argument.location
        if isinstance(argument, Draft):
            return Location(arguments[0].source, argument.offset)
    return None
