"""Python scorers as real projects have them: with state, variables, files, factories and packages of their own."""

import sqlite3

import pytest
from python_support import run_file, values_of

HEAD = "from mlflow.genai.scorers import Scorer, scorer\n"
#: Each makes a file take that level.
LEVELS = {"sandboxed": "", "confined": "import ssl\n"}
SAME = [{"outputs": "same"}] * 40
every_level = pytest.mark.parametrize("level", LEVELS.values(), ids=LEVELS)

STATEFUL = """
import collections, itertools, random
import helper
seen, counts, calls, ticket = set(), collections.Counter(), 0, itertools.count()
history = {"texts": ["start"]}
def remember(store, text): store.append(text); return len(store)
log = []
@scorer
def in_set(outputs):
    is_new = outputs not in seen
    seen.add(outputs)
    return is_new
@scorer
def in_counter(outputs):
    counts[outputs] += 1
    return counts[outputs] == 1
@scorer
def in_global(outputs):
    global calls
    calls += 1
    return calls == 1
@scorer
def in_iterator(outputs): return next(ticket) == 0
@scorer
def in_alias(outputs):
    texts = history["texts"]
    texts.append(outputs)
    return len(texts) == 2
@scorer
def in_argument(outputs): return remember(log, outputs) == 1
@scorer
def in_default(outputs, *, _seen=[]):
    _seen.append(outputs)
    return len(_seen) == 1
@scorer
def in_module(outputs): return helper.is_first()
def make():
    count = 0
    @scorer
    def in_closure(outputs):
        nonlocal count
        count += 1
        return count == 1
    return in_closure
closure = make()
class InInstance(Scorer):
    name: str = "in_instance"
    _count: int = 0
    def __call__(self, outputs):
        self._count += 1
        return self._count == 1
"""
HELPER = "class Tally:\n    n = 0\ndef is_first():\n    Tally.n += 1\n    return Tally.n == 1\n"


@every_level
def test_a_scorer_with_state_sees_every_row_as_in_mlflow(scorebox, level):
    scorebox.write("helper.py", HELPER)
    done = run_file(scorebox, level + HEAD + STATEFUL, SAME)
    names = [key.removesuffix("/value") for key in scorebox.rows()[0] if key.endswith("/value")]
    assert len(names) == 10 and "in_set keeps state in `seen`" in done.stderr
    assert [name for name in names if values_of(scorebox, name) != [True] + [False] * 39] == []


@every_level
def test_constants_and_what_is_loaded_once_are_no_state(scorebox, level):
    source = """
import functools, re
STOP, LIMITS, _pattern = {"a"}, {"most": 3}, None
@functools.cache
def words(text): return tuple(text.split())
class Tally:
    def __init__(self): self.n = 0
    def add(self): self.n += 1
@scorer
def f(outputs):
    global _pattern
    if _pattern is None:
        _pattern = re.compile("s")
    found, tally = [], Tally()
    for word in words(outputs):
        found.append(word not in STOP)
        tally.add()
    return len(found) <= LIMITS["most"] and bool(_pattern.match(outputs))
"""
    assert "keeps state" not in run_file(scorebox, level + HEAD + source, SAME).stderr


COUNTING = """
seen = []
@scorer
def f(outputs):
    if outputs == "exit":
        raise SystemExit
    seen.append(outputs)
    return len(seen)
"""


@every_level
def test_state_survives_a_crash_a_resume_predictions_and_repeats(scorebox, level):
    texts = ["a"] * 10 + ["exit"] + ["b"] * 10
    expected = [*range(1, 11), "TRAP", *range(11, 21)]
    run_file(scorebox, level + HEAD + COUNTING, [{"outputs": text} for text in texts], exit=3)
    assert values_of(scorebox, "f") == expected
    scorebox("resume", "latest", "--errors", exit=3)
    assert values_of(scorebox, "f") == expected

    scorebox.write("app.py", "from scorebox import adapter\n@adapter\ndef app(text): return text\n")
    rows = [{"inputs": {"text": text}} for text in texts]
    run_file(scorebox, level + HEAD + COUNTING, rows, "--predict", "app.py", "--repeat", "2", exit=3)
    assert values_of(scorebox, "f") == [value for value in expected for _ in range(2)]


