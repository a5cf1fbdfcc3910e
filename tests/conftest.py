import os

import pytest
from hypothesis import HealthCheck, settings

import basketry

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def con():
    with basketry.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def shared():
    """For property tests, which would spend their time connecting."""
    with basketry.connect() as connection:
        yield connection


@pytest.fixture
def shop():
    with basketry.connect(sample=True) as connection:
        yield connection
