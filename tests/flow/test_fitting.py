import shlex
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, config_of, iris, random_config, seeds, windowed_config

import tmhw
from tmhw.flow.synth import fitting
from tmhw.flow.synth.memories import mapping_of
from tmhw.flow.synth.parts import PARTS
from tmhw.hw.datapath.geometry import Folding, Geometry
from tmhw.hw.learning.design import LearnerDesign, learner_design
from tmhw.hw.lib.ram import Memory
from tmhw.hw.verilog.emit import rams_of


@settings(max_examples=8)
@given(seeds, st.integers(1, 40), st.sampled_from([1, 2, 8]))
def test_the_listed_memories_are_those_of_the_circuit(seed, lanes, columns):
    config = random_config(seed)
    design = LearnerDesign(Geometry(config, Folding.choose(config, lanes, columns)))
    built = [Memory(ram.width, ram.depth, ram.block) for ram in rams_of(design.circuit())]
    assert Counter(design.shared_memories) == Counter(built)


@settings(max_examples=6)
@given(seeds, st.integers(1, 40), st.none() | st.integers(1, 30))
def test_the_listed_memories_are_those_of_a_coalesced_circuit(seed, lanes, places):
    config = (windowed_config if places else random_config)(seed, coalesced=True)
    design = learner_design(Geometry(config, Folding.choose(config, lanes)), places_per_cycle=places)
    built = [Memory(ram.width, ram.depth, ram.block) for ram in rams_of(design.circuit())]
    assert Counter(design.shared_memories) == Counter(built)


@given(st.integers(1, 600), st.integers(2, 20_000), st.sampled_from(["ice40", "ecp5", "xilinx"]))
def test_a_memory_gets_blocks_enough_for_its_bits(width, depth, family):
    block_bits = {"ice40": 4096, "ecp5": 18_432, "xilinx": 36_864}[family]
    assert (
        mapping_of([Memory(width, depth, True)], next(part for part in PARTS.values() if part.family == family)).blocks
        * block_bits
        >= width * depth
    )


def test_less_room_gives_a_slower_folding_and_then_none():
    config, part = config_of(64, 3, 20, 15, 3.0), PARTS["ecp5-25f"]
    assert fitting.fastest_folding(config, part) == Folding.choose(config)
    assert fitting.fastest_folding(config, part, ram_share=0.2).lanes < 64
    assert fitting.fastest_folding(config, part, ram_share=0.05) is None


@pytest.fixture
def model_file(cli):
    tmhw.TsetlinClassifier(20, epochs=1).fit(*iris()).save("model.npz")
    return "model.npz"


def test_a_named_part_gets_a_folding_that_fits_and_a_given_folding_gets_advice(cli, model_file):
    command = ["verilog", model_file, "-o", "core", "--part", "ice40-up5k"]
    fitted, forced = cli.json(*command), cli.json(*command, "--lanes", 64, status=1)
    assert fitted["memory_fits"] and not forced["memory_fits"] and forced["lanes"] == 64
    assert cli.json(*shlex.split(forced["advice"])[1:]) == fitted


def test_a_deep_memory_is_listed_in_the_slices_that_the_circuit_has():
    config = config_of(784, 10, 16, 15, 256.0, state_bits=6, tolerance=50)
    design = LearnerDesign(Geometry(config, Folding.choose(config)))
    built = Counter(Memory(ram.width, ram.depth, ram.block) for ram in rams_of(design.circuit()))
    assert Counter(design.shared_memories) == built and built[Memory(32, 4000, True)] == 11


def test_must_fit_fails_a_core_that_is_too_large(cli, model_file):
    command = ["verilog", model_file, "-o", "core", "--part", "ice40-up5k", "--must-fit"]
    assert cli.json(*command)["logic_fits"]
    assert not cli.json(*command, "--lanes", 64, status=1)["memory_fits"]


def test_the_constraints_take_the_users_clock(cli, model_file):
    command = ["verilog", model_file, "-o", "core", "--core", "frozen"]
    for flags, period in [([], "10.000"), (["--clock-mhz", 12], "83.333")]:
        cli(*command, *flags)
        assert all(f"-period {period} " in Path(f"core/tm_core.{kind}").read_text() for kind in ("sdc", "xdc"))
    assert "--clock-mhz must be" in cli(*command, "--clock-mhz", 0, status=2)


def test_slices_of_any_width_share_an_ice40_block():
    assert mapping_of([Memory(70, 2808, True)], PARTS["ice40-up5k"]).blocks == 53  # as Yosys 0.71 has it


@pytest.mark.parametrize("kind", ["learner", "bandit"])
@pytest.mark.long
def test_a_model_that_no_folding_fits_is_status_1_with_commands_that_work(cli, short_search, kind):
    iris = str(ROOT / "tmhw/data/iris.csv")
    if kind == "learner":
        cli("train", iris, "--clauses", 400, "--epochs", 1, "-o", "my model.npz")
    else:
        cli("bandit", iris, "--runs", 1, "--rounds", 5, "--policy", "replay", "--save", "my model.npz")
    command = ["verilog", "my model.npz", "-o", "core", "--part", "ice40-hx8k", "--core", kind]
    smaller, larger_part = cli.json(*command, status=1)["advice"].split("; or ")
    assert cli.json(*shlex.split(larger_part)[1:])["memory_fits"]
    cli(*(iris if word == "DATA" else word for word in shlex.split(smaller)[1:]))
    assert cli.json(*command[:-2])["memory_fits"]  # The new model may be one for the compact core.
