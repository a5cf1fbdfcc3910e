-- PostgreSQL's general functions that need the server. The others are rules in server/postgres/rules.

CREATE MACRO quote_ident(name) AS _basketry_quote_name(name::VARCHAR);
CREATE MACRO parse_ident(text) AS _basketry_name_parts(text);

-- What `recommend` reads when its table is a parameter that has not been given yet.
CREATE TABLE own.no_rules (antecedent TEXT[], consequent TEXT, confidence DOUBLE, lift DOUBLE);
