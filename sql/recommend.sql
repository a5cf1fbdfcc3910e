-- The best consequents outside a cart, from the stored rules whose antecedent lies within it.
-- The macro is temporary, so that it writes nothing to the user's database.
CREATE TEMP MACRO recommend(rules_table, cart_items, item_limit) AS TABLE
SELECT item, confidence, lift, antecedent
FROM (
    SELECT confidence, lift, antecedent, unnest(
        CASE WHEN typeof(consequent) = typeof(antecedent)  -- under CONSEQUENTS UP TO
             THEN cast_to_type(consequent::VARCHAR, antecedent)
             ELSE cast_to_type([consequent]::VARCHAR, antecedent) END
    ) AS item
    FROM query_table(rules_table)
    WHERE list_has_all(cart_items, antecedent)
)
WHERE NOT list_contains(cart_items, item)
QUALIFY row_number() OVER (
    PARTITION BY item
    ORDER BY confidence DESC NULLS LAST, lift DESC NULLS LAST, len(antecedent) ASC, antecedent ASC
) = 1
ORDER BY confidence DESC NULLS LAST, lift DESC NULLS LAST, item ASC
LIMIT item_limit;
