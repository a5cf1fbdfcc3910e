"""Each client must make the same of a value from Basketry as of one from a real PostgreSQL."""

import asyncio
import io
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.real_clients import jdbc, module, odbc, psql

LITERALS = {
    "bool": ["true", "false"],
    "int2": ["-32768"],
    "int4": ["0", "2147483647"],
    "int8": ["-9223372036854775808"],
    "float4": ["0.1", "1e6", "123456.7", "1.5e-7", "NaN"],
    "float8": ["0.1", "1", "-0", "0.00005", "12345678901.5", "1e15", "1e300", "-Infinity"],
    "numeric(9,2)": ["0", "-12.3", "10000", "0.05"],
    "numeric(38,20)": ["0", "0.00000000000000000001", "-123456789012345678.12345678901234567891"],
    "numeric(38,0)": ["99999999999999999999999999999999999999", "100000000"],
    "text": ["", "NULL", "it''s \"é\" \\ {a,b} 😀", " tab\there "],
    "bytea": ["", "\\x00ff5c27"],
    "date": ["2026-02-28", "0001-01-01", "9999-12-31"],
    "time": ["00:00:00", "23:59:59.5", "10:20:30.000001"],
    "timetz": ["10:20:30+05:30", "01:00:00.25-08"],
    "timestamp": ["2026-02-28 10:00:00", "1969-12-31 23:59:59.12"],
    "timestamptz": ["2026-07-01 10:00:00+02", "2026-01-01 00:00:00.5+00"],
    "interval": [
        "0 days",
        "1 year 2 mons 3 days 04:05:06.5",
        "-1 days +02:00:00",
        "-00:00:01",
        "100:00:00",
    ],
    "uuid": ["a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "json": ['{"a": [1, null, "x"]}'],
}
# Python's types cannot hold these.
FAR = {
    "date": ["infinity", "0044-03-15 BC", "12345-01-01"],
    "timestamp": ["-infinity", "0044-03-15 10:00:00 BC"],
    "timestamptz": ["infinity"],
    "time": ["24:00:00"],
}


def selects(literals):
    for kind, texts in literals.items():
        values = [f"'{text}'::{kind}" for text in texts]
        for value in [
            *values,
            f"NULL::{kind}",
            f"ARRAY[{', '.join(values)}, NULL]",
            f"'{{}}'::{kind}[]",
            f"NULL::{kind}[]",
        ]:
            yield f"SELECT {value} AS v"
        yield f"SELECT v FROM (VALUES (0, NULL), {', '.join(f'({at}, {value})' for at, value in enumerate(values, 1))}) AS t(n, v) ORDER BY n DESC"


SELECTS = list(selects(LITERALS))
PARAMETERS = [
    *(True, 7, -(2**40), 0.1, 1e-300, Decimal("-1.23456789"), Decimal("1E+5"), "it's \\ é", "{a}", "\\x41", b"\0\\'\xff", None),
    *(date(2026, 1, 2), time(1, 2, 3, 4), time(1, tzinfo=timezone(timedelta(hours=2))), datetime(2026, 1, 2, 3, 4, 5, 6)),
    *(datetime(2026, 1, 2, tzinfo=UTC), timedelta(-1, 5, 6), UUID(int=5), [1, None], ["a b", 'c"\\', "", "NULL", "'[x]'"], [date(2026, 1, 2)], [b"\0\\"], [0.5]),
]  # fmt: skip
TYPES = "bool int4 int8 float8 float8 numeric numeric text text text bytea text date time timetz timestamp timestamptz interval uuid int4[] text[] date[] bytea[] float8[]".split()


@pytest.fixture
def both(server, postgres):
    return server.url, postgres


def assert_same(answers, labels):
    ours, theirs = answers
    assert len(ours) == len(theirs) >= len(labels)
    assert [
        (label, a, b)
        for label, a, b in zip([*labels, *ours], ours, theirs, strict=False)
        if repr(a) != repr(b)
    ] == []


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata", "America/New_York"])
@pytest.mark.parametrize("binary", [0, 1])
def test_the_bytes_are_the_same(both, binary, zone):
    queries = [*SELECTS, *selects(FAR)]

    def answers(url):
        with psycopg.connect(url, autocommit=True, options=f"-c TimeZone={zone}") as connection:
            results = [
                connection.pgconn.exec_params(query.encode(), [], result_format=binary)
                for query in queries
            ]
            return [
                result.error_message
                or (result.ftype(0), [result.get_value(row, 0) for row in range(result.ntuples)])
                for result in results
            ]

    assert_same(map(answers, both), queries)


@pytest.fixture(scope="module")
def pair(server, postgres):
    with server.connect() as ours, psycopg.connect(postgres, autocommit=True) as theirs:
        yield ours, theirs


@given(st.one_of(
    st.tuples(st.just("float8"), st.lists(st.floats(-1e15, 1e15), min_size=1)),
    st.tuples(st.just("numeric(30,7)"), st.lists(st.decimals(-(10**20), 10**20, places=7), min_size=1)),
    st.tuples(st.just("text"), st.lists(st.none() | st.text(st.characters(exclude_characters="\0", codec="utf-8") | st.sampled_from("\"\\{},' []")), min_size=1)),
    st.tuples(st.just("timestamp"), st.lists(st.datetimes(), min_size=1)),
    st.tuples(st.just("interval"), st.lists(st.timedeltas(timedelta(-9999), timedelta(9999)), min_size=1)),
), st.booleans())  # fmt: skip
def test_random_values_come_back_the_same(pair, case, binary):
    kind, values = case
    for select in (f"%t::{kind}[]", f"unnest(%t::{kind}[])"):
        ours, theirs = (
            connection.execute(f"SELECT {select}", [values], binary=binary).pgresult
            for connection in pair
        )
        assert [ours.get_value(row, 0) for row in range(ours.ntuples)] == [
            theirs.get_value(row, 0) for row in range(theirs.ntuples)
        ]


def test_psql(both):
    script = "".join(
        f"{query};\n"
        for query in [
            *SELECTS,
            "SELECT 1, count(*), max(2)::text, 'a'::text, upper('b') || 'c', (SELECT 3 AS n)",
        ]
    )
    assert_same((psql(url, stdin=script).stdout.split("\n\n") for url in both), SELECTS)


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_psycopg(both, mark):
    def answers(url):
        with psycopg.connect(url, autocommit=True) as connection:
            echoes = [
                connection.execute(f"SELECT {mark}::{kind}", [each]).fetchall()
                for each, kind in zip(PARAMETERS, TYPES, strict=True)
            ]
            return [
                connection.execute(query, binary=mark == "%b").fetchall() for query in SELECTS
            ] + echoes

    assert_same(map(answers, both), SELECTS + PARAMETERS)


def test_psycopg2(both):
    def answers(url):
        # It writes values into the SQL, where DuckDB takes a number with an exponent for a DOUBLE.
        with closing(module("psycopg2").connect(url)) as connection, connection.cursor() as cursor:
            cases = [(query, None) for query in SELECTS] + [
                ("SELECT %s", [each])
                for each in PARAMETERS
                if not isinstance(each, UUID) and "e" not in str(each).lower()[1:2]
            ]
            return [cursor.execute(*case) or plain(cursor.fetchall()) for case in cases]

    def plain(value):
        return (
            [*map(plain, value)]
            if isinstance(value, list | tuple)
            else bytes(value)
            if isinstance(value, memoryview)
            else value
        )

    assert_same(map(answers, both), SELECTS)


def test_asyncpg(both):
    async def answers(url):
        connection = await module("asyncpg").connect(url)
        rows = [[tuple(row) for row in await connection.fetch(query)] for query in SELECTS]
        rows += [
            await connection.fetchval(f"SELECT $1::{kind}", each)
            for each, kind in zip(PARAMETERS, TYPES, strict=True)
        ]
        await connection.close()
        return rows

    assert_same((asyncio.run(answers(url)) for url in both), SELECTS + PARAMETERS)


def test_jdbc(both):
    assert_same(
        (jdbc(url, "values", "\n".join(SELECTS)) for url in both),
        [query for query in SELECTS for _ in "tb"],
    )


def test_odbc(both):
    def answers(url):
        with closing(odbc(url)) as connection:
            plain = [
                each
                for each in PARAMETERS
                if isinstance(each, bool | float | str | bytes | date)
                and not getattr(each, "tzinfo", None)
            ]
            rows = [
                connection.execute(query).fetchall() for query in SELECTS if "interval" not in query
            ]
            return rows + [
                connection.execute(f"SELECT ?::{TYPES[PARAMETERS.index(each)]}", each).fetchall()
                for each in plain
            ]

    assert_same(map(answers, both), [query for query in SELECTS if "interval" not in query])


@pytest.mark.parametrize(
    "options",
    [
        "",
        "(FORMAT csv, HEADER)",
        "WITH CSV DELIMITER AS ';' NULL 'none' QUOTE ''''",
        "(FORMAT binary)",
    ],
)
def test_copy_writes_and_reads_the_same(both, options):
    kinds = [*LITERALS, *(f"{kind}[]" for kind in LITERALS)]
    scalars = [
        [f"'{texts[at % len(texts)]}'::{kind}" for kind, texts in LITERALS.items()]
        for at in range(8)
    ]
    rows = [[*row, *(f"ARRAY[{value}, NULL]" for value in row)] for row in scalars] + [
        ["NULL"] * len(kinds)
    ]

    def copied(url, data=None):
        with psycopg.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(
                f"CREATE TEMP TABLE every_type ({', '.join(f'c{at} {kind}' for at, kind in enumerate(kinds))})"
            )
            if data:
                with cursor.copy(f"COPY every_type FROM STDIN {options}") as copy:
                    copy.write(data)
                assert cursor.rowcount == len(rows)
            for row in () if data else rows:
                cursor.execute(f"INSERT INTO every_type VALUES ({', '.join(row)})")
            out = io.BytesIO()
            with cursor.copy(f"COPY every_type TO STDOUT {options}") as copy:
                out.writelines(copy)
            return out.getvalue()

    ours, theirs = both
    expected = copied(theirs)
    assert copied(ours) == expected
    assert copied(ours, expected) == expected


def test_duckdb_s_own_types(pg):
    expected = {
        "200::UTINYINT": 200,
        "4000000000::UINTEGER": 4_000_000_000,
        "170141183460469231731687303715884105727::HUGEINT": 2**127 - 1,
        "340282366920938463463374607431768211455::UHUGEINT": 2**128 - 1,
        f"'{10**50}'::BIGNUM": 10**50,
        "['b', NULL]::ENUM('a', 'b')[]": ["b", None],
        "{'a': 1, 'b': ['x']}": {"a": 1, "b": ["x"]},
        "[{'a': 1}]": [{"a": 1}],
        "MAP {'k': 2}": {"k": 2},
        "[[1], [2, 3]]": [[1], [2, 3]],
        "[1, 2]::INTEGER[2]": [1, 2],
        "[NULL]": [None],
        "NULL": None,
        "'2026-01-02 03:04:05'::TIMESTAMP_S": datetime(2026, 1, 2, 3, 4, 5),
        "'101'::BIT": "101",
    }
    for binary in (False, True):
        assert {
            sql: pg.execute(f"SELECT {sql}", binary=binary).fetchone()[0] for sql in expected
        } == expected
