"""Real clients list what a served database holds, mine it, and cancel."""

import asyncio
import signal
import subprocess
from contextlib import closing

import pandas
import pytest
import sqlalchemy

from tests.support.real_clients import jdbc, module, odbc, psql, psql_command
from tests.support.serving import SLOW, value, wait_until

PAIRS = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 2% AND size = 2"

WITH_PARAMETERS = {
    "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= coalesce($1, 0.1) AND list_has_any(itemset, $2) ORDER BY ALL": [
        0.02,
        ["tea", "jam"],
    ],
    "MINE RULES CONSEQUENTS UP TO $1 OF product PER order_id FROM sales HAVING support >= (SELECT $2) AND $3 IN antecedent ORDER BY ALL": [
        2,
        0.03,
        "bread",
    ],
    "MINE ITEMSETS OF product PER order_id FROM sales GROUP BY region QUALIFY row_number() OVER (PARTITION BY region ORDER BY frequency DESC) <= $1 ORDER BY ALL": [
        2
    ],
}


def squeezed(text):
    return [" ".join(line.replace("|", " ").split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        (r"\l", ["shop admin UTF8 C C libc"]),
        (r"\dt", ["main sales table admin", "main stores table admin"]),
        (r"\dv", ["main pairs view admin", "main rules view admin"]),
        (r"\d pairs", ["itemset text[]", "support double precision"]),
        (r"\d+ rules", ["region text extended", "MINE RULES OF product PER order_id FROM sales GROUP BY region HAVING support >= 2%"]),
        (r"\d stores", ["area numeric(7,2) 1", "name text not null", '"stores_id_pkey" PRIMARY KEY, btree (id)', '"stores_area_check" CHECK ((area > 0))', 'TABLE "visits" CONSTRAINT "visits_store_id_fkey" FOREIGN KEY (store) REFERENCES stores(id)']),
        (r"\d main.visits", ["Seen At timestamp with time zone", '"visits_by_time" btree ("Seen At")']),
        (r"\dt+", ["main stores table admin permanent heap Where we sell"]),
        (r"\di", ["main visits_by_time index admin visits"]),
        (r"\dt public.*", ["main sales table admin"]),
        (r"\dn", ["main admin"]),
        (r"\du", ["admin {}"]),
        (r"\df", ["(0 rows)"]),
        (r"\dT", ["(0 rows)"]),
        (r"\d visits_by_time", ['btree, for table "main.visits"']),
        (r"\dp", ["main sales table"]),
    ],
)  # fmt: skip
def test_psql_describes(server, command, lines):
    shown = squeezed(psql(server.url, command).stdout)
    assert [line for line in lines if line not in shown] == [], "\n".join(shown)


def test_psql_copies(server, tmp_path):
    (tmp_path / "in.csv").write_text('id,items\n1,"{a,""b c""}"\n2,{a}\n3,\n')
    script = "CREATE TEMP TABLE t (id INT, items TEXT[]);\n\\copy t FROM in.csv CSV HEADER\nCOPY t FROM STDIN;\n4\t{a}\n\\.\n"
    script += (
        "\\copy (MINE ITEMSETS OF items FROM t HAVING frequency >= 1 ORDER BY ALL) TO out.csv CSV\n"
    )
    assert psql(server.url, stdin=script, cwd=tmp_path).stdout.split("\n")[1:4] == [
        "COPY 3",
        "COPY 1",
        "COPY 3",
    ]
    assert (
        tmp_path / "out.csv"
    ).read_text() == '{a},1,3,0.75\n"{a,""b c""}",2,1,0.25\n"{""b c""}",1,1,0.25\n'


