"""The cocotb bench for each bus."""

from __future__ import annotations

from collections.abc import Callable

from cocotb.handle import HierarchyObject

from tmhw.flow.cosim.axi_bench import AxiBench
from tmhw.flow.cosim.bench import Bench
from tmhw.flow.cosim.mapped_bench import AxiLiteBench, WishboneBench

BENCHES: dict[str, Callable[[HierarchyObject], Bench]] = {
    "axi-stream": AxiBench,
    "axi-lite": AxiLiteBench,
    "wishbone": WishboneBench,
}
