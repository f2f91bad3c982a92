"""The one type of the datapaths that learn: what the rest of a core, and an estimate of it, may know of one."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from tmhw.hw.datapath import interfaces
from tmhw.hw.datapath.geometry import Geometry
from tmhw.hw.lib.block import Block
from tmhw.hw.lib.ram import Memory, slice_widths


@dataclass(frozen=True)
class DatapathPlan(ABC):
    """A datapath's ports, cycle counts and memories. They are known without building its circuit, which is slow."""

    geometry: Geometry

    @abstractmethod
    def circuit(self) -> DatapathCircuit:
        """A new circuit that has `ports`."""

    @property
    def ports(self) -> dict[str, wiring.Member]:
        """A core connects each interface among these to the one of the same name in its sequencer or state port."""
        g = self.geometry
        return {
            "steps": In(interfaces.steps(g)),
            **({"rows": In(interfaces.sample_rows(g.config.window))} if g.config.window else {}),
            "tallies": Out(interfaces.tallies(g)),
            "margin": In(g.margin_bits),
            "threshold": In(g.config.draw_bits + 1),
            "idle": Out(1),
            "access": In(interfaces.ClauseAccess(g)),
            "streams": In(interfaces.StreamAccess(g)),
        }

    @abstractmethod
    def evaluation_cycles(self, banks: int) -> int:
        """From taking a step that needs the sums of so many banks to its last tally."""

    @abstractmethod
    def longest_feedback(self, lessons: int) -> int:
        """The most cycles that learning so many lessons adds to a step."""

    @property
    @abstractmethod
    def memories(self) -> list[Memory]:
        """Every RAM in the circuit. A test holds this list to it."""

    @property
    def include_memories(self) -> list[Memory]:
        """The copy of the include bits in a pool whose clauses see the whole sample."""
        g = self.geometry
        return [Memory(g.lanes, g.rows * g.words, True)] * g.columns

    @property
    def clause_memories(self) -> list[Memory]:
        """The RAMs of the banks and the sampler, and the vote's copy of what the banks know about each clause."""
        g, config = self.geometry, self.geometry.config
        about_a_clause = 1 + g.weight_bits * g.keeps_magnitudes
        automata = slice_widths(g.lanes * config.state_bits, g.stored_words)
        parked_streams = Memory(config.lfsr_degree, len(config.bank_polynomials) << g.pool_index_bits)
        return [
            *[Memory(width, g.stored_words, True) for width in automata],
            Memory(about_a_clause, g.rows * g.columns),
            *[Memory(about_a_clause, g.rows)] * g.columns,
            *[Memory(1, g.rows * g.columns)] * g.has_literal_budget,
            *[parked_streams] * (config.n_pools > 1),
        ]


class DatapathCircuit(Block):
    """Carries out one step at a time.

    Members
    -------
    steps : In
        The samples, and what to do with each.
    rows : In
        With a window, the rows of the next step's sample, which may arrive during this step.
    tallies : Out
        The sums of each bank that a step evaluates, from before its feedback.
    margin, threshold : In
        The registers MARGIN and THRESHOLD. They are read as a step is taken.
    idle : Out
        No step is under way, and its last word has been written.
    access, weights, streams : In
        Access from outside to the clauses, any weights that are kept apart, and the LFSRs, only while `idle`.
    """

    module_name = "datapath"

    def __init__(self, plan: DatapathPlan) -> None:
        self.plan, self.geometry = plan, plan.geometry
        super().__init__(**plan.ports)
