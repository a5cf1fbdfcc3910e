{{ config(materialized="incremental", unique_key="label", incremental_strategy="delete+insert", on_schema_change="append_new_columns") }}
select label, frequency, frequency / 100 as hundreds
from (
    MINE ITEMSETS WITH (label) OF product PER order_id FROM {{ ref("lines") }}
    HAVING frequency >= 400 AND size = 2
) as mined
