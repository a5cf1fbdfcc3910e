"""Fills the kernel cache before the tests start, or each of their processes would compile anew."""

import subprocess

from tests.support.helpers import command

_ROWS = "OF product PER order_id FROM sales"
_PARTITIONED = "SET mine_partition_baskets = 9000"

# Two scripts that need mostly different kernels, so that two cores share the work.
_SCRIPTS = [
    [
        f"MINE RULES WITH (improvement, p_value) {_ROWS} HAVING support >= 2%",
        f"MINE RULES {_ROWS} HAVING support >= 2% AND 'tea' IN itemset",
        " UNION ALL ".join(
            f"FROM (MINE ITEMSETS {_ROWS} WHERE order_id > {first} HAVING support >= 2%)"
            for first in (0, 100)
        ),
        f"MINE ITEMSETS {_ROWS} GROUP BY order_id % 50 HAVING frequency >= 20",
        f"MINE ITEMSETS WITH (sum(price) AS total) {_ROWS} HAVING support >= 2%",
    ],
    [
        f"SET mine_kernel = fastarm; {_PARTITIONED}; MINE ITEMSETS {_ROWS} HAVING support >= 2%",
        f"MINE CLOSED ITEMSETS {_ROWS} HAVING support >= 2%",
        f"SET mine_memory = '64KB'; MINE MAXIMAL ITEMSETS {_ROWS} HAVING support >= 2%",
    ],
]


def compile_kernels():
    runs = [
        subprocess.Popen(command("--sample", "-c", ";".join(script)), stdout=subprocess.DEVNULL)
        for script in _SCRIPTS
    ]
    for run in runs:
        run.wait()  # a failure is for the tests to report
