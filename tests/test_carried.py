"""The wheel carries the runtimes and their machine code, so its first use needs no tool and no network."""

import json
import subprocess
import sys

import pytest
from conftest import ROOT

PYTHON_SCORERS = ROOT / "examples" / "languages" / "python" / "scorer.py"
ROWS = [{"outputs": "Paris", "expected_response": "paris"}, {"outputs": "Rome", "expected_response": "Oslo"}]


@pytest.fixture
def first_use(package_folder):
    """Runs the wheel's command in a folder, with an empty cache there and no program on `PATH`."""

    def run(folder, *args):
        folder.mkdir(exist_ok=True)
        (folder / "cases.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS))
        (folder / "scorer.py").write_bytes(PYTHON_SCORERS.read_bytes())
        env = {"PYTHONPATH": str(package_folder), "SCOREBOX_CACHE_DIR": str(folder / "cache"), "PATH": str(folder)}
        command = [sys.executable, "-m", "scorebox", *args]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert "Building" not in done.stderr
        assert "Compiling" not in done.stderr
        return done

    return run


def test_a_first_python_scorer_runs_offline(first_use, tmp_path):
    done = first_use(tmp_path, "run", "cases.jsonl", "-s", "scorer.py", "--offline", "--json")
    assert json.loads(done.stdout)["metrics"]["exact_match_python/mean"] == 0.5


@pytest.mark.parametrize(
    ("language", "answer", "tests"),
    [
        ("python", "def double(n):\n    return 2 * n", "assert double(2) == 4"),
        ("javascript", "function double(n) { return 2 * n }", "if (double(2) !== 4) throw new Error('no')"),
    ],
)
def test_generated_code_runs_offline(first_use, tmp_path, language, answer, tests):
    (tmp_path / "code.jsonl").write_text(json.dumps({"outputs": answer, "expectations": {"test": tests}}))
    spec = f'passes_tests(language="{language}")'
    done = first_use(tmp_path, "run", "code.jsonl", "-s", spec, "--offline", "--json")
    assert json.loads(done.stdout)["metrics"]["passes_tests/mean"] == 1


def test_a_source_file_becomes_the_same_bytes_wherever_it_is_built(first_use, tmp_path):
    folders = [tmp_path / "here", tmp_path / "somewhere else"]
    for folder in folders:
        first_use(folder, "build", "scorer.py", "-o", "scorer.wasm")
    assert len({(folder / "scorer.wasm").read_bytes() for folder in folders}) == 1


def test_the_wheel_is_small_enough_for_pypi(wheel):
    assert wheel.stat().st_size < 100_000_000
