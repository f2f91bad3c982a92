"""What the order among one column's bits says about a conjunction of literals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from .encoding import Encoding


class Simplifier:
    """Literals are numbered as in a clause: the bits, then their negations.

    With an `encoding`, results hold for the bits that it can give; without, for any bits.
    """

    def __init__(self, n_bits: int, encoding: Encoding | None = None) -> None:
        self.n_bits = n_bits
        self._bits = list(encoding.bits()) if encoding and not encoding.passthrough else None

    def shortest(self, literals: Iterable[int]) -> tuple[int, ...] | None:
        """The literals without those that the others imply, in ascending order. None if they cannot all hold."""
        chosen = set(literals)
        if any(literal + self.n_bits in chosen for literal in chosen):
            return None
        if self._bits is None:
            return tuple(sorted(chosen))
        by_column = defaultdict(list)
        for literal in sorted(chosen):
            by_column[self._bits[literal % self.n_bits].column].append(literal)
        kept: list[int] = []
        for group in by_column.values():
            needed = self._of_one_column(group)
            if needed is None:
                return None
            kept += needed
        return tuple(sorted(kept))

    def _of_one_column(self, literals: list[int]) -> list[int] | None:
        n, bits = self.n_bits, self._bits or []
        true = [literal for literal in literals if literal < n]
        false = [literal - n for literal in literals if literal >= n]
        if any(not bits[bit].is_threshold for bit in true):  # a category or "missing" rules out every other bit
            return true if len(true) == 1 else None
        upper = [bit for bit in false if bits[bit].is_threshold][:1]
        if true:
            return None if upper and upper[0] < true[-1] else [true[-1], *(bit + n for bit in upper)]
        return [bit + n for bit in false if bit in upper or not bits[bit].is_threshold]
