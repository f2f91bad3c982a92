import copy
import dataclasses
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeds

import tmhw
from tmhw import InputError
from tmhw.bandit import TsetlinBandit, experiment, tasks
from tmhw.bandit.settings import POLICIES
from tmhw.bandit.spec import PlainAdaptiveBandit, PlainBandit
from tmhw.data.read.dataset import IRIS
from tmhw.data.read.options import ReadOptions
from tmhw.model.machine import first_difference
from tmhw.model.trend import FULL_RATE, MAX_COUNT, Trend


@settings(max_examples=16)
@given(
    seed=seeds,
    policy=st.sampled_from(POLICIES),
    refit=st.sampled_from(["warm", "fresh"]),
    arms=st.sampled_from([3, 11]),
)
def test_each_policy_equals_its_plain_statement(vector_path, seed, policy, refit, arms):
    rng, replays = np.random.RandomState(seed), 2 * (policy in ("replay", "adaptive"))
    features = rng.choice([1, 7, 130])
    bandit = TsetlinBandit(
        arms,
        policy,
        epsilon=0.2,
        replays=replays,
        history=4,
        refit=refit,
        n_clauses=6,
        T=2,
        n_features=features,
        random_state=seed,
    )
    plain = (PlainAdaptiveBandit if policy == "adaptive" else PlainBandit)(bandit._settings, features)
    assert_plays_alike(bandit, plain, rng, 25)


def assert_plays_alike(bandit, plain, rng, rounds):
    for x in (rng.rand(rounds, plain.machine.config.n_features) < 0.9).astype(np.uint8):
        available = (rng.rand(bandit.n_arms) < 0.7) | (np.arange(bandit.n_arms) == 1)
        arm, reward = bandit.choose(x, np.flatnonzero(available)), rng.choice([0, 0, 1, 0.3])
        assert arm == plain.choose(x, available)
        bandit.update(x, arm, reward)
        plain.update(x, arm, round(reward * 32768))
    assert first_difference(plain.machine, bandit._machine) is None


@settings(max_examples=12)
@given(
    seeds,
    st.sampled_from([0, 1, 16]),
    st.builds(
        Trend,
        *(
            st.sampled_from([0, high]) | st.integers(0, high)
            for high in (FULL_RATE, MAX_COUNT, 5000, 50000, 9, 94, 3, 3)
        ),
    ),
)
def test_the_adaptive_policy_equals_its_plain_statement_from_any_trend(vector_path, seed, patience, trend):
    bandit = TsetlinBandit(3, "adaptive", replays=3, history=9, n_clauses=6, T=3, n_features=12, patience=patience)
    plain = PlainAdaptiveBandit(bandit._settings, 12)
    bandit._trend[:] = plain.trend = trend
    assert_plays_alike(bandit, plain, np.random.RandomState(seed), 30)
    assert Trend.of(bandit._trend) == plain.trend


def best_picks(task, policy, rounds, seeds, **settings):
    (result,) = experiment.compare(task, [experiment.Entrant(policy, policy, settings)], rounds, seeds)
    return result.row() | {"restarts": result.last.restarts}


def test_the_adaptive_policy_finds_the_best_arm_among_noisy_rewards():
    task = tasks.clicks(xor=False, pays=(0.6, 0.3))
    ours, theirs = (best_picks(task, policy, 6000, range(2)) for policy in ("adaptive", "replay"))
    assert ours["late_best_share"] > 0.93 > 0.8 > theirs["late_best_share"] and ours["restarts"] == 0


def test_the_adaptive_policy_starts_again_when_the_arms_rotate_unless_told_not_to():
    task = dataclasses.replace(tasks.table(IRIS, ReadOptions()), drift=1000)
    watchful, deaf = (best_picks(task, "adaptive", 2000, range(1), patience=patience) for patience in (None, 0))
    assert (watchful["restarts"], deaf["restarts"]) == (1, 0)
    assert watchful["regret_after_drift"] < 90 < deaf["regret_after_drift"]


