"""How a host reaches a core: packets, registers, and the adapters that put them on a bus."""
