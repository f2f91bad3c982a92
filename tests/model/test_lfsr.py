import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from support import config_of

from tmhw.model import lfsr


def test_each_polynomial_is_primitive_and_no_two_are_equal():
    """2^31 - 1 is prime, so an irreducible polynomial of degree 31 is primitive."""
    x = sympy.Symbol("x")
    assert sympy.isprime(2**31 - 1) and len(set(lfsr.polynomials())) == 18
    for polynomial in lfsr.polynomials():
        assert sympy.Poly(x**31 + sum(x**tap for tap in polynomial.taps) + 1, x, modulus=2).is_irreducible


def test_the_table_of_polynomials_is_what_the_search_finds():
    assert lfsr.polynomials() == lfsr.search(31)


@pytest.mark.parametrize("taps", [(1, 2, 3), (2, 3, 4), (1, 3, 4), (1, 3, 5), (3, 4, 5)])
def test_primitive_means_the_whole_period(taps):
    polynomial, state, seen = lfsr.Polynomial(8, taps), 1, set()
    while state not in seen:
        seen.add(state)
        state = polynomial.leap(state, 1)[1]
    assert polynomial.is_primitive() == (len(seen) == 255)


@given(st.integers(1, 2**31 - 1), st.sampled_from(lfsr.polynomials()))
def test_bits_follow_the_recurrence(state, polynomial):
    bits, (p, q, r) = polynomial.bits(state, 200)[0], polynomial.taps
    n = np.arange(200 - 31)
    assert (bits[n + 31] == bits[n] ^ bits[n + p] ^ bits[n + q] ^ bits[n + r]).all()


@given(st.integers(0, 2**32 - 1))
def test_no_seed_locks_a_stream_or_starts_two_alike(seed):
    states = lfsr.seed_states(seed, 200)
    assert 0 not in states and len(set(states)) == 200


@given(st.floats(1, 1000))
def test_the_effective_s_is_within_one_percent(s):
    assert abs(s / config_of(1, 2, 2, 1, s).effective_s - 1) <= 0.01
