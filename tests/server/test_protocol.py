"""Messages, transactions, cursors and errors."""

import struct
from contextlib import suppress

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg import errors
from psycopg.pq import TransactionStatus

import basketry
from basketry.server.protocol import frontend
from basketry.server.values.decoding import from_binary
from basketry.server.values.spelling import for_duckdb
from basketry.server.values.types import BY_OID
from tests.support.serving import SLOW, Raw, packed, value

SYNC, NO_VALUES = packed(b"S"), bytes(6)


def parse(sql, name=""):
    return packed(b"P", name, sql, bytes(2))


def bind(portal="", statement=""):
    return packed(b"B", portal, statement, NO_VALUES)


def execute(portal="", most=0):
    return packed(b"E", portal, struct.pack(">i", most))


@pytest.fixture
def raw(server):
    with Raw(server) as client:
        yield client


def test_portals_take_turns(raw):
    assert raw.exchange(packed(b"Q", "BEGIN")) == "C Z"
    assert (
        raw.exchange(
            parse("FROM range(40000)", "s"),
            bind("a", "s"),
            bind("b", "s"),
            execute("a", 2),
            execute("b", 1),
            SYNC,
        )
        == "1 2 2 D D s D s Z"
    )
    assert raw.exchange(packed(b"Q", "SELECT 1")) == "T D C Z"
    raw.send(execute("a"), SYNC)
    assert [int(body[6:]) for kind, body in raw.until_ready() if kind == b"D"] == list(
        range(2, 40000)
    )
    assert raw.exchange(packed(b"Q", "COMMIT")) == "C Z"
    assert raw.exchange(execute("b"), SYNC) == "34000 Z"


def test_an_error_skips_to_sync_and_undoes_the_rest(raw):
    assert (
        raw.exchange(
            parse("CREATE TEMP TABLE t (n INT)"),
            bind(),
            execute(),
            parse("SELECT nope"),
            bind(),
            execute(),
            parse("SELECT 1"),
            SYNC,
        )
        == "1 2 C 1 2 42703 Z"
    )
    assert raw.exchange(packed(b"Q", "FROM t")) == "42P01 Z"
    assert (
        raw.exchange(packed(b"Q", "CREATE TEMP TABLE t (n INT); SELECT nope; SELECT 1"))
        == "C 42703 Z"
    )
    assert raw.exchange(packed(b"Q", "FROM t")) == "42P01 Z"
    assert raw.exchange(parse("SELECT 1; SELECT 2"), SYNC) == "42601 Z"
    assert raw.exchange(parse("SELECT $1"), bind(), SYNC) == "1 08P01 Z"
    assert raw.exchange(parse(""), bind(), packed(b"D", b"P", ""), execute(), SYNC) == "1 2 n I Z"
    assert raw.exchange(packed(b"Q", " -- nothing")) == "I Z"


@pytest.mark.parametrize(
    "sql",
    [
        "MINE ITEMSETS OF [error('read' || n)] FROM range(9) AS t(n) HAVING support > 0",
        "SELECT * FROM pairs",
        "INSERT INTO stores (id, name) VALUES (1, 'a') RETURNING tags",
        "SHOW TimeZone",
        "SHOW TABLES",
        "EXPLAIN SELECT 1",
    ],
)
def test_describe_runs_nothing(raw, pg, sql):
    assert (
        raw.exchange(parse(sql), packed(b"D", b"S", ""), bind(), packed(b"D", b"P", ""), SYNC)
        == "1 t T 2 T Z"
    )
    assert value(pg, "SELECT count(*) FROM stores") == 0


