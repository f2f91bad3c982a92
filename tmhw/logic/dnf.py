"""Simplifying a disjunction of conjunctions without changing what it says."""

from __future__ import annotations

from collections import defaultdict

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
    """Terms filed under their first literal, so that a search looks at few of them."""

    def __init__(self, simplifier: Simplifier) -> None:
        self.terms: list[Term] = []
        self._simplifier = simplifier
        self._masks: dict[int, list[int]] = defaultdict(list)

    def add(self, term: Term) -> None:
        self.terms.append(term)
        self._masks[term[0] if term else -1].append(sum(1 << literal for literal in term))

    def covers(self, term: Term) -> bool:
        """Whether `term` implies one of the terms."""
        implied = rest = self._simplifier.implied(term)
        while rest:
            first = rest.bit_length() - 1
            if any(mask & implied == mask for mask in self._masks.get(first, ())):
                return True
            rest ^= 1 << first
        return -1 in self._masks
