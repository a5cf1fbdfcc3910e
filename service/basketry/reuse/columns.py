"""Decides which of a scan's columns are encoded for their whole table, and keeps them."""

import time
from dataclasses import dataclass, replace
from typing import cast

from basketry.binding.analyzer import Analyzer
from basketry.language.syntax import parse_statement
from basketry.planning.bound_query import BoundColumn, select_from, select_list_from
from basketry.planning.dependencies import Dependencies, Trait
from basketry.planning.scan_plan import ScanPlan
from basketry.reuse.shelf import Key, Shelf
from basketry.scan.coded_columns import LEAST_HASHED_ROWS, CodedColumn, ColumnReader, TableRows
from basketry.scan.coded_scanner import CodedScanner
from basketry.scan.scanner import Scan, Scanner
from basketry.settings import parse_bytes
from basketry.sqltext import Sql

_NOT_ROW_WISE = Trait.DRAWS | Trait.UNNESTS | Trait.UNNAMED_COLUMNS | Trait.AGGREGATES
_ROW_BYTES = 16  # for a row's code and place; or in DuckDB, for its share of the distinct values
_FEW_ROWS = 1_000_000  # to encode them all takes no time that anyone would notice
_WORTHWHILE_SHARE = 0.25


@dataclass(frozen=True)
class ColumnKeeper:
    scanner: Scanner
    analyzer: Analyzer
    shelf: Shelf

    def scan(self, plan: ScanPlan) -> tuple[Scan, bool]:
        """Its scan, and whether all that is worth encoding was encoded already."""
        database, wanted = self.scanner.database, self._worth_encoding(plan)
        rows = self._rows(plan, next(iter(wanted.values()))) if wanted else None
        if rows is None or not self._can_hold(rows):
            return self.scanner.scan(plan), False
        keys = {column: self.shelf.key((column, rows), found) for column, found in wanted.items()}
        with self.shelf.claiming_as_user(keys.values()):
            coded = {column: kept for column, key in keys.items() if (kept := self.shelf.get(key))}
            missing = {column: key for column, key in keys.items() if column not in coded}
            coded |= self._encode(plan, rows, missing)
        if not coded:
            return self.scanner.scan(plan), False
        scan = CodedScanner(**vars(self.scanner), rows=rows, coded=coded).scan(plan)
        if rows.checksum is None or rows == TableRows.of(plan.relation, database):
            return scan, not missing
        scan.close()  # a checkpoint has renumbered the rows meanwhile
        return self.scanner.scan(plan), False

    def _rows(self, plan: ScanPlan, source: Dependencies) -> TableRows:
        """Without gaps, only a write can change their rowids."""
        key = self.shelf.key(("rowids", plan.relation), source)
        if kept := self.shelf.get(key):
            return replace(cast(TableRows, kept), relation=plan.relation)
        start, rows = time.perf_counter(), TableRows.of(plan.relation, self.scanner.database)
        if rows.checksum is None:
            self.shelf.put(key, rows, 0, time.perf_counter() - start)
        return rows

    def _worth_encoding(self, plan: ScanPlan) -> dict[BoundColumn, Dependencies]:
        """Items, and keys that are text. Other keys are as quick to read as a rowid."""
        groups = {column for request in plan.requests for column in request.groups}
        columns = [
            column
            for column in dict.fromkeys([*plan.values, *plan.keys])
            if column.is_plain and column.type_id != "null" and column not in groups
            if column.is_text or (self.shelf.cache and column not in plan.keys)
        ]
        if not columns or not self._reads_one_table(plan):
            return {}
        selects = {each: select_from(plan.relation, [each.expression]).text for each in columns}
        found = {
            each: self.analyzer.dependencies(selects[each], self.shelf.values) for each in columns
        }
        return {column: each for column, each in found.items() if not each.has(Trait.SUBQUERIES)}

    def _reads_one_table(self, plan: ScanPlan) -> bool:
        """A stored one, as it is: only that has rowids."""
        relation, dependencies = plan.relation, [each.dependencies for each in plan.requests]
        if relation.with_clauses or relation.sample:
            return False
        if any(found.windows or found.has(_NOT_ROW_WISE) for found in dependencies):
            return False
        syntax = parse_statement(select_list_from(relation, Sql("1")).text)
        source = syntax.tree["from_table"] if syntax else {}
        if source.get("type") != "BASE_TABLE" or source.keys() & {
            "sample",
            "at_clause",
            "column_name_alias",
        }:
            return False
        namespace = self.analyzer.namespace
        name = namespace.resolve(
            "table", tuple(source["qualified_name"]["path"]), namespace.search_path()
        )
        table = namespace.stored_tables().get(name) if name else None
        return table is not None and table.has_rowid and not table.formulas

    def _can_hold(self, rows: TableRows) -> bool:
        """Rows that a transaction has not committed yet have rowids far beyond the others."""
        needed = _ROW_BYTES * rows.end
        if needed > min(self.scanner.capacity.bytes, _ROW_BYTES << 31):
            return False
        is_small = rows.count < LEAST_HASHED_ROWS
        return is_small or 4 * needed <= parse_bytes(self.scanner.database.setting("memory_limit"))

    def _encode(
        self, plan: ScanPlan, rows: TableRows, missing: dict[BoundColumn, Key | None]
    ) -> dict[BoundColumn, CodedColumn]:
        scanner = self.scanner
        chosen = {
            column: key
            for column, key in missing.items()
            if self._may_encode(column, key, plan, rows)
        }
        if not chosen or not self._pays(plan, rows, next(iter(chosen.values()))):
            return {}
        reader, coded = (
            ColumnReader(rows, scanner.database, scanner.parameters, scanner.threads),
            {},
        )
        for column, key in chosen.items():
            start = time.perf_counter()
            if found := reader.read(column, scanner.capacity.bytes):
                coded[column] = found
                self.shelf.put(key, found, found.size, time.perf_counter() - start)
            else:
                self.shelf.put(_too_large(key), True, 0, time.perf_counter() - start)
        return coded

    def _may_encode(
        self, column: BoundColumn, key: Key | None, plan: ScanPlan, rows: TableRows
    ) -> bool:
        is_quicker = column.is_text and rows.count >= LEAST_HASHED_ROWS  # even if it is not kept
        # An expression may fail on the rows that WHERE drops.
        is_safe = column.is_bare or any(
            column in each.form and not each.where for each in plan.requests
        )
        return (key is not None or is_quicker) and is_safe and not self.shelf.get(_too_large(key))

    def _pays(self, plan: ScanPlan, rows: TableRows, key: Key | None) -> bool:
        """Narrow filters are read on their own, until together they have read much of the table."""
        if not all(plan.wheres) or (key and rows.count <= _FEW_ROWS):
            return True
        tally = key and key.part("rows read")
        (selected,) = self.scanner.database.row(plan.count_sql, self.scanner.parameters)
        read = selected + (self.shelf.get(tally) or 0)
        self.shelf.put(tally, read, 0, 0.01)
        return bool(read >= _WORTHWHILE_SHARE * rows.count)


def _too_large(key: Key | None) -> Key | None:
    return key and key.part("too large")