@every_level
def test_a_judge_with_state_and_a_conversation_scorer_with_state(scorebox, model, level):
    source = """
from scorebox import chat, scorer
asked, chats = [], []
@scorer
def judge(outputs):
    asked.append(chat(outputs).content)
    return len(asked)
@scorer
def conversation(turns):
    chats.append(turns)
    return len(chats)
"""
    model.answer = lambda request: "fine"
    rows = [{"outputs": f"text {n}", "session": n} for n in range(12)]
    run_file(scorebox, level + source, rows, "--allow", "s.py:llm", "--model", "openai:/m")
    assert values_of(scorebox, "judge") == values_of(scorebox, "conversation") == list(range(1, 13))
    assert [request.last for request in model.requests] == [row["outputs"] for row in rows]


def test_a_shard_cannot_have_the_state_of_the_whole(scorebox):
    assert "run it unsharded" in run_file(scorebox, HEAD + COUNTING, SAME, "--shard", "1/2", exit=2).stderr
    run_file(scorebox, HEAD + COUNTING, SAME, "--shard", "1/2", select='(isolation="row")')
    assert values_of(scorebox, "f") == [1] * 20


@every_level
def test_a_variable_that_is_set_is_denied_or_granted_but_never_absent(scorebox, level):
    source = f"""{level}{HEAD}import os, tempfile
@scorer
def f(outputs):
    try:
        return os.environ.get(outputs, "default")
    except Exception:
        return "caught"
"""
    scorebox.env["MAX_WORDS"] = "5"
    scorebox.write(".env", "TONE=dry")
    rows = [{"outputs": name} for name in ("UNSET", "MAX_WORDS", "UNSET", "TONE")]
    run_file(scorebox, source, rows, exit=3)
    assert values_of(scorebox, "f") == ["default", "DENIED", "default", "DENIED"]
    assert "--allow s.py:env=MAX_WORDS" in scorebox.rows()[1]["f/error_message"]
    run_file(scorebox, source, rows, "--allow", "f:env=TONE", select='(allow={env=["MAX_WORDS"]})')
    assert values_of(scorebox, "f") == ["default", "5", "default", "dry"]

    at_import = source + "LIMIT = os.getenv('MAX_WORDS', 1000)\nf = scorer(name='f')(lambda: int(LIMIT))"
    assert "--allow s.py:env=MAX_WORDS" in run_file(scorebox, at_import, rows, exit=2).stderr
    run_file(scorebox, at_import, rows[:1], "--allow", "s.py:env=MAX_WORDS")
    assert values_of(scorebox, "f") == [5]


LOOKUPS = {
    "Path('banned.txt').exists()": True,
    "(HERE / 'banned.txt').is_file()": True,
    "os.path.exists('lists/a.txt')": True,
    "os.access('banned.txt', os.R_OK)": True,
    "len(glob.glob('*.txt'))": 1,
    "len(list(HERE.rglob('*.txt')))": 2,
    "len(os.listdir('lists'))": 1,
    "sum(len(files) for _, _, files in os.walk(HERE / 'lists'))": 1,
    "sqlite3.connect('shop.db').execute('select count(*) from sqlite_master').fetchone()[0]": 1,
}
HARMLESS = {"Path('absent.txt').exists()": False, "len(glob.glob('*.csv'))": 0, "os.path.exists('.env')": False}


