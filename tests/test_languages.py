"""Plugins in every language: new projects, builds, the C and Go SDKs, and one result from all."""

import json
import random
import re
import shutil
import subprocess

import pytest
from conftest import ROOT, TOOLS, Scorebox
from made_up import word_problems
from mock_model import MockServer, Reply

pytest_plugins = ["mock_model"]

EXAMPLES = ROOT / "examples" / "languages"
LANGUAGES = ["python", "ts", "rust", "c", "go"]
SCORERS = ["exact_match", "token_overlap"]
# Shared, so that the Rust SDK's dependencies are compiled once.
GUEST_TARGET = {"CARGO_TARGET_DIR": str(TOOLS / "guest-target")}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of the examples and of the SDK probes, each built into LANGUAGE.wasm or probe_LANGUAGE.wasm."""
    scorebox = Scorebox(tmp_path_factory.mktemp("built"))
    scorebox.env |= GUEST_TARGET
    for language in LANGUAGES:
        scorebox("build", EXAMPLES / language, "-o", f"{language}.wasm")
    for language in ["c", "go"]:
        scorebox("build", ROOT / "tests" / "guests" / language, "-o", f"probe_{language}.wasm")
    return scorebox.folder


def pair(output, expected):
    return {"outputs": output, "expectations": {"expected_response": expected}}


def agreed_values(scorebox, built, data, like=""):
    """Scores `data` in every language, checks each against the built-ins or those with the suffix `like`, and returns
    their values."""
    specs = [*SCORERS, *(built / f"{language}.wasm" for language in LANGUAGES)]
    scorebox("run", data, *(word for spec in specs for word in ("-s", spec)))
    rows = scorebox.rows()
    for row in rows:
        for scorer in SCORERS:
            values = {language: row[f"{scorer}_{language}/value"] for language in LANGUAGES}
            assert values == dict.fromkeys(LANGUAGES, row[f"{scorer}{like}/value"]), (scorer, str(row)[:400])
    return [[row[f"{scorer}{like}/value"] for row in rows] for scorer in SCORERS]


def test_all_languages_agree_on_worked_solutions(scorebox, built):
    _, overlaps = agreed_values(scorebox, built, scorebox.write("rows.jsonl", word_problems(1000)))
    assert len(overlaps) == 1000
    assert len(set(overlaps)) > 10


def test_all_languages_agree_on_unicode(scorebox, built):
    known = [
        (pair(" ÉCOLE\u00a0", "école"), True, 1),
        (pair("a\u0085b\u2003c\u3000d", "A B"), False, 0.5),
        (pair("a\x1fb", "a b"), False, 1),
        (pair("\ufeffa", "a"), False, 0),
        (pair("ΟΔΟΣ", "οδος"), True, 1),
        (pair("İ", "i"), False, 0),
        (pair("Straße", "STRASSE"), False, 0),
        (pair("a\0b", "a\0c"), False, 0),
        (pair("今天 😀", "😀"), False, 0.5),
        (pair("18", 18), True, 1),
        (pair("", "a"), False, 0),
    ]
    generator = random.Random(1)
    letters = "aAzZéÉßẞΣσςΑİıIжЖ𐐀𐐨今😀.'\u0301\u200b\ufeff\x1c \t\n\x0b\u0085\u00a0\u1680\u2007\u2029\u202f\u3000"
    texts = ["".join(generator.choices(letters, k=generator.randrange(1, 12))) for _ in range(400)]
    mixed = [pair(text, generator.choice([text.lower(), text.upper(), text[::-1]])) for text in texts if text.strip()]
    data = scorebox.write("rows.jsonl", [row for row, *_ in known] + mixed)
    matches, overlaps = agreed_values(scorebox, built, data, like="_python")
    assert list(zip(matches, overlaps, strict=True))[: len(known)] == [(match, share) for _, match, share in known]


def test_all_languages_survive_many_large_rows(scorebox, built):
    # Enough garbage for many collections within one instance, some of them while a row is being copied in.
    rows = [pair(f"{'É' * (60_000 + 997 * index)} {index}", str(index)) for index in range(60)]
    _, overlaps = agreed_values(scorebox, built, scorebox.write("rows.jsonl", rows))
    assert overlaps == [0.5] * 60


@pytest.mark.parametrize("language", [*LANGUAGES, "js"])
def test_a_new_project_passes_its_cases_and_builds(scorebox, language):
    scorebox.env |= GUEST_TARGET
    scorebox("new", "--lang", language, "shop-rules")
    assert str(ROOT) not in "".join(path.read_text() for path in scorebox.folder.rglob("*") if path.is_file())
    scorebox("test", "shop-rules")
    for output in ["first.wasm", "second.wasm"]:
        scorebox("build", "shop-rules", "-o", output)
    assert (scorebox.folder / "first.wasm").read_bytes() == (scorebox.folder / "second.wasm").read_bytes()

    shutil.rmtree(scorebox.folder / "shop-rules")
    data = scorebox.write("rows.jsonl", [pair("It is 4.", 4), pair("It is 5.", "4")])
    assert scorebox.json("run", data, "-s", "first.wasm")["metrics"] == {"mentions_reference/mean": 0.5}


def test_a_go_project_with_its_own_copy_of_an_earlier_interface_builds(scorebox):
    scorebox("new", "--lang", "go", "rules")
    [bindings] = scorebox.folder.rglob("abi_wasip1.go")
    assert "@1.1.0" in bindings.read_text()
    bindings.write_text(bindings.read_text().replace("@1.1.0", "@1.0.0"))
    scorebox("test", "rules")


def test_new_overwrites_nothing_and_wants_a_plain_name(scorebox):
    scorebox.write("mine/scorer.c", "mine")
    assert "mine is not empty" in scorebox("new", "--lang", "c", "mine", exit=2).stderr
    assert (scorebox.folder / "mine/scorer.c").read_text() == "mine"
    assert "cannot name a project" in scorebox("new", 'a"b', exit=2).stderr


@pytest.mark.parametrize(
    ("language", "command"),
    [("c", "apt-get install clang"), ("go", "brew install go"), ("rust", "sh.rustup.rs"), ("ts", "install nodejs")],
)
def test_a_missing_compiler_gets_its_install_command(scorebox, language, command):
    scorebox.env["PATH"] = str(scorebox.folder)
    assert command in scorebox("build", EXAMPLES / language, "-o", "out.wasm", exit=2).stderr


def test_a_rust_without_the_target_gets_the_command_that_adds_it(scorebox):
    rustc = scorebox.folder / scorebox.write("bin/rustc", "#!/bin/sh\necho /nowhere/wasm32-unknown-unknown/lib\n")
    rustc.chmod(0o755)
    scorebox.env["PATH"] = str(rustc.parent)
    refusal = scorebox("build", EXAMPLES / "rust", "-o", "out.wasm", exit=2).stderr
    assert "rustup target add wasm32-unknown-unknown" in refusal


def test_what_cannot_be_built_is_explained(scorebox):
    def refusal(source, *flags, output="out.wasm"):
        return scorebox("build", source, "-o", output, *flags, exit=2).stderr

    scorebox.write("broken.c", "int broken(void) { return missing; }\n")
    assert "broken.c:1:27" in refusal("broken.c")
    assert "must end in .wasm" in refusal("broken.c", output="broken.c")
    assert "--include is for Python and JavaScript" in refusal("broken.c", "--include", "broken.c")
    assert "absent.ts" in refusal("absent.ts")
    assert "name the project's folder" in refusal(scorebox.write("empty/lib.rs", ""))
    assert "scorebox new" in refusal("empty")
    scorebox.write("plain/go.mod", "module plain\n")
    scorebox.write("plain/main.go", "package main\n\nfunc main() {}\n")
    assert "scorebox.Register" in refusal("plain")
    assert not (scorebox.folder / "out.wasm").exists()


@pytest.fixture(params=["c", "go"])
def probe(request, built):
    return built / f"probe_{request.param}.wasm"


def test_the_sdk_passes_every_kind_of_field_and_value(scorebox, probe):
    rows = [
        {"inputs": {"question": "é?"}, "outputs": {"a": 1}, "expectations": {"note": "kept"}},
        {"inputs": {"question": "skip"}, "outputs": "text"},
        {"inputs": {"question": "fail"}, "outputs": "text"},
        {"inputs": {"question": "crash"}, "outputs": "text"},
        {"inputs": {"question": "after"}, "outputs": "text"},
    ]
    summary = scorebox.json("run", scorebox.write("rows.jsonl", rows), "-s", f"{probe}#kinds(limit=7)", exit=3)
    first, skipped, failed, crashed, after = scorebox.rows()
    values = {key.removesuffix("/value"): value for key, value in first.items() if key.endswith("/value")}
    assert values == {"is_json": True, "has_note": True, "whole": -3, "share": 0.25, "question": "é?", "limit": 7}
    assert first["share/rationale"] == "A quarter."
    assert not any("/" in key for key in skipped)
    assert (failed["kinds/error_code"], failed["kinds/error_message"]) == ("BAD_ROW", "It asked to fail.")
    assert crashed["kinds/error_code"] == {"probe_c": "TRAP", "probe_go": "SCORER_ERROR"}[probe.stem]
    assert (after["is_json/value"], after["has_note/value"]) == (False, False)
    assert summary["metrics"]["whole/mean"] == -3
    assert json.dumps('Says "what"\tit saw.') in scorebox("scorers", probe, "--json").stdout


def test_the_sdk_calls_models_and_servers(scorebox, probe, model):
    data = scorebox.write("rows.jsonl", [{"outputs": "Hello"}])
    assert "allow" in scorebox("run", data, "-s", f"{probe}#asks", "--model", "openai:/mock", exit=2).stderr
    scorebox("run", data, "-s", f"{probe}#asks(allow={{llm=true}})", "--model", "openai:/mock", "--no-cache")
    assert "echo: Hello" in scorebox.rows()[0]["asks/rationale"]

    with MockServer(lambda request: Reply("pong")) as server, MockServer(lambda request: Reply()) as other:
        data = scorebox.write("rows.jsonl", [{"outputs": server.origin}, {"outputs": other.origin}])
        scorebox("run", data, "-s", f'{probe}#fetches(allow={{http=["{server.origin}"]}})', exit=3)
        granted, denied = scorebox.rows()
        assert "pong" in granted["fetches/rationale"]
        assert (denied["fetches/error_code"], other.requests) == ("DENIED", [])


def test_the_sdk_runs_code(scorebox, probe):
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": "def f(n): return 'ho' * n"}]), "-s", f"{probe}#runs")
    assert "hoho" in scorebox.rows()[0]["runs/rationale"]


@pytest.mark.parametrize(("guide", "language"), [("javascript", "ts"), ("c", "c"), ("go", "go")])
def test_the_code_in_a_guide_works(scorebox, guide, language):
    scorebox("new", "--lang", language, "house")
    page = (ROOT / f"docs/guides/{guide}.md").read_text()
    first, *others = re.findall(rf"```{language}(?: \S+)?\n(.*?)```", page, re.DOTALL)
    for code in [*others, first]:
        scorebox.write(f"house/scorer.{language}", code)
        scorebox("build", "house", "-o", "house.wasm")
    data = scorebox.write("rows.jsonl", [{"outputs": "See https://example.com"}, {"outputs": "Trust me."}])
    assert scorebox.json("run", data, "-s", "house.wasm")["metrics"] == {"cites_sources/mean": 0.5}


def test_go_code_is_formatted():
    folders = ["host/assets/sdk/go", "examples/languages/go", "host/assets/templates/go", "tests/guests/go"]
    assert subprocess.run(["gofmt", "-l", *folders], cwd=ROOT, capture_output=True, check=True).stdout == b""
