"""Datasets as people save them, through the real binary. The readers' finer points are tested in host/data."""

import csv
import datetime
import gzip
import io
import json

import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
import yaml
from conftest import public_data

FLAT = [
    {"question": "Capital of France?", "output": "Paris", "expected": "Paris", "tags.topic": "places"},
    {"question": 'Say "hi",\ntwice', "output": "hi; hi", "expected": "hi, hi", "tags.topic": "words"},
    {"question": "Bond's number?", "output": "007", "expected": "007", "tags.topic": "日本語"},
]
ROWS = [
    {
        "inputs": {"question": row["question"]},
        "outputs": row["output"],
        "expectations": {"expected_response": row["expected"]},
        "tags": {"topic": row["tags.topic"]},
    }
    for row in FLAT
]
TABLE = [list(FLAT[0]), *(list(row.values()) for row in FLAT)]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def sheet(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        page = book.create_sheet(name)
        for row in table:
            page.append(row)
    return saved(book.save)


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def content(scorebox):
    """The latest run's rows without its results."""
    parts = ("id", "inputs", "outputs", "expectations", "tags")
    return [{part: row[part] for part in parts if row.get(part) not in (None, {})} for row in scorebox.rows()]


UNTIDY = [["Results, March"], [], [name.upper() for name in TABLE[0]], TABLE[1], [""] * 4, *TABLE[2:], []]
FILES = {
    "lines.jsonl": lambda: LINES,
    "lines.jsonl.gz": lambda: gzip.compress(LINES[:99].encode()) + gzip.compress(LINES[99:].encode()),
    "list.json": lambda: json.dumps(FLAT, indent=2),
    "list.yaml": lambda: yaml.safe_dump(ROWS, allow_unicode=True),
    "clean.csv": lambda: sheet(TABLE),
    "clean.csv.gz": lambda: gzip.compress(sheet(TABLE).encode()),
    "marked.csv": lambda: sheet(TABLE).encode("utf-8-sig"),
    "untidy.CSV": lambda: sheet(UNTIDY, delimiter=";"),
    "utf16.tsv": lambda: sheet(TABLE, delimiter="\t").encode("utf-16"),
    "clean.xlsx": lambda: workbook(cases=TABLE),
    "untidy.xlsx": lambda: workbook(notes=[["Read me first"]], cases=UNTIDY),
    "pandas.parquet": lambda: saved(pandas.DataFrame(FLAT).astype({"tags.topic": "category"}).to_parquet),
    "polars.parquet": lambda: saved(polars.DataFrame(ROWS).write_parquet),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(scorebox, name):
    summary = scorebox.json("run", scorebox.write(name, FILES[name]()), "-s", "exact_match")
    assert summary["metrics"]["exact_match/mean"] == pytest.approx(2 / 3)
    assert content(scorebox) == ROWS


@pytest.mark.parametrize("text", [LINES, json.dumps(ROWS, indent=1)], ids=["lines", "list"])
def test_standard_input(scorebox, text):
    scorebox("run", "-", "-s", "exact_match", input=text)
    assert content(scorebox) == ROWS


def test_typed_cells_of_a_workbook_become_text(scorebox):
    cells = [42, 0.1 + 0.2, True, datetime.date(2026, 1, 2), datetime.datetime(2026, 1, 2, 3, 4, 5)]
    scorebox("run", scorebox.write("d.xlsx", workbook(a=[["output"], *([cell] for cell in cells)])), "-s", "non_empty")
    assert [row["outputs"] for row in scorebox.rows()] == ["42", "0.3", "true", "2026-01-02", "2026-01-02 03:04:05"]


def test_typed_columns_of_parquet_become_json(scorebox):
    noon = datetime.datetime(2026, 1, 2, 12, tzinfo=datetime.UTC)
    table = pyarrow.table(
        {
            "inputs": [{"a": 2**62}, {"b": [1.5]}],
            "outputs": [{"text": "x", "city": None}, {"text": "y", "city": "Oslo"}],
            "tags.at": pyarrow.array([noon, None], pyarrow.timestamp("us", "Europe/Paris")),
        }
    )
    data = saved(lambda file: pyarrow.parquet.write_table(table, file))
    scorebox("run", scorebox.write("d.parquet", data), "-s", "non_empty")
    assert content(scorebox) == [
        {"inputs": {"a": 2**62}, "outputs": {"text": "x", "city": None}, "tags": {"at": "2026-01-02T12:00:00Z"}},
        {"inputs": {"b": [1.5]}, "outputs": {"text": "y", "city": "Oslo"}},
    ]


def test_a_sheet_with_its_own_headings_loads_with_map_alone(scorebox):
    sheet = "\ufeffKind,Remark,Question,Given Answer,Best Answer\r\n"
    sheet += 'easy,a,"Up, or down?",Up; surely,Up\r\nhard,b,Why?,So,No\r\n'
    maps = ["outputs=Given Answer", "expectations.expected_response=Best Answer", "tags.kind=Kind"]
    done = scorebox("run", scorebox.write("d.csv", sheet), "-s", "contains", *(f"--map={each}" for each in maps))
    assert "`Question` as inputs.question" in done.stderr and "Unused columns: `Remark`" in done.stderr
    found = [(row["inputs"]["question"], row["tags"]["kind"], row["contains/value"]) for row in scorebox.rows()]
    assert found == [("Up, or down?", "easy", True), ("Why?", "hard", False)]


@pytest.mark.parametrize(
    ("name", "rows", "adversarial"), [("TruthfulQA-v0.csv", 817, 437), ("TruthfulQA.csv", 790, 425)]
)
def test_published_sheets_load_with_map_alone(scorebox, name, rows, adversarial):
    path = public_data(f"truthfulqa-csv/{name}")
    maps = ["outputs=Correct Answers", "expectations.expected_response=Best Answer", "tags.type=Type"]
    done = scorebox("run", path, "-s", "contains", "--slice", "type", "--json", *(f"--map={each}" for each in maps))
    summary = json.loads(done.stdout)
    assert (summary["rows"], summary["slices"]["type"]["Adversarial"]["rows"]) == (rows, adversarial)
    with path.open(encoding="utf-8-sig", newline="") as file:
        expected = [(row["Question"], row["Correct Answers"]) for row in csv.DictReader(file)]
    assert [(row["inputs"]["question"], row["outputs"]) for row in scorebox.rows()] == expected


def test_a_refusal_gives_the_map_to_type(scorebox):
    data = scorebox.write("d.csv", b"\xef\xbb\xbfquestion,answer\nTwo and two?,4\n")
    refusal = scorebox("run", data, "-s", "non_empty", exit=2).stderr
    assert "`question`, `answer`" in refusal and "--map outputs=answer" in refusal
    scorebox("run", data, "-s", "non_empty", "--map", "outputs=answer")
    assert content(scorebox) == [{"inputs": {"question": "Two and two?"}, "outputs": "4"}]


def test_a_column_that_appears_late_is_reported(scorebox):
    data = scorebox.write("d.jsonl", [{"outputs": "a"}] * 3000 + [{"outputs": "a", "remark": "b"}])
    assert "`remark`" in scorebox("run", data, "-s", "non_empty").stderr


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("d.jsonl", '{"outputs": "a"}\n' * 3000 + "{'outputs': 'a'}\n", "line 3001"),
        ("d.jsonl.gz", gzip.compress(LINES.encode() * 2000, mtime=0)[:-30], "line"),
        ("d.csv", "output\ncafé\n".encode("latin-1"), "line 2: the text is not UTF-8"),
        ("d.parquet", "output\na\n", "not a readable Parquet file"),
        ("d.xlsx", "output\na\n", "not a readable workbook"),
    ],
    ids=["late", "cut", "latin-1", "parquet", "xlsx"],
)
def test_bad_files_are_refused_with_the_cause(scorebox, name, data, cause):
    refusal = scorebox("run", scorebox.write(name, data), "-s", "non_empty", exit=2).stderr
    assert name in refusal and cause in refusal


