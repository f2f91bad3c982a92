"""Proofs about a core's Verilog."""
