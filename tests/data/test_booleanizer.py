import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmhw import Booleanizer, InputError


def column(values):
    return np.array(values, float)[:, None]


def test_quantiles_make_equal_bins_and_ties_waste_no_threshold():
    assert Booleanizer(3).fit(column(range(100))).thresholds_[0].tolist() == [24, 49, 74]
    assert Booleanizer(3).fit(column([0] * 91 + list(range(1, 10)))).thresholds_[0].tolist() == [0, 3, 6]


def test_the_papers_thresholds_skip_the_smallest_value_and_include_their_own():
    booleanizer = Booleanizer(2, strategy="distinct").fit(column([1, 1, 1, 2, 3, 4, 5]))
    assert booleanizer.get_feature_names_out().tolist() == ["x0 >= 2", "x0 >= 4"]
    assert booleanizer.transform(column([1.9, 2, 4])).tolist() == [[0, 0], [1, 0], [1, 1]]


def test_explicit_thresholds_categories_and_gaps():
    frame = pd.DataFrame({"size": [1.0, 2.0, None], "colour": ["red", None, "blue"], "code": [7, 8, 7]})
    booleanizer = Booleanizer(thresholds={"size": [1]}, categorical=["code"]).fit(frame)
    assert booleanizer.get_feature_names_out().tolist() == [
        "size > 1",
        "size is missing",
        "colour == 'blue'",
        "colour == 'red'",
        "colour is missing",
        "code == '7'",
        "code == '8'",
    ]
    assert booleanizer.transform(frame).tolist() == [
        [0, 0, 0, 1, 0, 1, 0],
        [1, 0, 0, 0, 1, 0, 1],
        [0, 1, 1, 0, 0, 1, 0],
    ]


@pytest.mark.parametrize("row", [{"a": "z", "b": 1.0}, {"a": "x", "b": np.nan}])
def test_what_training_never_saw_is_an_error_unless_ignored(row):
    frame = pd.DataFrame({"a": ["x", "y"], "b": [1.0, 2.0]})
    with pytest.raises(InputError, match="--unseen ignore"):
        Booleanizer(unseen="error").fit(frame).transform(pd.DataFrame([row]))
    assert Booleanizer(unseen="ignore").fit(frame).transform(pd.DataFrame([row])).sum() == 2 * (row["a"] == "x")


@given(
    st.lists(st.floats(-1e9, 1e9) | st.integers(0, 5), min_size=3, max_size=60),
    st.integers(1, 9),
    st.sampled_from(["quantile", "distinct"]),
)
def test_bits_are_a_thermometer_and_each_one_splits_the_data(values, n_bits, strategy):
    X = column(sorted([*values, 7.5]))
    bits = Booleanizer(n_bits, strategy=strategy).fit_transform(X).astype(int)
    assert bits.shape[1] <= n_bits and (np.diff(bits, axis=0) >= 0).all() and (np.diff(bits, axis=1) <= 0).all()
    assert len(np.unique(X)) == 1 or (not bits[0].any() and bits[-1].all())
