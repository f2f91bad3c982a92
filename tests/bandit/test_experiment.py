import csv

import numpy as np
import pytest
from support import mixed_table

import tmhw
from tmhw.bandit import baselines, experiment, tasks
from tmhw.bandit.experiment import Entrant
from tmhw.data.columns import Columns
from tmhw.data.read.dataset import IRIS, ReadOptions


@pytest.mark.parametrize("policy", baselines.BASELINES)
def test_each_baseline_learns_iris(policy):
    regret = experiment.compare(tasks.table(IRIS, ReadOptions()), [Entrant(policy, policy)], 400, range(1))[0].regret[0]
    assert regret[-1] - regret[199] < 40  # guessing gets 133


def test_linucb_scores_are_the_ridge_estimate_plus_its_width():
    rng, model = np.random.RandomState(0), baselines.LinUCB(2, 3, 0, alpha=0.5)
    X, rewards = np.column_stack([rng.randn(20, 3), np.ones(20)]), rng.rand(20)
    for x, reward in zip(X, rewards, strict=True):
        model.update(x[:3], 1, reward)
    inverse = np.linalg.inv(np.eye(4) + X.T @ X)
    assert model.score(X[0, :3], 1) == pytest.approx(
        X[0] @ inverse @ X.T @ rewards + 0.5 * np.sqrt(X[0] @ inverse @ X[0])
    )


def test_baselines_get_scaled_numbers_and_one_hot_categories():
    frame, y = mixed_table()
    features = tasks.of_labels("t", Columns.of(frame), y).features(np.arange(120))
    assert features.shape == (120, 6) and (features[:, 1:5].sum(axis=1) == 1).all()
    assert (features[:, 0].mean(), features[:, 0].std()) == pytest.approx((0, 1))


def test_noisy_xor_has_real_noise():
    task = tasks.noisy_xor(0.4)
    assert np.mean(task.best != task.X.values[0] ^ task.X.values[1]) == pytest.approx(0.4, abs=0.02)


def test_a_ratings_log_in_movielens_form(tmp_path):
    rng = np.random.RandomState(0)
    ratings = rng.randint(1, 6, (60, 30)) * (rng.rand(60, 30) < np.where(np.arange(30) < 10, 0.95, 0.3))
    lines = [f"{user + 1}\t{item + 1}\t{ratings[user, item]}\t88125{user:04}\n" for user, item in np.argwhere(ratings)]
    (tmp_path / "u.data").write_text("".join(rng.permutation(lines)))
    task = tasks.ratings_log(tmp_path / "u.data", ReadOptions())
    assert sorted(map(int, task.arms)) == list(range(1, 11)) and task.X.shape == (60, 10)
    users, arms = np.argsort([str(user + 1) for user in range(60)]), [int(arm) - 1 for arm in task.arms]
    top = ratings[users][:, arms]
    assert (task.best == top.argmax(axis=1)).all()
    np.testing.assert_allclose(task.X.values.T @ task.X.values, top @ top.T, atol=1e-5)
    assert tasks.ratings_log(tmp_path / "u.data", ReadOptions(), "others").X.shape == (60, 10)


def test_a_click_log_in_the_simulated_article_form(cli, tmp_path):
    rng = np.random.RandomState(0)
    rows = [f"{rng.choice(['M', 'F'])},{rng.randint(18, 70)},{'abcd'[i % 4]},{int(i % 3 == 0)}\n" for i in range(120)]
    (tmp_path / "log.csv").write_text("Gender,Age,Recommendation,Reward\n" + "".join(rows))
    report = cli.json("bandit", "log.csv", "--task", "clicks", "--rounds", 200, "--runs", 2)
    assert report["arms"] == list("abcd") and report["results"][0]["regret"] < 30


def test_the_command_writes_the_ablation_its_plot_and_rules_whatever_the_workers(cli, tmp_path):
    command = ("bandit", IRIS, "--policy", "replay,linucb", "--bits", "1,8", "--rounds", 300, "--runs", 3, "--rules")
    report = cli.json(*command, "-o", "out", "--save", "b.npz")
    assert report == cli.json(*command, "--jobs", 2)
    regret = {row["policy"]: row["regret"] for row in report["results"]}
    assert regret["replay, 8 bits"] < regret["linucb"] and regret["replay, 8 bits"] < regret["replay, 1 bits"] - 10
    assert "petal" in report["dnf"]["setosa"] and tmhw.load("b.npz").n_arms == 3
    assert (tmp_path / "out/regret.png").read_bytes().startswith(b"\x89PNG")
    assert float(list(csv.reader((tmp_path / "out/curves.csv").read_text().splitlines()))[-1][-2]) == regret["linucb"]
