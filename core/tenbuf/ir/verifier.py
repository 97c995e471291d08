"""Checks a program: each op's declarations and own rules, terminators, symbols and dominance."""

from collections.abc import Iterable, Mapping
from typing import Any, final

from tenbuf.errors import Diagnostic, VerifyError
from tenbuf.ir.definition import OpKind
from tenbuf.ir.edges import passed_values
from tenbuf.ir.graphs import dominator_tree, reverse_postorder
from tenbuf.ir.nodes import Block, Operation, Region, Value
from tenbuf.ir.symbols import Symbols, symbol_name
from tenbuf.limits import MAX_NESTING, bulk_work

ADDED_NESTING = 64  # what passes may add to a program that is at the limit


@bulk_work
def verify(root: Operation, sound: set[object] | None = None) -> None:
    """Calls that are given one set as `sound` do not check equal ops again."""
    verifier = _Verifier(set() if sound is None else sound)
    verifier.operation(root, set())
    symbols = Symbols()
    for op in verifier.symbol_users:
        op.kind.verify_symbols(op, symbols)


@final
class _Rules:
    """What is left to check of each op of a kind, once an equal op has met its declarations."""

    def __init__(self, kind: OpKind) -> None:
        self.parents = kind.parents.split()
        self.terminator = kind.terminator
        self.is_terminator = bool(kind.is_terminator)
        self.is_isolated = bool(kind.is_isolated)
        self.is_symbol_table = bool(kind.is_symbol_table)
        self.is_registered = bool(kind.is_registered)
        self.is_unordered = bool(kind.is_graph) or not self.is_registered
        self.uses_symbols = bool(kind.uses_symbols)
        # With no verifier of its own, there is nothing to ask twice.
        is_default = getattr(kind.verify, "__func__", None) is OpKind.verify
        self.is_local = is_default or bool(kind.has_local_verifier)


@final
class _Verifier:
    def __init__(self, sound: set[object]) -> None:
        self.rules: dict[OpKind, _Rules] = {}
        self.sound = sound  # the keys of ops that have passed all that is local to them
        self.symbol_users: list[Operation] = []
        self.depth = 0

    def rules_of(self, op: Operation) -> _Rules:
        if (rules := self.rules.get(op.kind)) is None:
            rules = self.rules[op.kind] = _Rules(op.kind)
        return rules

    def operation(self, op: Operation, visible: set[Value]) -> None:
        rules = self.rules_of(op)
        for value in op.operands:
            if value not in visible:
                raise _not_dominated(op, visible)
        key = op.fingerprint()
        if op.regions and rules.is_local:
            key = (key, _outline_of_regions(op))
        is_new = key not in self.sound
        if is_new:
            _check_declarations(op)
        if rules.parents and (op.parent is None or op.parent.name not in rules.parents):
            raise op.error(f"must be directly inside {_either(rules.parents)}")
        if op.next is not None and (rules.is_terminator or op.successors):
            raise op.error("must be the last op of its block")
        if op.regions:
            self.regions(op, rules, visible)
        if rules.is_symbol_table:
            _check_unique_symbols(op)
        if is_new or not rules.is_local:
            op.kind.verify(op)
        if is_new:
            self.sound.add(key)
        if op.successors:
            _check_successors(op)
        if rules.uses_symbols:
            self.symbol_users.append(op)

    def regions(self, op: Operation, rules: _Rules, visible: set[Value]) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING + ADDED_NESTING:  # The parser has not seen a module that was built.
            raise op.error(f"has regions that nest more than {MAX_NESTING} deep")
        for region in op.regions:
            self.region(op, rules, region, set() if rules.is_isolated else visible)
        self.depth -= 1

    def region(self, parent: Operation, rules: _Rules, region: Region, visible: set[Value]) -> None:
        blocks, terminator = region.blocks, rules.terminator
        if terminator and len(blocks) > 1:
            raise parent.error("allows one block in a region")
        if len(blocks) == 1 and rules.is_unordered:
            self.unordered(blocks, region, visible)
            return
        for block in blocks:
            last = block.last
            if terminator and (last is None or last.name != terminator):
                raise parent.error(f"must end its regions with '{terminator}'")
            if last is None or (self.rules_of(last).is_registered and not self.rules_of(last).is_terminator):
                raise VerifyError("a block must end with a terminator", (last or parent).location)
        if len(blocks) == 1:
            for value in self.block(blocks[0], visible):
                visible.discard(value)
        elif blocks:
            self.by_dominance(region, visible)

    def block(self, block: Block, visible: set[Value]) -> list[Value]:
        """Check the block's ops, and return the values that it made visible."""
        defined = block.args.copy()
        for value in defined:
            visible.add(value)
        op = block.first
        while op is not None:
            self.operation(op, visible)
            for value in op.results:
                visible.add(value)
                defined.append(value)
            op = op.next
        return defined

    def unordered(self, blocks: list[Block], region: Region, visible: set[Value]) -> None:
        defined = [value for block in region.blocks for value in _defined_in(block)]
        visible.update(defined)
        for block in blocks:
            self.block(block, visible)
        visible.difference_update(defined)

    def by_dominance(self, region: Region, visible: set[Value]) -> None:
        order = reverse_postorder(region)
        children = dominator_tree(order)
        stack: list[Block | list[Value]] = [order[0]]
        while stack:
            item = stack.pop()
            if isinstance(item, Block):
                stack += [self.block(item, visible), *children[item]]
            else:
                visible.difference_update(item)
        self.unordered([block for block in region.blocks if block not in children], region, visible)