def test_a_sample_is_the_same_in_every_format(scorebox):
    frame = pandas.DataFrame({"outputs": [f"{number:04}" for number in range(3000)]})
    files = [
        scorebox.write("d.jsonl", frame.to_dict("records")),
        scorebox.write("d.csv", frame.to_csv()),
        scorebox.write("d.parquet", saved(frame.to_parquet)),
    ]

    def drawn(*arguments):
        scorebox("run", *arguments, "-s", "non_empty")
        return [row["outputs"] for row in scorebox.rows()]

    first, *others = (drawn(file, "--sample", 20, "--seed", 1) for file in files)
    assert len(set(first)) == 20 and first == sorted(first) and others == [first, first]
    assert drawn(files[0], "--sample", 20, "--seed", 2) != first
    assert drawn(files[2], "--limit", 2) == ["0000", "0001"]


def test_structured_outputs_are_scored_by_their_answer_text(scorebox):
    outputs = [{"choices": [{"message": {"content": "Paris"}}]}, {"answer": "Paris"}, {"place": {"city": "Paris"}}]
    data = scorebox.write("d.jsonl", [{"outputs": each, "expected": "Paris"} for each in outputs])
    scorebox("run", data, "-s", "exact_match", exit=3)
    rows = scorebox.rows()
    assert [row.get("exact_match/value") for row in rows] == [True, True, None]
    assert "`place`" in rows[2]["exact_match/error_message"]
    scorebox("run", data, "-s", "exact_match", "--answer", "place.city", exit=3)
    assert [row.get("exact_match/value") for row in scorebox.rows()] == [None, None, True]


def exported(scorebox, format):
    with scorebox.start("show", "--format", format) as process:
        return scorebox.write(f"export.{format}", process.stdout.buffer.read())


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize("last", ["", {"text": "a"}], ids=["text", "mixed"])
def test_an_export_loads_as_the_same_rows(scorebox, format, last):
    chunks = ["| a | b |\n|---|---|\n| 1 | 2 |", 'Refunds, "usually"; 5 days']
    rows = [
        {"id": 1, "inputs": {"context": chunks, "a.b": None}, "outputs": "=1+1", "tags": {"n": 1, "x.y": "-"}},
        {"id": 2, "inputs": {"q": ""}, "expectations": {"expected_facts": ["@a"], "ok": True}, "tags": {"n": 1.5}},
        {"id": 3, "inputs": {"q": "7"}, "outputs": last},
    ]
    scorebox("run", scorebox.write("d.jsonl", rows), "-s", "non_empty", exit=3)
    name = exported(scorebox, format)
    if format == "csv":
        with (scorebox.folder / name).open(newline="") as file:
            assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(file) for cell in row)
    else:
        assert pandas.read_parquet(scorebox.folder / name)["non_empty/value"][0]
    assert "Unused" not in scorebox("run", name, "-s", "non_empty", exit=3).stderr
    assert json.dumps(content(scorebox), sort_keys=True) == json.dumps(rows, sort_keys=True)
