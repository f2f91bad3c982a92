"""A core's name, which becomes an identifier in Verilog, C and Tcl, and part of file names."""

from __future__ import annotations

import re

from tmhw.errors import InputError

# IEEE 1800-2017, annex B, which contains Verilog's; and those that Icarus adds.
_KEYWORDS = frozenset(
    """accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind
    bins binsof bit break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config const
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
    bool wone wreal""".split()  # noqa: SIM905
)
# Verilator refuses a top module that has a signal of its own name, and C has its own meaning for some headers.
_TAKEN = frozenset({"aclk", "aresetn", "error", "clk", "rst", "std", "math", "stddef", "stdint"})


def checked_name(name: str) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z](_?[A-Za-z0-9]){0,63}", name):
        raise InputError(
            f"a core's name must be a letter, then up to 63 letters and digits with single underscores; got {name!r}"
        )
    if name in _KEYWORDS or name in _TAKEN or name.startswith(("s_axi", "m_axi")):
        raise InputError(f"{name!r} is a Verilog keyword or otherwise taken; try --name {'my_' + name}")
    return name
