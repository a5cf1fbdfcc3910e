-- The functions that can make huge values, each behind a check of its size in bytes.
-- server/huge_values.py sends readers' calls here. `invoke` names an argument that is needed twice,
-- which in nested calls would otherwise double the query at each level.

CREATE SCHEMA capped;

-- Small sizes never reach Python, which refuses a sum past the limit.
CREATE MACRO capped.fits(size) AS
CASE WHEN size > 16384 THEN system.main._basketry_fits(size::DOUBLE) ELSE true END;
CREATE MACRO capped.bytes(value) AS system.main.strlen(value::VARCHAR)::DOUBLE;

CREATE MACRO capped.repeat(value, times) AS system.main.invoke(lambda _value, _times:
    CASE WHEN _pg.capped.fits(_pg.capped.bytes(_value) * _times
                              * CASE WHEN typeof(_value) LIKE '%]' THEN 4 ELSE 1 END)
         THEN repeat(_value, _times) END, value, times::BIGINT);

CREATE MACRO capped.lpad(text, width, fill) AS system.main.invoke(lambda _text, _width, _fill:
    CASE WHEN _pg.capped.fits(_width) THEN lpad(_text, _width, _fill) END, text, width::INT, fill);
CREATE MACRO capped.rpad(text, width, fill) AS system.main.invoke(lambda _text, _width, _fill:
    CASE WHEN _pg.capped.fits(_width) THEN rpad(_text, _width, _fill) END, text, width::INT, fill);

CREATE MACRO capped.replace(text, old, new) AS system.main.invoke(lambda _text, _old, _new:
    CASE WHEN _pg.capped.bytes(_text) * _pg.capped.bytes(_new) <= 16384 OR _pg.capped.fits(
                  (_pg.capped.bytes(_text) - _pg.capped.bytes(replace(_text, _old, '')))
                  / greatest(_pg.capped.bytes(_old), 1) * _pg.capped.bytes(_new))
         THEN replace(_text, _old, _new) END, text, old, new);

-- Two trials count the matches. Each backslash may stand for all that was matched.
CREATE MACRO capped.rewritten(text, pattern, new, options) AS
system.main.invoke(lambda _text, _pattern, _new:
    CASE WHEN _pg.capped.bytes(_text) * _pg.capped.bytes(_new) <= 16384 THEN _text
         WHEN _pg.capped.fits(
             (_pg.capped.bytes(regexp_replace(_text, _pattern, 'x', options))
              - _pg.capped.bytes(regexp_replace(_text, _pattern, '', options)))
             * _pg.capped.bytes(_new)
             + _pg.capped.bytes(_text) * (system.main.len(string_split(_new, '\')) - 1))
         THEN _text END, text, pattern::VARCHAR, new::VARCHAR);
CREATE MACRO capped.regexp_replace
    (text, pattern, new) AS regexp_replace(
        _pg.capped.rewritten(text, pattern, new, ''), pattern, new),
    (text, pattern, new, options) AS regexp_replace(
        _pg.capped.rewritten(text, pattern, new, options), pattern, new, options);

CREATE MACRO capped.array_to_string(list, sep) AS array_to_string(system.main.invoke(
    lambda _list, _separator:
    CASE WHEN _pg.capped.fits(system.main.len(_list) * _pg.capped.bytes(_separator)) THEN _list END,
    list, sep), sep);

CREATE MACRO capped.elements(count, each) AS
system.main.invoke(lambda _count: CASE WHEN _pg.capped.fits(_count::DOUBLE * each) THEN _count END,
                   count::BIGINT);
CREATE MACRO capped.list_resize
    (list, size) AS list_resize(list, _pg.capped.elements(size, 16)),
    (list, size, fill) AS list_resize(list, _pg.capped.elements(size, 16), fill);
CREATE MACRO capped.array_resize
    (list, size) AS _pg.capped.list_resize(list, size),
    (list, size, fill) AS _pg.capped.list_resize(list, size, fill);
CREATE MACRO capped.bitstring(bits, size) AS bitstring(bits, _pg.capped.elements(size, 1)::INT);

-- A series is of whole numbers, or of moments and an interval.
CREATE MACRO capped.measure(value) AS CASE
    WHEN typeof(value) = 'INTERVAL' THEN epoch(TRY_CAST(value::VARCHAR AS INTERVAL))
    ELSE coalesce(TRY_CAST(value::VARCHAR AS DOUBLE), epoch(TRY_CAST(value::VARCHAR AS TIMESTAMP)))
    END;
-- The ELSE is never reached. It gives a start that is a bare string the type of the stop.
CREATE MACRO capped.series_start(start, stop, step) AS CASE WHEN _pg.capped.fits(
    8 * (_pg.capped.measure(stop) - _pg.capped.measure(start))
    / CASE WHEN _pg.capped.measure(step) <> 0 THEN _pg.capped.measure(step) END)
    THEN start ELSE stop END;
CREATE MACRO capped.range
    (stop) AS range(_pg.capped.elements(stop, 8)),
    (start, stop) AS range(_pg.capped.series_start(start, stop, 1), stop),
    (start, stop, step) AS range(_pg.capped.series_start(start, stop, step), stop, step);
CREATE MACRO capped.generate_series
    (stop) AS generate_series(_pg.capped.elements(stop, 8)),
    (start, stop) AS generate_series(_pg.capped.series_start(start, stop, 1), stop),
    (start, stop, step) AS generate_series(_pg.capped.series_start(start, stop, step), stop, step);

-- Of format and printf: the widths and precisions of its fields.
CREATE MACRO capped.pattern(text) AS system.main.invoke(lambda _text: CASE
    WHEN system.main.regexp_matches(system.main.regexp_replace(_text, '%%|\{\{', '', 'g'),
                                    '%[-+ #\d.$]*\*|\{[^{}]*:[^{}]*\{')
    THEN error('A reader must write the width of a field into the pattern, or use lpad.')
    WHEN _pg.capped.fits(system.main.list_sum(system.main.regexp_extract_all(
        system.main.regexp_extract_all(_text, '%[-+ #,\d.$]+|\{[^{}]*:[^{}]*\}')::VARCHAR, '\d+'
    )::DOUBLE[])) THEN _text END, text::VARCHAR);