def test_errors_and_notices(pg):
    query = "SELECT 'é'::pg_catalog.name; MINE ITEMSETS OF product PER order_id FROM sales WHERE support > %s HAVING size > 1"
    with pytest.raises(errors.UndefinedColumn) as caught:
        pg.execute(query % 1)
    assert (
        int(caught.value.diag.statement_position),
        "belongs in HAVING" in caught.value.diag.message_hint,
    ) == (query.index("support") + 1, True)
    with pytest.raises(errors.UndefinedColumn) as caught:
        pg.execute("SELECT %s, nope FROM sales", ["a long value"])
    assert caught.value.diag.statement_position == "12"
    told = []
    pg.add_notice_handler(lambda notice: told.append(notice.message_primary))
    assert (
        pg.execute(
            "MINE ITEMSETS OF product PER order_id FROM sales HAVING support >= 99%"
        ).fetchall()
        == []
    )
    assert len(told) == 1
    with pytest.raises(psycopg.DataError, match="late"):
        pg.execute("SELECT if(range < 900000, 1, error('late')) FROM range(1000000)")


def test_tags(pg):
    tags = {
        "CREATE TEMP TABLE t AS FROM range(3)": "SELECT 3",
        "INSERT INTO t VALUES (5), (6)": "INSERT 0 2",
        "WITH a AS (SELECT 1) UPDATE t SET range = 0 WHERE range > 4": "UPDATE 2",
        "DELETE FROM t WHERE range = 0 RETURNING *": "DELETE 3",
        "PREPARE p AS INSERT INTO t VALUES ($1)": "PREPARE",
        "EXECUTE p(1)": "INSERT 0 1",
        "DEALLOCATE p": "DEALLOCATE",
        "DROP TABLE t": "DROP TABLE",
    }
    assert {sql: pg.execute(sql).statusmessage for sql in tags} == tags


def test_each_connection_has_its_own_transaction_and_settings(server, pg):
    pg.execute(
        "CREATE TABLE shared (n INT PRIMARY KEY); INSERT INTO shared VALUES (1); SET mine_method = 'seqa'; SET TimeZone = 'Asia/Tokyo'"
    )
    with server.connect(autocommit=False) as other:
        other.execute("DELETE FROM shared")
        assert (
            other.info.transaction_status,
            value(other, "SHOW mine_method"),
            value(other, "SHOW TimeZone"),
        ) == (TransactionStatus.INTRANS, "auto", "UTC")
        assert value(pg, "SELECT count(*) FROM shared") == 1
        with pytest.raises(errors.SerializationFailure):
            pg.execute("DELETE FROM shared")
        with pytest.raises(errors.UndefinedTable):
            other.execute("FROM nope")
        assert other.info.transaction_status == TransactionStatus.INERROR
        with pytest.raises(errors.InFailedSqlTransaction):
            other.execute("SELECT 1")
        assert other.execute("COMMIT").statusmessage == "ROLLBACK"
    with pytest.raises(errors.UniqueViolation):
        pg.execute("INSERT INTO shared VALUES (1)")
    with pytest.raises(errors.ReadOnlySqlTransaction):
        pg.execute("BEGIN READ ONLY; DROP TABLE shared")
    pg.execute("ROLLBACK; BEGIN; SET LOCAL TimeZone = 'UTC'; DROP TABLE shared; COMMIT")
    assert value(pg, "SHOW TimeZone") == "Asia/Tokyo"


def test_a_view_made_by_one_is_mined_for_another(server, pg):
    with server.connect(autocommit=False) as other:
        assert value(other, "SELECT count(*) FROM sales") > 0
        pg.execute("CREATE VIEW later AS MINE ITEMSETS OF [1] FROM range(3) HAVING support > 0")
        assert value(other, "SELECT count(*) FROM pairs") > 0
        other.commit()
        assert value(other, "SELECT frequency FROM later") == 3
    pg.execute("DROP VIEW later")


def test_savepoints_work_or_refuse(pg):
    pg.execute("CREATE TEMP TABLE t (n INT)")
    pg.execute(
        "BEGIN; SAVEPOINT a; INSERT INTO t VALUES (1); ROLLBACK TO a; INSERT INTO t VALUES (2); SAVEPOINT b; SELECT 1; ROLLBACK TO b; RELEASE b; COMMIT"
    )
    with pytest.raises(errors.FeatureNotSupported):
        pg.execute(
            "BEGIN; INSERT INTO t VALUES (3); SAVEPOINT a; WITH gone AS (DELETE FROM t RETURNING n) SELECT * FROM gone; ROLLBACK TO a"
        )
    assert pg.execute("COMMIT").statusmessage == "ROLLBACK"
    assert pg.execute("FROM t").fetchall() == [(2,)]


