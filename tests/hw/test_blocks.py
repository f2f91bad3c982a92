"""Blocks in Amaranth's own simulator, with no Verilog in between."""

import itertools

import numpy as np
import pytest
from amaranth import Const, Module, Signal, signed
from amaranth.lib import wiring
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st
from support import mixed_table, random_config, random_samples, worn_machine

import tmhw
from tmhw.data.columns import Columns
from tmhw.data.raw import RawInput
from tmhw.engine import spec
from tmhw.flow.host import packets
from tmhw.hw.bus.header import opcode_is
from tmhw.hw.bus.protocol import Op
from tmhw.hw.bus.wishbone import Wishbone
from tmhw.hw.datapath.automata import Automata, Feedback
from tmhw.hw.datapath.datapath import SeparatePlan
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.input.sample_buffer import SampleBuffer
from tmhw.hw.learning.state_port import StatePort
from tmhw.hw.lib.logic import above
from tmhw.model.machine import Machine
from tmhw.model.trained import trained_model

CYCLE_LIMIT = 2000


def simulate(circuit, bench):
    simulator = Simulator(circuit)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def number(bits):
    return sum(int(bit) << i for i, bit in enumerate(bits))


def planes(states, bits):
    return number(state >> bit & 1 for bit in range(bits) for state in states)


async def until(ctx, condition):
    for _ in range(CYCLE_LIMIT):
        if ctx.get(condition):
            return
        await ctx.tick()
    raise TimeoutError


@given(st.sets(st.sampled_from(Op), min_size=2).flatmap(lambda ops: st.permutations(sorted(ops))), st.data())
def test_an_opcode_is_told_from_all_others_that_can_come(among, data):
    wanted = among[: data.draw(st.integers(1, len(among) - 1))]

    async def bench(ctx):
        assert [ctx.get(opcode_is(Const(op, 8), wanted, among)) for op in among] == [op in wanted for op in among]

    simulator = Simulator(Module())
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("shape", [1, 4, signed(1), signed(4)])
def test_above_is_greater_than(shape):
    async def bench(ctx):
        for raw, bound in itertools.product(range(16), range(-10, 18)):
            value = Const(raw, shape)
            assert ctx.get(above(value, bound)) == (value.value > bound)

    simulator = Simulator(Module())
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("boost", [False, True])
def test_every_state_follows_tables_1_and_2(boost):
    automata, states = Automata(8, 3, boost), np.arange(8)

    async def bench(ctx):
        for feedback, literal, rare in itertools.product(Feedback, [np.False_, np.True_], [np.False_, np.True_]):
            rejected = feedback == Feedback.REJECT
            old = states // 2 if rejected and not literal else states  # a clause that fired includes no false literal
            ctx.set(automata.feedback, feedback)
            ctx.set(automata.literals, 255 * int(literal))
            ctx.set(automata.rare, 255 * int(rare))
            await ctx.tick()
            ctx.set(automata.old, planes(old, 3))
            if feedback in (Feedback.RECOGNIZE, Feedback.FORGET):
                expected = spec.type_i(old, literal, np.bool_(feedback == Feedback.RECOGNIZE), rare, 8, boost)
            else:
                expected = spec.type_ii(old, literal, np.bool_(rejected), 8)
            assert ctx.get(automata.updated) == planes(expected, 3)

    simulate(automata, bench)


async def fill(ctx, buffer, words):
    for i, word in enumerate(words):
        assert ctx.get(buffer.last) == (i == len(words) - 1)
        ctx.set(buffer.word.payload, int(word) % (1 << 32))
        ctx.set(buffer.word.valid, 1)
        await ctx.tick()
        ctx.set(buffer.word.valid, 0)
        ctx.set(buffer.word.payload, 0x5A5A5A5A)
        await ctx.tick()


@pytest.mark.parametrize("bits", [1, 32, 33, 65])
def test_the_sample_buffer_gathers_words_with_gaps_between_them(bits):
    buffer = SampleBuffer(bits, None)

    async def bench(ctx):
        for sample in np.random.RandomState(bits).randint(2, size=(5, bits)):
            await fill(ctx, buffer, [number(sample[at : at + 32]) for at in range(0, bits, 32)])
            assert ctx.get(buffer.sample) == number(sample)

    simulate(buffer, bench)