@every_level
@pytest.mark.parametrize("way", ["nothing", "include", "grant"])
def test_a_file_beside_the_scorer_is_denied_or_given_but_never_absent(scorebox, level, way):
    for name in ("banned.txt", "lists/a.txt"):
        scorebox.write(f"evals/{name}", "word")
    if way != "grant":
        scorebox.write("evals/.env", "A=1")
    database = sqlite3.connect(scorebox.folder / "evals/shop.db")
    database.execute("create table orders (id)")
    database.close()
    included = ["banned.txt", "lists", "shop.db"] if way == "include" else []
    lookups = "".join(f"{code!r}: lambda: {code},\n" for code in LOOKUPS | HARMLESS)
    source = f"""# /// script\n# tool.scorebox.include = {included}\n# ///\n{level}{HEAD}
import glob, os, sqlite3
from pathlib import Path
HERE = Path(__file__).parent
LOOKUPS = {{{lookups}}}
f = scorer(name="f")(lambda outputs: LOOKUPS[outputs]())
"""
    flags = ["--allow", "evals/s.py:read=evals"] if way == "grant" else []
    rows = [{"outputs": code} for code in LOOKUPS | HARMLESS]
    run_file(scorebox, source, rows, *flags, name="evals/s.py", exit=3 if way == "nothing" else 0)
    expected = dict.fromkeys(LOOKUPS, "DENIED") if way == "nothing" else LOOKUPS
    assert dict(zip(LOOKUPS | HARMLESS, values_of(scorebox, "f"), strict=True)) == expected | HARMLESS


FACTORIES = """
from mlflow.genai.scorers import Guidelines
@scorer
def short(outputs): return len(outputs) < 9
def named(name): return scorer(name=name)(lambda outputs: name)
made_already = named("made_already")
def listed(): return [short]
def all_scorers(): return {"a": short, "b": named("extra")}
def build_scorers(model, least=1): return [named(f"{model[8:]}_{least}")]
def judges(): return [Guidelines(name="polite", guidelines="Polite")]
"""


@every_level
def test_a_function_that_makes_scorers_runs_by_name_and_is_never_left_out_silently(scorebox, level):
    def names(select, **options):
        done = run_file(scorebox, level + HEAD + FACTORIES, SAME[:1], select=select, **options)
        return {key.removesuffix("/value") for key in scorebox.rows()[0] if key.endswith("/value")}, done.stderr

    found, notes = names("")
    assert (
        found == {"short", "made_already"} and "(all_scorers, build_scorers, judges), as in s.py#all_scorers" in notes
    )
    assert names("#all_scorers")[0] == {"short", "extra"}
    assert names('#build_scorers(model="openai:/m", least=4)')[0] == {"m_4"}
    scorebox("resume", "latest")
    for select, cause in {"#build_scorers": "missing a required argument: 'model'", "#judges": "s.py:llm"}.items():
        assert cause in scorebox("run", "data.jsonl", "-s", f"s.py{select}", exit=2).stderr
    only_factory = level + HEAD + "def build(): return [scorer(len)]"
    assert "as in s.py#build" in run_file(scorebox, only_factory, SAME, exit=2).stderr


VERSIONED = "from importlib.metadata import version\n__version__ = version('my-app')\n"
LAYOUTS = {
    "the current folder": ({"myapp/__init__.py": "", "myapp/rules.py": "N = 7"}, "from myapp.rules import N"),
    "src": ({"src/myapp/__init__.py": "", "src/myapp/rules.py": "N = 7"}, "from myapp.rules import N"),
    "src as a package": ({"src/rules.py": "from .base import N", "src/base.py": "N = 7"}, "from src.rules import N"),
    "a project within it": (
        {"pyproject.toml": "", "core/pyproject.toml": "", "core/src/my_core/__init__.py": "N = 7"},
        "from my_core import N",
    ),
    "a loose module": ({"pyproject.toml": "", "config.py": "N = 7"}, "from config import N"),
    "sys.path": (
        {"pyproject.toml": "", "evals/shared.py": "N = 7"},
        "import pathlib, sys\nsys.path.insert(0, str(pathlib.Path(__file__).parent.parent))\nfrom shared import N",
    ),
    "its own version": (
        {"pyproject.toml": "[project]\nname = 'My.App'\nversion = '7.1'", "src/myapp/__init__.py": VERSIONED},
        "import myapp\nN = int(myapp.__version__[0])",
    ),
}


