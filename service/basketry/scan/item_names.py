"""The names that LABEL gives to items."""

import numpy as np
import pyarrow as pa

from basketry.db.arrays import from_numpy
from basketry.db.database import Database, Values
from basketry.planning.bound_query import BoundQuery, numbered
from basketry.scan.codebook import Dictionary
from basketry.sqltext import compose

_NAMES = """
    WITH "MINE counts" AS (
        SELECT c0 AS item, c1 AS name, count(*) AS lines FROM {} WHERE c0 IS NOT NULL GROUP BY ALL),
    "MINE names" AS (
        SELECT item, coalesce(name::VARCHAR, item::VARCHAR) AS text FROM "MINE counts"
        QUALIFY row_number() OVER (
            PARTITION BY item ORDER BY name IS NULL ASC, lines DESC, name ASC) = 1),
    "MINE shown" AS (
        SELECT item, CASE WHEN count(*) OVER (PARTITION BY text) > 1
                          THEN text || ' (' || item::VARCHAR || ')' ELSE text END AS text
        FROM "MINE names")
    SELECT coalesce(shown.text, known.item::VARCHAR)
    FROM (SELECT cast_to_type(item, {}) AS item, place FROM temp."MINE items") AS known
    LEFT JOIN "MINE shown" AS shown ON shown.item = known.item ORDER BY place ASC"""


def find_item_names(
    bound: BoundQuery, dictionary: Dictionary, database: Database, values: Values
) -> pa.Array:
    """For each item of the dictionary, in order of ordinal."""
    items = dictionary.decode(np.sort(dictionary.ordinals))
    known = pa.table([items, from_numpy(np.arange(len(items)))], ["item", "place"])
    select = compose(_NAMES, numbered(bound.naming_rows, 2), bound.items.example)
    with database.registered("MINE items", known):
        return database.table(select, values).column(0).combine_chunks()
