"""A cluster must give the answers that the same statement gives here."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import dask
import pytest
import trustme
from distributed.core import Status
from distributed.worker_state_machine import PauseEvent

import basketry
from basketry.cluster import run as cluster_run
from tests.support.helpers import explain, failure, use
from tests.support.real_cluster import running_cluster
from tests.support.real_postgres import free_port
from tests.support.serving import serving, value, wait_until

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}  # with a killed peer
LINES = "product PER order_id FROM {}"
QUERIES = [
    f"MINE ITEMSETS OF {LINES} HAVING support >= 0.5%",
    f"MINE RULES WITH (improvement) OF {LINES} GROUP BY ROLLUP (region, date_trunc('quarter', ordered_at) AS season) HAVING support >= 3% AND confidence >= 30%",
    f"MINE RULES OF {LINES} GROUP BY category HAVING support >= 1% AND size >= 2",  # which splits baskets
    f"MINE RULES OF {LINES} HAVING support >= 0.5% AND consequent = 'milk'",
    f"MINE RULES WITH (sum(price * quantity) AS revenue, count(DISTINCT store) AS stores) OF {LINES} GROUP BY region HAVING support >= 3%",
    "MINE RULES WITH (label, p_adjusted) OF LEVELS (category, product) PER order_id FROM {} HAVING support >= 5%",
    "MINE RULES WITH (label, p_adjusted) OF product LABEL category PER order_id FROM {} GROUP BY region HAVING support >= 3%",
    f"MINE CLOSED ITEMSETS OF {LINES} HAVING support >= 1%",
    f"MINE MAXIMAL ITEMSETS OF {LINES} GROUP BY store HAVING support >= 3%",
    f"MINE ITEMSETS OF {LINES} HAVING size >= 2 ORDER BY support DESC LIMIT 30",
    f"MINE ITEMSETS OF {LINES} GROUP BY region HAVING ANY GROUP (support >= 5%)",
    f"MINE ITEMSETS OF {LINES} HAVING support >= 90% OR (support >= 80% AND 'caviar' IN itemset)",
    "MINE ITEMSETS OF nullif(price, 1.99)::DOUBLE PER nullif(order_id % 5000, 7), region FROM {} WHERE quantity > $least HAVING support >= 2%",
    "MINE ITEMSETS OF [store COLLATE NOCASE, upper(store), NULL] FROM {} HAVING support >= 1%",
    "MINE ITEMSETS OF [product, category] PER (order_id - 9000) * if(order_id % 2 = 0, 1, 2_000_000_000_001) FROM {} HAVING support >= 5%",
    "MINE ITEMSETS OF COLUMNS (region, category) FROM {} HAVING support >= 2%",
    f"MINE ITEMSETS OF {LINES} WHERE false HAVING support > 0",
    " UNION ALL ".join(
        f"FROM (MINE ITEMSETS OF {LINES} WHERE {where} HAVING support >= 2%)"
        for where in (
            "ordered_at < '2026-09-01'",
            "ordered_at >= '2026-03-01'",
            "price > 2 AND length(store) > 3",
        )
    ),
]


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(workers=2, env=os.environ | IMPATIENT) as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The sample shop's lines, dealt into three files at random; and its baskets as lists."""
    folder = tmp_path_factory.mktemp("parquet")
    with basketry.connect(sample=True) as shop:
        shop.sql(f"""
            COPY (SELECT *, ['01', '02', 'x'][1 + (hash(sales) % 3)::INT] AS part FROM sales) TO '{folder}/lines' (FORMAT parquet, PARTITION_BY part, ROW_GROUP_SIZE 8192);
            COPY (SELECT any_value(region) AS region, list(product) AS items FROM sales GROUP BY order_id) TO '{folder}/lists.parquet' (ROW_GROUP_SIZE 4096)""")
    return folder


@pytest.fixture
def pair(cluster, folder):
    with (
        basketry.connect(sample=True) as here,
        basketry.connect(sample=True, cluster=cluster.client) as there,
    ):
        for connection in (here, there):
            connection.sql(
                f"CREATE VIEW lines AS FROM '{folder}/lines/*/*.parquet'; CREATE MACRO shout(word) AS upper(word); SET TimeZone = 'Asia/Tokyo'"
            )
        yield here, there


