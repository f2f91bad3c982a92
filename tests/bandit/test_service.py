"""The calls that a service needs: names, availability, arms that come and go, raw rows, batches and reward ranges."""

import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import mixed_table, seeds

import tmhw
from tmhw import InputError
from tmhw.bandit import TsetlinBandit
from tmhw.model.machine import first_difference

NAMES = ["news", "sport", "=weather"]
SMALL = {"n_clauses": 20, "T": 20, "history": 16}


def play(bandit, rounds=40, seed=0):
    arms = []
    for x in np.random.RandomState(seed).randint(2, size=(rounds, 4)):
        arms.append(bandit.choose(x))
        bandit.update(x, arms[-1], float(arms[-1] == bandit.arms[x[0]]))
    return arms


def test_names_change_no_bits_and_are_kept_in_the_file(tmp_path):
    named, numbered = (TsetlinBandit(arms, "adaptive", **SMALL) for arms in (NAMES, 3))
    assert play(named) == [NAMES[arm] for arm in play(numbered)]
    named.save(tmp_path / "b.npz")
    loaded = tmhw.load(tmp_path / "b.npz")
    assert loaded.arms == NAMES and play(loaded, seed=1) == play(named, seed=1)
    assert {rule.label for rule in tmhw.extract_rules(named)} <= set(NAMES)
    with pytest.raises(InputError, match="no arm 'News'; the arms are 'news'"):
        named.update([0, 0, 0, 0], "News", 1)


@pytest.mark.parametrize("arms", [["a", "a"], ["a", 1], ["a"], "ab", ["a", ""], [0.5, 1.5], [True, False]])
def test_bad_names_are_refused(arms):
    with pytest.raises(InputError, match="arm"):
        TsetlinBandit(arms)


def test_only_available_arms_are_chosen_with_the_probabilities_that_are_given():
    bandit, x = TsetlinBandit([*NAMES, "arts"], "adaptive", epsilon=0.3, **SMALL), [1, 0, 0, 0]
    play(bandit, 200)
    offered = ["arts", "news", "sport"]
    np.testing.assert_allclose(bandit.probabilities(x, offered), [0.1, 0.8, 0, 0.1], atol=1e-4)
    arms, chances = bandit.choose_many([x] * 4000, offered, return_probability=True)
    for arm, chance in {"news": 0.1, "sport": 0.8, "arts": 0.1}.items():
        assert arms.count(arm) / 4000 == pytest.approx(chance, abs=0.025)
        np.testing.assert_allclose(chances[np.array(arms) == arm], chance, atol=1e-4)
    assert bandit.choose(x, available=["=weather"], return_probability=True) == ("=weather", 1)
    for available in ([], "news", ["cats"]):
        with pytest.raises(InputError, match="arm"):
            bandit.choose(x, available)


@pytest.mark.parametrize("arms", [NAMES, 3])
def test_arms_come_and_go_and_the_others_keep_their_names_and_what_they_know(arms, tmp_path):
    bandit, x = TsetlinBandit(arms, "adaptive", **SMALL), [1, 0, 1, 0]
    play(bandit, 100)
    (first, *rest), votes = bandit.arms, bandit.votes(x)
    bandit.retire_arm(first)
    new = bandit.add_arm("arts") if arms == NAMES else bandit.add_arm()
    assert bandit.arms == [*rest, "arts" if arms == NAMES else 3] and bandit.votes(x).tolist() == [*votes[1:], 0]
    bandit.save(tmp_path / "b.npz")
    loaded = tmhw.load(tmp_path / "b.npz")
    loaded.update(x, first, 1)  # a late reward
    assert loaded.choose(x, [first, new]) == bandit.choose(x, [new])
    played = play(bandit, seed=1)
    assert play(loaded, seed=1) == played and new in played and first not in played
    bandit.retire_arm(new)
    with pytest.raises(InputError, match="number of arms"):
        bandit.retire_arm(rest[0])
    assert bandit.arms == rest


def test_a_raw_row_means_the_same_in_every_form():
    frame = mixed_table()[0]
    bandit = TsetlinBandit(3, booleanizer=tmhw.Booleanizer(4).fit(frame), **SMALL)
    bandit.update_many(frame, np.arange(120) % 3, np.arange(120) % 2)
    for i, bits in enumerate(bandit.booleanizer.transform(frame[:10])):
        row = frame.iloc[i]
        forms = [
            row,
            row[::-1],
            row.to_dict() | {"more": 1},
            row.tolist(),
            tuple(row),
            row.to_numpy(),
            frame[i : i + 1],
        ]
        assert all((bandit.votes(form) == bandit.votes(bits)).all() for form in forms)
    with pytest.raises(InputError, match=f"no value for the column {frame.columns[0]!r}"):
        bandit.choose(frame.iloc[0, 1:].to_dict())


@settings(max_examples=10)
@given(seeds, st.sampled_from(["adaptive", "replay", "thompson"]))
def test_a_batch_in_a_range_of_rewards_equals_single_calls_from_0_to_1(seed, policy):
    rng = np.random.RandomState(seed)
    single, batch = (TsetlinBandit(NAMES, policy, reward_range=limits, **SMALL) for limits in [(0, 1), (-2, 6)])
    for X, rewards in zip(rng.randint(2, size=(3, 9, 5)), rng.randint(-2, 7, (3, 9)), strict=True):
        arms = batch.choose_many(X)
        assert arms == [single.choose(x) for x in X]
        with pytest.raises(InputError, match="from -2 to 6"):
            batch.update_many(X, arms, [*rewards[:-1], 7])
        batch.update_many(X, arms, rewards)
        for x, arm, reward in zip(X, arms, rewards, strict=True):
            single.update(x, arm, (reward + 2) / 8)
    assert first_difference(single._machine, batch._machine) is None


def test_setting_a_parameter_has_an_effect_or_is_refused():
    bandit = TsetlinBandit(2, "epsilon", n_features=1)
    bandit.update([1], 0, 1)
    bandit.epsilon = 0
    assert bandit.probabilities([1]).tolist() == [1, 0] and set(bandit.choose_many([[1]] * 200)) == {0}
    with pytest.raises(AttributeError, match="fixed"):
        bandit.T = 3


def test_a_number_that_is_the_usual_default_is_kept_by_the_adaptive_policy():
    shapes = [TsetlinBandit(2, "adaptive", **given)._settings for given in ({}, {"n_clauses": 200, "s": 2.0})]
    assert [(shape.n_clauses, shape.s) for shape in shapes] == [(300, 5), (200, 2)]


def test_a_shallow_copy_learns_by_itself():
    bandit = TsetlinBandit(3, "adaptive", **SMALL)
    play(bandit)
    assert play(copy.copy(bandit), seed=1) == play(bandit, seed=1)
