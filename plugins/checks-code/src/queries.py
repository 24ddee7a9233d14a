"""Runs two queries in a child of `sql_match`, so that their rows need not leave it."""

import sqlite3
from collections import Counter
from itertools import islice
from typing import Any

READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
Row = tuple[Any, ...]

database = sqlite3.connect("file:/data/database.sqlite?immutable=1", uri=True)
database.text_factory = lambda raw: raw.decode(errors="surrogateescape")
database.execute("PRAGMA temp_store = MEMORY")
# Table-valued functions such as `json_each` declare their tables on first use, which counts as a write.
database.execute("SELECT * FROM json_each('[]'), json_tree('[]')")
database.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
expected: list[Row] = []
expected_columns = 0


def comparable(row: Row) -> Row:
    """Sums of the same numbers in another order differ in their last digits."""
    if float not in map(type, row):
        return row
    return tuple(float(f"{cell:.12g}") if type(cell) is float and abs(cell) < 1e12 else cell for cell in row)


def run(query: str, most_rows: int | None) -> tuple[int, list[Row]]:
    cursor = database.execute(query)
    if cursor.description is None:
        raise sqlite3.ProgrammingError("it has no SELECT")
    return len(cursor.description), list(map(comparable, islice(cursor, most_rows)))


def expect(query: str) -> None:
    global expected, expected_columns
    expected_columns, expected = run(query, None)


def difference(query: str, is_ordered: bool) -> str | None:
    columns, rows = run(query, len(expected) + 1)
    if columns != expected_columns:
        return f"gives {columns} columns, and the reference {expected_columns}"
    if len(rows) > len(expected):
        return f"gives more rows than the reference's {len(expected)}"
    if len(rows) < len(expected):
        return f"gives {len(rows)} of the reference's {len(expected)} rows"
    if rows == expected:
        return None
    if extra := Counter(rows) - Counter(expected):
        return f"gives the row {ascii(next(iter(extra)))[:200]}, which the reference does not, or not as often"
    return "gives the reference's rows in another order" if is_ordered else None
