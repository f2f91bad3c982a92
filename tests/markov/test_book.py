"""The figures of Granmo, "An Introduction to Tsetlin Machines", chapter 2."""

import numpy as np
import pytest
import sympy
from scipy import sparse

from tmhw.markov import literal_game, scenario, single_literal, stationary
from tmhw.markov.solve import solve

# Tables 2.5 to 2.8, in hundredths.
TABLES = {
    "informative": """
         0  0  0  1  2  6 11 16
         0  0  0  0  1  2  5 14
         0  0  0  0  1  1  3 10
         0  0  0  1  1  1  2  5
         0  0  0  0  1  1  1  3
         0  0  0  0  0  1  1  1
         0  0  0  0  0  0  1  1
         0  0  0  0  0  0  0  1""",
    "alternatives": """
         0  0  0  1  2  4  6  7
         0  0  0  0  1  2  3  6
         0  0  0  0  1  1  2  4
         1  0  0  1  1  1  1  2
         2  1  1  1  1  0  1  1
         4  2  1  1  0  1  0  1
         6  3  2  1  1  0  1  0
         7  6  4  2  1  1  0  1""",
    "best-literal": """
         0  0  0  1  2  5  9 12
         0  0  0  0  1  2  5 11
         0  0  0  0  1  1  2  8
         0  0  0  1  1  1  2  4
         1  1  1  1  2  1  1  2
         1  1  1  1  0  1  1  1
         1  1  1  1  1  0  1  1
         1  1  1  1  1  0  0  1""",
    "combining": """
         0  0  0  0  0  0  0  0
         0  0  0  0  0  0  0  0
         0  0  0  0  0  0  0  1
         0  0  0  0  0  0  1  1
         0  0  0  0  1  1  2  2
         0  0  0  0  1  2  4  4
         0  0  0  1  2  4  8 11
         0  0  1  1  2  4 11 36""",
}


def test_the_weather():
    assert solve(sparse.csr_matrix([[0.8, 0.2], [0.7, 0.3]]), np.arange(2)[None])[0] == pytest.approx(7 / 9)


@pytest.mark.parametrize(
    ("name", "memorized", "within"),
    [
        ("infrequent", 0.043, 5e-4),
        ("slow-forgetting", 0.872, 5e-4),
        ("discriminative", 0.9999996, 5e-8),
        ("deep-memory", 1, 1e-12),
    ],
)
def test_the_single_literal_scenarios(name, memorized, within):
    pi = stationary(**scenario(name))
    assert pi[len(pi) // 2 :].sum() == pytest.approx(memorized, abs=within)


@pytest.mark.parametrize("name", TABLES)
def test_every_cell_of_tables_2_5_to_2_8(name):
    expected = np.array(TABLES[name].split(), int).reshape(8, 8)
    np.testing.assert_array_equal(np.round(100 * stationary(**scenario(name))), expected)


def test_table_2_10_has_both_rules_on_r3():
    pi = stationary(**scenario("no-margin"))
    assert pi.max() == pi[3, 3, 3, 3] == pytest.approx(0.306, abs=5e-4)
    assert [round(pi[state], 2) for state in [(2, 3, 3, 3), (3, 3, 3, 2), (2, 2, 3, 3), (1, 3, 3, 3)]] == [
        0.05,
        0.05,
        0.02,
        0.01,
    ]


def test_table_2_11_has_one_rule_for_each_literal():
    pi = stationary(**scenario("vote-margin"))
    assert [pi.max(), pi[3, 0, 0, 3], pi[0, 3, 3, 0]] == pytest.approx([0.154] * 3, abs=5e-4)
    assert [round(pi[state], 2) for state in [(2, 0, 0, 3), (3, 1, 0, 3), (3, 0, 1, 3), (3, 0, 0, 2)]] == [0.04] * 4
    assert pi[2:, 2:].sum() == pytest.approx(0.04, abs=0.005)


def test_table_2_1():
    y, true, rules_out, s = sympy.symbols("y t r s")
    discriminates = true * y + rules_out * (1 - y)
    book = [
        (1 - true) ** 3 * y**2,
        (1 - true) ** 2 * s * discriminates * y,
        (1 - true) * s**2 * discriminates**2,
        true * s**3 * discriminates**2,
    ]
    ours = single_literal(y, true, rules_out, s)
    assert all(sympy.cancel(p - weight / sum(book)) == 0 for p, weight in zip(ours, book, strict=True))


def test_table_2_4():
    """Each quadrant in the book's order; u is memorize and d is forget."""
    book = {
        (0, 0): "uu ud du dd -- -u u- uu",
        (0, 1): "uu dd du dd -- -- u- --",
        (1, 0): "uu ud dd dd -- -u -- --",
        (1, 1): "uu dd dd dd -- -- -- --",
    }
    for quadrant, outcomes in book.items():
        ours = [
            "".join("-ud"[pull] for pull in pulls) for key, (_, pulls) in literal_game().items() if key[0] == quadrant
        ]
        assert ours == outcomes.split()
