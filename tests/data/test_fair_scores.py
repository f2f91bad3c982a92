"""A score that tmhw reports holds on new data. In each table here, the labels cannot be learnt."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import seeds

import tmhw
from tmhw.data.columns import Columns
from tmhw.data.splitting import Splitter

pytestmark = pytest.mark.filterwarnings("ignore:on the held-out rows", "ignore:left out")
QUICK = ("--clauses", 100, "--epochs", 15, "-o", "m.npz", "--holdout", 0.3)


def people(count=80, rows=10):
    """Each person has readings of their own, and one label."""
    rng, who = np.random.RandomState(0), np.repeat(np.arange(count), rows)
    frame = pd.DataFrame(rng.randn(count, 4)[who] + 0.02 * rng.randn(len(who), 4), columns=[*"abcd"])
    return frame.assign(y=rng.randint(2, size=count)[who]), who


def train(cli, frame, *flags):
    frame.to_csv("t.csv", index=False)
    return cli.json("train", "t.csv", *flags)


@pytest.mark.parametrize(
    ("name", "spell", "flags"),
    [("patient_id", int, []), ("SubjectNo", int, []), ("who", "P{:03}".format, []), ("ward", int, ["--group", "ward"])],
)
def test_an_identifier_that_repeats_is_a_group(cli, name, spell, flags):
    frame, who = people()
    report = train(
        cli, pd.DataFrame({name: map(spell, who)}).join(frame).sample(frac=1, random_state=0), *QUICK, *flags
    )
    assert report["held_out_accuracy"] < 0.7 and report["columns"] == 4 and repr(name) in report["split"]


def test_groups_serve_a_regressor_and_python(cli, short_search):
    frame, who = people()
    assert train(cli, frame.assign(g=who), *QUICK, "--regress", "--label", "y", "--group", "g")["held_out_r2"] < 0.2
    X, y = frame.drop(columns="y"), frame.y
    scores = [tmhw.TsetlinClassifierCV().fit(X, y, groups=groups).best_score_ for groups in (who, None)]
    stopped = tmhw.TsetlinClassifier(100, early_stopping=True, validation_fraction=0.3).fit(X, y, groups=who)
    assert max(scores[0], *stopped.validation_scores_) < 0.75 and scores[1] > 0.9


STAMPS = pd.date_range("2031-01-01", periods=800, freq="5h")


@pytest.mark.parametrize(
    ("name", "clock", "is_shuffled"),
    [
        ("timestamp", STAMPS.astype("int64") // 1000, True),
        ("when", STAMPS.astype(str), True),
        ("Datum", STAMPS.strftime("%d.%m.%Y %H:%M"), True),
        ("day", STAMPS.strftime("%b %d, %Y"), False),
        ("elapsed_s", np.arange(800) / 4, False),
    ],
)
def test_a_clock_is_no_feature_and_the_latest_rows_are_held_out(cli, name, clock, is_shuffled):
    rng = np.random.RandomState(1)
    frame = pd.DataFrame(rng.randn(800, 4).cumsum(axis=0), columns=[*"abcd"])
    frame = frame.assign(**{name: clock}, y=rng.randint(2, size=40).repeat(20))
    report = train(cli, frame.sample(frac=1, random_state=0) if is_shuffled else frame, *QUICK)
    assert report["left_out"] == {name: "a clock"} and "latest" in report["split"]
    assert report["held_out_accuracy"] == pytest.approx(
        tmhw.load("m.npz").score(frame[560:][[*"abcd"]], frame.y[560:]), abs=0.02
    )


@pytest.mark.parametrize(("copies", "values"), [(4, 1000), (2, 12)])
def test_copies_stay_on_one_side(cli, short_search, copies, values):
    rng = np.random.RandomState(0)
    frame = pd.DataFrame(rng.randint(values, size=(300, 6)), columns=[*"abcdef"]).assign(y=rng.randint(2, size=300))
    report = train(cli, pd.concat([frame] * copies), "-o", "m.npz", "--holdout", 0.3)
    assert max(report["held_out_accuracy"], report["validation_score"]) < 0.65 and "copies" in report["split"]


def test_rows_that_are_alike_by_chance_are_no_copies():
    X = np.random.RandomState(0).randint(2, size=(200, 3))
    assert Splitter(Columns.of(X), X[:, 0]).description == "rows, at random"


@pytest.mark.parametrize(("name", "step"), [("customer_no", 7), ("beleg", -3)])
def test_a_running_number_is_left_out_unless_kept(cli, name, step):
    rng = np.random.RandomState(0)
    frame = pd.DataFrame(
        {name: 50_000 + step * rng.randint(1, 9, 300).cumsum(), "a": rng.rand(300), "y": np.arange(300) // 150}
    )
    report = train(cli, frame, *QUICK)
    assert report["left_out"] == {name: "an identifier"} and report["held_out_accuracy"] < 0.7
    assert train(cli, frame, *QUICK, "--keep", name)["held_out_accuracy"] > 0.95


STEPS = np.arange(1200)


@pytest.mark.parametrize(
    ("name", "clock"),
    [
        ("elapsed", STEPS % 200 / 100),
        ("u", STEPS % 100),
        ("time", STEPS // 50),
        ("v", STEPS - (STEPS == 70)),
        ("w", -STEPS // 4),
    ],
)
def test_no_clock_is_a_channel(cli, name, clock):
    frame = pd.DataFrame({name: clock, "shake": np.random.RandomState(0).randn(1200), "y": STEPS // 200 % 2})
    report = train(cli, frame, *QUICK, "--segment", 20)
    assert report["channels"] == ["shake"] and report["rows"] + report["held_out_rows"] == 60


@pytest.mark.parametrize("hop", [8, 3])
def test_predict_cuts_a_log_alike_with_and_without_its_labels(cli, hop):
    frame = pd.DataFrame({"a": np.random.RandomState(0).randn(400), "y": np.arange(400) // 21 % 2})
    train(cli, frame, *QUICK, "--segment", 8, "--hop", hop)
    frame[["a"]].to_csv("bare.csv", index=False)
    assert len((answers := cli("predict", "m.npz", "t.csv")).split()) == 392 // hop + 1
    assert answers == cli("predict", "m.npz", "bare.csv")


@pytest.mark.parametrize("settings", [{}, {"n_clauses": 100, "T": 10}])
def test_shrink_reports_what_new_rows_get(settings):
    rng = np.random.RandomState(0)
    X = rng.randn(3400, 8)
    y = (X[:, 0] > 0) ^ (rng.rand(3400) < 0.25)
    small = tmhw.shrink(tmhw.TsetlinClassifier(**settings).fit(X[:400], y[:400]), X[:400], y[:400], keep=80)
    assert small.after.accuracy == pytest.approx(small.model.score(X[400:], y[400:]), abs=0.1)


@given(seeds, st.integers(2, 5), st.integers(4, 30))
def test_folds_keep_groups_whole_and_train_on_every_class(seed, classes, count):
    rng = np.random.RandomState(seed)
    groups, y = rng.randint(count, size=200), rng.randint(classes, size=200)
    for trained, scored in Splitter(Columns.of(rng.rand(200, 2)), y, groups=groups).folds(seed):
        assert len(scored) and not set(groups[trained]) & set(groups[scored]) and set(y[trained]) == set(y)
