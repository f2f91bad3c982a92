"""The filter bank, sound files, and models that hear."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal as filters
from sklearn.base import clone

import tmhw
from tmhw.engine.native import BandFilters
from tmhw.flow.synth.fitting import compact_fits
from tmhw.flow.synth.parts import part_named
from tmhw.model import bands
from tmhw.model.trained import trained_model
from tmhw.sound.lessons import Lessons

RATE, BANK = 8000, tmhw.FilterBank(8000)
SWEEPS = {"up": (300, 1800), "down": (1800, 300), "high": (2600, 2900)}
QUICK = ("--clauses", 24, "--epochs", 2)


def word(name, rng):
    time = np.arange(int(rng.uniform(0.25, 0.4) * RATE)) / RATE
    start, end = np.multiply(SWEEPS[name], rng.uniform(0.95, 1.05))
    return 0.5 * filters.chirp(time, start, time[-1], end) * np.hanning(len(time))


def hum(hertz, seconds=4.0, seed=0):
    time = np.arange(int(seconds * RATE)) / RATE
    return 0.3 * np.sin(2 * np.pi * hertz * time) + np.random.RandomState(seed).normal(0, 0.03, len(time))


def write(path, sound, rate=RATE, subtype=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, sound, rate, subtype)
    return path


def stream(names):
    """Each word starts one second after the one before, and the first at 1 s."""
    rng = np.random.RandomState(1)
    sound = rng.normal(0, 0.003, (len(names) + 1) * RATE)
    for second, name in enumerate(names, 1):
        clip = word(name, rng)
        sound[second * RATE :][: len(clip)] += clip
    return sound


@pytest.fixture(scope="module")
def listener(tmp_path_factory):
    rng, names, path = np.random.RandomState(0), [*SWEEPS] * 3, tmp_path_factory.mktemp("sound") / "words.npz"
    settings = {"coalesced": True, "window": (3,), "dilation": 2, "positions": False, "max_literals": 16}
    model = tmhw.TsetlinClassifier(40, 120, 5, **settings, epochs=10, front_end=BANK)
    model.fit([word(name, rng) for name in names], names).save(path)
    return path


# The filter bank


@settings(max_examples=10)
@given(st.integers(0, 1 << 30), st.sampled_from([4, 16]), st.sampled_from([3, 300, 32767]), st.integers(0, 100))
def test_the_kernel_equals_the_specification_however_the_signal_is_cut(vector_path, seed, frame, size, cut):
    samples, kernel = np.random.RandomState(seed).randint(-size - 1, size + 1, 100, np.int16), BandFilters(frame)
    levels = np.concatenate([kernel.levels(piece) for piece in np.split(samples, [cut])])
    assert levels.tolist() == list(bands.band_levels(samples.tolist(), frame))


def test_no_input_overflows_a_filter():
    """The largest state is the largest input times the total of the impulse response. Rounding adds its own."""
    one, impulse = 1 << bands.COEFFICIENT_BITS, filters.unit_impulse(5000)
    for q, f in bands.COEFFICIENTS:
        poles = [1, -f / one, 1 - q / one]
        first = filters.lfilter([q / one], poles, impulse)
        second = filters.lfilter([q / one / 2, 0, -q / one / 2], poles, first)
        for response in (first, second):
            assert np.abs(response).sum() * 1.01 * 2 ** (bands.SAMPLE_BITS + bands.GUARD_BITS) < 2**bands.STATE_BITS


def test_a_full_scale_square_wave_equals_the_specification_with_its_unbounded_integers():
    square = np.where(np.arange(1024) // 40 % 2, 32767, -32768).astype(np.int16)
    assert BANK.levels(square)[:, 0].tolist() == list(bands.band_levels(square.tolist(), 256))


@pytest.mark.parametrize("rate", [100, 8000, 48000])
def test_a_tone_is_loudest_in_the_band_that_is_named_for_it(rate):
    bank = tmhw.FilterBank(rate, steady=True)
    for band, hertz in enumerate(bank.framing.hertz):
        tone = np.sin(2 * np.pi * hertz / rate * np.arange(3 * bank.framing.frame_samples))
        assert bank.levels(tone)[-1, 0].argmax() == band


def test_the_features_do_not_depend_on_loudness():
    bank = tmhw.FilterBank(RATE, steady=True)
    assert np.abs(bank.samples_in(hum(700)) - bank.samples_in(hum(700) / 10)).max() <= 3 * bands.DECIBELS


# Events


def test_a_stream_gives_each_word_once_with_its_time_at_any_rate_and_loudness(cli, listener):
    names = ["up", "high", "down", "up"]
    stereo = np.repeat(soxr.resample(stream(names), RATE, 44100)[:, None], 2, axis=1)
    files = write("a.wav", stream(names)), write("b.WAV", stereo, 44100, "PCM_24"), write("c.flac", stream(names) / 10)
    for path in files:
        events = cli.json("predict", listener, path)["events"]
        assert [event["label"] for event in events] == names
        assert all(-0.05 < event["start"] - second < 0.15 for second, event in enumerate(events, 1))


def test_events_are_written_and_drawn_and_noise_is_no_word(cli, listener):
    sound = stream(["down"])
    sound[3000:5000] += np.random.RandomState(0).normal(0, 0.2, 2000)
    cli("predict", listener, write("a.wav", sound), "-o", "events.csv", "--plot", "events.png")
    header, row = Path("events.csv").read_text().splitlines()
    assert header.startswith("start,end,label,sum for ") and row.split(",")[2] == "down"
    assert Path("events.png").read_bytes().startswith(b"\x89PNG")
    assert cli("predict", listener, write("b.wav", np.tile(stream([]), 2) * 3)).strip() == "no events"


@settings(max_examples=10)
@given(st.lists(st.integers(1, 3 * RATE - 1), max_size=5, unique=True))
def test_the_pieces_of_a_stream_change_nothing(cuts):
    def samples(pieces):
        return np.concatenate([found for _, _, found in BANK.follow(pieces)])

    whole = samples([stream(["up", "down"])])
    assert len(whole) == 2 and np.array_equal(whole, samples(np.split(stream(["up", "down"]), sorted(cuts))))


def test_a_stored_model_takes_clips_learns_on_and_explains_itself(cli, listener):
    model, clip = tmhw.load(listener), word("up", np.random.RandomState(5))
    assert model.classes_.tolist() == ["down", "high", "no word", "up"]
    assert clone(model).front_end == model.front_end_ == BANK.settled(False)
    assert model.partial_fit([clip], ["up"]).predict([clip]).tolist() == ["up"]
    assert tmhw.explain(model, [clip]).prediction == "up"
    assert " Hz" in (rules := cli("rules", listener)) and "[t+64 ms]" in rules
    assert cli.json("predict", listener, write("one.wav", clip))["events"][0]["label"] == "up"
    with pytest.raises(tmhw.InputError, match="put a single one in brackets"):
        model.predict(clip)


@pytest.mark.parametrize(("labels", "no_word"), [([0, 1], -1), ([-1, 1], -2), (["a", "b"], "no word")])
def test_no_word_is_never_one_of_the_numbers(labels, no_word):
    assert Lessons(None, np.array([1, -1])).labels(np.array(labels)).tolist() == [labels[1], no_word]


@pytest.mark.tool
def test_a_core_takes_the_bits_of_clips(cli, listener):
    cli("verilog", listener, "-o", "core", "--core", "frozen")
    assert "PASS" in cli("verify", "core", "--data", write("one.wav", word("up", np.random.RandomState(5))))


# Training from files


def test_folders_and_a_table_give_the_same_model(cli):
    rng, lines = np.random.RandomState(0), ["Label;File"]
    for name in sorted(SWEEPS):
        lines += [f"{name};{write(f'clips/{name}/{take}.wav', word(name, rng))}" for take in range(2)]
    Path("clips/up/._0.wav").write_bytes(b"what macOS leaves")
    Path("list.csv").write_text("\n".join(lines) + "\n")
    assert cli.json("train", "clips", "-o", "a.npz", *QUICK)["signal"] == "events"
    assert cli.json("train", "list.csv", "-o", "b.npz", *QUICK, "--test", "clips")["held_out_clips"] == 6
    assert Path("a.npz").read_bytes() == Path("b.npz").read_bytes()
    assert len(cli.json("predict", "a.npz", "list.csv")["clips"]) == 6


def test_steady_sounds_are_told_from_events_and_get_an_answer_every_hop(cli):
    for name, hertz in [("slow", 300), ("fast", 1500)]:
        for take in range(4):
            write(f"hums/{name}/{take}.wav", hum(hertz, 1, take))
    report = cli.json("train", "hums", "-o", "m.npz", "--holdout", 0.25)
    assert (report["signal"], report["held_out_accuracy"]) == ("steady", 1)
    events = cli.json("predict", "m.npz", write("new.wav", hum(1500, 1.024, 9)))["events"]
    assert [event["label"] for event in events] == ["fast"] * 32


@pytest.mark.tool
@pytest.mark.parametrize("flags", [["--steady"], ["--no-steady"], ["--novelty"]])
def test_the_default_machines_fit_the_compact_core_on_a_up5k(cli, flags):
    for digit in range(10):
        write(f"clips/{digit}/0.wav", hum(200 + 100 * digit, 0.1))
    cli("train", "clips", "-o", "m.npz", "--epochs", 0, *flags)
    assert compact_fits(trained_model(tmhw.load("m.npz")).machine.config, part_named("ice40-up5k"), 1)


def test_a_monitor_learns_one_recording(cli):
    cli("train", write("normal.wav", hum(700, 10)), "--novelty", "-o", "m.npz")
    events = cli.json("predict", "m.npz", write("later.wav", np.append(hum(700, 4, 1), hum(1100, 4, 2)) / 4))["events"]
    alarms = np.array([event["label"] == "alarm" for event in events])
    assert alarms[:124].mean() < 0.05 and alarms[126:].all()
    assert any(" Hz" in one.column for one in tmhw.explain(tmhw.load("m.npz"), [hum(1100)]).deviations)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "it is empty"),
        (lambda path: write(path, np.zeros(0)), "it is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "cut short"),
        (lambda path: write(path, np.zeros(3 * RATE)), "it is silent"),
        (lambda path: path.write_text("a,b\n1,2\n"), "it is not sound"),
    ],
)
def test_a_bad_file_gets_a_clear_error(cli, listener, spoil, message):
    spoil(write(Path("bad.wav"), stream(["up"])))
    for command in (["predict", listener, "bad.wav"], ["train", "bad.wav", "--novelty", "-o", "m.npz"]):
        assert message in (error := cli(*command, status=2)) and "bad.wav" in error
    assert not Path("m.npz").exists()


def test_what_does_not_go_with_sound_is_refused(cli, listener):
    path = write("a.wav", hum(300))
    assert "no folder of a class" in cli("train", path, "-o", "m.npz", status=2)
    assert "--regress does not apply" in cli("train", path, "-o", "m.npz", "--regress", status=2)
    with pytest.raises(tmhw.InputError, match="cannot be shrunk"):
        tmhw.shrink(tmhw.load(listener), [hum(300)], ["up"])


def test_the_search_chooses_a_window_for_sound_within_a_limit(cli, short_search, monkeypatch):
    monkeypatch.setattr("tmhw.sound.lessons._FEWEST_LESSONS", 100)
    rng = np.random.RandomState(0)
    for take in range(12):
        write(f"clips/{(name := [*SWEEPS][take % 3])}/{take}.wav", word(name, rng))
    report = cli.json(
        "train", "clips", "--auto", "--max-memory-bits", 150_000, "--epochs", 2, "--holdout", 0.25, "-o", "m.npz"
    )
    assert report["chosen"]["window"] and report["model_memory_bits"] <= 150_000 and report["held_out_accuracy"] == 1
