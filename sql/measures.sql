-- Each measure is one expression over a pattern's counts, and ends at an empty line.
-- A ratio is one division, so that equal fractions give equal numbers; over zero it is NULL.
-- A product of counts is exact in a DOUBLE up to 2^53, and beyond that equal products round alike.

-- name: support
frequency::DOUBLE / baskets

-- name: confidence
frequency::DOUBLE / nullif(antecedent_frequency, 0)

-- name: lift
frequency::DOUBLE * baskets / nullif(antecedent_frequency::DOUBLE * consequent_frequency, 0)

-- name: leverage
(frequency::HUGEINT * baskets - antecedent_frequency::HUGEINT * consequent_frequency)::DOUBLE
    / (baskets::DOUBLE * baskets)

-- name: conviction
CASE
    WHEN frequency < antecedent_frequency
        THEN (baskets - consequent_frequency)::DOUBLE * antecedent_frequency
            / (baskets::DOUBLE * (antecedent_frequency - frequency))
    WHEN frequency > 0 AND consequent_frequency < baskets THEN 'infinity'::DOUBLE
END

-- name: improvement
(frequency::HUGEINT * "rival antecedent" - "rival frequency"::HUGEINT * antecedent_frequency)::DOUBLE
    / nullif(antecedent_frequency::DOUBLE * "rival antecedent", 0)

-- name: itemset
list_sort(list_concat(antecedent, {consequents}), 'ASC')

-- name: spelled list
array_to_string(
    list_transform(
        {list}::VARCHAR[],
        lambda item: CASE
            WHEN regexp_matches(item, '^$|[,"]|=>') THEN '"' || replace(item, '"', '""') || '"'
            ELSE item
        END
    ),
    ', '
)
