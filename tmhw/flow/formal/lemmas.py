"""What is proved about a core, as small Verilog modules whose output `ok` must always be 1."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from tmhw.flow.formal.outline import Outline

#: Each channel on which a core offers something: the start of its signals' names, and the signals that it carries.
STREAM_CHANNELS = {"m_axis_t": "m_axis_tdata, m_axis_tlast"}
REGISTER_CHANNELS = {"s_axil_b": "s_axil_bresp", "s_axil_r": "s_axil_rdata, s_axil_rresp"}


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


class HasTemplates(Protocol):
    name: str

    def render(self, template: str, **values: object) -> str: ...


def handshakes(core: HasTemplates, outline: Outline, channels: Mapping[str, str], blocks: Iterable[str]) -> Lemma:
    """The lemma that the core keeps the rules of a handshake on each of these channels.

    The RAMs and the given `blocks` are cut out, and may then do anything at all. That keeps the proof small.
    """
    modules = [module for block in blocks if (module := f"{core.name}_{block}") in outline]
    prepare = tuple(f"cutpoint t:{module}" for module in [*modules, f"*{core.name}_ram*"])
    claim = "an offered word or response stays, unchanged, until it is taken, and reset withdraws it"
    return Lemma(claim, core.render("handshake_lemma.v", channels=channels), 2, prepare)
