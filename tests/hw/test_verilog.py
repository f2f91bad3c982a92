# amaranth: UnusedElaboratable=no
"""The Verilog writer: against Amaranth's simulator, against two linters, and for what a reviewer should find."""

import functools
import operator
import random
import re

import pyslang
import pytest
from amaranth import Array, Cat, Const, Module, Mux, Print, Shape, Signal, signed
from amaranth.lib import data, enum, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.sim import Simulator
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import mixed_table, run

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.errors import ToolError
from tmhw.flow.cores.options import CoreOptions
from tmhw.flow.cores.registry import core_for
from tmhw.hw.lib.block import Block
from tmhw.hw.verilog.emit import WAIVERS, to_verilog


def assert_clean(verilog, folder):
    (folder / "dut.v").write_text(verilog)
    assert "%Warning" not in run("verilator", "--lint-only", "-Wall", "dut.v", cwd=folder)
    compilation = pyslang.ast.Compilation()
    compilation.addSyntaxTree(pyslang.syntax.SyntaxTree.fromText(verilog))
    assert [str(problem.code) for problem in compilation.getAllDiagnostics() if problem.isError()] == []
    assert re.findall(r"lint_off (\w+)", verilog) == list(WAIVERS) == ["DECLFILENAME"]
    code = re.sub(r"//.*", "", verilog)
    assert not re.search(r"\binitial\b|always @\(?\*|\\|\$(?!signed|unsigned)|\breg [^;,\n]*=", code)
    assert max(map(len, code.splitlines())) <= 120


@pytest.mark.parametrize("kind", ["learner", "bandit", "frozen"])
@pytest.mark.parametrize(("raw", "lanes"), [(None, 64), ("s9", 5)])
def test_cores_pass_the_linters(kind, raw, lanes, tmp_path):
    model = tmhw.TsetlinClassifier(6, 4, epochs=2, weighted=bool(raw), booleanizer=tmhw.Booleanizer(3))
    model.fit(*mixed_table())
    if kind == "bandit":
        model = TsetlinBandit(
            3, "adaptive" if raw else "replay", n_clauses=4, T=4, history=4, replays=1, booleanizer=model.booleanizer_
        )
    folding = {} if kind == "frozen" else {"lanes": lanes, "preload": False}
    assert_clean(
        core_for(model, CoreOptions(core=kind, raw=raw, raw_scale=4 if raw else 1, **folding)).verilog(), tmp_path
    )


class Circuit(Block):
    """A block whose logic is a function."""

    def __init__(self, members, build):
        self.build = build
        super().__init__(**members)

    def circuit(self):
        m = Module()
        self.build(m, self)
        return m


BINARY = ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor", "eq", "ne", "lt", "le", "gt", "ge"]
UNARY = ["__neg__", "__invert__", "__abs__", "any", "all", "xor", "bool", "as_signed", "as_unsigned"]
BY_A_CONSTANT = ["shift_left", "shift_right", "rotate_left", "rotate_right", "replicate"]
OTHERS = ["<<", ">>", "mux", "cat", "slice", "bit_select", "word_select", "matches", "array"]


