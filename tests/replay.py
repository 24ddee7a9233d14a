"""Runs in which a scorer named `s` returns just what a test wants it to."""

SCORER = """
from scorebox import Feedback, scorer

def decode(value):
    match value:
        case {"$raise": message}:
            raise ValueError(message)
        case {"$float": text}:
            return float(text)
        case {"$feedback": arguments}:
            return Feedback(**arguments)
        case list():
            return [decode(item) for item in value]
    return value

@scorer(OPTIONS)
def s(outputs):
    return decode(outputs["returns"])
"""

RAISE = {"$raise": "boom"}


def feedback(value, **arguments):
    return {"$feedback": {"value": value, **arguments}}


def rows_of(values, topics=None):
    rows = [{"inputs": {"q": f"q{row}"}, "outputs": {"returns": value}} for row, value in enumerate(values)]
    return [{**row, "tags": {"topic": topic}} for row, topic in zip(rows, topics, strict=True)] if topics else rows


def replay_rows(scorebox, rows, *flags, options="", config="", exit=0):
    """Scores `rows` and returns the summary. `options` go to the decorator, and `config` to the SPEC."""
    scorer = scorebox.write("replay.py", SCORER.replace("OPTIONS", options)) + (f"#s({config})" if config else "")
    return scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", scorer, *flags, exit=exit)


def replay(scorebox, values, *flags, topics=None, **options):
    """The same for one row per value."""
    return replay_rows(scorebox, rows_of(values, topics), *flags, **options)


def graded(scorebox, marks, *flags, topics=None, exit=0):
    """A run of the built-in `exact_match`, which passes the rows whose mark is true."""
    rows = [
        {**row, "outputs": "right" if mark else "wrong", "expectations": {"expected_response": "right"}}
        for row, mark in zip(rows_of(marks, topics), marks, strict=True)
    ]
    return scorebox.json("run", scorebox.write("graded.jsonl", rows), "-s", "exact_match", *flags, exit=exit)


def coverage(feedback):
    return feedback["scored"], feedback["skipped"], feedback["errors"]
