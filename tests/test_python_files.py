"""What a Python file brings into the sandbox: its scorers, modules, data files and dependencies, and nothing else."""

import textwrap

import pytest
from conftest import ROOT
from python_support import wheel

HEAD = "from mlflow.genai.scorers import Scorer, scorer\n"
ROW = {"inputs": {"question": "q", "lang": "en"}, "outputs": "Paris", "expectations": {"expected_response": "Paris"}}


def write(scorebox, source, name="s.py"):
    scorebox.write("data.jsonl", [ROW])
    return scorebox.write(name, textwrap.dedent(source).replace("HEAD\n", HEAD))


def values(scorebox, source, *flags, name="s.py", select=""):
    """The feedback values of the one row."""
    scorebox("run", "data.jsonl", "-s", write(scorebox, source, name) + select, *flags)
    return {key.removesuffix("/value"): value for key, value in scorebox.rows()[0].items() if key.endswith("/value")}


def refusal(scorebox, source):
    return scorebox("run", "data.jsonl", "-s", write(scorebox, source), exit=2).stderr


def test_every_module_level_scorer_runs(scorebox):
    source = """
        HEAD
        def make(name):
            return scorer(name=name)(lambda outputs: name)
        plain = make("plain")
        alias = plain
        groups = {"a": [make("listed"), (make("nested"),)], "b": make("keyed")}
        groups["self"] = groups
        class Ready(Scorer):
            name: str = "ready"
            def __call__(self, outputs):
                return self.name
        class Configured(Scorer):
            name: str = "never"
            def __call__(self, outputs):
                return self.name
        instance = Configured(name="instance")
        if __name__ == "__main__":
            import pandas
    """
    assert values(scorebox, source) == {n: n for n in ("plain", "listed", "nested", "keyed", "ready", "instance")}


def test_a_list_named_scorers_is_exactly_what_runs(scorebox):
    source = "HEAD\n@scorer\ndef helper(outputs): return 1\n@scorer\ndef main(outputs): return helper(outputs) + 1\n"
    assert values(scorebox, source + "scorers = [main]") == {"main": 2}
    assert "which is no scorer" in refusal(scorebox, source + "scorers = [main, len]")


def test_a_script_stops_at_its_own_evaluate(scorebox):
    source = """
        import mlflow
        import mlflow.entities.model_registry, mlflow.langchain
        from mlflow import MlflowClient
        from mlflow.genai.datasets import get_dataset
        from mlflow.genai.scorers import ResponseLength, ScorerSamplingConfig
        mlflow.set_experiment("x")
        mlflow.openai.autolog()
        mlflow.langchain.autolog()
        with mlflow.start_run():
            result = mlflow.genai.evaluate(data=[], scorers=[ResponseLength(max_length=3)])
        print(result.metrics)
    """
    assert values(scorebox, source) == {"response_length": "no"}


def test_parameters_take_expectations_inputs_and_config(scorebox):
    source = """
        HEAD
        @scorer
        def named(outputs, expected_response, lang, limit=3, trace=None):
            return f"{outputs} {expected_response} {lang} {limit} {trace}"
        @scorer
        def everything(**row):
            return " ".join(sorted(row))
        class Long(Scorer):
            name: str = "long"
            least: int = 9
            def __call__(self, outputs):
                return len(outputs) >= self.least
    """
    expected = {"named": "Paris Paris en 3 None", "everything": "expectations inputs outputs trace", "long": False}
    assert values(scorebox, source) == expected
    assert values(scorebox, source, select="#named(limit=5)") == {"named": "Paris Paris en 5 None"}
    assert values(scorebox, source, select="#long(least=2)") == {"long": True}


def test_a_field_that_a_row_lacks_is_an_error_on_that_row(scorebox):
    write(scorebox, "HEAD\n@scorer\ndef f(outputs, topic): return topic\n")
    scorebox.write("data.jsonl", [ROW | {"expectations": {"topic": "geo"}}, ROW])
    scorebox("run", "data.jsonl", "-s", "s.py", exit=3)
    first, second = scorebox.rows()
    assert (first["f/value"], second["f/error_code"]) == ("geo", "MISSING_FIELD")
    assert "expectations.topic" in second["f/error_message"]


def test_pass_if_decides_which_rows_failed(scorebox):
    write(scorebox, "HEAD\n@scorer(pass_if=lambda n: n < 3)\ndef size(outputs): return len(outputs)\n")
    scorebox.write("data.jsonl", [{"outputs": "ab"}, {"outputs": "abcd"}])
    scorebox("run", "data.jsonl", "-s", "s.py")
    assert [row["outputs"] for row in scorebox.rows("latest", "--failed")] == ["abcd"]