def play(bandit, rounds, seed=0, delay=0):
    rng, arms, waiting = np.random.RandomState(seed), [], []
    for x in rng.randint(2, size=(rounds, 6)):
        arm = bandit.choose(x)
        arms.append((arm, arm == x[0] + x[1]))
        waiting.append((x, *arms[-1]))
        if len(waiting) > delay:
            late = waiting.pop(rng.randint(len(waiting)))
            if not delay or rng.rand() < 0.8:
                bandit.update(*late)
    return arms


@pytest.mark.parametrize("policy", POLICIES)
def test_it_learns_from_rewards_that_are_late_out_of_order_or_lost(policy):
    assert np.mean([right for _, right in play(TsetlinBandit(3, policy, T=50), 700, delay=20)[-200:]]) > 0.88


def test_fractional_rewards_rank_the_arms():
    bandit, votes = TsetlinBandit(3), []
    for _ in range(1000):
        votes.append(bandit.votes([1, 0]))
        for arm, reward in enumerate([0.3, 0.7, 0.5]):
            bandit.update([1, 0], arm, reward)
    assert np.argsort(np.mean(votes, axis=0)).tolist() == [0, 2, 1]


@pytest.mark.parametrize("rounds", [0, 50])
@pytest.mark.parametrize("policy", POLICIES)
def test_a_saved_or_pickled_bandit_resumes_exactly(policy, rounds, tmp_path):
    bandit = TsetlinBandit(3, policy, history=7, n_clauses=20, T=10)
    play(bandit, rounds)
    bandit.save(tmp_path / "b.npz")
    others = [tmhw.load(tmp_path / "b.npz"), pickle.loads(pickle.dumps(bandit))]
    expected = play(bandit, 50, seed=1)
    for other in others:
        assert play(other, 50, seed=1) == expected and first_difference(bandit._machine, other._machine) is None


def test_probabilities_are_those_of_choose_and_scoring_disturbs_nothing():
    bandit, x = TsetlinBandit(4, "epsilon", epsilon=0.2), np.ones(3, bool)
    bandit.update(x, 0, 0)
    untouched = copy.deepcopy(bandit)
    chances = bandit.probabilities(x)
    assert first_difference(untouched._machine, bandit._machine) is None
    np.testing.assert_allclose(chances, [0.05, *[0.05 + 0.8 / 3] * 3], atol=1e-4)
    np.testing.assert_allclose(np.bincount([bandit.choose(x) for _ in range(20_000)]) / 20_000, chances, atol=0.012)
    with pytest.raises(InputError, match="no action probabilities"):
        TsetlinBandit(2, "thompson").probabilities(x)


@pytest.mark.parametrize("policy", POLICIES)
def test_with_no_history_every_arm_can_be_chosen(policy):
    bandit = TsetlinBandit(5, policy)
    assert {bandit.choose([0, 1]) for _ in range(100)} == set(range(5))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((np.array([0, 2, 0], np.uint8), 0, 1), "'x1'"),
        (([0, 1], 0, 1), "3 bits; got 2"),
        (([0, 0.5, 1], 0, 1), "'x1'"),
        (([0, 1, 1], 2, 1), "arm"),
        (([0, 1, 1], -1, 1), "arm"),
        (([0, 1, 1], 0, 1.5), "reward"),
        (([0, 1, 1], 0, np.nan), "reward"),
    ],
)
def test_a_bad_call_changes_nothing(policy, arguments, words):
    bandit = TsetlinBandit(2, policy)
    bandit.update([1, 1, 0], 0, True)
    before = copy.deepcopy(bandit)
    for call in [lambda: bandit.update(*arguments), lambda: bandit.choose(arguments[0])][
        : 1 + (words not in ("arm", "reward"))
    ]:
        with pytest.raises(InputError, match=words):
            call()
    assert first_difference(before._machine, bandit._machine) is None and bandit._history.seen.tolist() == [1, 0]
