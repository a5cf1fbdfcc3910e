{{ config(materialized="materialized_view") }}
MINE ITEMSETS WITH (label) OF product PER order_id FROM {{ ref("lines") }}
HAVING frequency >= 400 AND size = 2