def test_cursors(pg):
    with pg.transaction(), pg.cursor("endless") as cursor:
        cursor.execute("SELECT range + %s FROM range(10_000_000_000_000)", [1])
        cursor.scroll(20_000)
        assert cursor.fetchmany(2) == [(20_001,), (20_002,)]
    with pg.cursor("Kept", withhold=True) as cursor:
        cursor.execute("SELECT size FROM pairs")
        assert len(cursor.fetchmany(1) + cursor.fetchall()) == value(
            pg, "SELECT count(*) FROM pairs"
        )
        with pytest.raises(psycopg.Error, match="only go forward"):
            cursor.scroll(-1)


def test_parameters_stay_values(pg):
    tricky = "'); DROP TABLE sales; -- $1 \\"
    assert pg.execute("SELECT %s, 1-%s, %s", [tricky, -1, "{a}"]).fetchone() == (tricky, 2, "{a}")
    assert (
        value(
            pg,
            "SELECT count(*) FROM mine(%s)",
            ["MINE ITEMSETS OF [1, 2] FROM range(3) HAVING support > 0"],
        )
        == 3
    )
    assert (
        value(
            pg,
            "SELECT count(*) FROM mine($$MINE ITEMSETS OF [1, 2] FROM range(3) HAVING support > %s AND size = %s$$)",
            [0.5, 1],
        )
        == 2
    )
    assert value(pg, "SELECT 60 * %s", [3600]) == 216_000
    pg.execute("CREATE TEMP TABLE t (items TEXT[], word TEXT)")
    pg.execute("INSERT INTO t VALUES (%s, %s), ('{c}', '{c}')", [["a b"], "{a}"])
    assert pg.execute("FROM t").fetchall() == [(["a b"], "{a}"), (["c"], "{c}")]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("1\n2\t3\n", "Expected 1 columns"),
        ("1\nx\n", "'x'"),
        ("1\n2.5\n", "whole number"),
        (b"\xff\n", "UTF8"),
    ],
)
def test_a_bad_copy_leaves_nothing(pg, data, words):
    pg.execute("CREATE TEMP TABLE t (n INT)")
    with (
        pytest.raises(psycopg.DataError, match=words),
        pg.cursor().copy("COPY t FROM STDIN") as copy,
    ):
        copy.write(data)
    assert value(pg, "SELECT count(*) FROM t") == 0


def test_statement_timeout(pg):
    pg.execute("SET statement_timeout = '100ms'")
    with pytest.raises(errors.QueryCanceled, match="statement_timeout"):
        pg.execute(SLOW)
    assert value(pg, "SELECT 1") == 1


PIECES = st.lists(
    st.binary(max_size=6)
    | st.sampled_from(
        [
            b"\0",
            b"\0\0",
            b"\0\1",
            b"\0\0\0\1",
            b"\0\0\0\4",
            b"\xff" * 4,
            b"S",
            b"P",
            b"options\0",
            b"\\",
            b"SELECT $1\0",
            b"FROM range(3)\0",
        ]
    ),
    max_size=12,
).map(b"".join)


@settings(max_examples=20 * settings().max_examples)
@given(PIECES, st.sampled_from(list(BY_OID.values())))
def test_any_bytes_are_read_or_refused(body, kind):
    readers = [
        frontend.read_text,
        frontend.read_parse,
        frontend.read_bind,
        frontend.read_target,
        frontend.read_execute,
        frontend.read_sasl_start,
    ]
    for read in [
        *readers,
        lambda data: frontend.read_startup(frontend.Fields(data)),
        lambda data: for_duckdb(from_binary(data, kind), kind),
    ]:
        with suppress(basketry.Error):
            assert read(body) is not None


