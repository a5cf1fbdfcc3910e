import gc
import os

import pytest
from hypothesis import HealthCheck, settings

import basketry
from basketry.server.auth.users import Users
from tests.support.kernels import compile_kernels
from tests.support.real_postgres import PASSWORD, running_postgres
from tests.support.serving import serving

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    if session.config.getoption("dist", "no") != "no":  # only in the process that starts the others
        compile_kernels()


def pytest_collection_finish():
    gc.freeze()  # or each collection would go through all that the tests have imported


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


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """`basketry serve` on a file with the sample shop, two mining views and the reader `viewer`."""
    path = tmp_path_factory.mktemp("served") / "shop.duckdb"
    with basketry.connect(sample=True) as shop, basketry.connect(path) as stored:
        stored.register("given", shop.sql("FROM sales").arrow())
        stored.sql("""
            CREATE TABLE sales AS FROM given;
            CREATE TABLE stores (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, tags TEXT[], area DECIMAL(7,2) DEFAULT 1 CHECK (area > 0));
            CREATE TABLE visits (store INTEGER REFERENCES stores (id), "Seen At" TIMESTAMPTZ, baskets INTEGER[]);
            CREATE INDEX visits_by_time ON visits ("Seen At");
            COMMENT ON TABLE stores IS 'Where we sell'; COMMENT ON COLUMN stores.tags IS 'Free words';
            CREATE VIEW pairs AS MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 2% AND size = 2;
            CREATE MATERIALIZED VIEW rules AS MINE RULES OF product PER order_id FROM sales GROUP BY region HAVING support >= 2%""")
    Users(path).add("admin", "writer", PASSWORD)
    Users(path).add("viewer", "reader", PASSWORD)
    with serving(path) as served:
        served.path = path
        yield served


@pytest.fixture
def pg(server):
    with server.connect() as connection:
        yield connection
