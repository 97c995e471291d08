"""Changes that lower a function's peak. Each is tried on a copy of the program before it is suggested."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tenbuf.analysis.reach import Fate
from tenbuf.bufferization.argument_sizes import ArgumentSizes, by_parameter
from tenbuf.explanation.amounts import Amount
from tenbuf.explanation.heap_usage import FunctionUsage
from tenbuf.explanation.measurement import Measurement
from tenbuf.explanation.model import Advice, Holding, Profile
from tenbuf.explanation.names import MAX_NAMES, function_name, listed, name_of
from tenbuf.explanation.trials import Edit, Trials
from tenbuf.interpreter.functions import marked_writable
from tenbuf.ir.nodes import Operation
from tenbuf.ir.symbols import is_private
from tenbuf.ir.types import byte_size
from tenbuf.module import Module

MAX_ALONE = 3  # arguments of a function that are tried one at a time, the largest first

Donations = Mapping[str, Sequence[int]]  # arguments, by the name of their function


class Outcome(NamedTuple):
    """A public function whose peak a trial has lowered."""

    peak: Amount
    usage: FunctionUsage

    def writes(self, at: int) -> bool:
        """Whether it may overwrite an argument."""
        argument = self.usage.schedule.scope.body.args[at]
        return argument.type.is_memref and Fate.WRITTEN in self.usage.aliases.reach(argument).fate


class Adviser:
    def __init__(self, trials: Trials, measurement: Measurement, sizes: ArgumentSizes) -> None:
        self.trials, self.sizes, self.functions = trials, sizes, _public(trials.source)
        self.before = {
            name: measurement.footprint(function).estimate
            for name, function in _public(measurement.heap.run.module).items()
            if name in self.functions
        }

    def advice(self, profiles: Sequence[Profile]) -> list[Advice]:
        own = {each.function: each for each in profiles if self.before.get(each.function)}
        return sorted(self._donations(own), key=lambda each: each.peak.estimate - self.before[each.function])

    def _donations(self, profiles: Mapping[str, Profile]) -> Iterator[Advice]:
        """Donates all arguments first, to learn which of them the function would use."""
        spare = {name: kept for name in profiles if (kept := self._undonated(self.functions[name]))}
        outcomes = self._donate(spare)
        if not self.trials.affordable:  # A large program gets only that one.
            yield from (self._donation(profiles[name], spare[name], outcomes[name]) for name in outcomes)
            return
        useful = {name: list(filter(outcome.writes, spare[name])) for name, outcome in outcomes.items()}
        useful = {name: arguments for name, arguments in useful.items() if arguments}
        if any(spare[name] != arguments for name, arguments in useful.items()):
            outcomes = self._donate(useful)
        best = {name: self.before[name] for name in useful}
        for turn in range(min(MAX_ALONE, self.trials.affordable)):
            alone = {name: each[turn : turn + 1] for name, each in useful.items() if len(each) > max(turn, 1)}
            for name, outcome in self._donate(alone).items():
                best[name] = min(best[name], outcome.peak.estimate)
                yield self._donation(profiles[name], alone[name], outcome)
        for name, arguments in useful.items():
            if name in outcomes and outcomes[name].peak.estimate < best[name]:
                yield self._donation(profiles[name], arguments, outcomes[name])

    def _undonated(self, function: Operation) -> list[int]:
        """The tensor arguments that `--donate` could give up, the largest first."""
        donate, arguments = self.trials.options.donate, function.body.args
        settled = {*marked_writable(function, True), *marked_writable(function, False)}
        settled.update(range(len(arguments)) if donate is True else donate or ())
        tensors = [each for each in arguments if each.type.is_tensor and each.index not in settled]
        by_size = sorted(tensors, key=lambda each: (each.type.is_static, -(byte_size(each.type) or 0)))
        return [each.index for each in by_size]

    def _donate(self, donations: Donations) -> dict[str, Outcome]:
        edits = [Edit("donate", self.functions[name], at) for name in donations for at in donations[name]]
        if not edits or (heap := self.trials.run(edits)) is None:
            return {}
        measurement = Measurement(heap, by_parameter(heap.run.module, self.sizes))
        functions, outcomes = _public(heap.run.module), {}
        for name in filter(functions.__contains__, donations):
            function = functions[name]
            if (peak := measurement.footprint(function)).estimate < self.before[name]:
                outcomes[name] = Outcome(peak, heap.functions[function])
        return outcomes

    def _donation(self, profile: Profile, arguments: Sequence[int], outcome: Outcome) -> Advice:
        function, arguments = self.functions[profile.function], sorted(arguments)
        values = [function.body.args[at] for at in arguments]
        is_all = len(arguments) > MAX_NAMES and len(arguments) == len(self._undonated(function))
        flags = f"--donate {'all' if is_all else ','.join(map(str, arguments))}"
        message = (
            f"if the caller can spare {listed([name_of(each) for each in values])}, {flags} "
            f"{_lowers(profile, outcome)}"
        )
        kept = {each.op.location for each in outcome.usage.events if each.kind != "move"}
        gone = [each for each in _buffers(profile) if each.location not in kept]
        if names := [each.value_at(each.start).name for each in gone]:
            message += f"; {listed(names)} then {'needs' if len(names) == 1 else 'need'} no new buffer"
        location = values[0].location
        return Advice("donate", message, profile.function, tuple(arguments), flags, outcome.peak, location)


def _lowers(profile: Profile, outcome: Outcome) -> str:
    what = "the peak" if profile.workspace is None else "the workspace and result buffers"
    return f"lowers {what} of {profile.function} to {outcome.peak.as_bytes}"


def _buffers(profile: Profile) -> list[Holding]:
    return [each for each in profile.live_at_peak if each.finding and not each.parts]


def _public(module: Module) -> dict[str, Operation]:
    functions = [each for each in module.functions() if each.regions[0].blocks and not is_private(each)]
    return {function_name(each): each for each in functions}