WORDS = st.sampled_from(
    "SELECT FROM SET SHOW COPY TO STDOUT DECLARE CURSOR FOR FETCH CLOSE BEGIN ROLLBACK PREPARE AS EXECUTE EXPLAIN INTO CAST OPERATOR COLLATE LIKE RETURNING INSERT DEALLOCATE RELEASE a pg_catalog pg_class regclass numeric format to_char current_setting substring ( ( ) ) [ ] . , :: ; = 1 $1 '{a}' '%s' 'é".split()
)
MESSAGES = st.one_of(
    st.tuples(st.sampled_from(b"QPBDECHdcf"), PIECES).map(
        lambda pair: packed(bytes(pair[:1]), pair[1])
    ),
    st.lists(WORDS, max_size=9).map(
        lambda words: parse(" ".join(words)) + packed(b"D", b"S", "") + bind() + execute()
    ),
    st.lists(WORDS, max_size=9).map(
        lambda words: parse(" ".join(["SELECT", *words])) + bind() + execute()
    ),
)


@pytest.fixture(scope="module")
def lasting(server):
    with Raw(server) as client:
        yield client


@settings(max_examples=5 * settings().max_examples)
@given(MESSAGES)
def test_any_message_leaves_the_connection_sound(lasting, message):
    answer = lasting.exchange(message, *[SYNC] * (message[:1] != b"Q"))
    assert answer.endswith("Z")
    assert "XX000" not in answer
    assert lasting.exchange(packed(b"Q", "ROLLBACK; SELECT 1")).endswith("T D C Z")


def test_commit_in_the_extended_protocol(pg):
    pg.execute("CREATE TEMP TABLE t (n INT)")
    with pg.pipeline(), pg.transaction():
        pg.execute("INSERT INTO t VALUES (1)")
    assert pg.pgconn.exec_params(b"DISCARD PLANS", []).command_status == b"DISCARD PLANS"
    assert value(pg, "FROM t") == 1


def test_a_commit_that_is_acknowledged_is_kept(pg):
    # Further on than DuckDB reads ahead.
    failing = "SELECT if(range < 20_000_000, range, error('late')) FROM range(21_000_000)"
    pg.execute("CREATE TEMP TABLE t (n INT)")
    pg.execute(f"BEGIN; INSERT INTO t VALUES (1); DECLARE c CURSOR FOR {failing}; FETCH c; COMMIT")
    with pytest.raises(errors.TransactionRollback):
        pg.execute(
            f"BEGIN; INSERT INTO t VALUES (2); DECLARE c CURSOR WITH HOLD FOR {failing}; COMMIT"
        )
    assert pg.execute("FROM t").fetchall() == [(1,)]


def test_a_held_cursor_can_time_out(raw):
    endless = "DECLARE c CURSOR WITH HOLD FOR FROM range(10_000_000_000_000) WHERE range < 300000 OR hash(range) = 7"
    assert raw.exchange(packed(b"Q", "SET statement_timeout = 200")) == "C Z"
    assert raw.exchange(parse(endless), bind(), execute(), SYNC).startswith("1 2 C")
    assert raw.exchange(packed(b"Q", "MOVE ALL FROM c")) in ("57014 Z", "34000 Z")


def test_repeatable_read_keeps_its_snapshot(pg):
    with pytest.raises(errors.FeatureNotSupported):
        pg.execute(
            "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; SAVEPOINT a; CREATE TEMP TABLE t (n INT); ROLLBACK TO a"
        )


def test_the_marks_of_copy(pg):
    pg.execute("CREATE TEMP TABLE t (a TEXT, b TEXT)")
    with pg.cursor().copy("COPY t FROM STDIN (DELIMITER '|')") as copy:
        copy.write("a\\|b|c\\\\\n\\.\nafter|the end\n")
    with (
        pytest.raises(psycopg.DataError, match="never closed"),
        pg.cursor().copy("COPY t FROM STDIN CSV") as copy,
    ):
        copy.write('1,"abc\n2,def\n')
    assert pg.execute("FROM t").fetchall() == [("a|b", "c\\")]
