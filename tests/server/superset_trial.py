"""Draws a dashboard with a date filter in a real Apache Superset, on loopback.

Superset is large, so this is not part of `make test`. Install it in an environment of its own:

    python -m venv ~/superset
    ~/superset/bin/pip install apache-superset psycopg2-binary rich cachetools flask-caching==2.3.1
    python -m tests.server.superset_trial ~/superset/bin/superset dashboard.png
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.real_postgres import PASSWORD, free_port
from tests.support.serving import serving, wait_until

PAIRS = "MINE ITEMSETS WITH (label) OF product PER order_id FROM sales {} HAVING support >= 2% AND size = 2"
VIEW = PAIRS.format("GROUP BY date_trunc('month', ordered_at) AS month")
FILTER = """{% set dates = get_time_filter(strftime="%Y-%m-%d %H:%M:%S") %}
WHERE ordered_at >= '{{ dates.from_expr or "1900-01-01" }}' AND ordered_at < '{{ dates.to_expr or "2900-01-01" }}'"""
DECEMBER = "WHERE ordered_at >= '2026-12-01' AND ordered_at < '2027-01-01'"
TIME_RANGE = "2026-12-01 : 2027-01-01"
TOP = 8


@contextmanager
def running_superset(program, folder):
    settings = {
        "SECRET_KEY": secrets.token_hex(),
        "FEATURE_FLAGS": {"ENABLE_TEMPLATE_PROCESSING": True},
        "WTF_CSRF_ENABLED": False,
    }
    (config := Path(folder, "config.py")).write_text(
        "".join(f"{name} = {value!r}\n" for name, value in settings.items())
    )
    environment = {
        **os.environ,
        "SUPERSET_HOME": folder,
        "SUPERSET_CONFIG_PATH": str(config),
        "FLASK_APP": "superset",
        "SCARF_ANALYTICS": "false",
    }
    admin = f"fab create-admin --username admin --firstname A --lastname A --email a@example.com --password {PASSWORD}"
    for step in ("db upgrade", admin, "init"):
        subprocess.run([program, *step.split()], env=environment, check=True, capture_output=True)
    port = free_port()
    with subprocess.Popen(
        [program, "run", "-h", "127.0.0.1", "-p", str(port), "--with-threads"],
        env=environment,
        stderr=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
    ) as process:
        try:
            wait_until(lambda: listens(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def post(page, path, **data):
    answer = page.request.post(f"/api/v1/{path}", data=data)
    assert answer.ok, answer.text()
    return answer.json()


def add_dashboard(page):
    dates = {
        "id": "NATIVE_FILTER-dates",
        "type": "NATIVE_FILTER",
        "name": "Dates",
        "filterType": "filter_time",
        "targets": [{}],
        "controlValues": {},
        "cascadeParentIds": [],
        "scope": {"rootPath": ["ROOT_ID"], "excluded": []},
    }
    dates["defaultDataMask"] = {
        "extraFormData": {"time_range": TIME_RANGE},
        "filterState": {"value": TIME_RANGE},
    }
    return post(
        page,
        "dashboard/",
        dashboard_title="Pairs",
        json_metadata=json.dumps({"native_filter_configuration": [dates]}),
    )["id"]


def add_chart(page, database, dashboard, name, time_column=None, **source):
    dataset = post(page, "dataset/", database=database, schema="main", table_name=name, **source)[
        "id"
    ]
    support = {
        "expressionType": "SIMPLE",
        "aggregate": "MAX",
        "column": {"column_name": "support"},
        "label": "support",
    }
    tests = [
        ("label", "NOT LIKE", "%milk%"),
        *[(time_column, "TEMPORAL_RANGE", "No filter")] * bool(time_column),
    ]
    filters = [
        {
            "expressionType": "SIMPLE",
            "clause": "WHERE",
            "subject": column,
            "operator": operator,
            "comparator": value,
        }
        for column, operator, value in tests
    ]
    form = {
        "datasource": f"{dataset}__table",
        "viz_type": "echarts_timeseries_bar",
        "x_axis": "label",
        "metrics": [support],
        "adhoc_filters": filters,
        "row_limit": TOP,
        "orientation": "horizontal",
        "x_axis_sort": "support",
    }
    post(
        page,
        "chart/",
        slice_name=name,
        viz_type=form["viz_type"],
        datasource_id=dataset,
        datasource_type="table",
        params=json.dumps(form),
        dashboards=[dashboard],
    )


def draw(page, dashboard, picture):
    """Returns each chart's bars."""
    answers = []
    page.on("response", lambda answer: "/chart/data" in answer.url and answers.append(answer))
    page.goto(f"/superset/dashboard/{dashboard}/")
    page.locator(".chart-container canvas").nth(1).wait_for(timeout=120_000)
    page.wait_for_timeout(2000)  # the bars grow
    page.screenshot(path=picture)
    return [
        {row["label"]: row["support"] for row in answer.json()["result"][0]["data"]}
        for answer in answers
    ]


def main(program, picture):
    with (
        tempfile.TemporaryDirectory() as folder,
        serving("--sample") as served,
        served.connect() as connection,
        running_superset(program, folder) as url,
        sync_playwright() as playwright,
    ):
        connection.execute(f"CREATE VIEW monthly_pairs AS {VIEW}")
        expected = dict(
            connection.execute(
                f"SELECT label, support FROM ({PAIRS.format(DECEMBER)}) WHERE label NOT LIKE '%milk%' ORDER BY support DESC LIMIT {TOP}"
            ).fetchall()
        )
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(base_url=url, viewport={"width": 1500, "height": 850})
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.request.post("/login/", form={"username": "admin", "password": PASSWORD})
        post(page, "database/test_connection/", database_name="Basketry", sqlalchemy_uri=served.url)
        database = post(
            page,
            "database/",
            database_name="Basketry",
            sqlalchemy_uri=served.url,
            expose_in_sqllab=True,
        )["id"]
        listed = page.request.get(
            f"/api/v1/database/{database}/tables/?q=(schema_name:main)"
        ).json()["result"]
        assert {(each["value"], each["type"]) for each in listed} == {
            ("sales", "table"),
            ("monthly_pairs", "view"),
        }
        virtual = f"SELECT label, support FROM mine($${PAIRS.format(FILTER)}$$) AS pairs"
        assert (
            len(
                post(
                    page,
                    "sqllab/execute/",
                    database_id=database,
                    schema="main",
                    sql=virtual,
                    queryLimit=3,
                )["data"]
            )
            == 3
        )
        dashboard = add_dashboard(page)
        add_chart(page, database, dashboard, "monthly_pairs", "month")
        add_chart(page, database, dashboard, "mined_pairs", sql=virtual)
        assert draw(page, dashboard, picture) == [expected, expected]
    print(f"Both charts show the right {len(expected)} pairs for December. See {picture}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
