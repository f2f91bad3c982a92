import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmhw import InputError
from tmhw.data.read.dataset import IRIS
from tmhw.markov import Chain, advise, literal, scenario, single_literal, solve, stationary

chances = st.floats(0.02, 0.98)


@given(chances, chances, chances, st.floats(1, 30), st.sampled_from([2, 4, 6, 50]), st.booleans())
def test_the_closed_form_equals_the_chain(p_y, p_true, p_false, s, depth, boost):
    exact = stationary(literal.cases(p_y, p_true, p_false), depth, s, boost=boost)
    np.testing.assert_allclose(single_literal(p_y, p_true, p_false, s, depth, boost=boost), exact, atol=1e-12)


def test_steps_from_a_blank_machine_lead_to_the_stationary_distribution():
    chain = Chain(**scenario("vote-margin"))
    np.testing.assert_allclose(chain.matrix.sum(axis=1), 1)
    assert chain.after(0)[1, 1, 1, 1] == 1
    np.testing.assert_allclose(chain.after(20_000), chain.stationary(), atol=1e-9)


def test_65_536_states():
    chain = Chain(**scenario("vote-margin") | {"depth": 16})
    pi = chain.stationary()
    assert np.abs(pi.ravel() @ chain.matrix - pi.ravel()).sum() < 1e-12
    np.testing.assert_allclose(pi, pi.transpose(2, 3, 0, 1), atol=1e-10)


def test_the_iterative_solver_weighs_unequal_modes_as_elimination_does(monkeypatch):
    case = scenario("best-literal") | {"depth": 60}
    direct = stationary(**case)
    monkeypatch.setattr(solve, "_DIRECT_WORK", 0)
    np.testing.assert_allclose(stationary(**case), direct, atol=1e-9)


def test_several_closed_classes_need_a_start():
    """Only Reject happens. Whichever literal is memorized first silences the rule on half of the observations."""
    chain = Chain({((0, 1), 0): 0.25, ((0, 0), 0): 0.75}, depth=2)
    assert len(chain.closed_classes()) == 2
    with pytest.raises(InputError, match="2 closed classes"):
        chain.stationary()
    np.testing.assert_allclose(chain.stationary(start=(0, 0)), [[0, 0], [0.25, 0.75]])


@pytest.mark.parametrize(
    ("observations", "more", "words"),
    [
        ({((1,), 1): 0.5}, {}, "add up to 1"),
        ({((1,), 1): 0.5, ((1, 0), 0): 0.5}, {}, "same number"),
        ([1], {}, "must map"),
        ({((1,), 1): 1}, {"depth": 3}, "even"),
        ({((1,) * 30, 1): 1}, {"rules": 64}, "limit"),
    ],
)
def test_refusals(observations, more, words):
    with pytest.raises(InputError, match=words):
        stationary(observations, **more)


def test_advice_is_the_fewest_bits_and_the_s_at_which_the_literal_flips():
    def memorized(s, bits):
        return single_literal(0.9, 0.1, 0.9, s, 1 << bits)[1 << bits - 1 :].sum()

    advice = advise(0.9, 0.1, 0.9, 15.0, 0.999)
    assert advice.include and memorized(15, advice.state_bits) >= 0.999 > memorized(15, advice.state_bits - 1)
    assert memorized(advice.flip_s * 0.99, 12) < 0.5 < memorized(advice.flip_s * 1.01, 12)
    assert not advise(0.9, 0.1, 0.9, 1.0).include
    assert advise(0.9, 0.1, 0.9, advice.flip_s * 1.1).state_bits is None


def test_the_command(cli, tmp_path):
    assert len(cli.json("markov", "list")["rows"]) == 10 and len(cli.json("markov", "game")["rows"]) == 32
    assert cli.json("markov", "formula", "--depth", 2)["rows"][0]["weight"] == "P_Y*P_nL_Y"
    for name in ("infrequent", "combining", "vote-margin"):
        assert (
            cli.json("markov", "solve", "--scenario", name, "--plot", "p.png")["distribution"]
            == stationary(**scenario(name)).tolist()
        )
        assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "bits.csv").write_text("a,y\n" + "1,1\n" * 9 + "0,1\n" * 81 + "1,0\n" + "0,0\n" * 9)
    assert cli.json("markov", "solve", "--data", "bits.csv", "--depth", 4, "--s", 15)["memorized"] == pytest.approx(
        [0.872], abs=5e-4
    )
    assert "alone in its rule" in cli("markov", "advise", "--data", IRIS)
