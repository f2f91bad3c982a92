"""The automaton update: Tables 1 and 2 for a word of automata held as bit planes."""

from __future__ import annotations

from amaranth import Cat, Module, Mux
from amaranth.lib.wiring import In, Out

from tmhw.hw.lib.block import Block
from tmhw.hw.lib.logic import chunks, stage, tree


class Automata(Block):
    """Feedback comes in one cycle, and the states that it moves in the next: `updated` follows `old` at once.

    Both are planes of `lanes` bits, least significant first; the last is include. At most one of `recognize` (Type I
    to a clause that fired), `forget` (Type I otherwise) and `reject` (Type II to a clause that fired) is high.
    A clause that fired includes no false literal, so Type II need not look at the states. They saturate at both ends.
    """

    keeps_its_ports = True

    def __init__(self, lanes: int, state_bits: int, boost: bool) -> None:
        self.lanes, self.boost = lanes, boost
        super().__init__(
            {"recognize": In(1), "forget": In(1), "reject": In(1), "literals": In(lanes), "rare": In(lanes)}
            | {"old": In(lanes * state_bits), "updated": Out(lanes * state_bits)}
        )

    def circuit(self) -> Module:
        m = Module()
        planes = chunks(self.old, self.lanes)
        true, rare = self.literals, self.rare
        type_ia = Mux(self.recognize, true if self.boost else true & ~rare, 0)
        type_ib = Mux(self.recognize, ~true & rare, Mux(self.forget, rare, 0))
        up = stage(m, "up", type_ia | Mux(self.reject, ~true, 0)) & ~tree(lambda a, b: a & b, planes)
        down = stage(m, "down", type_ib) & tree(lambda a, b: a | b, planes)
        new = []
        for plane in planes:
            new.append(plane ^ (up | down))
            up, down = up & plane, down & ~plane
        m.d.comb += self.updated.eq(Cat(new))
        return m
