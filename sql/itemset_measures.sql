-- A select list over itemset, size, frequency and baskets. DuckDB drops the unused entries.
frequency::DOUBLE / baskets::DOUBLE AS support,

array_to_string(
    list_transform(
        itemset::VARCHAR[],
        lambda item: CASE
            WHEN regexp_matches(item, '^$|[,"]|=>') THEN '"' || replace(item, '"', '""') || '"'
            ELSE item
        END
    ),
    ', '
) AS label