def _outline_of_regions(op: Operation) -> tuple[object, ...]:
    """What a local verifier may ask of regions: each block's argument types, and its last op."""
    parts: list[object] = []
    for region in op.regions:
        parts.append(len(region.blocks))
        for block in region.blocks:
            parts.extend([argument.type for argument in block.args])
            parts.append(block.last.fingerprint() if block.last else None)
    return tuple(parts)


def _defined_in(block: Block) -> list[Value]:
    return [*block.args, *[result for op in block for result in op.results]]


def _either(names: list[str]) -> str:
    return " or ".join(f"'{name}'" for name in names)


def _not_dominated(op: Operation, visible: set[Value]) -> VerifyError:
    index, value = next((at, value) for at, value in enumerate(op.operands) if value not in visible)
    notes = [Diagnostic("note", "it is defined here", value.op.location)] if value.op else []
    return VerifyError(f"operand #{index} of '{op.name}' does not dominate this use", op.location, *notes)


def _check_declarations(op: Operation) -> None:
    kind = op.kind
    kind.signature.check(op)
    _check_count(op, "regions", kind.regions, len(op.regions))
    _check_count(op, "successors", kind.successors, len(op.successors))
    properties: Mapping[str, Any] = kind.properties  # A plugin's may answer with anything true or false.
    for name, declared in properties.items():
        if name not in op.attrs:
            if not declared.optional:
                raise op.error(f"requires attribute '{name}'")
        elif not declared.accepts(op.attrs[name]):
            raise op.error(f"cannot take {op.attrs[name].text[:80]} as its attribute '{name}'")
    if kind.same_type:
        _check_same_type(op)


def _check_count(op: Operation, what: str, spec: str, count: int) -> None:
    is_variadic = spec.endswith("*")
    fixed = len(spec.split()) - int(is_variadic)
    if count < fixed or (count > fixed and not is_variadic):
        raise op.error(f"takes {fixed} {what}, not {count}")


def _check_same_type(op: Operation) -> None:
    kind = op.kind
    types = {type_: None for name in kind.same_type.split() for type_ in kind.signature.types(op, name)}
    if len(types) > 1:
        found = " and ".join(f"'{type_}'" for type_ in types)
        raise op.error(f"requires one type for {', '.join(kind.same_type.split())}, but has {found}")


def _check_successors(op: Operation) -> None:
    assert op.block is not None and op.block.region is not None
    for number, successor in enumerate(op.successors):
        op.require(successor is not op.block.region.blocks[0], "cannot branch to an entry block")
        if op.kind.is_registered:
            passed = [value.type for value in passed_values(op, number)]
            require_types(op, f"successor #{number}", passed, [argument.type for argument in successor.args])


def require_types(op: Operation, what: str, given: Iterable[object], wanted: Iterable[object]) -> None:
    """Raise unless two lists of types agree; `what` names the side that wants them."""
    sides = list(given), list(wanted)
    if sides[0] != sides[1]:
        gives, takes = [", ".join(map(str, types)) for types in sides]
        raise op.error(f"has a type mismatch: it gives ({gives}), but {what} takes ({takes})")


def _check_unique_symbols(module: Operation) -> None:
    seen: dict[str, Operation] = {}
    for op in [op for block in module.regions[0].blocks for op in block]:
        name = symbol_name(op)
        if name is not None and seen.setdefault(name, op) is not op:
            note = Diagnostic("note", "it is first defined here", seen[name].location)
            raise VerifyError(f"redefinition of symbol '{name}'", op.location, note)
