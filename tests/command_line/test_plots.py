import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright

import basketry
from tests.support.helpers import require

HOSTILE = "<a href=x>a</a></script><img src=x onerror=alert(1)>"
ITEMS = f"if(product = 'milk', '{HOSTILE}', product) PER order_id FROM sales"


@pytest.fixture(scope="module")
def browser():
    path = require(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.mark.parametrize(
    ("query", "figures", "words"),
    [
        (f"MINE ITEMSETS OF {ITEMS} HAVING support > 1%", 1, ["Only the top 25 of", HOSTILE]),
        (f"MINE RULES OF {ITEMS} HAVING support > 6%", 2, ["The strongest rules", "confidence"]),
        (
            f"MINE ITEMSETS OF {ITEMS} GROUP BY ROLLUP (region) HAVING support > 9%",
            1,
            ["(all)", "North", HOSTILE],
        ),
        (
            f"MINE RULES CONSEQUENTS UP TO 2 OF {ITEMS} GROUP BY store HAVING ANY GROUP (support > 9%)",
            3,
            ["Support by store"],
        ),
    ],
)
@pytest.mark.parametrize("in_notebook", [False, True])
def test_a_page_loads_offline_without_errors(
    shop, browser, tmp_path, query, figures, words, in_notebook
):
    path, plot = tmp_path / "plot.html", shop.sql(query).plot()
    path.write_text(
        '<meta charset="utf-8">' + plot._repr_html_(), "utf-8"
    ) if in_notebook else plot.save(path)
    page, trouble = browser.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url != path.as_uri() and trouble.append(request.url))
    page.goto(path.as_uri())
    frame = page.frames[-1]
    frame.wait_for_function(f"document.querySelectorAll('.gtitle').length == {figures}")
    shown = " ".join(frame.locator("svg text").all_text_contents())
    assert [word for word in words if word not in shown] == []
    assert frame.locator("svg a, img").count() == 0
    assert trouble == []
    page.close()


def test_results_display_in_jupyter(con):
    html = con.sql("SELECT range AS \"<b>\", ['<i>'] FROM range(100)")._repr_html_()
    assert "&lt;b&gt;" in html
    assert "&lt;i&gt;" in html
    assert "100 rows; the first and last 10 are shown" in html


def test_what_cannot_be_plotted(con, monkeypatch):
    with pytest.raises(basketry.Error, match="no itemsets or rules"):
        con.sql("SELECT 1").plot()
    monkeypatch.setitem(sys.modules, "basketry.showing.figures", None)
    with pytest.raises(basketry.Error, match=r"pip install \"\.\[plot\]\""):
        con.sql("SELECT 1").plot()


def test_a_measure_before_the_itemset_is_no_group(shop):
    mine = "MINE ITEMSETS OF product PER order_id FROM sales HAVING support > 9%"
    (figure,) = shop.sql(f"SELECT support, itemset FROM ({mine})").plot().figures
    assert figure.layout.title.text == "Itemsets by support"
