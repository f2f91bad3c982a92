"""Simulating a core's Verilog beside the engine."""
