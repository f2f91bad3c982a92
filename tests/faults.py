"""Faults planted at a block's ports, so that they outlast any tidying of the block's insides."""

import functools
import inspect

from amaranth import Signal


def plant(monkeypatch, block_class, port, change):
    """Make every block of this class see, or give, `change(value)` at a port instead of the value.

    `port` is a dotted path, which may go on into the fields of a struct: "steps.payload.learn". If `change` takes a
    second argument, that is the block, so a fault can depend on other ports.
    """
    sound_circuit, wanted = block_class.circuit, tuple(port.split("."))

    def follow(start, names):
        return functools.reduce(getattr, names, start)

    def faulty_circuit(block):
        path, member, outside = next(
            found for found in block.signature.flatten(block) if wanted[: len(found[0])] == found[0]
        )
        owner, inside = follow(block, path[:-1]), Signal.like(outside, name="before_the_fault")
        setattr(owner, path[-1], inside)
        m = sound_circuit(block)
        setattr(owner, path[-1], outside)
        source, sink = (outside, inside) if member.flow.name == "In" else (inside, outside)
        fields = wanted[len(path) :]
        arguments = [follow(source, fields), block][: len(inspect.signature(change).parameters)]
        m.d.comb += [sink.eq(source), follow(sink, fields).eq(change(*arguments))]
        return m

    monkeypatch.setattr(block_class, "circuit", faulty_circuit)


def miswire(monkeypatch, block_class, change):
    """Build every block of this class with other arguments: `change` turns the true ones into those."""
    sound_init = block_class.__init__

    def faulty_init(block, *arguments, **options):
        sound_init(block, *change(*arguments), **options)

    monkeypatch.setattr(block_class, "__init__", faulty_init)
