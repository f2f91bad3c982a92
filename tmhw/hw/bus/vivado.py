"""The attributes from which Vivado learns which of a top module's ports form an interface."""

from __future__ import annotations

from collections.abc import Collection

_INFO, _PARAMETER = "X_INTERFACE_INFO", "X_INTERFACE_PARAMETER"
#: Vivado's type for each bus, by the start of its ports' names. Vivado has none for Wishbone.
_BUSES = {"s_axis": "axis", "m_axis": "axis", "s_axil": "aximm"}


def interface_attributes(ports: Collection[str]) -> dict[str, dict[str, str]]:
    """For each port that has any, its attributes and their values."""
    attributes: dict[str, dict[str, str]] = {}
    buses: dict[str, None] = {}
    for port in ports:
        bus, _, signal = port.rpartition("_")
        if bus in _BUSES:
            buses[bus] = None
            attributes[port] = {_INFO: f"xilinx.com:interface:{_BUSES[bus]}:1.0 {bus} {signal.upper()}"}
    if "s_axil" in buses:
        attributes["s_axil_awaddr"][_PARAMETER] = "PROTOCOL AXI4LITE"

    clock, reset, level = ("aclk", "aresetn", "LOW") if "aclk" in ports else ("clk", "rst", "HIGH")
    clocked = [f"ASSOCIATED_BUSIF {':'.join(buses)}"] if buses else []
    attributes[clock] = _signal("clock", clock, "CLK", ", ".join([*clocked, f"ASSOCIATED_RESET {reset}"]))
    attributes[reset] = _signal("reset", reset, "RST", f"POLARITY ACTIVE_{level}")
    if "irq" in ports:
        attributes["irq"] = _signal("interrupt", "irq", "INTERRUPT", "SENSITIVITY LEVEL_HIGH")
    return attributes


def _signal(kind: str, port: str, role: str, parameters: str) -> dict[str, str]:
    return {_INFO: f"xilinx.com:signal:{kind}:1.0 {port} {role}", _PARAMETER: parameters}
