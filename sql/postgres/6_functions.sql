-- PostgreSQL's general functions that DuckDB lacks, and that tools generate.

CREATE MACRO quote_ident(name) AS _basketry_quote_name(name::VARCHAR);
CREATE MACRO quote_literal(value) AS '''' || replace(value::VARCHAR, '''', '''''') || '''';
CREATE MACRO quote_nullable(value) AS coalesce(_pg.quote_literal(value), 'NULL');
CREATE MACRO parse_ident(text) AS _basketry_name_parts(text);
CREATE MACRO btrim(text) AS trim(text), (text, characters) AS trim(text, characters);
CREATE MACRO initcap(text) AS array_to_string(list_transform(
    regexp_extract_all(text, '[\pL\pN]+|[^\pL\pN]+'),
    lambda word: upper(word[1]) || lower(word[2:])), '');
CREATE MACRO array_upper(list, dimension) AS if(dimension = 1, nullif(len(list), 0), NULL)::INTEGER;
CREATE MACRO array_lower(list, dimension) AS if(dimension = 1 AND len(list) > 0, 1, NULL);
CREATE MACRO array_remove(list, unwanted) AS
list_filter(list, lambda element: element IS DISTINCT FROM unwanted);
CREATE MACRO div(dividend, divisor) AS (dividend - dividend % divisor) // divisor;
CREATE MACRO width_bucket(value, low, high, buckets) AS
if(value IS NULL, NULL, least(greatest(floor((value - low) * buckets / (high - low)) + 1, 0),
                              buckets + 1))::INTEGER;
CREATE MACRO make_interval(years := 0, months := 0, weeks := 0, days := 0, hours := 0, mins := 0,
                           secs := 0) AS
to_years(years) + to_months(months) + to_weeks(weeks) + to_days(days) + to_hours(hours)
+ to_minutes(mins) + to_seconds(secs);