class RandomLogic:
    """Expressions and statements over all of Amaranth's operators. `values` is what they may read."""

    def __init__(self, rng, m, values):
        self.rng, self.m, self.values = rng, m, values
        self.shared = []

    def pattern(self, width):
        return "".join(self.rng.choices(self.rng.choice(["01", "01", "01-"]), k=width))

    def value(self, depth):
        rng = self.rng
        if depth == 0:
            return rng.choice(self.values) if rng.random() < 0.85 else Const(rng.randint(-4, 8))
        a, b, c = self.value(depth - 1), self.value(rng.randrange(depth)), self.value(rng.randrange(depth))
        name, small = rng.choice(BINARY + UNARY + BY_A_CONSTANT + OTHERS), b[: rng.randint(1, 3)]
        if name in BINARY and (name != "xor" or rng.random() < 0.5):
            result = getattr(operator, name)(*rng.sample([a, b], 2))
        elif name in UNARY:
            result = getattr(a, name)()
        elif name in BY_A_CONSTANT:
            result = getattr(a, name)(rng.randint(1, 3))
        else:
            result = {
                "<<": lambda: a << small,
                ">>": lambda: a >> small,
                "mux": lambda: Mux(b, a, c),
                "cat": lambda: Cat(a, b),
                "slice": lambda: a[rng.randrange(len(a)) :],
                # Past the end of `~x` or of a cast, Amaranth's simulator reads stray bits. `a & a` has none.
                "bit_select": lambda: (a & a).bit_select(small, rng.randint(1, 5)),
                "word_select": lambda: (a & a).word_select(small, rng.randint(1, 3)),
                "matches": lambda: small.matches(self.pattern(len(small)), self.pattern(len(small))),
                "array": lambda: Array([a, c])[b[0]].as_value(),
            }[name]()
        if len(result) and rng.random() < 0.1:
            self.values.append(shared := Signal(result.shape(), name="shared"))
            self.shared.append(shared.eq(result))
        return result[:40] if len(result) > 40 else result if len(result) else a

    def assign(self, domain, target, depth):
        rng, m = self.rng, self.m
        for _ in range(rng.randint(1, 2)):
            kind = rng.choice(["plain", "if", "switch"]) if depth else "plain"
            if kind == "plain":
                low = rng.randrange(len(target))
                part = target if rng.random() < 0.7 else target[low : rng.randint(low + 1, len(target))]
                m.d[domain] += part.eq(self.value(rng.randint(0, 3)))
                continue
            if kind == "if":
                branches = [lambda: m.If(self.value(1)[0]), lambda: m.Elif(self.value(1).as_unsigned()), m.Else]
                self.branches(branches[: rng.randint(1, 3)], domain, target, depth)
                continue
            subject = self.value(1)[:2]
            cases = [functools.partial(self.case, len(subject))]
            with m.Switch(subject):
                self.branches(cases * rng.randint(1, 3) + [m.Default] * rng.randint(0, 1), domain, target, depth)

    def case(self, width):
        return self.m.Case(*(self.pattern(width) for _ in range(self.rng.randint(1, 2))))

    def branches(self, openers, domain, target, depth):
        for opener in openers:
            with opener():
                if self.rng.random() < 0.75:
                    self.assign(domain, target, self.rng.randrange(depth))


def random_block(seed):
    rng = random.Random(seed)
    shapes = [Shape(rng.choice([1, 1, 2, 3, 5, 8, 13]), rng.random() < 0.5) for _ in range(48)]
    members = {f"i{n}": In(shape) for n, shape in enumerate(shapes[:8])}
    members |= {f"o{n}": Out(shape, init=rng.getrandbits(shape.width - 1)) for n, shape in enumerate(shapes[8:])}

    def build(m, block):
        logic = RandomLogic(rng, m, [getattr(block, f"i{n}") for n in range(8)])
        for n in range(40):
            output, is_register = getattr(block, f"o{n}"), rng.random() < 0.4
            logic.values += [output] * is_register
            logic.assign("sync" if is_register else "comb", output, rng.randint(0, 2))
        m.d.comb += logic.shared

    return Circuit(members, build)


def outputs_in_amaranth(block, rows):
    seen = []

    async def bench(context):
        for row in rows:
            for n, value in enumerate(row):
                context.set(getattr(block, f"i{n}").as_unsigned(), value)
            seen.append([context.get(getattr(block, f"o{n}").as_unsigned()) for n in range(40)])
            await context.tick()

    simulator = Simulator(block.circuit())
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    return seen


def outputs_in_icarus(block, rows, folder):
    tick = "#1 clk = 1; #1 clk = 0;"
    lines = ["module bench;", "reg clk = 0, rst = 1;"]
    lines += [f"reg [{len(getattr(block, f'i{n}')) - 1}:0] i{n};" for n in range(8)]
    lines += [f"dut dut(.clk(clk), .rst(rst), {', '.join(f'.i{n}(i{n})' for n in range(8))});"]
    lines += [f"initial begin {tick} rst = 0;"]
    for row in rows:
        lines += [f"i{n} = {value};" for n, value in enumerate(row)]
        lines += [f'#1 $display("{"%0d " * 40}", {", ".join(f"dut.o{n}" for n in range(40))}); {tick}']
    (folder / "bench.v").write_text("\n".join([*lines, "end", "endmodule", ""]))
    run("iverilog", "-g2005", "-o", "bench", "dut.v", "bench.v", cwd=folder)
    return [list(map(int, line.split())) for line in run("vvp", "-n", "bench", cwd=folder).splitlines()]


