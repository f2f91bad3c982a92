import functools

import numpy as np
import pytest
from faults import plant

from tmhw.flow.audit import verilog
from tmhw.hw.datapath.sampler import Sampler
from tmhw.markov import audit, generators, scenarios

ICARUS = functools.partial(verilog, simulator="icarus")


@pytest.mark.long
def test_the_engine_passes(cli):
    rows = cli.json("markov", "audit", "--subject", "engine")["rows"]
    assert len(rows) == len(scenarios.NAMES) + 3 and all(row["passed"] for row in rows)


@pytest.mark.long
def test_the_verilog_passes(cli):
    assert cli.json("markov", "audit", "--subject", "verilog")["passed"]


@pytest.mark.parametrize("name", ["combining", "vote-margin"])
def test_the_verilog_dwells_exactly_where_the_engine_does(name):
    np.testing.assert_array_equal(*(audit.dwell(name, subject, 320)[1] for subject in (audit.engine, ICARUS)))


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        (lambda rare: rare, set()),
        (lambda rare: rare | rare.rotate_left(7) & rare.rotate_left(13), {"sampler: rate"}),
        (lambda rare: rare[0].replicate(len(rare)), {"sampler: pairs"}),
    ],
    ids=["sound", "biased", "lanes share a draw"],
)
@pytest.mark.long
def test_a_faulty_sampler_in_the_verilog_fails(monkeypatch, change, failing):
    plant(monkeypatch, Sampler, "events.rare", change)
    scores = audit.sampler_scores(audit.rare_events(ICARUS, 4.0, 500), 0.25)
    found = {f"sampler: {name}" for name, score in scores.items() if score > audit.MAX_Z}
    assert found >= failing and bool(found) == bool(failing)


def test_a_biased_sampler_fails_the_dwell_check_too():
    exact, measured = audit.dwell("slow-forgetting", audit.engine, 200_000, draw_bits=3)  # 1/8 for 1/15
    assert audit.distance(exact, measured) > 5 * audit.MAX_DISTANCE


def test_a_trinomial_passes_for_pairs_and_fails_for_triples():
    """Each step's bits obey x^31 + x^3 + 1 among themselves."""
    bits = np.random.RandomState(0).randint(2, size=(2000, 32))
    bits[:, 31] = bits[:, 0] ^ bits[:, 3]
    scores = audit.sampler_scores(bits, 0.5)
    assert scores["pairs"] < audit.MAX_Z < scores["triples"]


@pytest.mark.long
def test_the_table_of_generators():
    rows = {(row["lfsr_degree"], row["draw_bits"]): row for row in generators.table(100_000, range(2))}
    assert abs(rows[31, 8]["accuracy"] - rows["ideal", "ideal"]["accuracy"]) < 0.02
    assert rows[6, 8]["distance"] > 1.5 * rows[31, 8]["distance"]
