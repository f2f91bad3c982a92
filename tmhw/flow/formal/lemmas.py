"""What is proved about a core, as small Verilog modules whose output `ok` must always be 1."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from tmhw.flow.render import HasTemplates

#: Each channel on which a core offers something: the start of its signals' names, and the signals that it carries.
STREAM_CHANNELS = {"m_axis_t": "m_axis_tdata, m_axis_tlast"}
REGISTER_CHANNELS = {"s_axil_b": "s_axil_bresp", "s_axil_r": "s_axil_rdata, s_axil_rresp"}
#: This is enough for the plain model of a memory-mapped port to get from reset to any of its states.
_PORT_CYCLES = 10


@dataclass(frozen=True)
class Lemma:
    """`verilog` is a module named `lemma`. Its `ok` must be 1 after `delay` cycles, from any state, for any inputs."""

    claim: str
    verilog: str
    delay: int
    #: Yosys commands that open up the design first.
    prepare: tuple[str, ...] = ()
    #: The signals whose values are reported if the lemma fails.
    shown: tuple[str, ...] = ()
    #: More options for Yosys's `sat`, which narrow the search.
    assumptions: tuple[str, ...] = ()


#: Searches for a failure of a lemma, and gives the values of its shown signals there, or None if it finds none.
Refuter = Callable[[Lemma], dict[str, int] | None]


def handshakes(core: HasTemplates, channels: Mapping[str, str], blocks: Iterable[str]) -> Lemma:
    """The lemma that the core keeps the rules of a handshake on each of these channels.

    The RAMs and the given `blocks` are cut out, and may then do anything at all. That keeps the proof small.
    """
    modules = [f"{core.name}_{block}" for block in blocks]
    prepare = tuple(f"cutpoint t:{module}" for module in [*modules, f"*{core.name}_ram*"])
    claim = "an offered word or response stays, unchanged, until it is taken, and reset withdraws it"
    return Lemma(claim, core.render("handshake_lemma.v", channels=channels), 2, prepare)


def of_mapped_port(core: HasTemplates, bus: str) -> list[Lemma]:
    """The lemmas about a memory-mapped port. The whole core is cut out, so they hold whatever it does."""
    without_core = (f"cutpoint t:{core.name}_core",)
    if bus == "wishbone":
        claim = "each Wishbone access gets one ACK, two cycles after it begins, and nothing else gets any"
        of_bus = [Lemma(claim, core.render("wishbone_lemma.v"), 4, without_core)]
    else:
        claim = "each AXI4-Lite access is taken in a cycle and gets one response in the next, and nothing else does"
        of_bus = [
            Lemma(claim, core.render("axi_lite_lemma.v"), 2, without_core),
            handshakes(core, REGISTER_CHANNELS, ["core"]),
        ]
    claim = (
        f"for {_PORT_CYCLES} cycles from a reset, each word passes the port once or sets a bit in PORT_ERRORS, "
        "and PORT and irq tell the truth"
    )
    return [*of_bus, Lemma(claim, core.render("port_lemma.v"), _PORT_CYCLES)]
