{{ config(materialized="view") }}
select order_id, product, ordered_at, order_id / 1000 as thousand, margin
from {{ source("shop", "sales") }} left join {{ ref("margins") }} using (product)
