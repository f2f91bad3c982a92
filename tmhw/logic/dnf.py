"""Simplifying a disjunction of conjunctions without changing what it says."""

from __future__ import annotations

from dataclasses import dataclass, field

from tmhw.model.conjunctions import Simplifier, Term


def minimize(terms: list[Term], simplifier: Simplifier) -> list[Term]:
    """Drop terms that imply another, and literals whose negation leads into another, until nothing changes."""
    while True:
        index = _Index(simplifier)
        for term in sorted(set(terms), key=lambda term: (simplifier.implied(term).bit_count(), term)):
            if not index.covers(term):
                index.add(term)
        terms = [_widened(term, index, simplifier) for term in index.terms]
        if terms == index.terms:
            return sorted(terms, key=lambda term: (len(term), term))


def _widened(term: Term, index: _Index, simplifier: Simplifier) -> Term:
    for literal in term:
        rest = tuple(other for other in term if other != literal)
        opposite = simplifier.shortest([*rest, (literal + simplifier.n_bits) % (2 * simplifier.n_bits)])
        if opposite is None or index.covers(opposite):
            return rest
    return term


class _Index:
    """Terms in a tree of their literals, so that a search follows only the branches that can hold."""

    def __init__(self, simplifier: Simplifier) -> None:
        self.terms: list[Term] = []
        self._simplifier = simplifier
        self._root = _Node()

    def add(self, term: Term) -> None:
        self.terms.append(term)
        node = self._root
        for literal in term:
            node.literals |= 1 << literal
            node = node.children.setdefault(literal, _Node())
        node.ends_a_term = True

    def covers(self, term: Term) -> bool:
        """Whether `term` implies one of the terms."""
        implied, waiting = self._simplifier.implied(term), [self._root]
        while waiting:
            node = waiting.pop()
            if node.ends_a_term:
                return True
            holding = node.literals & implied
            while holding:
                literal = holding.bit_length() - 1
                waiting.append(node.children[literal])
                holding ^= 1 << literal
        return False


@dataclass(slots=True)
class _Node:
    children: dict[int, _Node] = field(default_factory=dict)
    literals: int = 0  #: A mask of the keys of `children`.
    ends_a_term: bool = False
