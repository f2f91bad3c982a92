"""The default bandit keeps what it has learnt unless the best arms change, and an estimate is right or not given."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tmhw
from tmhw import InputError
from tmhw.bandit import Log, TsetlinBandit, evaluate
from tmhw.bandit.log import chances_in

pytestmark = pytest.mark.filterwarnings("ignore:there are no estimates")


def play(bandit, rounds, pays, scale=lambda turn: 1, misses_every=1, delay=0, drift=np.inf, available=None):
    """The share of best picks in the last half of the rounds."""
    rng, waiting, picks = np.random.RandomState(0), {}, []
    for turn, x in enumerate(rng.randint(2, size=(rounds, 4), dtype=np.uint8)):
        arm = bandit.choose(context=x, available=available)
        picks.append(arm == (x[0] + 2 * x[1] + (turn >= drift)) % 4)
        reward = rng.rand() < pays[not picks[-1]] * scale(turn)
        waiting.setdefault(turn + (delay if reward else delay + -(turn + 1) % misses_every), []).append(
            (x, arm, reward)
        )
        for outcome in waiting.pop(turn, ()):
            bandit.update(*outcome)
    return np.mean(picks[rounds // 2 :])


@pytest.mark.parametrize("pays", [(0.06, 0.03), (0.1, 0.04)])
def test_the_default_policy_copes_with_rare_clicks(pays):
    assert play(TsetlinBandit(arms=5), 20_000, pays) > 0.65


@pytest.mark.parametrize(("pays", "every"), [((0.6, 0.3), 100), ((0.3, 0.1), 400)])
def test_late_misses_erase_nothing(pays, every):
    bandit = TsetlinBandit(5)
    assert play(bandit, 8000, pays, misses_every=every) > 0.85 and bandit.restarts == 0


@pytest.mark.parametrize(
    ("pays", "dip", "available"), [((0.6, 0.3), 0.5, None), ((1, 0), 0, None), ((0.8, 0.3), 0.3, range(4))]
)
def test_rewards_that_fall_alike_erase_nothing(pays, dip, available):
    def scale(turn):
        return dip if turn % 2000 >= 1500 and (dip or turn < 2000) else 1

    bandit = TsetlinBandit(5)
    patient = play(TsetlinBandit(5, patience=0), 8000, pays, scale, available=available)
    assert play(bandit, 8000, pays, scale, available=available) > patient - 0.04 and bandit.restarts == 0


@pytest.mark.parametrize(("pays", "delay"), [((1, 0), 0), ((0.6, 0.3), 0), ((0.7, 0.1), 50)])
def test_a_change_of_the_best_arms_is_followed(pays, delay):
    bandit = TsetlinBandit(5)
    assert play(bandit, 8000, pays, delay=delay, drift=2000) > 0.85 and bandit.restarts == 1


def logged(seed, chances, rounds=1500):
    """The arm x0 pays 50%, and any other 20%. `chances` gives those of the three arms from the contexts."""
    rng = np.random.RandomState(seed)
    X = rng.randint(2, size=(rounds, 6))
    own = np.broadcast_to(chances(X), (rounds, 3))
    arms = (rng.rand(rounds, 1) > own.cumsum(axis=1)).sum(axis=1)
    return Log(X, arms, rng.rand(rounds) < 0.2 + 0.3 * (arms == X[:, 0]), own[range(rounds), arms])


def uniform(X):
    return np.full(3, 1 / 3)


def favouring(arms, share):
    return np.where(np.arange(3) == arms[:, None], share, (1 - share) / 2)


@pytest.fixture(scope="module")
def bandit():
    bandit = TsetlinBandit(3)
    bandit.warm_start(logged(1000, uniform, 3000))
    return bandit


def without_probabilities(log):
    return Log(log.contexts, log.arms, log.rewards)


LOGS = {
    "uniform, with no probabilities": lambda seed: without_probabilities(logged(seed, uniform)),
    "targeted": lambda seed: logged(seed, lambda X: favouring(X[:, 1], 0.8)),
    "greedy, and mostly alike": lambda seed: logged(seed, lambda X: favouring(X[:, 0] ^ X[:, 1:5].all(axis=1), 1)),
    "greedy, and unlike": lambda seed: logged(seed, lambda X: favouring(X[:, 1], 1)),
    "a few tiny probabilities": lambda seed: logged(seed, lambda X: favouring(X[:, 0] ^ X[:, 1:3].all(axis=1), 0.998)),
    "short": lambda seed: logged(seed, uniform, 90),
}


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.long
def test_an_interval_that_is_given_covers_the_truth(bandit, kind):
    contexts = np.arange(64)[:, None] >> np.arange(6) & 1
    truth = 0.2 + 0.3 * np.mean([bandit.probabilities(x)[x[0]] for x in contexts])
    given = np.array([[*evaluate(bandit, LOGS[kind](seed)).values()] for seed in range(40)]).reshape(-1, 3)
    given = given[~np.isnan(given[:, 0])]
    assert np.count_nonzero((given[:, 1] <= truth) & (truth <= given[:, 2])) >= 0.9 * len(given)
    assert len(given) or kind in ("greedy, and unlike", "a few tiny probabilities")


@pytest.mark.parametrize("arms", [lambda X: X[:, 0] + X[:, 5] * (1 - X[:, 0]) * 2, lambda X: X[:, 2:].sum(axis=1) % 3])
def test_a_targeted_log_without_probabilities_is_refused(bandit, arms):
    with pytest.raises(InputError, match="not played with equal chances"):
        evaluate(bandit, without_probabilities(logged(0, lambda X: favouring(arms(X), 0.7), 4000)))


def test_a_bandit_that_is_asked_for_probabilities_explores():
    for epsilon, chances in [(None, {0.05, 0.95}), (0, {1})]:
        bandit = TsetlinBandit(2, epsilon=epsilon)
        bandit.update_many([[1]] * 40, [0, 1] * 20, [1, 0] * 20)
        assert set(bandit.choose_many([[1]] * 200, return_probability=True)[1].round(3)) == chances
        assert round(bandit.choose([1], return_probability=True)[1], 3) in chances and bandit.epsilon == 0


@pytest.mark.parametrize("rounds", [slice(None), slice(700, 900)])
def test_a_log_that_was_learnt_from_is_refused(bandit, rounds):
    with pytest.raises(InputError, match="has learnt from"):
        evaluate(bandit, logged(1000, uniform, 3000)[rounds])


@pytest.mark.parametrize(("count", "rounds"), [(200, 150), (30, 40)])
def test_a_slice_keeps_the_arms_of_its_log(count, rounds):
    log = Log(None, np.random.RandomState(0).randint(count, size=5000), np.zeros(5000))
    assert chances_in(log[:rounds])[0] == 1 / count


def write(path, seed, names, **more):
    log = logged(seed, lambda X: favouring(X[:, 1], 0.6))
    frame = pd.DataFrame({"x": log.contexts.values[0], "z": log.contexts.values[1], "shown": np.array(names)[log.arms]})
    frame.assign(click=log.rewards, odds=log.probabilities, **more).to_csv(path, index=False)


@pytest.mark.parametrize(
    ("names", "later", "arms"),
    [
        ([2, 10, 1], ["2.0", "10.0", "1.0"], [1, 2, 10]),
        (["news", "art", "tv"], ["News", "ART", "tv"], ["art", "news", "tv"]),
    ],
)
def test_a_saved_bandit_knows_its_arms_and_columns_in_a_later_log(cli, names, later, arms):
    write("old.csv", 0, names)
    write("new.csv", 1, later)
    cli("bandit", "old.csv", "--warm-start", "--arm-column", "shown", "--probability-column", "odds", "--save", "b.npz")
    bandit = tmhw.load("b.npz")
    bandit.update({"x": 0, "z": 1}, names[1], 1)
    assert bandit.arms == arms
    assert all(
        row["low"] < 0.5 < row["high"] for row in cli.json("bandit", "new.csv", "--evaluate", "b.npz")["estimates"]
    )


@pytest.mark.parametrize("more", [{}, {"timestamp": np.arange(900) + 1_900_000_000}])
def test_a_log_with_no_context_gives_the_best_arm_overall(cli, more):
    rng = np.random.RandomState(0)
    arms = rng.choice([*"abc"], 900)
    pd.DataFrame(more | {"arm": arms, "reward": 1 * (rng.rand(900) < 0.2 + 0.3 * (arms == "b"))}).to_csv(
        "t.csv", index=False
    )
    cli("bandit", "t.csv", "--warm-start", "--save", "b.npz")
    assert tmhw.load("b.npz").choose({}) == "b"


@pytest.mark.parametrize(("row", "role"), [("1,a,", "reward"), ("1,,0", "arm")])
def test_a_gap_in_a_log_is_named_for_what_it_is(cli, row, role):
    Path("t.csv").write_text("x,arm,reward\n" + "1,a,0\n2,b,1\n" * 6 + row)
    assert f"no {role} in" in (message := cli("bandit", "t.csv", "--warm-start", status=2)) and "--label" not in message


@pytest.mark.parametrize("form", [list, np.array])
def test_a_raw_row_as_long_as_the_bits_is_raw(form):
    bandit = TsetlinBandit(2, booleanizer=tmhw.Booleanizer(thresholds=3).fit(pd.DataFrame({"a": [1, 5], "b": [1, 7]})))
    bandit.update_many([[5, 5], [1, 1]] * 20, [0] * 40, [1, 0] * 20)
    assert bandit.votes({"a": 1, "b": 1})[0] == bandit.votes(form([1, 1]))[0] < bandit.votes(form([5, 5]))[0]
