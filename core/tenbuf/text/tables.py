"""Has lark turn a grammar into an LALR table of plain data, which a wheel can carry."""

from __future__ import annotations

from typing import Any

# The symbol that a rule gives, its action, its length, the positions of the children that it keeps,
# those of them that are spliced in, and whether an only child stands for the whole.
Reduction = tuple[str, str, int, tuple[int, ...], tuple[int, ...], bool]
# For each state and symbol, the next state or `~rule`; the rules; and the last state. The first is 0.
Table = tuple[list[dict[str, int]], list[Reduction], int]


def build_table(grammar: str) -> Table:
    from lark import Lark

    conf: Any = Lark(grammar, parser="lalr", lexer="basic").parse_interactive("").parser_state.parse_conf
    numbers, rules, states = {conf.start_state: 0}, dict[Any, int](), []
    pending = [conf.start_state]
    for state in pending:  # lark's own numbers differ from run to run, and a wheel should not.
        moves = {}
        for symbol, (_, target) in sorted(conf.states[state].items()):
            if isinstance(target, int) and target not in numbers:
                numbers[target] = len(pending)
                pending.append(target)
            moves[str(symbol)] = (
                numbers[target] if isinstance(target, int) else ~rules.setdefault(target, len(rules))
            )
        states.append(moves)
    return states, [_reduction(rule) for rule in rules], numbers[conf.end_state]


def _reduction(rule: Any) -> Reduction:
    """As in lark's trees, a terminal whose name starts with `_` is dropped, and such a rule is spliced."""
    symbols, origin = list(enumerate(rule.expansion)), str(rule.origin.name)
    kept = [at for at, symbol in symbols if not (symbol.is_term and symbol.name.startswith("_"))]
    spliced = [at for at, symbol in symbols if not symbol.is_term and symbol.name.startswith("_")]
    collapses = bool(rule.options.expand1) and not rule.alias
    return origin, str(rule.alias or origin), len(symbols), tuple(kept), tuple(spliced), collapses
