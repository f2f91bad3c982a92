import functools
import shutil

import pytest
from support import make_bundle, small_iris

import tmhw


@pytest.fixture(scope="session")
def iris_bundles(tmp_path_factory):
    """Gives the bundle of a small Iris model for a kind of core. Each is written once, so no test may edit it."""
    model = small_iris(n_clauses=6, state_bits=4, booleanizer=tmhw.Booleanizer(3))
    return functools.cache(lambda kind: make_bundle(model, tmp_path_factory.mktemp(kind), core=kind))


@pytest.fixture
def iris_verilog(iris_bundles, tmp_path):
    """Copies one of those bundles to the test's own folder `bundle`, and gives the path of its Verilog."""
    return lambda kind: shutil.copytree(iris_bundles(kind), tmp_path / "bundle") / "tm_core.v"
