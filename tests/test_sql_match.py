"""Queries on a private copy of a SQLite file."""

import contextlib
import random
import sqlite3
from collections import Counter

import pytest
from broker_support import outcomes, relayed

SPEC = 'sql_match(database="shop.sqlite")'
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def make_shop(path, rows=60, journal="DELETE"):
    path.parent.mkdir(exist_ok=True)
    draw = random.Random(1)
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, city TEXT, items INTEGER, price REAL)")
        cities = ["Zürich", "Oslo", "oslo", None]
        orders = [(draw.choice(cities), draw.randrange(4), draw.randrange(40) / 4) for _ in range(rows)]
        database.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?)", orders)
        database.commit()
    return path


@pytest.fixture
def shop(scorebox):
    return make_shop(scorebox.folder / "shop.sqlite")


def pairs(scorebox, *queries):
    rows = [{"outputs": ours, "expectations": {"expected_response": reference}} for ours, reference in queries]
    return scorebox.write("rows.jsonl", rows)


def test_it_agrees_with_native_sqlite_on_random_pairs(scorebox, shop):
    draw = random.Random(2)
    parts = [
        [
            "city",
            "DISTINCT city",
            "lower(city)",
            "items",
            "items * 1.0",
            "city, items",
            "count(*)",
            "sum(price)",
            "nope",
        ],
        ["", "WHERE items > 1", "WHERE items >= 2", "WHERE city = 'Oslo'", "WHERE city LIKE 'oslo'", "WHERE 0"],
        ["", "", "GROUP BY city", "GROUP BY id"],
        ["", "", "ORDER BY 1", "ORDER BY 1 DESC", "ORDER BY id LIMIT 5"],
    ]
    queries = []
    while len(queries) < 600:
        reference = [draw.choice(choices[:8]) for choices in parts]
        ours = [
            part if draw.random() < 0.7 else draw.choice(choices)
            for part, choices in zip(reference, parts, strict=True)
        ]
        queries.append(["SELECT {} FROM orders {} {} {}".format(*chosen) for chosen in (ours, reference)])

    def natively(database, ours, reference):
        expected = database.execute(reference)
        try:
            found = database.execute(ours)
        except sqlite3.Error:
            return False
        collect = list if "ORDER BY" in reference else Counter
        return len(found.description) == len(expected.description) and collect(found) == collect(expected)

    with contextlib.closing(sqlite3.connect(shop)) as database:
        expected = [natively(database, *pair) for pair in queries]
    scorebox("run", pairs(scorebox, *queries), "-s", SPEC)
    assert outcomes(scorebox, "sql_match") == expected and 200 < sum(expected) < 450


def test_answers_that_chat_write_or_run_away(scorebox, shop):
    count = "SELECT count(*) FROM orders"
    cases = [
        ("It is:\n```sql\nSELECT count(id) AS n\nFROM orders;\n```", count, True),
        ("SELECT 0.1 + 0.2, value FROM json_each('[1]')", "SELECT 0.3, 1", True),
        ("SELECT 60", ["SELECT 1", count], True),
        ("SELECT id FROM orders ORDER BY id DESC", "SELECT id FROM (SELECT id FROM orders ORDER BY id)", True),
        ("DELETE FROM orders RETURNING 60", count, False),
        ("ATTACH 'shop.sqlite' AS other", count, False),
        (f"{count}; DROP TABLE orders", count, False),
        ("-- nothing", f"{count} LIMIT 0", False),
        (ENDLESS.format("i"), count, False),
        *[(ENDLESS.format("count(*)"), count, False)] * 22,
        (count, "SELECT nope FROM orders", "BROKEN_TESTS"),
        (count, ENDLESS.format("count(*)"), "BROKEN_TESTS"),
        (count, "SELECT 60", True),
    ]
    before = shop.read_bytes()
    scratch = scorebox.folder / "scratch"
    scratch.mkdir()
    scorebox.env["TMPDIR"] = str(scratch)
    scorebox("run", pairs(scorebox, *(case[:2] for case in cases)), "-s", SPEC, "--fuel", 200_000_000, exit=3)
    assert outcomes(scorebox, "sql_match") == [case[2] for case in cases]
    assert scorebox.rows()[4]["sql_match/rationale"] == "The query does more than read."
    assert shop.read_bytes() == before and list(scratch.iterdir()) == []


def test_each_row_names_its_database_within_the_folder(scorebox, shop):
    make_shop(scorebox.folder / "dbs/small.sqlite", 3)
    make_shop(scorebox.folder / "dbs/logged.sqlite", 5, "WAL")
    scorebox.write("dbs/text.sqlite", "not a database at all")
    (scorebox.folder / "dbs/link.sqlite").symlink_to(shop)
    names = ["small", "logged", "../shop", "link", "text", "absent"]
    row = {"outputs": "SELECT count(*) FROM orders", "expectations": {"expected_response": "SELECT 5"}}
    scorebox.write("rows.jsonl", [row | {"inputs": {"db": name}} for name in names])
    spec = 'sql_match(database="dbs/{{ db }}.sqlite")'
    scorebox("run", "rows.jsonl", "-s", spec, exit=3)
    assert outcomes(scorebox, "sql_match") == [False, True, "DENIED"] + ["SCORER_ERROR"] * 3
    scorebox("resume", "--errors", exit=3)
    with contextlib.closing(sqlite3.connect(scorebox.folder / "dbs/logged.sqlite")) as writer:
        writer.execute("DELETE FROM orders")
        writer.commit()
        scorebox("run", "rows.jsonl", "-s", spec, exit=3)
    assert "wal_checkpoint" in scorebox.rows()[1]["sql_match/error_message"]
    assert "no file nope.db" in scorebox("run", "rows.jsonl", "-s", 'sql_match(database="nope.db")', exit=2).stderr


def test_a_plugin_cannot_reach_a_database_through_the_built_in(scorebox, shop, model):
    row = {"outputs": "SELECT 1", "expectations": {"expected_response": "SELECT 1"}}
    calls = [
        ["delegate", {"use": "sql_match", "config": {"database": "shop.sqlite"}, "row": row}],
        ["run_code", {"language": "python", "source": "", "database": str(shop)}],
    ]
    assert [reply["code"] for reply in relayed(scorebox, "with_llm", calls, "--allow", "with_llm:llm")] == [
        "DENIED"
    ] * 2