def test_the_sample_buffer_applies_thresholds_categories_and_gaps():
    X, y = mixed_table(30)
    trained = trained_model(tmhw.TsetlinClassifier(2, epochs=0, booleanizer=tmhw.Booleanizer(3)).fit(X, y))
    raw = RawInput.parse(trained.encoding, "s9", 4)
    buffer = SampleBuffer(trained.encoding.n_bits, raw)

    async def bench(ctx):
        for codes, bits in zip(raw.codes(Columns.of(X)), trained.bits(X), strict=True):
            await fill(ctx, buffer, codes)
            assert ctx.get(buffer.sample) == number(bits)

    simulate(buffer, bench)


class PortAndDatapath:
    """The datapath, with the state port that loads it and reads it back."""

    def __init__(self, machine):
        self.machine, geometry = machine, Geometry(machine.config, Folding(lanes=3, clauses_per_cycle=2))
        self.port, self.datapath = StatePort(geometry, machine.seed), SeparatePlan(geometry).circuit()
        self.circuit = m = Module()
        m.submodules.port, m.submodules.datapath = self.port, self.datapath
        wiring.connect(m, self.port.access, self.datapath.access)
        wiring.connect(m, self.port.streams, self.datapath.streams)
        shared = Signal(31, init=int(machine.shared_stream[0]))
        m.d.comb += [self.port.shared.eq(shared), self.port.reply_room.eq(1)]
        m.d.comb += [self.datapath.margin.eq(machine.config.T), self.datapath.threshold.eq(machine.config.threshold)]

    async def exchange(self, ctx, packet):
        """Give the state port one packet, and return its reply."""
        port, waiting, reply = self.port, list(packet), []
        await until(ctx, ~port.busy & self.datapath.idle)
        ctx.set(port.start, 1)
        for _ in range(CYCLE_LIMIT):
            ctx.set(port.words.valid, bool(waiting))
            ctx.set(port.words.payload, int(waiting[0]) if waiting else 0)
            waiting = waiting[ctx.get(port.words.ready) :]
            await ctx.tick()
            ctx.set(port.start, 0)
            reply += [ctx.get(port.reply.p.data)] * ctx.get(port.reply.valid)
            if not ctx.get(port.busy):
                return reply
        raise TimeoutError

    async def assert_holds(self, ctx, machine):
        for read, expected in packets.state(machine):
            assert await self.exchange(ctx, read) == expected


def small_machine():
    shape = {"n_features": 4, "n_classes": 3, "n_clauses": 4, "state_bits": 3, "weighted": True, "weight_bits": 3}
    return worn_machine(random_config(0, T=3, s=3.9, **shape), 5)


def test_the_state_port_clears_in_the_stated_time_then_loads_and_reads_back():
    subject = PortAndDatapath(small_machine())

    async def bench(ctx):
        await ctx.tick().repeat(StatePort.clearing_cycles(subject.port.geometry))
        assert not ctx.get(subject.port.clearing)
        await subject.assert_holds(ctx, Machine(subject.machine.config, subject.machine.seed))
        for _, write in packets.state(subject.machine):
            assert await subject.exchange(ctx, write) == []
        await subject.assert_holds(ctx, subject.machine)

    simulate(subject.circuit, bench)


def test_the_datapath_sums_and_learns_as_the_specification_does():
    subject = PortAndDatapath(small_machine())
    machine, datapath = subject.machine, subject.datapath

    async def bench(ctx):
        for _, write in packets.state(machine):
            await subject.exchange(ctx, write)
        for i, (bits, target) in enumerate(zip(*random_samples(machine.config, 20, 0), strict=True)):
            first, second, target = *[(0, 1), (0, 2), (1, 2)][i % 3], int(target) % 2
            lessons = {"bank": first, "target": target, "pair": 1, "second_bank": second}
            ctx.set(datapath.steps.payload, {"sample": number(bits), "all_banks": 1, "learn": 1, "lessons": lessons})
            await until(ctx, datapath.steps.ready)
            ctx.set(datapath.steps.valid, 1)
            for expected in spec.class_sums(machine.voter(), bits[None])[0]:
                await ctx.tick()
                ctx.set(datapath.steps.valid, 0)
                await until(ctx, datapath.tallies.valid)
                assert ctx.get(datapath.tallies.p.sum) == expected
            spec.train_bank(machine, first, bits, target)
            spec.train_bank(machine, second, bits, 1 - target)
        await subject.assert_holds(ctx, machine)

    simulate(subject.circuit, bench)


def test_a_wishbone_master_that_gives_up_sees_no_ack():
    bus = Wishbone()

    async def bench(ctx):
        ctx.set(bus.cyc, 1)
        ctx.set(bus.stb, 1)
        await until(ctx, bus.ack)
        ctx.set(bus.cyc, 0)
        assert not ctx.get(bus.ack)

    simulate(bus, bench)
