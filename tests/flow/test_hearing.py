"""A board with a microphone, in simulation from its pins. The frames are short, so that the simulation is."""

import itertools

import numpy as np
import pytest
from support import long

import tmhw
from tmhw.engine import native
from tmhw.flow.board.description import board_named
from tmhw.flow.board.design import BoardDesign, core_on
from tmhw.flow.board.simulation import SimulatedBoard
from tmhw.flow.bundle.write import write_bundle
from tmhw.flow.cores.options import CoreOptions
from tmhw.model.trained import trained_model, with_trained
from tmhw.sim import BoardCore, Heard

RATE, FRAME = 31_250, 32
PITCHES = {"low": 0.03, "middle": 0.1, "high": 0.3}
WINDOW = {"coalesced": True, "window": (3,), "dilation": 2, "positions": False}


def tone(pitch, frames, rng):
    return 0.4 * np.sin(2 * np.pi * pitch * rng.uniform(0.95, 1.05) * np.arange(frames * FRAME))


def over_noise(parts, rng):
    signal = np.concatenate(parts)
    return np.rint(32767 * (signal + rng.normal(0, 0.01, len(signal)))).astype(np.int16)


def beeps_model(frame_samples=FRAME, rate=RATE, **settings):
    rng, bank = np.random.RandomState(0), tmhw.FilterBank(rate, frame_samples=frame_samples, frames=12)
    clips = [tone(pitch, 4, rng) for pitch in [*PITCHES.values()] * 4]
    return tmhw.TsetlinClassifier(**{"n_clauses": 6, "T": 10, "epochs": 1, "front_end": bank} | settings).fit(
        clips, [*PITCHES] * 4
    )


def design_in(folder, model, board="icebreaker", **options):
    board = board_named(board)
    write_bundle(core := core_on(board, model, CoreOptions(**options)), folder)
    return BoardDesign(board, core, board.clocks[0])


def same_state(first, second):
    first, second = trained_model(first).machine, trained_model(second).machine
    pairs = [(first.states(), second.states()), (first.weights, second.weights), (first.streams, second.streams)]
    return all(np.array_equal(*pair) for pair in pairs)


@pytest.mark.parametrize("settings", [WINDOW, long({"reject": 0.3})], ids=["window", "flat"])
def test_a_board_reports_the_events_that_python_finds_and_can_be_taught(settings, tmp_path):
    rng, model = np.random.RandomState(1), beeps_model(**settings)
    said = [*PITCHES, "low", "high", "middle"]
    pauses = [np.zeros(frames * FRAME + rng.randint(FRAME)) for frames in (100, 15, 15, 15, 15, 15)]
    parts = [part for pause, name in zip(pauses, said, strict=True) for part in (pause, tone(PITCHES[name], 4, rng))]
    sound = over_noise([*parts, np.zeros(10 * FRAME)], rng)
    ((_, spans, samples),) = model.front_end_.follow([sound])
    expected = [
        Heard(*model.front_end_.framing.seconds_of(span), label)
        for span, label in zip(spans, model.predict(samples).tolist(), strict=True)
    ]
    assert len(expected) == len(said) and len({event.label for event in expected}) > 1

    board = SimulatedBoard(design_in(tmp_path, model), busy_share=0.01, sound=sound)
    with BoardCore(tmp_path, board) as core:
        with pytest.raises(tmhw.InputError, match="keeps no events"):
            core.learn()
        assert next(core.listen()) == expected[0] and core.read("STEPS") == 0
        assert core.record("high") == expected[1]
        core.forget()
        assert [core.record("low"), next(core.listen()), core.record("middle")] == expected[2:5]
        assert list(itertools.islice(core.listen(), 1)) == expected[5:]
        board.timeout = 0.02
        with pytest.raises(tmhw.ToolError, match="heard nothing"):
            core.record("low")
        board.timeout = 10
        core.learn(3)
        core.save()
        core.reset()
        for _ in range(3):
            model.partial_fit(samples[[2, 4]], ["low", "middle"])
        assert same_state(core.read_back(), model)


def test_a_monitor_learns_at_the_press_of_its_button_and_remembers(tmp_path):
    rng, bank = np.random.RandomState(2), tmhw.FilterBank(RATE, frame_samples=64)
    factory, here = (over_noise([tone(pitch, 900, rng)], rng) for pitch in (0.05, 0.2))
    model = tmhw.TsetlinNoveltyDetector(2, false_alarm_rate=0.2, front_end=bank).fit([factory])
    design = design_in(tmp_path, model, learn_samples=40, level_samples=10)
    board = SimulatedBoard(design, busy_share=0.01, sound=here)
    with BoardCore(tmp_path, board) as core:
        assert [event.label for event in itertools.islice(core.listen(), 3)] == [-1] * 3
        assert board.lights() == {"error", "has_model"}
        board.press_button(100_000)
        assert board.lights() == set()
        learning = list(itertools.islice(itertools.dropwhile(lambda event: event.label, core.listen()), 50))
        assert {event.label for event in learning} == {None} and next(core.listen()).label is not None
        learnt, level = core.read_back(), core.read("MARGIN")

        frames = [round(event.start / model.front_end_.framing.frame_seconds) for event in learning]
        samples = model.front_end_.samples_in(here)[frames]
        blank = with_trained(model, trained_model(model).blank())
        native.Trainer(trained_model(blank).machine).train(
            native.pack_samples(trained_model(model).bits(samples[:40])), np.zeros(40, np.int32)
        )
        assert same_state(learnt, blank)
        assert level == np.sort(learnt.class_sums(samples[40:]).ravel())[-design.core.design.schedule.level_rank] + 1
        board.power_off()
        board.power_on(factory)
        core = BoardCore(tmp_path, board)
        assert next(core.listen()).label == -1 and core.read("MARGIN") == level and same_state(core.read_back(), learnt)


@pytest.mark.parametrize(
    ("settings", "flags", "message"),
    [
        ({}, ["--board", "icestick"], "no pins for a microphone"),
        ({}, ["--board", "icebreaker", "--core", "frozen"], "needs a core that learns"),
        ({"rate": 44_100}, ["--board", "icebreaker"], "train the model with --rate 34091"),
        ({"frame_samples": 4}, ["--board", "icebreaker"], "too short"),
        (
            {"frame_samples": 16, "n_clauses": 900, "state_bits": 4} | WINDOW,
            ["--board", "icebreaker"],
            "cannot keep up",
        ),
    ],
)
def test_a_board_that_could_not_hear_is_refused_at_once(settings, flags, message, cli, tmp_path):
    beeps_model(**settings).save(tmp_path / "model.npz")
    assert message in cli("bitstream", "model.npz", "-o", "board", *flags, status=2)
    assert not (tmp_path / "board").exists()