def test_the_native_sdk_reads_derived_fields(scorebox):
    source = """
        from scorebox import Feedback, scorer
        @scorer(range=(0, 1))
        async def short(answer, tags):
            return Feedback(value=1 / len(answer), rationale=str(tags))
        @scorer
        def nothing(outputs):
            return Feedback(rationale="does not apply")
        @scorer
        def surrogate(outputs):
            return "a\\ud800"
    """
    assert values(scorebox, source) == {"short": 0.2, "surrogate": "a\\ud800"}


def test_the_whole_pure_standard_library_imports(scorebox):
    source = """
        import importlib, sys
        HEAD
        @scorer
        def missing(outputs):
            failed = []
            for name in sorted(sys.stdlib_module_names - {"antigravity", "this"}):
                try:
                    name.startswith("_") or importlib.import_module(name)
                except ImportError:
                    failed.append(name)
            return Feedback(value=failed)
        @scorer
        def concurrent(outputs):
            import asyncio
            from concurrent.futures import ThreadPoolExecutor
            async def main():
                return await asyncio.gather(asyncio.sleep(0.01, 1), asyncio.to_thread(len, outputs))
            with ThreadPoolExecutor() as pool:
                return sum(pool.map(abs, asyncio.run(main())))
        from mlflow.entities import Feedback
    """
    found = values(scorebox, source, "--fuel", "50000000000", "--timeout", "100s")
    native_or_interactive = """
        bz2 compression ctypes curses ensurepip fcntl grp idlelib lzma mmap msvcrt nt pty pwd pydoc_data readline
        resource ssl syslog termios tkinter tty turtle turtledemo winreg winsound
    """
    assert set(found["missing"]) <= set(native_or_interactive.split())
    assert found["concurrent"] == 6


def test_modules_beside_the_file_and_in_its_package(scorebox):
    scorebox.write("evals/__init__.py", "")
    scorebox.write("evals/shared.py", "A = 1")
    scorebox.write("evals/text/__init__.py", "")
    scorebox.write("evals/text/rules.py", "from ..shared import A\nB = A + 1")
    scorebox.write("evals/text/statistics.py", "C = 4")
    scorebox.write("evals/text/spaced/late.py", "D = 8")
    source = """
        HEAD
        import importlib, statistics
        from evals.shared import A
        from .rules import B
        @scorer
        def total(outputs):
            return A + B + statistics.C + importlib.import_module("spaced.late").D
    """
    assert values(scorebox, source, name="evals/text/s.py") == {"total": 15}


def test_included_data_reads_as_files(scorebox):
    scorebox.write("words/a.txt", "é\n")
    scorebox.write("words/deep/b.txt", "b")
    scorebox.write("words/.secret", "hidden")
    source = """
        # /// script
        # [tool.scorebox]
        # include = ["words"]
        # ///
        import glob, os, pathlib
        HEAD
        HERE = pathlib.Path(__file__).parent
        @scorer
        def read(outputs):
            names = sorted(path.name for path in (HERE / "words").rglob("*") if path.is_file())
            text = (HERE / "words/a.txt").read_text() + open("words/deep/b.txt").read()
            return repr([names, text, glob.glob("words/*.txt"), os.path.exists("absent.txt")])
    """
    assert values(scorebox, source) == {"read": repr([["a.txt", "b.txt"], "é\nb", ["words/a.txt"], False])}


def test_a_build_holds_only_what_is_imported_and_runs_nothing(scorebox):
    for name in (".env", "unused.py", "main_only.py", "notes.txt"):
        scorebox.write(name, "KEY = 'do-not-ship-this'")
    scorebox.write("helper.py", "VALUE = 'ship-this-one'")
    source = """
        import contextlib, helper
        HEAD
        with contextlib.suppress(OSError):
            open("made-by-the-build", "w")
        f = scorer(name="f")(lambda outputs: helper.VALUE)
        if __name__ == "__main__":
            import main_only
    """
    scorebox("build", write(scorebox, source), "-o", "one.wasm")
    built = (scorebox.folder / "one.wasm").read_bytes()
    assert b"ship-this-one" in built and b"do-not-ship-this" not in built
    assert not (scorebox.folder / "made-by-the-build").exists()

    (scorebox.folder / "moved").mkdir()
    for name in ("s.py", "helper.py"):
        (scorebox.folder / name).rename(scorebox.folder / "moved" / name)
    scorebox("build", "moved/s.py", "-o", "two.wasm")
    assert (scorebox.folder / "two.wasm").read_bytes() == built
    scorebox("run", "data.jsonl", "-s", "one.wasm")
    assert scorebox.rows()[0]["f/value"] == "ship-this-one"


