"""The libraries with which data teams read and write PostgreSQL."""

from datetime import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy as sa
from adbc_driver_postgresql import dbapi as adbc
from sqlalchemy import orm

from tests.support.serving import serving_here, value

PAIRS = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 3% ORDER BY ALL"


@pytest.fixture(scope="module")
def served():
    with serving_here() as served:
        yield served


def engine_of(served, driver):
    url = served.url.replace("postgresql", f"postgresql+{driver}")
    return sa.create_engine(url, poolclass=sa.NullPool)


def test_adbc_and_polars(served, shop):
    expected = shop.sql(PAIRS).arrow()
    with (
        adbc.connect(served.url.replace("/shop", "/memory")) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(PAIRS)
        assert cursor.fetch_arrow_table().to_pylist() == expected.to_pylist()
        cursor.execute("SELECT $1 / 2, count(*) FROM sales WHERE product = $2", (7, "none"))
        assert cursor.fetchall() == [(3, 0)]
        assert "sales" in str(connection.adbc_get_objects().read_all().to_pylist())
        assert connection.adbc_get_table_schema("sales").field("product").type == pa.string()
    frame = pl.DataFrame({"n": [1, None], "x": [0.1, 2.0], "items": [["a", "b c"], []], "at": [datetime(2026, 1, 1), None]})  # fmt: skip
    for mode in ("fail", "replace", "append"):
        frame.write_database("frame", served.url, engine="adbc", if_table_exists=mode)
    read = pl.read_database_uri("SELECT * FROM frame", served.url, engine="adbc")
    assert read.equals(pl.concat([frame, frame]))


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_the_orm(served, driver):
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        code: orm.Mapped[str] = orm.mapped_column(sa.String(5), unique=True)
        placed: orm.Mapped[datetime] = orm.mapped_column(server_default=sa.func.now())
        lines: orm.Mapped[list[Line]] = orm.relationship(cascade="all, delete-orphan")

    class Line(Base):
        __tablename__ = "lines"
        id: orm.Mapped[int] = orm.mapped_column(sa.BigInteger, sa.Identity(start=10), primary_key=True)  # fmt: skip
        order_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("orders.id"))
        product: orm.Mapped[str] = orm.mapped_column(index=True)
        rate: orm.Mapped[Decimal]
        weight: orm.Mapped[float]
        state: orm.Mapped[str] = orm.mapped_column(sa.Enum("new", "paid", name="state"), default="new")  # fmt: skip
        notes: orm.Mapped[dict | None] = orm.mapped_column(sa.JSON)

    engine = engine_of(served, driver)
    for _ in range(2):  # keys start again with a new table
        Base.metadata.create_all(engine)
        Base.metadata.create_all(engine)
        with orm.Session(engine) as session:
            lines = [Line(product=name, rate=Decimal("0.00049"), weight=1234567.89, notes={"a": [1]}) for name in ("tea", "jam")]  # fmt: skip
            session.add_all([Order(code="a", lines=lines), Order(code="b")])
            session.commit()
            first, second = session.scalars(sa.select(Order).order_by(Order.id))
            assert (first.id, second.id, [line.id for line in first.lines]) == (1, 2, [10, 11])
            assert (lines[0].rate, lines[0].weight, lines[0].notes) == (Decimal("0.00049"), 1234567.89, {"a": [1]})  # fmt: skip
            lines[0].rate, lines[0].state, first.placed = Decimal(2), "paid", datetime(2026, 1, 1)
            first.lines.pop()
            session.delete(second)
            session.commit()
            assert session.execute(sa.select(sa.func.sum(Line.rate), sa.func.count() // 2)).all() == [(2, 0)]  # fmt: skip
            first.lines.clear()
            session.commit()  # DuckDB's foreign keys see a deletion only once it is committed
            session.delete(first)
            session.commit()
            session.add(Order(code="too long"))
            with pytest.raises(sa.exc.DataError, match="too long"):
                session.commit()
        reflected = sa.Table("orders", sa.MetaData(), autoload_with=engine)
        assert (reflected.c.code.type.length, reflected.c.id.autoincrement) == (5, True)
        Base.metadata.drop_all(engine)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_pandas_writes_a_frame(served, driver):
    numbers = range(3000)
    frame = pd.DataFrame({"n": numbers, "x": [n / 7 for n in numbers], "t": [f"it's {n}" if n % 9 else None for n in numbers], "at": pd.date_range("2026-01-01", periods=3000, freq="7min", unit="us")})  # fmt: skip
    engine = engine_of(served, driver)
    frame.to_sql("written", engine, if_exists="replace", index=False)
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM written ORDER BY n", engine), frame)


def test_pipelined_rows_fail_together_and_may_refer_to_each_other(served):
    with served.connect() as connection, connection.cursor() as cursor:
        cursor.execute("CREATE TEMP TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree (id)); CREATE TEMP TABLE flat (id int PRIMARY KEY, items text[])")  # fmt: skip
        cursor.executemany("INSERT INTO tree VALUES (%s, %s)", [(n, n - 1 or None) for n in range(1, 50)])  # fmt: skip
        with pytest.raises(psycopg.errors.UniqueViolation):
            cursor.executemany("INSERT INTO flat VALUES (%s, %s)", [(n % 40, ["a"]) for n in range(50)])  # fmt: skip
        cursor.executemany("INSERT INTO flat VALUES (%s / 1, %s)", [(n, ["a,b", str(n)]) for n in range(50)])  # fmt: skip
        assert cursor.rowcount == 50
        assert value(connection, "SELECT count(*) FROM tree") == 49
        assert cursor.execute("FROM flat").fetchall() == [(n, ["a,b", str(n)]) for n in range(50)]
