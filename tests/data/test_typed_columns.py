"""Columns that are read straight as numbers mean what their text would."""

import dataclasses
import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmhw.answers.classes import Classes
from tmhw.answers.levels import Levels
from tmhw.data.read import dataset, delimited, files, sheets
from tmhw.data.read.options import ReadOptions
from tmhw.data.values import shortest_decimals
from tmhw.errors import InputError

ODD_CELLS = ["", " 1.5 ", "NA", "nan", "inf", "1e3", "-999.0", "1,5", "1.500", "x", '"2.5"', "0x10", "1_0", "+.5"]
OPTIONS = [
    {},
    {"missing": ["-999"]},
    {"categorical": ["a"]},
    {"ignore": ["b"]},
    {"group": ["a"]},
    {"drop_unlabelled": True},
]


def outcome(path, options, answers):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            data = dataset.for_training(path, ReadOptions(**options), answers)
        except InputError as error:
            return str(error)
    return repr(
        [
            [one.tolist() for one in (*data.X.values, data.y)],
            dataclasses.asdict(data.origin),
            [str(one.message) for one in caught],
        ]
    )


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 69), st.integers(0, 3), st.sampled_from(ODD_CELLS)), max_size=2),
    st.sampled_from(",;\t"), st.sampled_from(OPTIONS),
    st.sampled_from([Classes, Levels]), st.sampled_from([None, 0, 1]),
)  # fmt: skip
def test_a_large_file_reads_as_a_small_one(tmp_path_factory, changes, separator, options, answers, inserted):
    rng, header = np.random.RandomState(0), ["a", "b", "c", "y"]
    rows = [[f"{rng.randint(9) / 2:.2f}", f"{rng.randn():.6f}", str(rng.randint(9)), f"{i % 3}.5"] for i in range(70)]
    for row, column, cell in changes:
        rows[row][column] = cell
    rows[60:60] = [] if inserted is None else [[header, [""] * 4][inserted]]
    (path := tmp_path_factory.getbasetemp() / "typed.csv").write_text(
        "".join(separator.join(row) + "\n" for row in [header, *rows])
    )
    as_text = outcome(path, options, answers)
    with mock.patch.object(delimited, "_LARGE_BYTES", 1000):
        typed = outcome(path, options, answers)
        assert changes or inserted is not None or files.table_in(path, ReadOptions()).numbers(1) is not None
    assert typed == as_text or ("decimal" in typed and "decimal" in as_text and not typed.startswith("["))


def test_numbers_in_parquet_do_not_become_text(tmp_path, monkeypatch):
    frame = pd.DataFrame({"a": [0.1, None, 2.5], "b": np.array([5.1, 2, 3], "f4"), "c": [1, 2, 2], "y": [1.5, 2, 9]})
    frame.to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(sheets, "_tidied", lambda column: pytest.fail("a column became text"))
    data = dataset.for_training(path, ReadOptions(), Levels)
    np.testing.assert_array_equal(np.column_stack([*data.X.values, data.y]), frame.assign(b=[5.1, 2, 3]).to_numpy())


@given(st.floats(2.0**-30, 2.0**60, width=32))
def test_a_float32_means_what_it_is_printed_as(value):
    assert shortest_decimals(np.array([value, -value, 0], np.float32)).tolist() == [
        float(str(np.float32(x))) for x in (value, -value, 0)
    ]
