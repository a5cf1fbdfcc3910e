import os

import pytest
from hypothesis import HealthCheck, settings

import basketry
from tests.real_postgres import running_postgres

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


@pytest.fixture(scope="session")
def postgres():
    """The URL of a real PostgreSQL on loopback, which lasts for the test run."""
    with running_postgres() as url:
        yield url