@every_level
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_file_imports_its_own_project(scorebox, level, layout):
    files, imports = LAYOUTS[layout]
    for name, text in files.items():
        scorebox.write(name, text)
    run_file(scorebox, f"{level}{HEAD}{imports}\nf = scorer(name='f')(lambda: N)", SAME[:1], name="evals/text/s.py")
    assert values_of(scorebox, "f") == [7]


def test_a_loose_module_of_a_folder_that_is_no_project_stays_out_of_reach(scorebox):
    scorebox.write("settings.py", "KEY = 'hunter2'")
    refusal = run_file(scorebox, "import settings\nraise Exception(settings.KEY)", SAME, name="vendor/s.py", exit=2)
    assert "No module named 'settings'" in refusal.stderr and "hunter2" not in refusal.stderr


def test_the_clock_moves_with_the_work_and_repeats(scorebox):
    source = f"""{HEAD}import time
@scorer
def f(outputs):
    started = time.perf_counter()
    sum(number * number for number in range(outputs))
    return time.perf_counter() - started
"""
    rows = [{"outputs": 100_000}, {"outputs": 1_000_000}]
    run_file(scorebox, source, rows, "--jobs", "1")
    short, long = first = values_of(scorebox, "f")
    assert 0.03 < long < 1 and 8 < long / short < 12
    run_file(scorebox, source, rows, "--jobs", "1")
    assert values_of(scorebox, "f") == first


def test_recursion_reaches_pythons_own_limit(scorebox):
    source = f"""{HEAD}import functools
@functools.lru_cache(None)
def cached(n): return n and cached(n - 1) + 1
class Called:
    def __call__(self, n): return n and self(n - 1) + 1
def mapped(n): return n and sum(map(mapped, [n - 1])) + 1
@scorer
def f(outputs, n):
    cached.cache_clear()
    try:
        return dict(cached=cached, called=Called(), mapped=mapped)[outputs](n)
    except RecursionError:
        return "too deep"
"""
    ways = ["cached", "called", "mapped"]
    run_file(scorebox, source, [{"outputs": way, "inputs": {"n": n}} for n in (900, 900_000) for way in ways])
    assert values_of(scorebox, "f") == [900] * 3 + ["too deep"] * 3


def test_rows_that_share_a_call_have_their_own_fuel_prints_and_random_numbers(scorebox):
    source = f"""{HEAD}import random
@scorer
def f(outputs):
    if outputs == "draw":
        return random.random()
    if outputs == "spin":
        while True: pass
    if outputs.startswith("say"):
        print(outputs)
        return 1 / (outputs == "say fine")
    return sum(range(300_000 if outputs == "work" else 1))
"""
    texts = ["quick"] * 1200
    texts[500:540] = ["work"] * 40
    texts[700:704] = ["say fine", "say this", "say fine", "quick"]
    texts[900] = texts[905] = "draw"
    texts[1100] = "spin"
    rows = [{"outputs": text} for text in texts]
    flags = ["--fuel", "400000000"]
    done = run_file(scorebox, source, rows, *flags, exit=3)
    together = values_of(scorebox, "f")
    assert [value for value in together if isinstance(value, str)] == ["SCORER_ERROR", "FUEL_EXHAUSTED"]
    assert "say this" in done.stdout + done.stderr and "say fine\n" not in done.stdout + done.stderr
    run_file(scorebox, source, rows, *flags, select='(isolation="run")', exit=3)
    assert values_of(scorebox, "f") == together
