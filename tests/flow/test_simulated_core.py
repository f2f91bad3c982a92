"""Whole jobs on the real Verilog, through the Python handle."""

import numpy as np
import pytest
from sklearn.model_selection import train_test_split
from support import iris, make_bundle, noisy_xor, small_iris

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.flow.cosim.commands import Command
from tmhw.model.machine import first_difference
from tmhw.model.trained import trained_model
from tmhw.sim import SimulatedCore


def difference(one, other):
    return first_difference(trained_model(one).machine, trained_model(other).machine)


def test_train_in_python_then_on_the_core_then_in_python_equals_python_alone(tmp_path):
    (X, y), alone = iris(), small_iris(epochs=2, n_clauses=6)
    order = np.random.RandomState(0).permutation(150)
    with SimulatedCore(make_bundle(alone, tmp_path, raw="u8", raw_scale=10), "icarus") as core:
        core.load()
        core.train(X[order], y[order])
        back = core.read_back()
        assert core.read("STEPS") == 150 and (core.class_sums(X) == back.class_sums(X)).all()
        with pytest.raises(tmhw.InputError, match="refused"):
            core.write("MARGIN", 0)
        with pytest.raises(tmhw.InputError, match="n_clauses: 6 and 4"):
            core.load(small_iris(n_clauses=4))
        with pytest.raises(tmhw.InputError, match="learner core, which cannot choose an arm"):
            core.choose(X[0])
    assert difference(alone, back) is not None
    assert difference(alone.partial_fit(X[order], y[order]).partial_fit(X, y), back.partial_fit(X, y)) is None


@pytest.mark.long
def test_iris_is_learnt_from_blank_inside_the_verilog(tmp_path):
    """The thresholds use no labels, so one core serves every split."""
    blank, scores = tmhw.TsetlinClassifier(40, 8, epochs=0).fit(*iris()), []
    with SimulatedCore(make_bundle(blank, tmp_path), "verilator") as core:
        for seed in range(8):
            X, X_test, y, y_test = train_test_split(*iris(), test_size=0.3, random_state=seed)
            core.reset()
            core.train(np.tile(X, (30, 1)), np.tile(y, 30))
            scores.append(np.mean(core.predict(X_test) == y_test))
    assert np.mean(scores) >= 0.93


@pytest.mark.long
def test_noisy_xor_is_learnt_from_blank_inside_the_verilog(tmp_path):
    X, y = noisy_xor(5000, 0.4, 0)
    blank = tmhw.TsetlinClassifier(10, 15, 3.9, boost_true_positive=False, bank_per_class=True, epochs=0).fit(X, y)
    with SimulatedCore(make_bundle(blank, tmp_path), "verilator") as core:
        for epoch in range(200):
            order = np.random.RandomState(epoch).permutation(5000)
            core.train(X[order], y[order])
        clean, truth = noisy_xor(5000, 0, 1)
        assert np.mean(core.predict(clean) == truth) >= 0.99


@pytest.mark.long
@pytest.mark.parametrize("policy", ["adaptive", "replay"])
def test_a_bandit_in_closed_loop_on_iris_with_late_rewards_and_stalls(policy, tmp_path):
    (X, y), rng = iris(), np.random.RandomState(0)
    bandit = TsetlinBandit(3, policy, booleanizer=tmhw.Booleanizer().fit(X))
    bits, best, waiting, right = bandit.booleanizer.transform(X), np.unique(y, return_inverse=True)[1], [], []
    with SimulatedCore(make_bundle(bandit, tmp_path), "verilator") as core:
        core._control(Command.STALL, 30, 1)
        for turn, row in enumerate(rng.randint(150, size=2000 if policy == "adaptive" else 1000)):
            best = (best + (turn == 1000)) % 3
            arm, tag = core.choose(bits[row])
            assert arm == bandit.choose(bits[row])
            waiting.append((tag, row, arm))
            right.append(arm == best[row])
            while waiting and (waiting[0][0] <= tag - 10 or rng.rand() < 0.4):
                late, row, arm = waiting.pop(0 if waiting[0][0] <= tag - 10 else rng.randint(len(waiting)))
                core.reward(late, float(arm == best[row]))
                bandit.update(bits[row], arm, float(arm == best[row]))
        back = core.read_back()
        assert core.read("ERRORS") == 32
    assert difference(bandit, back) is None and np.mean(right) > 0.93
    assert back.restarts == bandit.restarts == (policy == "adaptive")
    np.testing.assert_equal(trained_model(back).history.store(), trained_model(bandit).history.store())