def assert_same(pair, query):
    values = {"least": 1} if "$least" in query else None
    here, there = (connection.sql(query, values) for connection in pair)
    assert (sorted(there.fetchall(), key=repr), there.types, there.notices) == (
        sorted(here.fetchall(), key=repr),
        here.types,
        here.notices,
    )


@pytest.mark.parametrize("partition", [None, 6000])
@pytest.mark.parametrize("source", ["lines", "sales"])
@pytest.mark.parametrize("query", QUERIES, ids=range(len(QUERIES)))
def test_every_target(pair, query, source, partition):
    use(pair[1], partition_baskets=partition)
    assert_same(pair, query.replace("{}", source))


@pytest.mark.parametrize("method", ["pmm_plus", "pmm", "amm", "seqp", "seqa", "common_counting"])
def test_every_method_on_lists(pair, folder, method):
    use(pair[1], method=method, memory="1MB")
    assert_same(
        pair,
        f"MINE RULES OF items FROM '{folder}/lists.parquet' GROUP BY region HAVING support >= 2%",
    )


def test_dense_closed_sets_across_loads(pair):
    use(pair[1], partition_baskets=700)
    assert_same(
        pair,
        "MINE CLOSED ITEMSETS OF [range % 2, 2 + range % 3, 5 + range % 4, 9] FROM range(3000) HAVING support >= 5%",
    )


@pytest.mark.parametrize(
    ("reader", "source"),
    [
        ("workers", "lines AS l WHERE l.part = '01'"),
        (
            "workers",
            "read_parquet(['{}/lines/part=x/data_0.parquet', '{}/lines/part=x/*.parquet', '{}/lists.parquet'], union_by_name = true, hive_partitioning = false)",
        ),
        (
            "workers",
            "(SELECT order_id, unnest([product, part]) AS product FROM lines WHERE hour(ordered_at::TIMESTAMPTZ AT TIME ZONE 'UTC') < 5)",
        ),
        ("coordinator", "(FROM lines ORDER BY ALL LIMIT 9000)"),
        ("coordinator", "(SELECT order_id, max(product) AS product FROM lines GROUP BY order_id)"),
        (
            "coordinator",
            "(SELECT row_number() OVER (ORDER BY order_id, product) // 4 AS order_id, product FROM lines)",
        ),
        ("coordinator", "(SELECT order_id::DOUBLE AS order_id, product FROM lines)"),
        ("coordinator", "lines WHERE ordered_at < now()"),
        ("coordinator", "lines WHERE shout(region) = 'NORTH'"),
        ("coordinator", "lines WHERE price > (SELECT avg(price) FROM lines)"),
        ("coordinator", "lines JOIN (SELECT DISTINCT store FROM sales) USING (store)"),
    ],
)
def test_who_reads(pair, folder, reader, source):
    query = f"MINE ITEMSETS OF product PER order_id FROM {source.replace('{}', str(folder))} HAVING support >= 2%"
    assert_same(pair, query)
    report = explain(pair[1], query)
    assert (report["read_by"], report["workers"], report["bytes_moved"] > 0) == ([reader], 2, True)


def test_limits_hold_on_the_workers(pair):
    use(pair[1], max_results=50)
    assert "mine_max_results" in failure(pair[1], QUERIES[0].format("lines")).message
    assert (
        failure(
            pair[1], "MINE ITEMSETS OF product::INT PER order_id FROM lines HAVING support > 0"
        ).sqlstate
        == "22018"
    )


def test_files_of_several_schemas(pair, folder):
    for number, item in enumerate(["'x'", "7", "'007'", "'007'", "7", "'007'", "'007'", "'007'"]):
        rows = f"SELECT {number} AS id, {item} AS item"
        pair[0].sql(f"COPY ({rows}) TO '{folder}/mixed{number}.parquet'")
    assert_same(
        pair, f"MINE ITEMSETS OF item PER id FROM '{folder}/mixed*.parquet' HAVING support > 0"
    )


