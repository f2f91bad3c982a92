import pytest
from hypothesis import HealthCheck, settings

from tmhw.engine import native

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(params=native.vector_paths())
def vector_path(request, monkeypatch):
    monkeypatch.setattr(native, "vector_path", request.param)
