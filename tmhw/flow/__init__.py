"""What is done with a core: bundling, simulation, proof, synthesis and sweeps."""
