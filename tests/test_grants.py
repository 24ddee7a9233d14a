"""A grant on the command line reaches the one plugin that the user meant."""

import pytest

PLUGIN = """
from scorebox import host, scorer, uses

@scorer(name="{name}")
@uses(llm=True)
def asks(outputs):
    return bool(host.call("chat", {{"messages": [{{"role": "user", "content": "{name}"}}]}}))
"""


@pytest.fixture
def run(scorebox, model):
    scorebox.write("data.jsonl", [{"outputs": "a"}])
    for path, name in [("j.py", "own"), ("vendor/j.py", "vendored"), ("other/j.py", "other")]:
        scorebox.write(path, PLUGIN.format(name=name))
    return lambda *flags, exit=0: scorebox("run", *flags, exit=exit)


def test_a_grant_names_one_file(scorebox, model, run):
    both = ["data.jsonl", "-s", "j.py", "-s", "vendor/j.py"]
    assert "--allow vendor/j.py:llm" in run(*both, "--allow", "j.py:llm", exit=2).stderr
    assert "`vendored`" in run("data.jsonl", "-s", "vendor/j.py", "--allow", "j.py:llm", exit=2).stderr
    (scorebox.folder / "j.py").unlink()
    both = ["data.jsonl", "-s", "other/j.py", "-s", "vendor/j.py"]
    assert "fits both" in run(*both, "--allow", "j.py:llm", exit=2).stderr
    assert not model.requests
    run(*both, "--allow", f"{scorebox.folder}/other/j.py:llm", "--allow", "./other/../vendor/j.py:llm")
    assert len(model.requests) == 2


def test_a_suites_file_does_not_get_the_grant_of_its_namesake_here(scorebox, run):
    suite = scorebox.write("vendor/suite.toml", 'data = "../data.jsonl"\nscorers = ["j.py"]')
    assert "--allow vendor/j.py:llm" in run(suite, "-s", "j.py", "--allow", "j.py:llm", exit=2).stderr
    run(suite, "--allow", "j.py:llm")


def test_an_entry_named_after_a_built_in_does_not_get_its_grant(scorebox, model, run):
    scorebox.write("j.py", PLUGIN.format(name="safety"))
    flags = ["-s", "safety(name='safe')", "-s", "j.py", "--allow", "safety:llm"]
    assert "--allow j.py:llm" in run("data.jsonl", *flags, exit=2).stderr
    assert not model.requests
