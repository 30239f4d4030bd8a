import ast
import re

from tests.support.needs import ROOT

SOURCE = ROOT / "src" / "playfilo"
STATEMENT = re.compile(r"\b(SELECT |INSERT INTO|UPDATE \w+ SET|DELETE FROM|PRAGMA |CREATE (TABLE|INDEX))|\bpf_[a-z]+")
RUNS_SQL = {"query_among", "write_many", "next_seq"}


def sql_in(code):
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and STATEMENT.search(node.value):
            yield node.lineno
        if isinstance(node, ast.Call) and isinstance(method := node.func, ast.Attribute):
            on_a_store = "store" in ast.unparse(method.value).lower() and method.attr in ("query", "value")
            yield from [node.lineno] * (on_a_store or method.attr in RUNS_SQL)


def test_no_other_package_has_sql():
    """`formats/` may read another program's database, but never ours."""
    ours, readers = SOURCE / "store", SOURCE / "formats"
    files = [file for file in SOURCE.rglob("*.py") if not (file.is_relative_to(ours) or file.is_relative_to(readers))]
    assert [f"{file}:{line}" for file in files for line in sql_in(file.read_text("utf-8"))] == []


def test_the_check_sees_statements_and_calls():
    assert sorted(sql_in('f"SELECT {x}"\nself._store.value(sql)\nconfig.value("scope")\nto.write_many(sql)')) == [
        1,
        2,
        4,
    ]
