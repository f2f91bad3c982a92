"""Names that every Verilog and SystemVerilog tool takes as they are."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

# The reserved words of IEEE 1800-2017, which include Verilog's, and lastly three more words that Icarus reserves.
_RESERVED_WORDS = """
    accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind bins
    binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config const
    constraint context continue cover covergroup coverpoint cross deassign default defparam design disable dist do edge
    else end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule
    endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually expect
    export extends extern final first_match for force foreach forever fork forkjoin function generate genvar global
    highz0 highz1 if iff ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input
    inside instance int integer interconnect interface intersect join join_any join_none large let liblist library
    local localparam logic longint macromodule matches medium modport module nand negedge nettype new nexttime nmos nor
    noshowcancelled not notif0 notif1 null or output package packed parameter pmos posedge primitive priority program
    property protected pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase
    randsequence rcmos real realtime ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0
    rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared sequence shortint shortreal showcancelled
    signed small soft solve specify specparam static string strong strong0 strong1 struct super supply0 supply1
    sync_accept_on sync_reject_on table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1
    tri tri0 tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with untyped use uwire var
    vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard wire with within wor xnor xor
    bool wone wreal
"""
KEYWORDS = frozenset(_RESERVED_WORDS.split())
BUILT_IN_CLASSES = frozenset({"mailbox", "process", "semaphore"})
_RESERVED = KEYWORDS | BUILT_IN_CLASSES


def identifier(name: str) -> str:
    """`name` in letters, digits and single underscores. A reserved word gets an underscore after it."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")
    if not name[:1].isalpha():
        name = f"n{name}"
    return f"{name}_" if name in _RESERVED else name


class Namespace:
    """Hands out each name once."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._clashes: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        """`wanted` as an identifier, with a number after it if it is taken."""
        name = stem = identifier(wanted)
        while name in self._taken:
            self._clashes[stem] += 1
            name = f"{stem.rstrip('_')}_{self._clashes[stem] + 1}"
        self._taken.add(name)
        return name
