"""The settings that PostgreSQL's clients SET and SHOW."""

import math
import re

import basketry
from basketry.db.marks import SCHEMA
from basketry.errors import Forbidden, InvalidValue, NotSupported
from basketry.server.postgres.context import Ask, has_public_schema
from basketry.server.postgres.zones import session_zone
from basketry.server.served_database import CLIENT_SETTINGS
from basketry.sqltext import quote_name, quote_text

STATEMENT_TIMEOUT, IDLE_TIMEOUT = "statement_timeout", "idle_in_transaction_session_timeout"

# Each with its value, and the pattern of what a client may ask for that has the same effect.
_FIXED = {
    "client_encoding": ("UTF8", r"utf-?8|unicode|sql_ascii"),
    "IntervalStyle": ("postgres", r"postgres"),
    "bytea_output": ("hex", r"hex"),
    "standard_conforming_strings": ("on", r"on|true"),
    "server_version": (f"15.0 (Basketry {basketry.__version__})", None),
    "server_version_num": ("150000", None),
    "server_encoding": ("UTF8", None),
    "integer_datetimes": ("on", None),
    "is_superuser": ("off", None),
    "in_hot_standby": ("off", None),
    "max_identifier_length": ("63", None),
    "max_index_keys": ("32", None),
    "lc_collate": ("C", None),
    "lc_ctype": ("C.UTF-8", None),
}
_DEFAULTS = {
    "application_name": "",
    **dict.fromkeys((STATEMENT_TIMEOUT, IDLE_TIMEOUT), "0"),
    "default_transaction_read_only": "off",
    "default_transaction_isolation": "read committed",
    "DateStyle": "ISO, MDY",
    "client_min_messages": "notice",
    # These are kept, and have no effect.
    "lock_timeout": "0",
    **dict.fromkeys(("jit", "geqo", "row_security", "check_function_bodies"), "off"),
    **dict.fromkeys(("lc_messages", "lc_monetary", "lc_numeric", "lc_time"), "C"),
    **dict.fromkeys(("work_mem", "maintenance_work_mem", "temp_buffers"), "4MB"),
    **dict.fromkeys(("random_page_cost", "seq_page_cost", "max_parallel_workers_per_gather"), "1"),
    **{
        f"enable_{way}": "on"
        for way in "seqscan indexscan bitmapscan nestloop hashjoin mergejoin hashagg sort".split()
    },
    "effective_cache_size": "4GB",
    "plan_cache_mode": "auto",
    "extra_float_digits": "1",
    "synchronous_commit": "on",
    "default_table_access_method": "heap",
}
_REPORTED = (
    "application_name client_encoding DateStyle IntervalStyle TimeZone integer_datetimes "
    "server_encoding server_version standard_conforming_strings is_superuser in_hot_standby "
    "session_authorization default_transaction_read_only"
).split()
_DURATION = re.compile(r"(\d{1,12})\s*(ms|s|min|h|d|)")
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86400}
SWITCHES = {
    **dict.fromkeys(("on", "true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("off", "false", "f", "no", "n", "0"), False),
}
_IMPLIED_SCHEMAS = ("$user", "pg_catalog", "pg_temp", "")
_LONGEST_VALUE = 10_000


class Variables:
    def __init__(self, user: str, ask: Ask, time_limits: dict[str, float]) -> None:
        """`time_limits` are the operator's, in seconds or 0. A client can only lower them."""
        self._ask, self._time_limits = ask, time_limits
        self._values = {name: value for name, (value, _) in _FIXED.items()} | _DEFAULTS
        self._values |= {name: self._within_limit(name, "0") for name in time_limits}
        self._values |= {"session_authorization": user, "TimeZone": self._duckdb("TimeZone")}
        self._spellings = {name.lower(): name for name in self._values}
        self._initial = dict(self._values)
        self._told: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return name.lower() in (*self._spellings, *CLIENT_SETTINGS, "search_path")

    def spelling(self, name: str) -> str:
        return self._spellings.get(name.lower(), name.lower())

    def get(self, name: str) -> str:
        if (name := self.spelling(name)) in self._values:
            return self._values[name]
        return self._duckdb(name) or ("main" if name == "search_path" else "")

    def all(self) -> dict[str, str]:
        return self._values | {"search_path": self.get("search_path")}

    def seconds(self, timeout: str) -> float:
        return _seconds(self._values[timeout])

    def _within_limit(self, timeout: str, value: str) -> str:
        """More is no error, since many tools set 0 when they connect."""
        asked, most = _seconds(value), self._time_limits[timeout]
        if not most or 0 < asked <= most:
            return value
        return f"{most:.0f}s" if most == int(most) else f"{math.ceil(most * 1000)}ms"

    def set(self, name: str, value: str | None) -> None:
        """None restores the value that the connection began with."""
        name = self.spelling(name)
        value = self._initial.get(name) if value is None else value
        if len(value or "") > _LONGEST_VALUE:
            raise InvalidValue(f"A setting can have at most {_LONGEST_VALUE:,} characters.")
        if name in _FIXED:
            _require_same_effect(name, value or "")
        elif name in ("search_path", "schema"):
            self._search(value or "")
        elif name.lower() in CLIENT_SETTINGS:
            self._set_in_duckdb(name, value)
        elif name in self._time_limits:
            self._values[name] = self._within_limit(name, value or "")
        elif name in _DEFAULTS:
            self._values[name] = _checked(name, value or "")
        elif name == "session_authorization" and value != self._values[name]:
            raise Forbidden("To be another user, connect again.")
        elif name not in self._values:
            if self._ask(f"FROM duckdb_settings() WHERE lower(name) = {quote_text(name)}"):
                raise Forbidden(f"{name} belongs to the server, so clients cannot set it.")
            raise InvalidValue(f"There is no setting {name}.", sqlstate="42704")

    def keep_as_initial(self) -> None:
        self._initial = self.all()

    def reset_all(self) -> None:
        for name in (*_DEFAULTS, *CLIENT_SETTINGS, "search_path"):
            self.set(name, None)

    def news(self) -> dict[str, str]:
        """Of those that clients follow, the ones that have changed since the last call."""
        changed = {
            name: self._values[name]
            for name in _REPORTED
            if self._values[name] != self._told.get(name)
        }
        self._told |= changed
        return changed

    def _duckdb(self, name: str) -> str:
        return str(self._ask(f"SELECT current_setting({quote_text(name)})::VARCHAR")[0][0] or "")

    def _set_in_duckdb(self, name: str, value: str | None) -> None:
        spelled = session_zone(value) if name == "TimeZone" and value else value
        change = f"SET SESSION {name} = {quote_text(spelled or '')}"
        self._ask(change if spelled else f"RESET SESSION {name}")
        if name == "TimeZone":  # a client would read DuckDB's GMT+05:30 the other way round
            self._values[name] = value if value and ":" in (spelled or "") else self._duckdb(name)

    def _search(self, path: str) -> None:
        names = [name.strip().strip('"') for name in path.split(",")]
        if SCHEMA in path.lower():
            raise Forbidden(f"Only a plain SELECT may name the schema {SCHEMA}.")
        kept = ",".join(quote_name(name) for name in names if name not in _IMPLIED_SCHEMAS)
        if "public" in names and not has_public_schema(self._ask):
            kept = kept.replace('"public"', "main")
        self._ask(f"SET search_path = {quote_text(kept)}" if kept else "RESET search_path")


def _require_same_effect(name: str, value: str) -> None:
    fixed, allowed = _FIXED[name]
    if value != fixed and not (allowed and re.fullmatch(allowed, value, re.IGNORECASE)):
        raise NotSupported(f"{name} is always '{fixed}' here, so it cannot be '{value}'.")


def _seconds(duration: str) -> float:
    if not (match := _DURATION.fullmatch(duration)):
        raise InvalidValue(
            f"'{duration}' is not a duration.", hint="Write it like '30s' or '5min'."
        )
    return int(match[1]) * _SECONDS[match[2]]


def _checked(name: str, value: str) -> str:
    if name == "DateStyle":
        if not re.fullmatch(r"(?i)(iso|mdy|dmy|ymd|[, ])+", value):
            raise NotSupported(f"Dates are always written as in ISO 8601, not as '{value}'.")
        return f"ISO, {['MDY', *re.findall('MDY|DMY|YMD', value.upper())][-1]}"
    if name == "default_transaction_isolation":
        if not re.fullmatch(r"repeatable read|read (un)?committed", value := value.lower()):
            raise InvalidValue("The strictest isolation level here is REPEATABLE READ.")
    elif name == "default_transaction_read_only":
        return "on" if is_on(value, name) else "off"
    return value


def is_on(word: str, what: str) -> bool:
    if word.lower() not in SWITCHES:
        raise InvalidValue(f"{what} is on or off, not '{word}'.")
    return SWITCHES[word.lower()]
