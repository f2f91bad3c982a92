"""From a circuit to the text of one Verilog file."""
