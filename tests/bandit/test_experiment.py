import csv
from types import SimpleNamespace

import numpy as np
import pytest
from support import mixed_table

import tmhw
from tmhw.bandit import baselines, experiment, tasks
from tmhw.bandit.experiment import Entrant
from tmhw.data.columns import Columns
from tmhw.data.read.dataset import IRIS
from tmhw.data.read.options import ReadOptions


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
    task = tasks.ratings_log(tmp_path / "u.data", ReadOptions(), "arms")
    assert sorted(map(int, task.arms)) == list(range(1, 11)) and task.X.shape == (60, 10)
    users, arms = np.argsort([str(user + 1) for user in range(60)]), [int(arm) - 1 for arm in task.arms]
    top = ratings[users][:, arms]
    assert (task.tied == (top == top.max(axis=1, keepdims=True))).all() and (task.tied.sum(axis=1) > 1).any()
    last_favourite = SimpleNamespace(choose=lambda row: 9 - top[row, ::-1].argmax(), update=lambda *_: None)
    assert experiment.play(last_favourite, task, range(60), np.arange(60), 0)[-1] == 0
    assert not np.signbit(task.X.values[task.X.values == 0]).any()
    np.testing.assert_allclose(task.X.values.T @ task.X.values, top @ top.T, atol=1e-5)
    fair = tasks.ratings_log(tmp_path / "u.data", ReadOptions()).X
    assert fair.shape == (60, 10) and not np.allclose(fair.values.T @ fair.values, top @ top.T, atol=1)


def test_a_click_log_in_the_simulated_article_form(cli, tmp_path):
    rng = np.random.RandomState(0)
    visits = zip(rng.choice(["M", "F"], 4000), rng.randint(18, 70, 4000), rng.choice(list("abcd"), 4000), strict=True)
    rows = [
        f"{g},{age},{item},{int(rng.rand() < (0.9 if item == 'ab'[int(g == 'M')] else 0.2))}\n"
        for g, age, item in visits
    ]
    (tmp_path / "log.csv").write_text("Gender,Age,Recommendation,Reward\n" + "".join(rows))
    flags = "--task", "clicks", "--policy", "adaptive", "--rounds", 5000, "--runs", 2, "--rules"
    report = cli.json("bandit", "log.csv", *flags, "-o", "out", "--save", "b.npz")
    assert report["arms"] == list("abcd") and tmhw.load("b.npz").choose({"Gender": "M", "Age": 30}) == 1
    assert 900 < report["results"][0]["rounds"] < 1100  # a quarter of the rows match, and none is met twice
    assert 0.75 < report["results"][0]["reward"] < 0.92  # guessing earns 0.375, and nothing earns more than 0.9


def test_clicks_and_drift_are_tasks_and_one_run_has_no_standard_error(cli):
    flags = "--pays", "0.9,0.1", "--drift", 600, "--rounds", 1600, "--runs", 1, "--discount", 0.99
    rows = cli.json("bandit", "--task", "linear-clicks", "--policy", "adaptive,discounted,linucb", *flags)["results"]
    assert all(row["error"] is row["late_error"] is row["drift_error"] is None for row in rows)
    assert rows[0]["late_best_share"] > 0.9 and rows[1]["regret_after_drift"] < rows[2]["regret_after_drift"]
    assert "lower one" in cli("bandit", "--task", "xor-clicks", "--pays", "0.1,0.2", status=2)


def test_the_command_writes_the_ablation_its_plot_and_rules_whatever_the_workers(cli, tmp_path):
    command = ("bandit", IRIS, "--policy", "replay,linucb", "--bits", "1,8", "--rounds", 300, "--runs", 3, "--rules")
    report = cli.json(*command, "-o", "out", "--save", "b.npz")
    assert report == cli.json(*command, "--jobs", 2)
    regret = {row["policy"]: row["regret"] for row in report["results"]}
    assert regret["replay, 8 bits"] < regret["linucb"] and regret["replay, 8 bits"] < regret["replay, 1 bits"] - 10
    assert "petal" in report["dnf"]["setosa"] and tmhw.load("b.npz").n_arms == 3
    assert (tmp_path / "out/regret.png").read_bytes().startswith(b"\x89PNG")
    assert float(list(csv.reader((tmp_path / "out/curves.csv").read_text().splitlines()))[-1][-2]) == regret["linucb"]
