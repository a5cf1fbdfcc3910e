{% snapshot pair_history %}
{{ config(unique_key="label", strategy="check", check_cols=["frequency"]) }}
select label, frequency
from (
    MINE ITEMSETS WITH (label) OF product PER order_id FROM {{ ref("lines") }}
    HAVING frequency >= 400 AND size = 2
) as mined
{% endsnapshot %}
