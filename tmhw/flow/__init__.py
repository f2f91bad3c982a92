"""What is done with a core: bundling, simulation, proof, synthesis and sweeps.

Each layer imports only from those listed after it:

    advice, audit, sweep    jobs that make cores of their own
    bundle, board           the folder that holds a core; and a core on a board
    cores                   one class for each kind of core
    cosim, formal, synth    simulation, proof and synthesis; each states what it needs of a core as a Protocol
    c_model                 a model in plain C
    host, c_booleanizer     packets and requests, and the C code that makes a sample
    render, yosys           templates, and the synthesis tools
    tools                   running outside programs
"""
