"""Rewrites the expressions of a 2021 query, in which a quoted triple is a value, for a store of reifiers.

A variable that matched a quoted triple holds its reifier. One that the query sets to `<< s p o >>` holds a triple
term. Where an expression looks inside either, or compares them, the functions of `Quotations` make them alike.
"""

from collections.abc import Callable, Sequence, Set

from kgstar.sparql.names import COMPARABLE, REIFIED, REIFIER, REIFIES
from kgstar.sparql.syntax import Node, one_line, split, wrap

type Term = Sequence[Node]  # one token or bracket, or a function's name and its arguments

PARTS = {"SUBJECT", "PREDICATE", "OBJECT"}
_COMPARISONS = {"=", "!=", "<", ">", "<=", ">="}
_NOT_FUNCTIONS = {"IN", "AS", "DISTINCT", "BY", "SELECT", "REDUCED"}
_PASS_THROUGH = {"IF", "COALESCE", "SAMPLE", "MIN", "MAX"}


def terms_of(items: Sequence[Node]) -> list[Term]:
    terms: list[list[Node]] = []
    for before, item in zip([None, *items], items, strict=False):
        if item.key == "(" and before and before.kind in ("word", "iri", "name") and before.key not in _NOT_FUNCTIONS:
            terms[-1].append(item)
        else:
            terms.append([item])
    return list(terms)


def is_triple(items: Sequence[Node], triples: Set[str]) -> bool:
    """Whether an expression always gives a triple term, if the variables in `triples` do."""
    if len(items) == 2 and items[0].key in _PASS_THROUGH:
        choices = split(items[1].items, ",")[items[0].key == "IF" :]
        return all(is_triple(choice, triples) for choice in choices)
    if len(items) == 1 and items[0].key == "(":
        return is_triple(items[0].items, triples)
    keys = [item.key for item in items]
    return keys in (["<<"], ["TRIPLE", "("]) or (len(keys) == 1 and keys[0] in triples)


def may_be_triple(items: Sequence[Node], triples: Set[str]) -> bool:
    if len(items) == 2 and items[0].key in _PASS_THROUGH:
        return any(may_be_triple(choice, triples) for choice in split(items[1].items, ","))
    return is_triple(items, triples)


def rewrite_expression(items: Sequence[Node], triples: Set[str], rewrite_group: Callable[[Node], None]) -> None:
    terms = terms_of(items)
    for term in terms:
        name, bracket = term[0], term[-1]
        if bracket.key == "{":
            rewrite_group(bracket)
        elif bracket.key == "<<":
            rewrite_quoted(bracket, triples)
        elif bracket.key == "(":
            rewrite_expression(bracket.items, triples, rewrite_group)
            if arguments := split(bracket.items, ","):
                _rewrite_call(name, bracket, arguments, triples)
    terms = [term for term in terms if term[0].key != "NOT"]
    for left, (operator, *_), right in zip(terms, terms[1:], terms[2:], strict=False):
        if operator.key == "IN":
            _rewrite_comparison([left, *split(right[0].items, ",")], triples)
        elif operator.key in _COMPARISONS:
            _rewrite_comparison([left, right], triples)


def rewrite_quoted(quoted: Node, triples: Set[str]) -> None:
    """`<< s p o >>` as a value. Inside a stored triple term, a quoted triple is a reifier."""
    quoted.text, quoted.closer = "TRIPLE(", quoted.closer.removesuffix(">>") + ")"
    if len(quoted.items) < 3:
        return
    subject, predicate, *value = quoted.items
    if predicate.text == "a":
        predicate.text = "<http://www.w3.org/1999/02/22-rdf-syntax-ns#type>"
    for part in ([subject], value):
        if part[0].key == "<<":
            rewrite_quoted(part[0], triples)
        _as_reifier(part, triples)
    subject.closer += ","
    predicate.closer += ","


def rewrite_sort_keys(items: Sequence[Node]) -> None:
    for term in terms_of(items):
        key = term[-1].items if term[-1].key == "(" and term[0].key in ("ASC", "DESC", "(") else term
        if len(key) == 1 and key[0].kind == "variable":
            _compare_by_content(key)


def _rewrite_call(name: Node, bracket: Node, arguments: list[list[Node]], triples: Set[str]) -> None:
    first = arguments[0]
    if name.key == "TRIPLE":
        for part in arguments[::2]:
            _as_reifier(part, triples)
    elif name.key == "ISTRIPLE" and len(first) == 1 and first[0].kind == "variable":
        # This one is common enough on whole graphs to deserve a form that never calls back into Python.
        wrap([name, bracket], "IF(", f", true, EXISTS {{ {first[0].key} {REIFIES} [] }})")
    elif name.key in {"ISTRIPLE", *PARTS}:
        wrap(first, f"{REIFIED}(", ")")
    elif name.key == "ISBLANK":
        _compare_by_content(first)
    elif name.key == "SAMETERM" and any(may_be_triple(argument, triples) for argument in arguments):
        for argument in arguments:
            wrap(argument, f"{REIFIED}(", ")")


def _rewrite_comparison(operands: Sequence[Term], triples: Set[str]) -> None:
    if any(may_be_triple(operand, triples) for operand in operands):
        for operand in operands:
            if operand[-1].kind in ("variable", "open"):
                wrap(operand, f"{COMPARABLE}(", ")")
    elif all(operand[0].kind == "variable" or operand[0].key in PARTS for operand in operands):
        for operand in operands:
            _compare_by_content(operand)


def _compare_by_content(term: Term) -> None:
    copy = one_line(term)
    wrap(term, f" IF(isBlank({copy}), {COMPARABLE}({copy}), ", ")")


def _as_reifier(term: Term, triples: Set[str]) -> None:
    if may_be_triple(term, triples):
        wrap(term, f" {REIFIER}(", ")")
