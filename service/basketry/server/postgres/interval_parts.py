"""SQL for two of the three parts of an interval $1. The third is day($1)."""

MONTHS = "(12 * year($1) + month($1))"
MICROS = "((60 * hour($1) + minute($1)) * 60000000 + microsecond($1))"  # also of a time of day