def test_what_only_the_coordinator_knows(pair, folder):
    rows = (
        "SELECT range * 9 AS file_row_number, range // 2 AS id, range % 3 AS item FROM range(9000)"
    )
    pair[0].sql(f"COPY ({rows}) TO '{folder}/numbered.parquet' (ROW_GROUP_SIZE 2048)")
    assert_same(
        pair, f"MINE ITEMSETS OF item PER id FROM '{folder}/numbered.parquet' HAVING support > 0"
    )
    for connection in pair:
        connection.sql("SET VARIABLE wanted = 'North'")
    assert_same(pair, QUERIES[0].format("lines WHERE region = getvariable('wanted')"))


def test_workers_read_as_the_coordinator_is_set_to(pair, folder):
    path = folder / "bytes.parquet"
    pair[0].sql(f"COPY (SELECT 1 AS id, encode('é') AS item) TO '{path}'")
    for connection in pair:
        connection.sql("SET binary_as_string = true")
    assert_same(pair, f"MINE ITEMSETS OF item PER id FROM '{path}' HAVING support > 0")


def test_a_frozen_worker_is_waited_for(pair, cluster):
    frozen = cluster.processes[min(cluster.client.run(os.getpid).values())]
    frozen.send_signal(signal.SIGSTOP)
    thaw = threading.Timer(5, frozen.send_signal, [signal.SIGCONT])
    thaw.start()
    try:
        assert_same(pair, QUERIES[0].format("lines"))
    finally:
        thaw.join()


