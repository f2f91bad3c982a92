"""Rules, pictures and shrinking for coalesced and convolutional models."""

import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from matplotlib.image import imread
from support import classifier_of, frozen_model, iris, random_samples, seeds, windowed_config, worn_machine

import tmhw
from tmhw.engine import spec
from tmhw.logic import pictures, rules
from tmhw.logic.places import WindowedSamples
from tmhw.logic.shrinking import shrink
from tmhw.model.trained import trained_model
from tmhw.model.window import Window


def bars(count, seed):
    """Noisy images of 7 by 9 with a horizontal, an upright or a slanting bar somewhere."""
    rng = np.random.RandomState(seed)
    X, y = (rng.random_sample((count, 7, 9)) < 0.03).astype(np.uint8), rng.randint(3, size=count)
    for image, label in zip(X, y, strict=True):
        image[rng.randint(5) + np.arange(3) * (label > 0), rng.randint(7) + np.arange(3) * (label != 1)] = 1
    return X, y


def corner_model():
    """One clause: the first tap is set and the last is clear, below the first row and in the first two columns."""
    window = Window(5, 6, 1, 2, 2, dilation=2)
    include = np.zeros((1, 1, 2, window.clause_bits), bool)
    include[0, 0, 0, [0, 5]] = include[0, 0, 1, [3, 4, 8]] = True
    return frozen_model(include.reshape(1, 1, -1), [[3], [-2], [0]], window)


def test_a_rule_names_its_places_and_taps():
    expected = "+3 if, at some place, row > 0 and col <= 1 and pixel[row,col] and not pixel[row+2,col+2]"
    assert str(rules.extract_rules(corner_model())[0]) == expected
    image = np.zeros((1, 5, 6), np.uint8)
    image[0, [0, 1, 2, 1], [0, 0, 1, 2]] = 1
    assert rules.explain(corner_model(), image).rules[0].places == ((1, 0), (2, 1))


@settings(max_examples=30, deadline=None)
@given(seeds)
def test_the_rules_that_hold_add_up_to_the_specification_s_sums(seed):
    config = windowed_config(seed, coalesced=seed % 2 == 0)
    model, (X, _) = classifier_of(worn_machine(config, seed)), random_samples(config, 9, seed)
    sums = spec.class_sums(trained_model(model).voter, X)
    assert sum(rule.vote for rule in rules.explain(model, X[:1]).rules) == sums[0].sum()
    assert sum(rule.weight * round(9 * rule.support) for rule in rules.extract_rules(model, X)) == sums.sum()
    if rules.extract_rules(model):
        same = shrink(model, X, model.predict(X), fine_tune=False).model
        np.testing.assert_array_equal(same.class_sums(X), sums)


def test_a_cut_keeps_the_literals_that_matter():
    """Only the diagonal's three pixels are ever rare together; the other literals nearly always hold."""
    window, (X, _) = Window(7, 9, 1, 3, 3, positions=False), bars(400, 0)
    term = (0, 4, 8, *(9 + bit for bit in (1, 2, 3, 5, 6, 7)))
    assert WindowedSamples(X.reshape(400, -1), window).cut(term, 3) == (0, 4, 8)


@pytest.mark.parametrize("coalesced", [True, False])
def test_a_convolutional_model_shrinks(coalesced):
    model = tmhw.TsetlinClassifier(40, 40, 3.0, coalesced=coalesced, window=(3, 3), epochs=8).fit(*bars(600, 0))
    result = shrink(model, *bars(600, 0), keep=12, max_literals=4, weight_bits=3, validation=bars(300, 1))
    voter = trained_model(result.model).voter
    assert voter.window == trained_model(model).voter.window and voter.n_pools == (1 if coalesced else 3)
    assert result.after.clauses <= 12 < result.before.clauses and result.after.largest_weight <= 7
    assert voter.include_bits().sum(axis=2).max() <= 4 and result.after.accuracy > result.before.accuracy - 0.05


def test_a_coalesced_model_keeps_its_one_pool(tmp_path):
    model = tmhw.TsetlinClassifier(41, 30, 3.0, coalesced=True).fit(*iris())
    shrink(model, *iris(), keep=5).model.save(tmp_path / "small.npz")
    small = tmhw.load(tmp_path / "small.npz")
    assert trained_model(small).voter.include.shape[:2] == (1, 5) and small.score(*iris()) > 0.93


def test_a_template_shows_each_literal_at_its_tap():
    model = corner_model()
    image = imread(io.BytesIO(pictures.picture(trained_model(model), rules.extract_rules(model))))
    red, blue = (
        np.argwhere(np.abs(image[..., :3] - colour).max(axis=2) < 0.01)
        for colour in [(0.80, 0.15, 0.12), (0.13, 0.40, 0.75)]
    )
    assert len(red) == pytest.approx(len(blue), rel=0.1) and len(red) > 1000
    assert (red.max(axis=0) <= blue.min(axis=0)).all()


@pytest.mark.parametrize(("shape", "window"), [((7, 3, 3), (3, 2)), ((21, 3), (3,))], ids=["colour", "signal"])
def test_the_command_draws_and_explains(shape, window, cli):
    X, y = bars(200, 0)
    X = X.reshape(-1, *shape) * np.random.RandomState(0).randint(1, 9, (200, *shape))
    np.savez("data.npz", X=X, y=y)
    tmhw.TsetlinClassifier(6, 10, 3.0, coalesced=True, window=window, epochs=3).fit(X, y).save("m.npz")
    row = np.abs(tmhw.load("m.npz").class_sums(X)).sum(axis=1).argmax()  # On some rows no clause fires.
    report = cli.json("rules", "m.npz", "--data", "data.npz", "--explain", row, "--plot", "why.png")
    assert report["rules"] and all(len(rule["places"][0]) == len(window) for rule in report["rules"])
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert cli.json("rules", "m.npz", "--dnf")["dnf"].keys() == {"0", "1", "2"}


def test_a_table_has_no_picture():
    model = tmhw.TsetlinClassifier(4, 4, epochs=1).fit(*iris())
    with pytest.raises(ValueError, match="takes a table"):
        pictures.picture(trained_model(model), rules.extract_rules(model))
