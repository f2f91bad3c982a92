"""A value means the same in any container and type."""

import datetime

import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.model_selection import KFold, cross_val_score
from support import mixed_table

import tmhw
from tmhw.bandit import TsetlinBandit
from tmhw.data.columns import Columns
from tmhw.model.trained import trained_model

#: For each kind of column: its values, whether they are codes, and the types of pandas that can hold them with gaps.
KINDS = {
    "decimals": (st.integers(-999, 999).map(lambda n: n / 10), False, ["float64", "float32", "Float64", "Float32"]),
    "counts": (st.integers(-5, 5), False, ["float64", "Int64", "Int8", "int64[pyarrow]"]),
    "truths": (st.booleans(), False, ["boolean", "float32", "bool[pyarrow]"]),
    "words": (st.sampled_from(["oak", "elm", "Ash", "x1"]), False, ["string", "category", "string[pyarrow]"]),
    "flags": (st.booleans(), True, ["boolean", "category", "float64"]),
    "codes": (st.integers(2**62, 2**62 + 3), True, ["Int64", "UInt64", "category"]),
    "sizes": (st.sampled_from([0.1, 0.7, 2.0]), True, ["float64", "float32", "category"]),
}


@st.composite
def tables(draw):
    """Columns of plain Python values with None for a gap, and the same table in many containers."""
    kinds, rows = draw(st.lists(st.sampled_from([*KINDS]), min_size=1, max_size=4)), draw(st.integers(2, 8))
    columns = []
    for kind in kinds:
        values = KINDS[kind][0]
        columns.append(
            [draw(values), *(draw(values | st.none() if draw(st.booleans()) else values) for _ in range(rows - 1))]
        )
    types = [draw(st.sampled_from(KINDS[kind][2])) for kind in kinds]
    typed = pd.DataFrame({i: pd.Series(column, dtype=object).astype(types[i]) for i, column in enumerate(columns)})
    loose = pd.DataFrame({i: pd.Series(column, dtype=object) for i, column in enumerate(columns)})
    lists = [
        [[gap if v is None else v for v in row] for row in zip(*columns, strict=True)] for gap in (None, np.nan, pd.NA)
    ]
    containers = [typed, loose, loose.infer_objects(), *lists, tuple(map(tuple, lists[1])), np.array(lists[1], object)]
    containers.append([*map(list, zip(*(typed[i].array for i in typed), strict=True))])  # of NumPy's own scalars
    if "codes" in kinds:  # pandas would make floats of those with a gap, which loses them
        del containers[2]
    return containers, [i for i, kind in enumerate(kinds) if KINDS[kind][1]]


@settings(max_examples=150)
@given(tables(), st.sampled_from(["quantile", "distinct"]), st.data())
def test_any_container_fits_and_transforms_as_any_other(table, strategy, data):
    containers, codes = table
    booleanizer = tmhw.Booleanizer(3, strategy=strategy, categorical=codes)
    expected = booleanizer.fit_transform(containers[0])
    booleanizer.fit(data.draw(st.sampled_from(containers)))
    for X in containers:
        np.testing.assert_array_equal(booleanizer.transform(X), expected)


def test_large_codes_stay_apart_and_a_gap_in_a_list_is_no_category():
    rows = [["oak", 2**62, 1.5], ["elm", 2**62 + 1, 2.5], [np.nan, 2**62, 2.5]]
    assert tmhw.Booleanizer(categorical=[1]).fit(rows).get_feature_names_out().tolist() == [
        "x0 == 'elm'", "x0 == 'oak'", "x0 is missing", f"x1 == '{2**62}'", f"x1 == '{2**62 + 1}'", "x2 > 1.5",
    ]  # fmt: skip


def test_masked_and_structured_arrays():
    plain = np.array([[1.0, 5], [2, np.nan], [3, 7]])
    masked = np.ma.masked_equal([[1, 5], [2, -9], [3, 7]], -9)
    for X in (masked, masked.astype(float), np.rec.fromarrays(plain.T, names="a,b")):
        np.testing.assert_array_equal(tmhw.Booleanizer().fit_transform(X), tmhw.Booleanizer().fit_transform(plain))


def test_dates_are_refused_in_a_list_too():
    with pytest.raises(tmhw.InputError, match="'x0' holds dates"):
        tmhw.Booleanizer().fit([[datetime.date(2020, 1, day)] for day in (1, 2)])


@pytest.mark.parametrize("strategy", ["quantile", "distinct"])
@pytest.mark.parametrize("trained_on", [np.float32, np.float64])
def test_float32_gives_the_bits_of_the_decimals_in_python_and_in_an_input_stage(strategy, trained_on):
    from tmhw.data.raw import RawInput

    X, y = load_iris(return_X_y=True)
    booleanizer = tmhw.Booleanizer(strategy=strategy)
    expected = booleanizer.fit_transform(X)
    model = trained_model(tmhw.TsetlinClassifier(epochs=0, booleanizer=booleanizer).fit(X.astype(trained_on), y))
    raw = RawInput.parse(model.encoding, "s16", 10)
    for rows in (X, X.astype(np.float32), X.astype(trained_on).tolist()):
        np.testing.assert_array_equal(model.bits(rows), expected)
        np.testing.assert_array_equal(raw.bits_of(raw.codes(Columns.of(rows))), expected)


@pytest.mark.usefixtures("short_search")
def test_scikit_learn_may_be_set_to_give_data_frames():
    X, y = mixed_table()

    def answers():
        bandit = TsetlinBandit(3, booleanizer=tmhw.Booleanizer().fit(X))
        models = tmhw.TsetlinClassifier(10, epochs=2), tmhw.TsetlinClassifierCV()
        return [*(model.fit(X, y).predict(X).tolist() for model in models), bandit.choose_many(X)]

    with sklearn.config_context(transform_output="pandas"):
        as_frames = answers()
        assert isinstance(tmhw.Booleanizer().fit_transform(X), pd.DataFrame)
    assert as_frames == answers()


@pytest.mark.parametrize(("value", "words"), [("pink", "'pink', a category unseen"), (None, "a missing value")])
def test_a_fold_that_alone_has_a_gap_or_a_category_is_scored_with_a_warning(value, words):
    X, y = mixed_table()
    X["colour"] = [value, *X.colour.fillna("red")[1:]]
    with pytest.warns(UserWarning, match=words):
        assert cross_val_score(tmhw.TsetlinClassifier(), X, y, cv=KFold(3), error_score="raise").min() > 0.6
    with pytest.raises(tmhw.InputError, match=words):
        tmhw.TsetlinClassifier(booleanizer=tmhw.Booleanizer(unseen="error")).fit(X[1:], y[1:]).predict(X)