def test_a_paused_worker_is_passed_over(pair, cluster, monkeypatch):
    def set_status(status, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would go on by itself
        dask_worker.status = Status[status]

    def stop_working(dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False
        dask_worker.handle_stimulus(PauseEvent(stimulus_id="test"))

    first, query = list(cluster.client.nthreads())[:1], QUERIES[0].format("sales")
    pair[1].sql("SET mine_partition_baskets = 1000; SET mine_cache = '0'")
    # The scheduler hears of the pause only once it has given that worker tasks.
    telling = threading.Timer(1.5, cluster.client.run, [set_status, "paused"], {"workers": first})
    try:
        cluster.client.run(stop_working, workers=first)
        telling.start()
        assert_same(pair, query)
        cluster.client.run(set_status, "paused")
        monkeypatch.setattr(cluster_run, "_PATIENCE_SECONDS", 2)
        assert "has paused" in failure(pair[1], query).message
    finally:
        telling.join()
        cluster.client.run(set_status, "running")


def before_each_announcement(monkeypatch, phase, action):
    """Do it once, when the phase is under way."""
    announce, pending = cluster_run.ClusterRun.announce, [action]

    def announce_and_act(self, own_phase, fraction):
        announce(self, own_phase, fraction)
        if own_phase == phase and pending:
            pending.pop()()

    monkeypatch.setattr(cluster_run.ClusterRun, "announce", announce_and_act)
    return pending


@pytest.mark.parametrize(
    ("source", "phase"),
    [
        *(
            ("lines", phase)
            for phase in ("Reading baskets", "Forming baskets", "Mining", "Counting")
        ),
        ("sales", "Mining"),
        ("sales", "Counting"),
    ],
)
def test_a_killed_worker_costs_only_time(pair, cluster, monkeypatch, source, phase):
    def kill_the_fullest():
        held, pids = cluster.client.has_what(), cluster.client.run(os.getpid)
        cluster.processes[pids[max(held, key=lambda worker: len(held[worker]))]].kill()

    pending = before_each_announcement(monkeypatch, phase, kill_the_fullest)
    use(pair[1], memory="1MB")
    assert_same(pair, QUERIES[0].format(source))
    assert not pending
    wait_until(lambda: len(cluster.client.nthreads()) == 1)
    cluster.add_workers(1)


def test_cancel_reaches_the_workers_and_nothing_is_left(pair, cluster):
    def busy():
        return sum(cluster.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    with ThreadPoolExecutor() as pool:
        endless = pool.submit(
            pair[1].sql,
            "MINE ITEMSETS OF list_filter(range(70), lambda item: hash(item, range) % 10 > 0) FROM range(2000) HAVING support >= 1% AND size >= 60",
        )
        wait_until(lambda: pair[1].progress()[0].startswith("Mining on 2 workers") and busy())
        pair[1].interrupt()
        assert isinstance(endless.exception(), basketry.Interrupted)
    wait_until(
        lambda: (
            not busy()
            and not cluster.client.run_on_scheduler(
                lambda dask_scheduler: len(dask_scheduler.tasks)
            )
        )
    )
    assert_same(pair, QUERIES[0].format("lines"))
    wait_until(lambda: not any(cluster.client.has_what().values()))


def test_a_file_that_changes(pair, folder, monkeypatch):
    before_each_announcement(monkeypatch, "Mining", (folder / "lists.parquet").touch)
    use(pair[1], partition_baskets=6000)
    assert (
        "has changed"
        in failure(
            pair[1], f"MINE ITEMSETS OF items FROM '{folder}/lists.parquet' HAVING support >= 1%"
        ).message
    )


def test_a_path_that_workers_cannot_see(pair, folder):
    with open(folder / "lists.parquet") as only_here:
        assert (
            "cannot see"
            in failure(
                pair[1],
                f"MINE ITEMSETS OF items FROM read_parquet('/proc/self/fd/{os.dup2(only_here.fileno(), 900)}') HAVING support >= 1%",
            ).message
        )
        os.close(900)


def test_another_version(pair, monkeypatch):
    monkeypatch.setattr(basketry, "__version__", "9.9")
    assert "coordinator has Basketry 9.9" in failure(pair[1], QUERIES[0].format("sales")).message


def test_no_cluster_and_no_workers(shop, monkeypatch):
    monkeypatch.setattr("basketry.cluster.schedulers._CONNECT_SECONDS", 0.3)
    query = QUERIES[0].format("sales")
    assert "scheduler's address" in failure(shop, "SET mine_cluster = 'http://x'").message
    assert (
        "Cannot reach"
        in failure(shop, f"SET mine_cluster = 'tcp://127.0.0.1:{free_port()}'; {query}").message
    )
    with running_cluster(workers=0) as empty:
        assert (
            "no workers" in failure(shop, f"SET mine_cluster = '{empty.address}'; {query}").message
        )
        empty.add_workers(1)
        before_each_announcement(monkeypatch, "Mining", empty.scheduler.kill)
        assert "was lost" in failure(shop, query).message
    assert len(shop.sql(f"RESET mine_cluster; {query}")) > 0


def test_tls(shop, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(root := str(tmp_path / "root.pem"))
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        own := str(tmp_path / "own.pem")
    )
    security = {
        "distributed.comm.tls.ca-file": root,
        **{f"distributed.comm.tls.{role}.cert": own for role in ("scheduler", "worker", "client")},
    }
    environment = {
        "DASK_" + name.upper().replace(".", "__").replace("-", "_"): path
        for name, path in security.items()
    }
    query = QUERIES[0].format("sales")
    expected = len(shop.sql(query))
    with (
        dask.config.set(security),
        running_cluster(1, "tls", env=os.environ | environment) as secured,
    ):
        assert len(shop.sql(f"SET mine_cluster = '{secured.address}'; {query}")) == expected
        shop.close()


def test_through_the_server(cluster, folder, shop):
    with (
        serving("--cluster", cluster.address, "--files", folder) as served,
        served.connect() as connection,
    ):
        query = "MINE ITEMSETS OF items FROM 'lists.parquet' HAVING support >= 0.5%"
        assert len(connection.execute(query).fetchall()) == len(
            shop.sql(QUERIES[0].format("sales"))
        )
        connection.execute("SET mine_cache = '0'")
        assert (
            "rows read by the workers"
            in connection.execute(f"EXPLAIN ANALYZE {query}").fetchone()[1]
        )
        assert value(connection, "SHOW mine_cluster") == cluster.address
