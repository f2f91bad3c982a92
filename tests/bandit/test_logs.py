import numpy as np
import pytest
from support import long

import tmhw
from tmhw import InputError
from tmhw.bandit import Log, TsetlinBandit, evaluate

CONTEXTS = np.arange(16)[:, None] >> np.arange(4) & 1
ARMS = ["a", "b", "c"]


def mean_rewards(X, best, other):
    return np.where(np.arange(3) == (X[:, 0] + X[:, 1])[:, None], best, other)


def simulated(rounds, seed, pays=(0.6, 0.3), chances=(0.6, 0.3, 0.1)):
    """The logging policy favours another arm where x2 is set."""
    rng = np.random.RandomState(seed)
    X = CONTEXTS[rng.randint(16, size=rounds)]
    chances = np.where(X[:, 2:3], chances, chances[::-1] if min(chances) else chances)
    arms = (rng.rand(rounds, 1) > chances.cumsum(axis=1)).sum(axis=1)
    rewards = rng.rand(rounds) < mean_rewards(X, *pays)[range(rounds), arms]
    return Log(X, np.array(ARMS)[arms], rewards, chances[range(rounds), arms])


@pytest.fixture(scope="module")
def bandit():
    bandit = TsetlinBandit(ARMS, "adaptive", epsilon=0.1)
    bandit.warm_start(simulated(3000, 1000))
    return bandit


def true_value(bandit, pays):
    return (np.array([bandit.probabilities(x) for x in CONTEXTS]) * mean_rewards(CONTEXTS, *pays)).sum(axis=1).mean()


def test_a_warm_start_learns_the_best_arms_without_a_restart(bandit):
    assert true_value(bandit, (0.6, 0.3)) > 0.56 and bandit.restarts == 0
    worsening = TsetlinBandit(2, "adaptive")
    worsening.warm_start(Log([[1]] * 200, [0] * 200, [1] * 100 + [0] * 100))
    worsening.update_many([[1]] * 60, [0] * 60, [0] * 60)
    assert worsening.restarts == 0


@pytest.mark.filterwarnings("ignore:there are no estimates")
@pytest.mark.parametrize(("rounds", "pays"), [(600, (0.6, 0.3)), long(8000, (0.06, 0.03))])
def test_the_intervals_cover_the_known_answer(bandit, rounds, pays):
    truth, trials = true_value(bandit, pays), [evaluate(bandit, simulated(rounds, seed, pays)) for seed in range(100)]
    for name in ("replay", "ips", "snips", "doubly_robust"):
        values, lows, highs = np.array([trial[name] for trial in trials]).T
        assert ((lows < truth) & (truth < highs)).sum() >= 0.9 * np.isfinite(values).sum() > 60, name
        assert np.nanmean(highs - lows) < 5.5 * np.nanstd(values), name


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (simulated(30, 0), "count as only"),
        (simulated(2000, 0, chances=(0.5, 0.5, 0)), "no chance of 2\\d%"),
        (Log((log := simulated(2000, 0)).contexts, log.arms, log.rewards, log.probabilities / 2), "probabilities are"),
    ],
)
def test_a_log_that_cannot_support_an_estimate_gives_none(bandit, log, words):
    with pytest.warns(UserWarning, match=words):
        assert np.isnan(list(evaluate(bandit, log).values())).all()


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        (([0], [1], [0]), "above 0"),
        (([0], [1], [50]), "at most 1"),
        (([0], [np.nan]), "no reward"),
        (([0, 1], [1]), "2 arms"),
    ],
)
def test_a_bad_log_is_refused(parts, words):
    with pytest.raises(InputError, match=words):
        Log([[1]], *parts)


def as_text(log, header="age,Region,x2,Arm,Reward,Propensity"):
    rows = zip(log.contexts.matrix(), log.arms, log.rewards, log.probabilities, strict=True)
    return header + "".join(f"\n{20 + 30 * x[0]},{'NS'[x[1]]},{x[2]},{arm},{5 * r},{p}" for x, arm, r, p in rows)


def test_the_command_starts_a_bandit_from_a_log_and_evaluates_it_on_another(cli, tmp_path):
    for name, seed in [("old.csv", 0), ("new.csv", 1)]:
        (tmp_path / name).write_text(as_text(simulated(3000, seed)))
    assert "--reward-range" in cli("bandit", "old.csv", "--warm-start", status=2)
    report = cli.json("bandit", "old.csv", "--warm-start", "--reward-range", "0,5", "--save", "b.npz", "--rules")
    assert (report["context"], report["rounds_evaluated"]) == (["age", "Region", "x2"], 900) and "a" in report["dnf"]
    bandit = tmhw.load("b.npz")
    assert bandit.choose({"age": 50, "Region": "S", "x2": 0}) == "c"
    report = cli.json("bandit", "new.csv", "--evaluate", "b.npz")
    assert all(row["low"] < 3 < row["high"] and row["low"] > report["logged_reward"] for row in report["estimates"])
    assert report["estimates"][1]["value"] == evaluate(bandit, Log.read("new.csv"))["ips"].value


@pytest.mark.parametrize(
    ("header", "flag", "column"),
    [
        ("age,r,x2,item,reward,propensity", "--arm-column", "item"),
        ("age,r,x2,arm,reward,prob", "--probability-column", "prob"),
    ],
)
@pytest.mark.filterwarnings("ignore:there are no estimates")
def test_a_column_in_doubt_names_its_flag(cli, tmp_path, header, flag, column):
    (tmp_path / "log.csv").write_text(as_text(simulated(100, 0), header))
    command = "bandit", "log.csv", "--warm-start", "--reward-range", "0,5"
    assert flag in cli(*command, status=2)
    assert cli.json(*command, flag, column)["context"] == ["age", "r", "x2"]
