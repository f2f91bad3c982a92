"""From a circuit to the text of one Verilog file. `emit` is the way in, and the work goes through these modules:

1. `hierarchy` has Amaranth convert each block to RTLIL, with the ports that `ports` finds in its signature.
2. `rtlil` reads that text, and `lowering` turns it into a `netlist`, whose constants `folding` removes.
3. `pruning` drops whatever cannot reach an output of the top module.
4. `nets` decides which values get a name, `expressions` spells out the others, and `printer` writes each module,
   with comments that `docstrings` takes from the block.
"""