@pytest.mark.parametrize("target", [".env", "../outside.txt", "ABSOLUTE", ".", "link.txt", "folder", "hidden.txt"])
def test_a_file_cannot_include_what_is_hidden_or_outside(scorebox, target):
    scorebox.write("outside.txt", "x")
    scorebox.write("p/.env", "x")
    scorebox.write("p/folder/fine.txt", "x")
    for link, to in {"link.txt": "../outside.txt", "folder/out": "../../outside.txt", "hidden.txt": ".env"}.items():
        (scorebox.folder / "p" / link).symlink_to(to)
    target = target.replace("ABSOLUTE", str(scorebox.folder / "outside.txt"))
    scorebox.write("p/s.py", f"# /// script\n# tool.scorebox.include = ['{target}']\n# ///\n")
    assert "hidden" in scorebox("build", "p/s.py", "-o", "s.wasm", exit=2).stderr


def test_an_import_does_not_follow_a_link_out(scorebox):
    scorebox.write("settings.py", "KEY = 1")
    scorebox.write("p/s.py", "import linked")
    (scorebox.folder / "p/linked.py").symlink_to("../settings.py")
    assert "linked.py is a link" in scorebox("build", "p/s.py", "-o", "s.wasm", exit=2).stderr


def test_dependencies_bring_their_own_requirements_and_data(scorebox):
    wheels = scorebox.folder / "wheels"
    reader = """
        import importlib.metadata, importlib.resources
        def greeting():
            import boxtest_base
            word = importlib.resources.files(__name__).joinpath("word.txt").read_text()
            return f"{word} {importlib.metadata.version(__name__)} {boxtest_base.NAME}"
    """
    files = {"boxtest/__init__.py": textwrap.dedent(reader), "boxtest/word.txt": "hi", "boxtest/_fast.abi3.so": "x"}
    wheel(wheels, "boxtest", files, "Requires-Dist: boxtest_base\n")
    wheel(wheels, "boxtest_base", {"boxtest_base.py": "NAME = 'base'"})
    scorebox("build", ROOT / "examples/languages/python/scorer.py", "-o", "warm.wasm")
    scorebox.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels)}
    scorebox.write("requirements.txt", "-e .\nmlflow>=3\nnot-imported\nboxtest==1.0  # ours\n")
    source = "HEAD\nimport boxtest\nf = scorer(name='f')(lambda outputs: boxtest.greeting())\n"
    assert values(scorebox, source) == {"f": "hi 1.0 base"}
    assert "_fast.abi3.so" in refusal(scorebox, source + "import boxtest._fast")


def test_a_real_package_from_the_index(scorebox):
    source = """
        # /// script
        # dependencies = ["PyYAML==6.0.3", "mlflow"]
        # ///
        import yaml
        HEAD
        f = scorer(name="f")(lambda outputs: yaml.safe_load(f"city: {outputs}")["city"])
    """
    assert values(scorebox, source) == {"f": "Paris"}


@pytest.mark.parametrize("requirement", ["--index-url=x", "./local", "x @ file:///x.whl", "-r other.txt"])
def test_a_dependency_is_only_ever_a_name(scorebox, requirement):
    assert "options, paths and URLs" in refusal(scorebox, f"# /// script\n# dependencies = ['{requirement}']\n# ///\n")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = 1", ["s.py has no scorers"]),
        ("HEAD\na, b = (scorer(name='n')(len) for _ in 'ab')", ["two scorers named 'n'"]),
        ("HEAD\nf = scorer(aggregations=['p99'])(len)", ["unknown aggregation 'p99'"]),
        ("def f(:\n", ["SyntaxError", '"s.py", line 1']),
        ("print('so far')\nraise ValueError('boom')", ['"s.py", line 2', "raise ValueError('boom')", "so far"]),
        ("import nowhere", ["nowhere", "dependencies"]),
        ("# /// script\n# dependencies = [\n# ///\n", ["`# /// script` block of s.py", "line 2"]),
    ],
)
def test_a_file_that_cannot_load_says_why(scorebox, source, expected):
    message = refusal(scorebox, source)
    assert all(part in message for part in expected), message
    assert "scorebox_runtime" not in message
