"""A core gives the model's answer or an error, from configuration on and whatever befalls an upload."""

import re

import numpy as np
import pytest
from support import iris, long, make_bundle, small_iris

import tmhw
from tmhw.flow.cosim.commands import Command
from tmhw.flow.host import image
from tmhw.hw.bus.protocol import NO_ANSWER, Error, Op, header
from tmhw.model.trained import trained_model
from tmhw.sim import SimulatedCore

X, Y = (part[::30] for part in iris())


@pytest.fixture(scope="module")
def model():
    return small_iris(n_clauses=2, booleanizer=tmhw.Booleanizer(2))


def send(core, words, lasts):
    """Send words with TLAST at the given places, and wait until they have had their effect."""
    core._pipe.send([(Command.SEND, at in lasts, word) for at, word in enumerate(words)])
    core._control(Command.WAIT, core._replies, 100 + 8 * len(words))


def test_the_default_core_answers_as_its_model_and_a_blank_one_only_once_it_has_learnt(model, tmp_path):
    with SimulatedCore(make_bundle(model, tmp_path / "default"), "icarus") as core:
        assert model.class_sums(X).any() and (core.class_sums(X) == model.class_sums(X)).all()
    with SimulatedCore(make_bundle(model, tmp_path / "blank", preload=False), "icarus") as core:
        for ask in (lambda: core.predict(X), core.read_image, core.read_back):
            with pytest.raises(tmhw.NoModelError):
                ask()
        assert core.read("ERRORS") & Error.NO_MODEL
        core.train(X, Y)
        assert (core.class_sums(X) == core.read_back().class_sums(X)).all()


@pytest.mark.parametrize("reset_cycles", [1, 2, 40, 299, 320])
def test_the_model_is_whole_if_the_rams_read_zero_for_three_microseconds(model, tmp_path, reset_cycles):
    verilog = make_bundle(model, tmp_path) / "tm_core.v"
    text, count = re.subn(
        r"r_data <= words\[r_addr\]", "r_data <= $time < 3000 ? 0 : words[r_addr]", verilog.read_text()
    )
    verilog.write_text(f"`timescale 1ns / 1ps\n{text}")
    with SimulatedCore(tmp_path, "icarus") as core:
        while core.cycles < reset_cycles:
            core.reset()
        assert count > 2 and core.read_image() == (tmp_path / "model.bin").read_bytes() and core.read("MODEL") == 1


@pytest.mark.parametrize("preload", [True, long(False)])
@pytest.mark.parametrize("mishaps", [24, long(200)])
def test_no_mishap_in_an_upload_gives_an_answer_from_a_damaged_model(model, tmp_path, preload, mishaps):
    """The model that is uploaded differs from the one before in every clause, so any mixture of the two shows."""
    with SimulatedCore(make_bundle(model, tmp_path, preload=preload), "icarus") as core:
        design, rng, refusals = core._core, np.random.RandomState(mishaps), 0
        other = trained_model(model).copy()
        other.machine.set_states(255 - other.machine.states())
        old, new = design.image(), image.framed(other.machine.config, design.fingerprint, design.load_packets(other))
        ends = set(packet_starts(core, new) - 1)
        core.load_image(image.as_bytes(old))
        for turn in range(mishaps):
            at, lasts = rng.randint(1, len(new)), ends if turn // 4 % 2 else {len(new) - 1}
            kind = ("cut", "flip", "stall", "reset")[turn % 4]
            if kind == "flip":
                at -= rng.randint(2)
                send(core, [word ^ (place == at) << rng.randint(32) for place, word in enumerate(new)], lasts)
            else:
                send(core, new[:at], {*lasts, at - 1} if kind == "cut" else lasts)
            if kind == "reset":
                core.reset()
                send(core, new[at:], {end - at for end in lasts})
            if kind != "stall":  # After a stall, the sound image follows with no TLAST between.
                try:
                    held = design.model_in(core.read_image()).machine.states().tolist()
                    assert held in (one.machine.states().tolist() for one in (trained_model(model), other))
                except tmhw.NoModelError:
                    refusals += 1
                    with pytest.raises(tmhw.NoModelError):
                        core.predict(X[:1])
            core.load_image(image.as_bytes(old))
            assert (core.class_sums(X[:1]) == model.class_sums(X[:1])).all(), (turn, kind, at)
            assert core.read("MODEL") == 1 and not core.read("ERRORS") & ~Error.RESET, (turn, kind, at)
        assert refusals > mishaps // 2


def test_a_sample_that_a_stalled_upload_swallows_sets_an_error(model, tmp_path):
    with SimulatedCore(make_bundle(model, tmp_path), "icarus") as core:
        words, sample = core._core.image(), [header(Op.PREDICT), 0]
        for at in range(2, 30):
            core.load_image(image.as_bytes(words))
            send(core, words[:at], ())
            if at in packet_starts(core, words):
                with pytest.raises(tmhw.NoModelError):
                    core.predict(X[:1])
            else:
                send(core, sample, {1})
            assert core.read("ERRORS") & Error.MODEL, at


def packet_starts(core, words):
    lengths = {packet.op.value: packet.length for packet in core._core.design.packets if packet.in_images}
    return np.cumsum([len(packet) for packet in image.split(words, lengths)])


def test_what_a_damaged_core_gives_is_no_image(model, cli, tmp_path):
    make_bundle(model, tmp_path / "core")
    (tmp_path / "saved.bin").write_bytes(image.as_bytes([NO_ANSWER] * 100))
    assert "had no model" in cli("restore", "core", "saved.bin", "-o", "back.npz", status=2)


def test_the_datasheet_says_what_a_reset_a_full_queue_and_a_wild_reading_do(model, tmp_path):
    with SimulatedCore(make_bundle(model, tmp_path, raw="u8"), "icarus") as core:
        text = " ".join((tmp_path / "README.md").read_text().split())
        core.write("FREEZE", 1)
        core.reset()
        assert "A reset clears FREEZE" in text and core.read("FREEZE") == 0
        assert "a queue of 16 words. A result is one word, or 4 with SUMS" in text
        core.predict(X[:1])
        send(core, [header(Op.PREDICT), 256, 0, 0, 0], {4})
        assert "that sets RANGE in ERRORS, and gets no reply" in text and core.read("ERRORS") & Error.RANGE
        assert (core.predict(X * 1000) == model.predict(X * 1000)).all()
