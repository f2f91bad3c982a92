import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import seeds

import tmhw
from tmhw import InputError
from tmhw.bandit import TsetlinBandit
from tmhw.engine import spec
from tmhw.model import lfsr
from tmhw.model.machine import first_difference

POLICIES = ["replay", "epsilon", "thompson"]


class PlainBandit:
    """The policies as docs/bandits.md states them, on the specification."""

    def __init__(self, bandit):
        self.settings, self.machine = bandit._settings, bandit._machine.copy()
        self.history = [[] for _ in range(bandit.n_arms)]

    def draws(self):
        return spec.uniform(lfsr.shared_polynomial(), self.machine.shared_stream, 0, 2, 1 << 16)

    def learn(self, arm, newest):
        pick, coin = self.draws()
        x, reward = self.history[arm][0 if newest else pick * len(self.history[arm]) >> 16]
        spec.train_bank(self.machine, arm, x, coin >> 1 < round(reward * 32768))

    def choose(self, x):
        thompson, machine = self.settings.policy == "thompson", self.machine
        if thompson and self.settings.refit == "fresh":
            machine.forget()
        for arm, entries in enumerate(self.history):
            for _ in entries if thompson else ():
                self.learn(arm, newest=False)
        fires = spec.clause_outputs(spec.includes(machine.states(), 256), spec.literals(x), learning=True)
        votes = (fires * machine.weights).sum(axis=1)
        votes = votes.clip(-self.settings.T, self.settings.T) if thompson else votes
        pick, coin = self.draws()
        arms = np.flatnonzero((coin < round(self.settings.epsilon * 65536)) | (votes == votes.max()))
        return arms[pick * len(arms) >> 16]

    def update(self, x, arm, reward):
        self.history[arm] = [(x, reward), *self.history[arm]][: self.settings.history]
        for step in range(0 if self.settings.policy == "thompson" else 1 + self.settings.replays):
            self.learn(arm, newest=step == 0)


@settings(max_examples=12)
@given(
    seed=seeds,
    policy=st.sampled_from(POLICIES),
    refit=st.sampled_from(["warm", "fresh"]),
    arms=st.sampled_from([3, 11]),
)
def test_each_policy_equals_its_plain_statement(vector_path, seed, policy, refit, arms):
    rng, replays = np.random.RandomState(seed), 2 * (policy == "replay")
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
    plain = PlainBandit(bandit)
    for x in (rng.rand(25, features) < 0.9).astype(np.uint8):
        arm, reward = bandit.choose(x), rng.choice([0, 1, 0.3])
        assert arm == plain.choose(x)
        for learner in (bandit, plain):
            learner.update(x, arm, reward)
    assert first_difference(plain.machine, bandit._machine) is None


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
