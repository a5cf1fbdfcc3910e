"""Random queries that PostgreSQL accepts, built from typed expressions.

A quotient has other last digits here, and a decimal of mixed scale more zeros. So nothing that is
not continuous (a comparison, floor, text) is applied to what has been calculated from one.
"""

import random
import re

TABLE = """
CREATE TEMP TABLE g (id int, i int, s smallint, l bigint, p numeric(10,2), r numeric(12,5), n numeric, f float, e real,
    t text, v varchar(8), c char(4), b boolean, d date, ts timestamp, tz timestamptz, iv interval, a text[], k int[], grp int);
INSERT INTO g VALUES
(1, 7, 3, 9000000000, 2.50, 0.00049, 0.125, 2.5, 0.1, 'whole milk', 'tea', 'ab', true, '2026-01-04', '2026-01-04 10:30:45.678', '2026-03-08 06:30:00+00', '1 day 02:03:04.5', '{a,b}', '{1,2,3}', 1),
(2, -5, -2, -17, -0.55, 1234.56789, 19.99, -0.5, 3.5, 'Bread, Rye', 'a_b%', 'cd', false, '2024-02-29', '2026-03-31 23:59:59.5', '2026-11-01 05:30:00+00', '1 year 2 mons', '{"b c",NULL}', '{5,NULL}', 1),
(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 2),
(4, 0, 100, 0, 0.30, -2.5, 0, 0, 0, '', ' x ', 'e', true, '2025-12-29', '2025-12-29 00:00:00', '2025-12-31 23:30:00+00', '-3 days +04:00', '{}', '{}', 2),
(5, 12, 7, 123456789, 1.15, 0.5, -1234.000001, 1234567.891, 16777216, 'Café olé 42', 'Tea', 'wxyz', false, '2027-01-01', '1999-12-31 12:00:00', '2026-07-01 12:00:00+00', '36 hours', '{tea}', '{-1}', 1),
(6, 7, 3, 41, 99.99, 3.14159, 1000000.5, 0.145, -2.25, '  a1b22 ', '12', 'ab', NULL, '2000-01-31', '2024-02-29 06:07:08', '2026-03-29 00:59:59.25+00', '-1 mon', '{a,a,""}', '{2,2}', NULL),
(7, 1000, -30, 2, 1.00, 100, 2.675, 1e-3, 1.5, 'o''neil mc-donald', '-3', NULL, true, '2026-10-25', '2026-10-25 02:30:00', '2026-10-25 01:30:00+00', '0', '{x,b}', '{3}', 2)"""
ZONES = ["UTC", "America/New_York", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe"]

# For each type: its leaves, and its forms. <type> is an operand, and {a|b} a choice.
# dec is an exact decimal; num is one whose scale may differ; quot and real are not exact.
GRAMMAR = {
    "int": ("i i s id grp 0 1 2 3 7 -4 10 100 NULL::int", """
        (<int> {+|-|*|/|%} <int>); <int> {+|-|*|/} <int>; (- <int>); abs(<int>); mod(<int>, <int>); <num>::int; CAST(<float> AS integer); <bool>::int
        length(<text>); strpos(<text>, <text>); position(<text> IN <text>); ascii(<text>); octet_length(<text>); (<date> - <date>); v::int
        cardinality(<texts>); array_length(<ints>, {1|2}); array_upper(<texts>, 1); (<ints>)[<int>]; array_position(<texts>, <text>)
        (<dec> / <dec>)::int; width_bucket(<dec>, 0, {10|2.5|-5}, {4|7}); width_bucket(<float>, 0, 10, 5); regexp_count(<text>, <regex>)"""),
    "big": ("l l 5000000000 id::bigint", "(<big> {+|-|/|%} <int>); (<int> {+|-|/} <big>); (<int>::bigint * <int>); abs(<big>); <dec>::bigint; (<big> / <big>)"),
    "dec": ("p p r 0.1 2.5 0.05 -1.25 100.0 7.0 3::numeric 1e2 0.003", """
        (<dec> {+|-|*} <dec>); (<dec> {+|-|*} <int>); (<big> {+|-} <dec>); (<int> * <dec>); (<dec> % <dec>); (- <dec>); abs(<dec>); <int>::numeric; CAST(<big> AS decimal)
        {round|trunc}(<num>, {0|1|2|3|-1}); {round|trunc|floor|ceil|sign}(<num>); <num>::numeric(20, {0|1|3}); <float>::numeric(24, {0|2}); round(<float>::numeric, 2)
        {floor|ceil|round}(<num> / <dec>); round(<num> / <int>, 2); round(<int> / <dec>, {1|4}); div(<dec>, <dec>); round(<int>, 1)
        extract({year|month|day|dow|isodow|doy|week|quarter|isoyear|decade|century|millennium|epoch} FROM <date>)
        extract({hour|minute|second|milliseconds|microseconds|epoch|day|dow|week} FROM <moment>); extract({year|month|day|hour|minute|second|epoch} FROM <span>); extract(timezone FROM <zoned>)"""),
    "num": ("n n p r", "<dec>; <dec>; (<num> {+|-|*} <dec>); (n {+|-|*} n); coalesce(<dec>, <int>); {greatest|least}(<num>, <dec>); CASE WHEN <bool> THEN <num> ELSE <int> END; nullif(<int>, <dec>); (<num> % <dec>)"),
    "quot": ("p n", """
        (<num> / <num>); (<num> / <int>); (<int> / <dec>); (<big> / <num>); (<quot> * <num>); (<quot> * <quot>); (<quot> / <num>); (abs(<quot>) + abs(<quot>)); (<num> / <quot>)
        coalesce(<quot>, <num>); greatest(<quot>, <big>); {sqrt|ln|log}(<dec>); power(<dec>, {2|3|0.5}); <float>::numeric; 100.0 * <int> / nullif(<int>, 0)"""),
    "float": ("f f 0.5::float 2::float8 '1.5'::float", """
        (<float> {+|-|*|/} <float>); (<float> {+|-|*|/} <int>); (<dec> {+|*|/} <float>); <int>::float; CAST(<dec> AS double precision); (e {+|*|/} <int>); e::float8
        {round|trunc|floor|ceil|abs|sign}(<float>); {round|trunc|floor|ceil|sign}(<int>); sqrt(<float>); date_part('{second|epoch|month|dow}', <moment>); coalesce(<float>, <dec>)"""),
    "real": ("e f", "{ln|exp|log|cbrt}(<float>); power(<float>, <int>); (<int> ^ <int>); (<quot> * <float>); <quot>::float; (e {+|*} e); coalesce(e, <int>); <dec>::real; sqrt(<int>)"),
    "text": ("t t v c::text 'a' 'tea' '' 'b_c' ',' 'É' NULL::text", """
        (<text> || <text>); (t || <any>); concat(<text>, <any>, <any>); concat_ws('-', <any>, <text>); <any>::text; CAST(<any> AS varchar({3|7})); <text>::char({1|3})::text; concat(c, '.'); (c || '.')
        {upper|lower|initcap|reverse|trim|ltrim|rtrim|md5|quote_literal|quote_nullable}(<text>); btrim(<text>, <text>); trim({leading|trailing|both} 'a ' FROM <text>)
        {left|right}(<text>, <small>); substr(<text>, <small>); substring(<text> FROM <small> FOR <small>); {lpad|rpad}(<text>, <small>); {lpad|rpad}(<text>, <small>, <text>)
        repeat(<text>, <small>); replace(<text>, <text>, <text>); translate(<text>, 'aeb', 'X'); split_part(<text>, <text>, <small>); format('%s: %L', <any>, <text>)
        substring(<text> FROM <regex>); regexp_replace(<text>, <regex>, {'_'|'[\\&]'|''}{|, 'g'|, 'gi'}); (<texts>)[<small>]; array_to_string(<texts>, {','|''}{|, '*'}); to_hex(<int>::int)
        to_char(<moment>, '{YYYY-MM-DD|HH24:MI:SS.MS|Mon DD, YY|FMMonth FMDD|IYYY-IW|"Q"Q D Dy|HH12 AM|DDD WW W|DAY month}'); to_char(<zoned>, 'HH24 OF'); to_char(<date>, 'YYYY-MM')
        to_char(<dec>, '{FM999,999,999,990.00|999999999999.9|FM999999999999.99|000000000000|FM999G999G999G999}'); overlay(<text> PLACING 'XX' FROM 2 FOR 1)"""),
    "small": ("-2 -1 0 1 2 3 5 id grp", "(id - 3); <small>"),
    "regex": (r"'a' '^[a-z]+' '\d+' '(\d)(\d)?' '\w+$' 'milk|tea' '\s' '[[:upper:]]' 'a.' '(e|ea)' '[^a-m ]+' '\W'", "<regex>"),
    "bool": ("b b true false NULL::bool", """
        (<int> <op> <int>); (<num> <op> <num>); (<num> <op> <int>); (<float> <op> <dec>); (e <op> <dec>); (<big> <op> <dec>); (<text> <op> <text>); (c <op> 'ab  '); (p <op> '2.499'); (i <op> '7')
        (<date> <op> <date>); (<moment> <op> <moment>); (<date> <op> <moment>); (<span> <op> <span>); (<date> <op> '2026-01-04 10:00'); (<stamp> <op> '2026-01-04T11:00:00+02:00'); (<zoned> <op> '2026-07-01 12:00 EST')
        (<bool> {AND|OR} <bool>); (NOT <bool>); (<any> IS {|NOT} NULL); (<bool> IS {|NOT} {TRUE|FALSE}); (<int> IS {|NOT} DISTINCT FROM <int>); (<num> {|NOT} BETWEEN <int> AND <dec>); (<int> {|NOT} IN (<int>, <dec>, 7))
        (<text> {|NOT} {LIKE|ILIKE} {'%a%'|'a\\_b%'|'_e%'|'%\\%'|v}); (<text> {|NOT} SIMILAR TO '{%(tea,milk)%|[a-z]+|_e_|%.%}'); (<text> {~|~*|!~|!~*} <regex>); (<text> ~ '\\y{tea|caf|milk}\\y'); starts_with(<text>, <text>)
        (<text> {=|<>|<} {ANY|ALL}(<texts>)); (<int> {=|<>|>} {ANY|ALL}(<ints>)); (<texts> {@>|<@|&&|=} <texts>); ((<int>, <text>) <op> (<int>, <text>)); ((<int>, <dec>) IS {|NOT} NULL); (<text> {LIKE|NOT ILIKE} {ANY|ALL} (<texts>))"""),
    "op": ("= <> < <= > >=", "<op>"),
    "date": ("d d '2026-03-01'::date '12/31/2025'::date", "(<date> {+|-} <int>); <moment>::date; make_date(2026, id, 28); to_date(to_char(<moment>, 'DD.MM.YYYY'), 'DD.MM.YYYY'); ts::text::date"),
    "stamp": ("ts ts '2026-01-31T08:00'::timestamp", """
        (<stamp> {+|-} <span>); (<date> {+|-} <span>); date_trunc('<unit>', <stamp>); <zoned>::timestamp; <date>::timestamp; <stamp>::timestamp({0|1}); (<zoned> AT TIME ZONE <zone>)
        date_bin('{15 minutes|7 days|1 hour}', <stamp>, '2026-01-01'); <zoned>::text::timestamp; (<date> AT TIME ZONE <zone>)"""),
    "zoned": ("tz tz '2026-03-09'::timestamptz", """
        (<zoned> {+|-} <span>); date_trunc('<unit>', <zoned>); date_trunc('<unit>', <date>); date_trunc('day', <zoned>, 'Asia/Tokyo'); <stamp>::timestamptz; <date>::timestamptz
        (<stamp> AT TIME ZONE <zone>); to_timestamp(<int> * 86400.5); date_bin('1 day', <zoned>, '2026-01-01'); to_timestamp(<stamp>::text, 'YYYY-MM-DD HH24:MI')"""),
    "moment": ("ts tz", "<stamp>; <zoned>"),
    "unit": ("second minute hour day week month quarter year decade century", "<unit>"),
    "zone": ("'UTC' 'America/New_York' 'Europe/London' 'GMT+3' 'BST' '+05:30' 'PST' 'cet'", "<zone>; INTERVAL '-03:30'"),
    "span": ("iv iv INTERVAL'1day' INTERVAL'1.5months' INTERVAL'-90minutes' INTERVAL'P1Y2M3DT4H' '2weeks'::interval", """
        (<span> {+|-} <span>); (- <span>); (<span> * <small>); (<small> * <span>); (<span> * {0.5|1.25|-2.5}); (<span> / {2|4|-8}); (<moment> - <moment>); (<date> - <stamp>)
        age(<stamp>, <stamp>); age(<date>, <date>); age(<zoned>, <zoned>); justify_{hours|days|interval}(<span>); make_interval(days => <small>, mins => <small>); (<small> || ' days')::interval"""),
    "texts": ("a a ARRAY['a','b'] '{tea,NULL}'::text[]", """
        ARRAY[<text>::text, <text>::text]; (<texts> || <texts>); array_append(<texts>, <text>::text); array_remove(<texts>, <text>::text); (<texts>)[<small>:<small>]; string_to_array(<text>, <text>)
        regexp_match(<text>, <regex>); regexp_split_to_array(<text>, <regex>); <ints>::text[]; <texts>::text::text[]"""),
    "ints": ("k k ARRAY[1,7] '{}'::int[]", "ARRAY[<int>::int, <int>]; (<ints> || <int>::int); array_cat(<ints>, <ints>); array_prepend(<int>::int, <ints>)"),
    "any": ("i p t b d ts tz iv a f e c", "<int>; <big>; <dec>; <bool>; <date>; <moment>; <span>; <texts>; <ints>; (<int> / 8::float)"),
    "aggregate": ("count(*)", """
        {sum|avg|min|max|count}(<int>); {sum|avg}(<big>); {sum|avg|min|max}(<num>); {sum|avg}(abs(<quot>)); {sum|avg}(abs(<float>)); {sum|avg|max}(<span>); {min|max}(<text>); {min|max}(<moment>)
        {stddev|variance|stddev_pop|var_pop}(<dec>); {bool_and|bool_or|every}(<bool>); count(<any>)"""),
    "grouped": ("count(*)", """
        <aggregate>; <aggregate> FILTER (WHERE <bool>); sum(<int>) / count(*); round(avg(<num>), 2); sum(<num>) / nullif(sum(<int>), 0); {sum|avg|count}(DISTINCT <int>); avg(<int>) * avg(<dec>)
        percentile_{cont|disc}({0|0.25|0.5|0.9|1}) WITHIN GROUP (ORDER BY +{<int>|<num>} <way>); mode() WITHIN GROUP (ORDER BY +<int> <way>); coalesce(sum(<dec>), avg(<int>))
        array_agg(<int> ORDER BY <key>, id); string_agg(<text>, ',' ORDER BY <key>, id); {corr|regr_slope|regr_r2|regr_intercept|covar_samp}(<int>, <small>)"""),
    "window": ("count(*)OVER()", """
        <aggregate> OVER ({|PARTITION BY grp} ORDER BY <key>); <aggregate> OVER (ORDER BY <key>, id ROWS 2 PRECEDING); {rank|dense_rank|percent_rank|cume_dist}() OVER (ORDER BY <key>)
        {row_number()|ntile(3)} OVER (ORDER BY <key>, id) / 2; {lag|lead}(<int>, 1, <dec>) OVER (ORDER BY <key>, id); {first_value|last_value}(<any>) OVER (ORDER BY <key>, id)"""),
    "key": ("i p t d", "coalesce({<int>|<num>|<text>|<moment>|<bool>}) <way> {||NULLS FIRST|NULLS LAST}"),
    "way": ("ASC DESC DESC", "<way>"),
    "value": ("i p t", "c; <text>::char(3); octet_length(c); length(c); c LIKE 'ab'; c ~ ' $'; <int>; <big>; <dec>; <num>; <quot>; <quot>; <float>; <real>; <text>; <text>; <bool>; <bool>; <date>; <stamp>; <zoned>; <span>; <texts>; <ints>"),
    "query": ("", """
        SELECT <value> FROM g ORDER BY id; SELECT <value> FROM g ORDER BY id; SELECT <value> FROM g WHERE id = {1|2|4|5|6|7}; SELECT <value> FROM g WHERE id = {1|2|5|6|7}
        SELECT id FROM g WHERE <bool> ORDER BY <key>, id {|LIMIT 3}; SELECT <grouped> FROM g; SELECT grp, <grouped> FROM g GROUP BY {grp|ROLLUP (grp)} ORDER BY 1 <way>, grouping(grp)
        SELECT <window> FROM g ORDER BY id; SELECT {<int>|<num>|<text>|<date>}, count(*) FROM g GROUP BY 1 ORDER BY 1 <way>
        WITH w AS (SELECT id, <int> AS x, <num> AS y FROM g) SELECT x / 2, y / 3, (SELECT sum(x) / count(*) FROM w AS z WHERE z.id <= w.id) FROM w ORDER BY id
        SELECT sum(<num>) FROM g UNION ALL SELECT avg(<dec>) FROM g UNION ALL SELECT max(<int>) FROM g ORDER BY 1 <way>"""),
}  # fmt: skip
_CHOOSABLE = ("int", "big", "num", "float", "text", "date", "stamp", "zoned", "span")
_PASS_THROUGH = ("query", "value", "any", "moment", "grouped", "aggregate", "window", "key")
_CHOICE = re.compile(r"\{([^{}]*\|[^{}]*)\}")


def random_query(seed):
    """With the time zone to run it in."""
    chance = random.Random(seed)
    return _build("query", chance.randint(1, 3), chance), chance.choice(ZONES)


def _build(kind, depth, chance):
    leaves, forms = GRAMMAR[kind]
    if kind not in _PASS_THROUGH and (depth <= 0 or chance.random() < 0.1):
        return chance.choice(leaves.split())
    form = chance.choice(re.split(r";\s*|\n\s*", forms.strip()))
    if kind in _CHOOSABLE and chance.random() < 0.06:
        form = "{coalesce(<k>, <k>)|nullif(<k>, <k>)|greatest(<k>, <k>)|CASE WHEN <bool> THEN <k> ELSE <k> END}".replace("<k>", f"<{kind}>")  # fmt: skip
    form = _CHOICE.sub(lambda choice: chance.choice(choice[1].split("|")), form)
    below = depth if kind in _PASS_THROUGH else depth - 1
    return re.sub(r"<([a-z]+)>", lambda hole: _build(hole[1], below, chance), form).replace("tea,milk", "tea|milk")  # fmt: skip
