"""Long tables of sensor readings, and NumPy's files."""

import io
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeds

import tmhw
from tmhw.data.read import dataset
from tmhw.data.read.options import ReadOptions
from tmhw.data.segments import Segmenting
from tmhw.data.splitting import split
from tmhw.errors import InputError
from tmhw.model.trained import trained_model

CUT = ["--segment", 8, "--hop", 4, "--group", "take"]
MACHINE = ["--coalesced", "--clauses", 12, "--window", 2, "--dilation", 2, "--no-positions", "--bits", 3, "--epochs", 5]


def readings(takes=12, seed=0):
    """Recordings of a slow or a fast wave. Two in a row have the same label."""
    rng = np.random.RandomState(seed)
    frames = []
    for take in range(takes):
        phase = np.arange(rng.randint(20, 40)) * (0.3, 1.6)[take // 2 % 2] + 6 * rng.rand()
        columns = {"take": f"t{take}", "up": np.round(9 * np.sin(phase), 2), "side": rng.randint(5, size=len(phase))}
        frames.append(pd.DataFrame(columns | {"move": ("slow", "fast")[take // 2 % 2]}))
    return pd.concat(frames, ignore_index=True)


def by_hand(frame):
    pieces = [take[i : i + 8] for _, take in frame.groupby("take", sort=False) for i in range(0, len(take) - 7, 4)]
    return np.array([piece[["up", "side"]] for piece in pieces]), np.array([piece.move.iloc[0] for piece in pieces])


@pytest.fixture
def trained(cli):
    readings().to_csv("train.csv", index=False)
    cli("train", "train.csv", "-o", "m.npz", *CUT, *MACHINE)
    return tmhw.load("m.npz")


def test_a_csv_an_npz_and_an_array_train_the_same_model(cli, trained):
    X, y = by_hand(readings())
    np.savez_compressed("train.npz", X=np.asfortranarray(X).astype(">f8"), y=y.astype("S")[:, None])
    cli("train", "train.npz", "-o", "n.npz", *MACHINE)
    settings = {"coalesced": True, "window": (2,), "dilation": 2, "positions": False, "epochs": 5}
    from_array = tmhw.TsetlinClassifier(12, booleanizer=tmhw.Booleanizer(3), **settings).fit(X, y)
    for other in (from_array, tmhw.load("n.npz")):
        np.testing.assert_array_equal(other.states_, trained.states_)
    assert trained.score(*by_hand(readings(seed=1))) > 0.85
    np.save("rows.npy", X)
    for words in (["m.npz", "rows.npy"], ["m.npz", "train.npz"], ["n.npz", "train.csv", *CUT]):
        assert cli.json("predict", *words)["predictions"] == trained.predict(X).tolist()


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ("take up side move", True),
        ("move side take up", True),
        ("take up side", True),
        ("take up side move", False),
        ("take up side", False),
    ],
)
def test_the_next_file_is_cut_as_the_first_was(cli, trained, columns, header):
    frame = readings(seed=2)
    frame[columns.split()].to_csv("next.csv", index=False, header=header)
    assert cli.json("predict", "m.npz", "next.csv")["predictions"] == trained.predict(by_hand(frame)[0]).tolist()


def test_predictions_say_where_their_segments_are(cli, trained):
    cli("predict", "m.npz", "train.csv", "-o", "out.csv", "--hop", 3)
    second = pd.read_csv("out.csv").iloc[1]
    assert (second["first line"], second["last line"], second["take"]) == (5, 12, "t0")


def test_one_recording_needs_no_group(cli, trained):
    frame = readings(1)
    frame[["up", "side"]].to_csv("one.csv", index=False)
    assert cli.json("predict", "m.npz", "one.csv")["predictions"] == trained.predict(by_hand(frame)[0]).tolist()
    readings().rename(columns={"take": "run"}).to_csv("renamed.csv", index=False)
    cli("predict", "m.npz", "renamed.csv", "--group", "run")
    options, model = ReadOptions(), trained_model(trained)
    with pytest.raises(InputError, match="was grouped by 'take'"):
        dataset.for_model(Path("renamed.csv"), options, model.encoding, model.origin, model.answers, as_readings=True)


@pytest.mark.filterwarnings("ignore:skipped line", "ignore:left out")
@given(seeds, st.integers(1, 9), st.integers(1, 12), st.booleans())
def test_no_segment_crosses_a_boundary_and_no_reading_is_on_both_sides(tmp_path_factory, seed, length, hop, grouped):
    rng = np.random.RandomState(seed)
    # Each label has several runs in several groups, and some are long enough to cut, so a split always exists.
    group = np.repeat(np.arange(20) % 9, rng.randint(80, 120, 20))[:1600]
    label = np.repeat(np.arange(90) % 3, rng.choice([3, 50, 60, 70], 90))[:1600]
    frame = pd.DataFrame({"group": group, "row": 2 * np.arange(1600), "label": np.array(["a", "b", ""])[label]})
    path = tmp_path_factory.mktemp("signals") / "long.csv"
    frame.to_csv(path, index=False)
    flags = {"group" if grouped else "ignore": ["group"]}
    data = Segmenting(length, hop).cut(dataset.for_training(path, ReadOptions(drop_unlabelled=True, **flags)))

    keys, expected, start = list(zip(group * grouped, label, strict=True)), [], 0
    for row in range(1600):
        start = start if keys[row] == keys[row - 1] else row
        if label[row] < 2 and (row - start) % hop == 0 and keys[row : row + length] == [keys[row]] * length:
            expected.append(list(range(row, row + length)))
    assert (data.X.matrix() // 2).tolist() == expected
    kept, held = ((part.X.matrix() // 2).astype(int) for part in split(data, 0.3, seed))
    assert held.size and not np.intersect1d(kept, held).size and set(label[kept].flat) >= set(label[held].flat)
    assert not grouped or not np.intersect1d(group[kept], group[held]).size


def test_holdout_early_stopping_and_the_search_take_groups(cli, short_search):
    readings().to_csv("train.csv", index=False)
    for flags in ([*MACHINE, "--early-stopping"], ["--auto", "--clauses", 10, "--epochs", 2]):
        report = cli.json("train", "train.csv", "-o", "m.npz", "--holdout", 0.3, *CUT, *flags)
        held = readings()[readings()["take"].isin(report["held_out_groups"])]
        assert report["held_out_rows"] == len(by_hand(held)[1]) and set(held.move) == {"slow", "fast"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--hop 4", "only with --segment"),
        ("--segment 0", "--segment must be"),
        ("--segment 8 --hop 0", "--hop must be"),
        ("--segment 99 --group take", "longer than any run"),
        ("--segment 8 --group move", "is the column of labels"),
        ("--segment 8 --group who", "names no single column"),
        ("--segment 8 --group take --window 9", "does not fit"),
        ("--segment 8 --group take --window 2x2", "--window needs a single length"),
        ("--dilation 2", "only with --window"),
    ],
)
def test_bad_flags_are_refused(cli, flags, message):
    readings().to_csv("train.csv", index=False)
    assert message in cli("train", "train.csv", "-o", "m.npz", *flags.split(), status=2)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": np.eye(2)}, "no array named X, only 'data'"),
        ({"X": np.eye(2)}, "has no labels"),
        ({"X": np.eye(2), "y": np.eye(2)}, "one label for each"),
        ({"X": np.eye(2), "y": [0.5, np.nan]}, "must hold classes"),
        ({"X": np.eye(2), "y": np.array([print, 1])}, "Python objects"),
        ({"X": np.arange(2), "y": [0, 1]}, "X must hold numbers"),
    ],
)
def test_bad_arrays_are_refused(cli, arrays, message):
    np.savez("d.npz", **arrays)
    assert message in cli("train", "d.npz", "-o", "m.npz", status=2)


@given(st.integers(0, 700), st.integers(0, 255), st.booleans())
def test_a_damaged_npz_is_refused_or_read_as_it_was(tmp_path_factory, place, value, is_cut):
    X, file = np.arange(24.0).reshape(4, 3, 2), io.BytesIO()
    np.savez(file, X=X, y=[0, 1, 0, 1])
    data, path = file.getvalue(), tmp_path_factory.mktemp("npz") / "d.npz"
    path.write_bytes(data[:place] if is_cut else data[:place] + bytes([value]) + data[place + 1 :])
    try:
        read = dataset.for_training(path, ReadOptions())
    except InputError:
        return
    np.testing.assert_array_equal(read.X.matrix(), X.reshape(4, 6))


def test_idx_images_are_shaped_for_a_window(cli):
    X, y = np.random.RandomState(0).randint(256, size=(20, 4, 6)).astype("u1"), np.arange(20, dtype="u1") % 2
    for name, array in {"train-images-idx3-ubyte": X, "train-labels-idx1-ubyte": y}.items():
        Path(name).write_bytes(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())
    cli("train", ".", "-o", "m.npz", "--window", "2x3", "--clauses", 4, "--epochs", 3)
    expected = tmhw.TsetlinClassifier(4, window=(2, 3), epochs=3).fit(X > 75, y)
    np.testing.assert_array_equal(tmhw.load("m.npz").states_, expected.states_)
    assert cli.json("predict", "m.npz", "train-images-idx3-ubyte")["predictions"] == expected.predict(X > 75).tolist()
    assert "such as 3x3" in cli("train", ".", "-o", "m.npz", "--window", 3, status=2)


@pytest.mark.parametrize("flags", [[], ["--auto", "--window", 3, "--max-memory-bits", 3000]], ids=["free", "given"])
def test_the_search_takes_windows_and_its_command_gives_the_same_model(flags, cli, short_search):
    """A class has a bump, or a dip, somewhere in each segment. Only a window learns that from so few."""
    rng = np.random.RandomState(0)
    signal, labels = rng.randint(3, size=(120, 64)), np.arange(120) % 2
    for row, at in enumerate(rng.randint(60, size=120)):
        signal[row, at : at + 3] = [5, 7, 9] if labels[row] else [9, 7, 5]
    log = {"take": np.repeat(np.arange(120), 64), "x": signal.ravel(), "label": np.repeat(labels, 64)}
    pd.DataFrame(log).to_csv("log.csv", index=False)
    report = cli.json("train", "log.csv", "--segment", 64, "--group", "take", "--holdout", 0.3, "-o", "m.npz", *flags)
    model = tmhw.load("m.npz")
    assert model.window and report["held_out_accuracy"] > 0.9
    assert not flags or (model.window == (3,) and report["model_memory_bits"] <= 3000)
    cli(*shlex.split(report["train_command"])[1:])
    assert (tmhw.load("m.npz").class_sums(signal[..., None]) == model.class_sums(signal[..., None])).all()
