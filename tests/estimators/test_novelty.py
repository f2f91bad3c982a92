"""The novelty detector, and classifiers that can be unsure."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator
from support import detector_config, random_samples, worn_machine

import tmhw
from tmhw.answers.head import ArgmaxHead, SignHead
from tmhw.data.cuts import spread_cuts
from tmhw.engine import native, spec
from tmhw.model.machine import Machine, first_difference
from tmhw.model.watch import NOT_YET, Schedule, Watch

Detector = tmhw.TsetlinNoveltyDetector
DIGITS, LABELS = load_digits(return_X_y=True)


def machine_log(rows, seed=0):
    """A pump that either idles or works."""
    rng = np.random.RandomState(seed)
    works = rng.rand(rows) < 0.6
    columns = {"rpm": rng.normal(600 + 900 * works, 20), "amps": rng.normal(2 + 6 * works, 0.3)}
    columns |= {"temp": rng.normal(50, 2, rows), "volts": np.full(rows, 230.0)}
    return pd.DataFrame(columns).round(1).assign(mode=np.where(works, "work", "idle"))


NORMAL, NEW = machine_log(3000), machine_log(6000, 1)
STALLED = machine_log(100, 2).assign(rpm=600.0, amps=8.0)  # Each value is usual, but not the two together.


@pytest.fixture(scope="module")
def detector():
    return Detector().fit(NORMAL)


def test_it_is_a_scikit_learn_outlier_detector():
    assert len(check_estimator(Detector(8, 0.1, epochs=1), on_skip=None)) > 40


@given(st.integers(0, 10_000), st.sampled_from(native.vector_paths()), st.booleans())
def test_the_engine_equals_the_specification(seed, path, is_blank):
    config = detector_config(seed)
    ours = Machine(config, seed) if is_blank else worn_machine(config, seed)
    theirs, (X, _) = ours.copy(), random_samples(config, 12, seed)
    active = np.random.RandomState(seed).rand(1, config.n_clauses) < [1, 0.5, 0][seed % 5 // 2]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(native, "vector_path", path)
        assert (native.class_sums(ours.voter(), X) == spec.class_sums(ours.voter(), X)).all()
        native.Trainer(ours).train(native.pack_samples(X), np.zeros(len(X), int), active=active)
        for x in X:
            spec.train_step(theirs, x, 0, active)
        assert first_difference(theirs, ours) is None
        assert (native.class_sums(ours.voter(), X) == spec.class_sums(ours.voter(), X)).all()


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_it_keeps_to_its_false_alarm_rate_and_finds_an_unusual_pair(rate):
    model = Detector(false_alarm_rate=rate).fit(NORMAL)
    assert rate / 3 < np.mean(model.predict(NEW) == -1) < rate * 2 and (model.predict(STALLED) == -1).all()


def test_farther_outside_the_range_scores_worse(detector):
    scores = detector.score_samples(NEW.iloc[[0] * 3].assign(temp=[50, 59, 63]))
    assert scores[0] > scores[1] > scores[2]


def test_anomalies_gaps_and_wild_values_in_training_do_not_spoil_it():
    spoilt = pd.concat([NORMAL, STALLED[:5].assign(temp=1e9)], ignore_index=True)
    spoilt.loc[::7, "temp"] = np.nan
    model = Detector().fit(spoilt)
    scores = -model.score_samples(pd.concat([NEW[:500], STALLED, NEW[:100].assign(temp=62)]))
    assert roc_auc_score(np.arange(700) >= 500, scores) > 0.99
    assert np.mean(model.predict(NEW.assign(temp=np.nan, mode="new")) == -1) < 0.03


def test_a_constant_column_that_moves_raises_an_alarm(detector):
    assert np.mean(detector.predict(NEW[:200].assign(volts=200.0)) == -1) > 0.9


def test_it_learns_a_row_at_a_time():
    model = Detector(16, 0.05)
    for row in range(700):
        model.partial_fit(NORMAL[row : row + 1])
    assert 0.01 < np.mean(model.predict(NEW) == -1) < 0.1 and (model.predict(STALLED) == -1).all()


def test_it_says_which_columns_are_off(detector):
    why = tmhw.explain(detector, NEW[:1].assign(temp=70.0))
    (off,) = why.deviations
    assert (why.prediction, off.column, off.value) == (-1, "temp", 70) and 44 < off.low <= off.high < 56
    assert "temp is 70, expected " in str(why) and not tmhw.explain(detector, NORMAL[:1]).deviations


def test_a_saved_detector_goes_on_as_the_first_would(detector, tmp_path):
    detector.save(tmp_path / "m.npz")
    first, second = (model.partial_fit(NEW[:300]) for model in (Detector().fit(NORMAL), tmhw.load(tmp_path / "m.npz")))
    assert (first.states_ == second.states_).all() and first.level_ == second.level_


@given(
    st.lists(st.floats(-1e12, 1e12, allow_subnormal=False).map(lambda x: round(x, 9)), min_size=1), st.integers(2, 64)
)
def test_spread_thresholds_rise_and_lie_on_both_sides_of_the_median(values, count):
    cuts = spread_cuts(np.array(values), count)
    assert 0 < len(cuts) <= count and (np.diff(cuts) > 0).all() and cuts[0] <= np.median(values) <= cuts[-1]


@given(st.lists(st.integers(0, 50), min_size=5, max_size=30), st.integers(1, 5))
def test_a_watch_sets_its_level_just_above_the_score_of_a_rank(scores, rank):
    watch = Watch(Schedule(1, len(scores), rank), 999)
    assert [watch.step(score) for score in [77, *scores]] == [(NOT_YET, True)] + [(NOT_YET, False)] * len(scores)
    assert watch.level == sorted(scores)[-rank] + 1 and watch.step(watch.level) == (1, False)


def test_the_commands_train_score_and_explain_with_no_labels(cli):
    NORMAL.assign(id=range(len(NORMAL)), label="ok").to_csv("log.csv", index=False)
    pd.concat([NORMAL[:1], NORMAL[:1].assign(temp=70.0)]).to_csv("new.csv", index=False)
    report = cli.json("train", "log.csv", "--novelty", "--false-alarm-rate", 0.02, "--holdout", 0.3, "-o", "m.npz")
    assert set(report["left_out"]) == {"id", "label"} and 0.005 < report["held_out_alarms"] < 0.05
    assert cli("predict", "m.npz", "new.csv").split() == ["normal", "alarm"]
    for _ in range(2):  # The second time it must know its own output.
        cli("predict", "m.npz", "new.csv", "-o", "out.csv")
    written = pd.read_csv("out.csv")
    assert written["why"][1].startswith("temp is 70") and written["novelty score"].is_monotonic_increasing
    assert "temp is 70" in cli("rules", "m.npz", "--data", "new.csv", "--explain", 1) and "rpm" in cli("rules", "m.npz")
    assert "--novelty" in cli("train", "log.csv", "--novelty", "--T", 5, "-o", "m.npz", status=2)
    assert "cannot be shrunk" in cli("shrink", "m.npz", "log.csv", "-o", "s.npz", status=2)


def test_a_file_of_readings_alone_has_no_label(cli):
    NORMAL[["rpm", "amps"]].to_csv("log.csv", index=False, header=False)
    assert cli.json("train", "log.csv", "--novelty", "-o", "m.npz")["columns"] == 2
    assert cli.json("train", "log.csv", "--novelty", "--segment", 4, "-o", "s.npz")["columns"] == 8
    assert [len(cli("predict", name, "log.csv").split()) for name in ("m.npz", "s.npz")] == [3000, 750]


# Being unsure


@given(st.integers(0, 1000), st.sampled_from([SignHead(), ArgmaxHead(2), ArgmaxHead(5)]), st.floats(0.02, 0.9))
def test_a_head_is_unsure_on_the_share_with_the_smallest_leads(seed, head, share):
    sums = np.random.RandomState(seed).randint(-(10**6), 10**6, (200, head.n_outputs))
    unsure = head.unsure_on(share, sums).decide(sums) == head.n_classes
    assert abs(unsure.sum() - 200 * share) <= 1 and head.lead(sums)[unsure].max() < head.lead(sums)[~unsure].min()
    assert dataclasses.replace(head, least_lead=0).n_decisions == head.n_classes


@pytest.mark.parametrize("shrinks", [False, True])
def test_an_unsure_model_makes_fewer_errors_where_it_answers(shrinks, tmp_path):
    rows = np.random.RandomState(0).permutation(len(LABELS))
    X, y, X_new, y_new = DIGITS[rows[:1200]], LABELS[rows[:1200]], DIGITS[rows[1200:]], LABELS[rows[1200:]]
    model = tmhw.TsetlinClassifier(20, epochs=5, reject=0.15, booleanizer=tmhw.Booleanizer(2)).fit(X, y)
    model = tmhw.shrink(model, X, y, keep=100).model if shrinks else model
    model.save(tmp_path / "m.npz")
    answers, forced = tmhw.load(tmp_path / "m.npz").predict(X_new), model.class_sums(X_new).argmax(axis=1)
    sure = np.array([answer is not None for answer in answers])
    assert 0.08 < np.mean(~sure) < 0.24 and (answers[sure] == forced[sure]).all()
    assert np.mean(forced[sure] != y_new[sure]) < 0.6 * np.mean(forced != y_new)
    assert model.score(X_new, y_new) == pytest.approx(np.mean(answers == y_new))


def test_the_commands_report_and_print_unsure(cli):
    pd.DataFrame(DIGITS).add_prefix("p").assign(label=LABELS).to_csv("d.csv", index=False)
    report = cli.json(
        "train", "d.csv", "--reject", 0.2, "--clauses", 10, "--epochs", 3, "--holdout", 0.3, "-o", "m.npz"
    )
    assert 0.1 < report["held_out_unsure"] < 0.3 and report["held_out_accuracy"] > 0.8
    printed, exact = cli("predict", "m.npz", "d.csv").split(), cli.json("predict", "m.npz", "d.csv")["predictions"]
    assert [word == "unsure" for word in printed] == [answer is None for answer in exact] and None in exact