def test_psql_cancels_at_ctrl_c(server, pg):
    with subprocess.Popen(
        psql_command(server.url, "-c", SLOW),
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as client:
        wait_until(
            lambda: value(
                pg,
                "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'psql' AND state = 'active'",
            )
        )
        client.send_signal(signal.SIGINT)
        assert "The statement was cancelled." in client.stderr.read()


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_sqlalchemy_and_pandas(server, shop, driver):
    module(driver)
    engine = sqlalchemy.create_engine(
        server.url.replace("postgresql", f"postgresql+{driver}"), poolclass=sqlalchemy.NullPool
    )
    inspector = sqlalchemy.inspect(engine)
    assert (inspector.default_schema_name, inspector.get_schema_names()) == (
        "main",
        ["information_schema", "main"],
    )
    assert (sorted(inspector.get_table_names()), sorted(inspector.get_view_names())) == (
        ["sales", "stores", "visits"],
        ["pairs", "rules"],
    )
    assert [(column["name"], repr(column["type"]), column["nullable"], column["comment"]) for column in inspector.get_columns("stores")] == [
        ("id", "INTEGER()", False, None), ("name", "TEXT()", False, None), ("tags", "ARRAY(TEXT())", True, "Free words"), ("area", "NUMERIC(precision=7, scale=2)", True, None),
    ]  # fmt: skip
    assert [column["name"] for column in inspector.get_columns("pairs")] == [
        "itemset",
        "size",
        "frequency",
        "support",
    ]
    assert inspector.get_pk_constraint("stores")["constrained_columns"] == ["id"]
    assert [
        (key["constrained_columns"], key["referred_table"], key["referred_columns"])
        for key in inspector.get_foreign_keys("visits")
    ] == [(["store"], "stores", ["id"])]
    assert [index["column_names"] for index in inspector.get_indexes("visits")] == [["Seen At"]]
    assert [key["column_names"] for key in inspector.get_unique_constraints("stores")] == [["name"]]
    assert [check["sqltext"] for check in inspector.get_check_constraints("stores")] == ["area > 0"]
    assert (
        inspector.get_table_comment("stores")["text"],
        inspector.get_view_definition("pairs"),
    ) == ("Where we sell", PAIRS)
    assert (
        inspector.has_table("pairs"),
        inspector.has_table("nope"),
        inspector.get_enums(),
        inspector.get_sequence_names(),
    ) == (True, False, [], [])

    expected = sorted(shop.sql(PAIRS).fetchall())
    for source in (
        "pairs",
        sqlalchemy.text(PAIRS),
        sqlalchemy.text(f"SELECT * FROM mine($${PAIRS}$$) AS found"),
    ):
        assert (
            sorted(pandas.read_sql(source, engine).itertuples(index=False, name=None)) == expected
        )
    frame = pandas.DataFrame(
        {"n": range(1500), "x": 0.1, "seen": pandas.Timestamp("2026-01-02"), "word": "it's"}
    )
    with engine.connect() as connection:
        frame.to_sql("frame", connection, index=False)
        assert pandas.read_sql("SELECT * FROM frame ORDER BY n", connection).to_dict(
            "list"
        ) == frame.to_dict("list")
        connection.exec_driver_sql("DROP TABLE frame")
        connection.commit()


def test_asyncpg(server, shop):
    async def use():
        async with (
            module("asyncpg").create_pool(server.url, min_size=1, max_size=1) as pool,
            pool.acquire() as connection,
        ):
            mine = await connection.prepare(
                "MINE ITEMSETS OF product PER order_id FROM sales WHERE ordered_at >= $1 AND region = ANY($2) HAVING support >= $3 AND size = $4 ORDER BY ALL LIMIT $5"
            )
            assert [kind.name for kind in mine.get_parameters()] == [
                "timestamp",
                "text[]",
                "float8",
                "int8",
                "int8",
            ]
            given = [
                pandas.Timestamp("2020-01-01").to_pydatetime(),
                [region for (region,) in shop.sql("SELECT DISTINCT region FROM sales").fetchall()],
                0.02,
                2,
                5,
            ]
            assert [tuple(row) for row in await mine.fetch(*given)] == shop.sql(
                f"{PAIRS} ORDER BY ALL LIMIT 5"
            ).fetchall()
            await connection.execute("CREATE TEMP TABLE t (id INT, items TEXT[])")
            await connection.executemany("INSERT INTO t VALUES ($1, $2)", [(1, ["a"]), (2, [])])
            assert (
                await connection.copy_records_to_table("t", records=[(3, ["b", None])]) == "COPY 1"
            )
            assert await connection.fetchval(
                "UPDATE t SET id = id + $1 WHERE id = 3 RETURNING items", 1
            ) == ["b", None]
            async with connection.transaction():
                assert [
                    row["id"]
                    async for row in connection.cursor("SELECT id FROM t ORDER BY id", prefetch=2)
                ] == [1, 2, 4]
            with pytest.raises(TimeoutError):
                await connection.fetch(SLOW, timeout=0.2)
            assert await connection.fetchval("SELECT $1 + 1", 2) == 3
            for query, values in WITH_PARAMETERS.items():
                assert (
                    [tuple(row) for row in await connection.fetch(query, *values)]
                    == shop.sql(query, values).fetchall()
                    != []
                )

    asyncio.run(use())


def test_jdbc(server, shop):
    lines = jdbc(server.url, "tools")
    expected = [
        "schema main", "table stores TABLE Where we sell", "table pairs VIEW null", "table rules VIEW null", "column pairs itemset _text 2003", "column rules antecedent _text 2003",
        "column visits baskets _int4 2003", "column sales price numeric 2", "escaped order_id", "key id", "foreign store stores id", 'index visits_by_time Seen At', "type int8",
        "keywords true", "described _text", "batch [1, 1, 1]", "limited 1", "timeout 57014",
    ]  # fmt: skip
    assert [line for line in expected if line not in lines] == []
    assert sorted(int(line.split()[-1]) for line in lines if line.startswith("mined")) == sorted(
        row[2] for row in shop.sql(PAIRS).fetchall()
    )


def test_odbc(server, shop):
    with closing(odbc(server.url, UseDeclareFetch=1, Fetch=4)) as connection:
        cursor = connection.cursor()
        assert {(row.table_name, row.table_type) for row in cursor.tables()} >= {
            ("sales", "TABLE"),
            ("pairs", "VIEW"),
            ("rules", "VIEW"),
        }
        assert [(row.column_name, row.type_name) for row in cursor.columns("pairs")] == [
            ("itemset", "_text"),
            ("size", "int8"),
            ("frequency", "int8"),
            ("support", "float8"),
        ]
        assert [row.column_name for row in cursor.primaryKeys("stores")] == ["id"]
        assert [row.column_name for row in cursor.statistics("visits") if row.index_name] == [
            "Seen At"
        ]
        assert [
            (row.fkcolumn_name, row.pktable_name)
            for row in cursor.foreignKeys(foreignTable="visits")
        ] == [("store", "stores")]
        with pytest.raises(module("pyodbc").Error, match="nope"):
            cursor.execute("SELECT nope")
        found = cursor.execute(
            f"SELECT frequency FROM mine($${PAIRS}$$) WHERE frequency > ? ORDER BY 1", 0
        ).fetchall()
        assert [row.frequency for row in found] == sorted(
            row[2] for row in shop.sql(PAIRS).fetchall()
        )
