"""The functions that a guest may call. Each tells of nothing but its arguments and the clock.

Missing on purpose: `stats` and `enum_range`, which show values beyond the rows; `from_json` and the
like, which take a type's name as text; and all that read settings, variables or sequences.
"""

_OPERATORS = """
    + - * / // % ** ^ @ & | ~ << >> || && @> <@ <-> <=> ^@ ->> ~~ ~~* ~~~ !~~ !~~* !__postfix
    = != < <= > >= add subtract multiply divide mod xor"""
_NUMBERS = """
    abs acos acosh asin asinh atan atan2 atanh bar bin binom bit_count cbrt ceil ceiling cos cosh
    cot decimal_division degrees even exp factorial fdiv floor fmod gamma gcd isfinite isinf isnan
    lcm lgamma ln log log10 log2 nextafter pi pow power radians random round round_even
    roundbankers sign signbit sin sinh sqrt tan tanh trunc"""
_TEXTS = """
    ascii base64 bit_length bit_position bitstring char_length character_length chr concat concat_ws
    contains damerau_levenshtein decode encode ends_with format format_bytes from_base64 from_binary
    from_hex get_bit hamming hash hex ilike_escape instr jaccard jaro_similarity
    jaro_winkler_similarity lcase left len length levenshtein like_escape lower lpad ltrim md5
    md5_number nfc_normalize not_ilike_escape not_like_escape octet_length ord overlay position
    prefix printf regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches
    regexp_replace regexp_split_to_array regexp_split_to_table repeat replace reverse right rpad
    rtrim set_bit sha1 sha256 split split_part starts_with str_split str_split_regex string_split
    string_split_regex string_to_array strip_accents strlen strpos substr substring suffix to_base
    to_base64 to_binary to_hex translate trim ucase unhex unicode upper url_decode url_encode"""
_MOMENTS = """
    age ago century current_date current_localtime current_localtimestamp date_add date_diff
    date_part date_sub date_trunc datediff datepart datesub datetrunc day dayname dayofmonth
    dayofweek dayofyear days_in_month decade epoch epoch_ms epoch_ns epoch_us era get_current_time
    get_current_timestamp hour isodow isoyear julian last_day make_date make_time make_timestamp
    make_timestamp_ms make_timestamp_ns make_timestamptz microsecond millennium millisecond minute
    month monthname nanosecond normalized_interval now quarter second strftime strptime time_bucket
    timezone timezone_hour timezone_minute to_centuries to_days to_decades to_hours to_microseconds
    to_millennia to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp to_weeks
    to_years today transaction_timestamp try_strptime week weekday weekofyear year yearweek"""
_OF_LISTS = """
    aggr aggregate append apply cat concat contains distinct extract filter grade_up has has_all
    has_any indexof intersect position prepend reduce resize reverse reverse_sort select slice sort
    transform unique value where zip"""  # each as list_ and as array_
_NESTED = """
    array_length array_pop_back array_pop_front array_push_back array_push_front array_to_string
    array_to_string_comma_default cardinality element_at filter flatten generate_series
    generate_subscripts invoke list_any_value list_avg list_bool_and list_bool_or list_count
    list_element list_first list_last list_max list_median list_min list_mode list_pack list_product
    list_string_agg list_sum map map_concat map_contains map_entries map_extract map_extract_value
    map_from_entries map_keys map_values range row struct_concat struct_extract struct_extract_at
    struct_insert struct_pack struct_update unlist unnest"""
_JSON = """
    array_to_json json json_array json_array_length json_contains json_exists json_extract
    json_extract_path json_extract_path_text json_extract_string json_group_array json_group_object
    json_keys json_merge_patch json_object json_pretty json_quote json_type json_valid json_value
    row_to_json to_json"""
_AGGREGATES = """
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null
    arg_min arg_min_null argmax argmin array_agg avg bit_and bit_or bit_xor bool_and bool_or corr
    count count_if count_star countif covar_pop covar_samp decimal_average entropy favg first fsum
    geomean group_concat histogram kurtosis last list listagg mad max max_by mean median min min_by
    mode percentile_cont percentile_disc product quantile quantile_cont quantile_disc regr_avgx
    regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy skewness
    stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance weighted_avg"""
_WINDOWS = """
    cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank
    rank_dense row_number"""
_OTHERS = """
    basket_sum consequent_sum
    aggregate apply cast_to_type coalesce current_database current_schema error gen_random_uuid
    greatest if ifnull least nullif reduce typeof uuid uuid_extract_timestamp uuidv7 version"""
# DuckDB has these only so that PostgreSQL's tools run. Each gives a constant.
_FOR_TOOLS = """
    has_function_privilege has_language_privilege has_sequence_privilege has_server_privilege
    has_tablespace_privilege inet_client_addr inet_client_port inet_server_addr inet_server_port
    pg_collation_is_visible pg_conversion_is_visible pg_function_is_visible pg_has_role
    pg_is_other_temp_schema pg_opclass_is_visible pg_operator_is_visible pg_type_is_visible"""

_SCALARS = _OPERATORS, _NUMBERS, _TEXTS, _MOMENTS, _NESTED, _JSON, _OTHERS, _FOR_TOOLS
FUNCTIONS = frozenset(" ".join((*_SCALARS, _AGGREGATES, _WINDOWS)).split()).union(
    f"{kind}_{name}" for kind in ("list", "array") for name in _OF_LISTS.split()
)
TABLE_FUNCTIONS = frozenset(
    "range generate_series unnest json_each json_tree duckdb_keywords pg_timezone_names".split()
)
BASKETRYS_OWN = ("recommend", "mining_views")
