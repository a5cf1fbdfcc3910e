"""Tells whether workers can read a relation themselves: Parquet files, taken a row at a time."""

from dataclasses import dataclass

from basketry.binding.analyzer import Analyzer
from basketry.binding.namespace import beside
from basketry.db.parser import Node, parse_query, spell_expression, spell_query
from basketry.language.syntax import parse_statement
from basketry.planning.dependencies import SearchPath, Trait
from basketry.planning.scan_plan import ScanPlan
from basketry.sqltext import Sql, fold, quote_name, quote_text

_FILES = "MINE files"
FILES = quote_name(_FILES)  # the view that stands for the files; a worker's shows its own part

_READERS = ("read_parquet", "parquet_scan")
_OPTIONS = ("hive_partitioning", "union_by_name", "binary_as_string", "filename")
_ROW_BY_ROW = {"type", "cte_map", "select_list", "from_table", "where_clause", "aggregate_handling"}
_OF_ONE_FILE = ("file_row_number", "file_index")
_NOT_OF_THE_ROW = (
    Trait.DRAWS | Trait.SEQUENCES | Trait.SESSION | Trait.SUBQUERIES | Trait.AGGREGATES
)
_DEEPEST = 16  # views within views


@dataclass(frozen=True)
class ParquetRelation:
    tables: Sql  # the FROM clause, over FILES
    paths: Sql  # the reader's first argument
    options: str  # its others, each after a comma


def find_parquet(plan: ScanPlan, analyzer: Analyzer) -> ParquetRelation | None:
    """None if only the coordinator can be sure to read the same rows as it would alone."""
    relation, path = plan.relation, analyzer.namespace.search_path()
    expressions = [*(column.expression for column in (*plan.values, *plan.keys)), *plan.wheres]
    listed = ", ".join(f"({each.text})" for each in expressions if each)
    query = parse_query(f"FROM {relation.tables.text}")
    if relation.with_clauses or relation.sample or not query:
        return None
    if not _is_row_wise(f"SELECT {listed}", analyzer, path):
        return None
    found = _over_files(query["from_table"], analyzer, path, _DEEPEST)
    if not found:
        return None
    table, paths, options = found
    tables = spell_query(query | {"from_table": table}).removeprefix("SELECT * FROM ")
    return ParquetRelation(Sql(tables), Sql(paths), options)


def _over_files(
    table: Node, analyzer: Analyzer, path: SearchPath, depth: int
) -> tuple[Node, str, str] | None:
    """The table with FILES in place of its files, then their paths, and the reader's options."""
    if not depth or table.keys() & {"sample", "at_clause", "with_ordinality"}:
        return None
    named: Node = {key: table[key] for key in ("alias", "column_name_alias") if key in table}
    files = {"type": "BASE_TABLE", "table_name": _FILES, "qualified_name": {"path": [_FILES]}}
    query = table["subquery"]["node"] if table["type"] == "SUBQUERY" else None
    if table["type"] == "TABLE_FUNCTION":
        call = table["function"]
        paths, *options = [each["expression"] for each in call.get("arguments", [])]
        names = [each.get("left", {}).get("column_names", [""])[0] for each in options]
        if fold(call["function_name"]) not in _READERS or {*map(fold, names)} - {*_OPTIONS}:
            return None
        spelled = (
            f", {name} = {spell_expression(each['right'])}"
            for name, each in zip(names, options, strict=True)
        )
        return (
            files | {"alias": call["function_name"]} | named,
            spell_expression(paths),
            "".join(spelled),
        )
    if table["type"] == "BASE_TABLE":
        parts, name = tuple(table["qualified_name"]["path"]), table["table_name"]
        found = analyzer.namespace.resolve("table", parts, path)
        if not found and len(parts) == 1 and name.lower().endswith(".parquet"):
            stem = name.rpartition("/")[2].partition(".")[0]
            return files | {"alias": stem or "files"} | named, quote_text(name), ""
        view = analyzer.namespace.definitions().views.get(found) if found else None
        has_no_column_names = view is not None and "(" not in view.partition(" AS ")[0]
        if found and view and has_no_column_names and (syntax := parse_statement(view)):
            query, named, path = syntax.tree, {"alias": name} | named, beside(found, path)
    if not query or query.keys() - _ROW_BY_ROW or query["cte_map"]:
        return None
    if query["aggregate_handling"] != "STANDARD_HANDLING":
        return None
    if not _is_row_wise(spell_query(query | {"from_table": {"type": "EMPTY"}}), analyzer, path):
        return None
    inner = _over_files(query["from_table"], analyzer, path, depth - 1)
    if not inner:
        return None
    subquery = {"type": "SUBQUERY", "subquery": {"node": query | {"from_table": inner[0]}}}
    return subquery | named, inner[1], inner[2]


def _is_row_wise(select: str, analyzer: Analyzer, path: SearchPath) -> bool:
    """Whether it gives the same for a row, whenever and with whichever others that is read."""
    found = analyzer.dependencies(select, {}, path)
    return (
        not (found.windows or found.has(_NOT_OF_THE_ROW))
        and found.columns.isdisjoint(_OF_ONE_FILE)
        and all(function.database == "system" for function in found.functions)
    )
