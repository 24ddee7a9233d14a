"""A newcomer's first guesses get an error that says what to write instead."""

import pytest

ROWS = [{"inputs": {"question": "Capital of France?"}, "outputs": "Paris", "expected_response": "Paris"}]


@pytest.fixture(autouse=True)
def project(scorebox):
    scorebox.write("cases.jsonl", ROWS)
    scorebox.write("app.py", "def agent(question):\n    return 'Paris'\n")
    scorebox.write("suite.yaml", "data: cases.jsonl\nscorers: [exact_match]\n")


@pytest.mark.parametrize("guess", ["app:agent", "app.py:agent", "./app.py:agent", "app.agent"])
def test_a_function_named_as_other_tools_do_gets_the_spec_that_calls_it(scorebox, guess):
    refused = scorebox("run", "cases.jsonl", "--predict", guess, "-s", "exact_match", exit=2)
    spec = 'python(call="app:agent")'
    assert spec in refused.stderr
    summary = scorebox.json("run", "cases.jsonl", "--predict", spec, "-s", "exact_match")
    assert summary["metrics"] == {"exact_match/mean": 1}


def test_the_file_of_an_app_gets_the_spec_that_calls_it(scorebox):
    refused = scorebox("run", "cases.jsonl", "--predict", "app.py", "-s", "exact_match", exit=2)
    assert 'python(call="app:' in refused.stderr


def test_a_threshold_is_told_to_be_pass_if(scorebox):
    refused = scorebox("run", "cases.jsonl", "-s", "token_f1(threshold=0.8)", exit=2)
    assert 'pass_if=">= 0.8"' in refused.stderr
    scorebox("run", "cases.jsonl", "-s", 'token_f1(pass_if=">= 0.8")')


@pytest.mark.parametrize(
    ("guess", "meant"),
    [
        ("azure_ai:gpt-5", "azure:/gpt-5"),
        ("azure_ai:/gpt-5", "azure:/gpt-5"),
        ("openai/gpt-5", "openai:/gpt-5"),
        ("OpenAI:gpt-5", "openai:/gpt-5"),
        ("ollama/llama3:8b", "ollama:/llama3:8b"),
    ],
)
def test_a_model_named_as_other_tools_do_gets_its_uri(scorebox, guess, meant):
    assert f"write `{meant}`" in scorebox("run", "cases.jsonl", "-s", "correctness", "--model", guess, exit=2).stderr


@pytest.mark.parametrize("flags", [[], ["-s", "exact_match"]])
def test_a_suite_in_yaml_is_told_to_be_toml(scorebox, flags):
    assert "a suite is written in TOML" in scorebox("run", "suite.yaml", *flags, exit=2).stderr


def test_a_retry_is_advised_only_where_it_can_help(scorebox):
    scorebox.write("broken.py", "from scorebox import scorer\n@scorer\ndef broken(outputs):\n    return 1 / 0\n")
    settled = scorebox("run", "cases.jsonl", "-s", "broken.py", exit=None)
    assert "A retry would give the same" in settled.stdout + settled.stderr
    assert "--errors" not in settled.stdout + settled.stderr

    scorebox.write("down.py", "def agent(question):\n    raise ConnectionError\n")
    passing = scorebox("run", "cases.jsonl", "--predict", 'python(call="down:agent")', "-s", "exact_match", exit=None)
    assert "Retry them with `scorebox resume" in passing.stdout + passing.stderr