@settings(max_examples=6, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_random_logic_behaves_as_in_amaranths_simulator(tmp_path_factory, seed):
    folder, block, rng = tmp_path_factory.mktemp("random"), random_block(seed), random.Random(seed)
    (folder / "dut.v").write_text(to_verilog(random_block(seed), "dut"))
    widths = [len(getattr(block, f"i{n}")) for n in range(8)]
    rows = [
        [rng.choice([0, (1 << w) - 1, 1 << w - 1, *(rng.getrandbits(w) for _ in range(5))]) for w in widths]
        for _ in range(40)
    ]
    assert outputs_in_icarus(block, rows, folder) == outputs_in_amaranth(block, rows)


class Action(enum.Enum, shape=2):
    KEEP = 0
    ADD = 1
    CLEAR = 2


class Request(data.Struct):
    action: Action
    amount: signed(4)
    note: 3


class Totals(Block):
    """Adds up amounts.

    Members
    -------
    request : In
        What to do next.
    total, spare* : Out
        The results.

    States
    ------
    WAITING
        No request has come yet.
    """

    def __init__(self):
        super().__init__(request=In(stream.Signature(Request, always_ready=True)), total=Out(8), spare_product=Out(8))

    def circuit(self):
        m = Module()
        held = Signal(Request)
        with m.FSM():
            with m.State("WAITING"):
                with m.If(self.request.valid):
                    m.d.sync += held.eq(self.request.payload)
                    m.next = "WORKING"
            with m.State("WORKING"):
                with m.If(held.action == Action.ADD):
                    m.d.sync += self.total.eq(self.total + held.amount)
                m.next = "WAITING"
        m.d.comb += self.spare_product.eq(self.total * held.note)
        return m


def totals_in_a_parent(keeps_its_ports=False):
    def build(m, top):
        m.submodules.adder = adder = Totals()
        adder.keeps_its_ports = keeps_its_ports
        wiring.connect(m, wiring.flipped(top.request), adder.request)
        m.d.comb += top.output.eq(adder.total[:6])

    return to_verilog(
        Circuit({"request": In(stream.Signature(Request, always_ready=True)), "output": Out(6)}, build), "dut"
    )


def test_a_reviewer_finds_names_and_comments(tmp_path):
    verilog = totals_in_a_parent()
    assert_clean(verilog, tmp_path)
    assert verilog == totals_in_a_parent()
    assert re.findall(r"^module (\w+)", verilog, re.MULTILINE) == ["dut", "dut_totals"]
    for expected in [
        "// Adds up amounts.\nmodule dut_totals (",
        "  // What to do next.\n  input  wire [1:0] request_action,\n  input  wire [3:0] request_amount,",
        "  // The results.\n  output reg  [7:0] total\n",
        "localparam WAITING = 1'b0;  // No request has come yet.",
        "fsm_state <= WORKING;",
        "held_action == ACTION_ADD",
        "dut_totals adder (\n    .clk(clk),",
        "output wire [5:0] output_",
        "wire unused = &{1'b0, adder_total[7:6], request_note};",
    ]:
        assert expected in verilog
    assert "request_ready" not in verilog


@pytest.mark.parametrize("keeps_its_ports", [False, True])
def test_an_unread_output_goes_with_all_that_feeds_it_unless_the_block_keeps_its_ports(keeps_its_ports):
    inner = totals_in_a_parent(keeps_its_ports).partition("module dut_totals")[2]
    assert [word in inner for word in ("spare_product", " * ", "held_note", "request_note")] == [keeps_its_ports] * 4


def test_equal_blocks_share_a_module_and_others_are_named_for_their_instances(tmp_path):
    def inverter(width):
        def invert(m, block):
            m.d.comb += block.y.eq(~block.a)

        return Circuit({"a": In(width), "y": Out(width)}, invert)

    def build(m, top):
        children = {"narrow_0": inverter(2), "narrow_1": inverter(2), "wide": inverter(4)}
        for name, child in children.items():
            m.submodules[name] = child
            m.d.comb += child.a.eq(top.a)
        m.d.comb += top.y.eq(Cat(child.y for child in children.values()))

    verilog = to_verilog(Circuit({"a": In(4), "y": Out(8)}, build), "dut")
    assert_clean(verilog, tmp_path)
    assert re.findall(r"^module (\w+)", verilog, re.MULTILINE) == ["dut", "dut_circuit_narrow", "dut_circuit_wide"]
    assert ".clk(" not in verilog


def test_a_long_chain_is_cut_into_short_expressions(tmp_path):
    def build(m, block):
        value = block.a
        for _ in range(1500):
            value, before = Signal(4, name=""), value
            m.d.comb += value.eq(-before)
        m.d.comb += block.y.eq(value)

    assert_clean(to_verilog(Circuit({"a": In(4), "y": Out(4)}, build), "dut"), tmp_path)


def test_what_the_writer_cannot_express_is_refused():
    def build(m, block):
        m.d.sync += Print(block.a)

    with pytest.raises(ToolError, match=r"does not support the cell \$print"):
        to_verilog(Circuit({"a": In(4)}, build), "dut")
