{{ config(materialized="table", indexes=[{"columns": ["label"]}]) }}
MINE ITEMSETS WITH (label) OF product PER order_id FROM {{ ref("lines") }}
HAVING frequency >= 400 AND size = 2
