"""Messages name flags and commands on the command line, and keywords and functions in Python."""

import re

from conftest import ROOT

#: Code that no function of the Python package reaches, or that builds the command line of another program.
COMMAND_LINE_ONLY = [
    "host/cli/",
    "host/analysis/src/gate/promotion.rs",
    *(f"host/engine/src/workflows/{name}" for name in ("datasets", "inspect", "optimize", "prompts", "test", "verify")),
    *("host/server/", "host/engine/src/live/worker/", "host/engine/src/workflows/watch/"),
]
#: Texts that are no advice to the caller, or that only a command gives.
EXCEPTIONS = [
    "Commit this file; `scorebox update` moves the pins",
    "is not a shard; make shards with",
    "--repeat, --seed or --answer",
    "`scorebox dataset merge` adds to it",
    "--include is for Python and JavaScript",
    "start a project with `scorebox new`",
    '" --allow "',
    "sh.rustup.rs",
    "mlflow server --backend-store-uri",
]
STRING = r'"(?:[^"\\]|\\.)*"'
TOKEN = re.compile(
    rf"//[^\n]*|'(?:[^'\\]|\\.)'|r#\".*?\"#|spelled!\(\s*{STRING},\s*(?P<python>{STRING})|(?P<plain>{STRING})",
    re.DOTALL,
)


def texts(kind):
    """The string literals below the front ends: the `python` halves of `spelled!`, or the `plain` ones."""
    for path in sorted(ROOT.glob("host/*/src/**/*.rs")):
        name = path.relative_to(ROOT).as_posix()
        if name.startswith(tuple(COMMAND_LINE_ONLY)) or path.stem in ("tests", "testing"):
            continue
        code = re.split(r"#\[cfg\(test\)\]\s+mod tests \{", path.read_text())[0]
        yield from ((name, match[kind]) for match in TOKEN.finditer(code) if match[kind])


def command_line_words(scorebox):
    """A pattern for each of our commands, and for each flag that any of them has."""
    commands = re.findall(r"^  ([a-z]+)  ", scorebox("--help").stdout, re.MULTILINE)
    usages = [scorebox(command, "--help").stdout for command in commands if command != "help"]
    flags = {flag for usage in usages for flag in re.findall(r"^ +(?:-\w, )?(--[\w-]+)", usage, re.MULTILINE)}
    assert {"--max-errors", "--trust"} <= flags
    return re.compile(rf"({'|'.join(flags)})(?![\w-])|[`:] ?scorebox ({'|'.join(commands)})\b|[` ]-s[ ,`]")


def test_no_message_that_python_can_get_names_a_flag_or_a_command(scorebox):
    words = command_line_words(scorebox)
    messages = [(name, text) for name, text in [*texts("plain"), *texts("python")] if " " in text]
    unspelled = [(name, text) for name, text in messages if words.search(text)]
    assert [(name, text) for name, text in unspelled if not any(known in text for known in EXCEPTIONS)] == []


def test_the_keywords_and_functions_in_messages_exist(script):
    known = script("""
        import inspect, scorebox
        functions = [name for name in scorebox.__all__ if inspect.isfunction(getattr(scorebox, name))]
        keywords = [key for name in functions for key in inspect.signature(getattr(scorebox, name)).parameters]
        report(functions=functions, keywords=[*keywords, *scorebox._scorebox.OPTIONS])
    """)
    spelled = " ".join(text for _, text in texts("python"))
    assert {"resume", "sync"} & set(re.findall(r"scorebox\.(\w+)\(", spelled))
    assert set(re.findall(r"scorebox\.(\w+)\(", spelled)) <= set(known["functions"])
    assert set(re.findall(r"(?<![\w:{])([a-z_]+)=", spelled)) <= set(known["keywords"])


def test_python_is_told_what_to_pass_and_its_own_text_stays(scorebox, script):
    scorebox.write(
        "asks.py", "import scorebox\n@scorebox.scorer\n@scorebox.uses(llm=True)\ndef asks(outputs): return 1\n"
    )
    facts = script("""
        import contextlib, io, scorebox
        row = {"outputs": "a", "expected_response": "a"}
        def refusal(*args, **options):
            try: scorebox.evaluate(*args, **options)
            except scorebox.UsageError as error: return str(error)
        def fails(outputs): raise ValueError("try --max-errors, or `scorebox resume x`")
        with contextlib.redirect_stderr(io.StringIO()) as notes:
            result = scorebox.evaluate([{**row, "--map": 1}], [fails])
        report(column=refusal([{"outputs": "a", "gold": "a"}], ["exact_match"]), judge=refusal([row], ["safety"]),
               grant=refusal([row], ["asks.py"]), only=refusal([row], ["exact_match"], only=["--only"]),
               reason=result.reason, notes=notes.getvalue(), own=result.rows()[0]["fails/error_message"])
    """)
    expected = {
        "column": ['map={"expectations.expected_response": '],
        "judge": ["skip_unavailable=True"],
        "grant": ['allow=["asks.py:llm"]'],
        "only": ["`only` names `--only`"],
        "reason": ["max_errors=", "errors=True)"],
        "notes": ["`--map`", 'map={"tags.NAME": "COLUMN"}'],
        "own": ["try --max-errors, or `scorebox resume x`"],
    }
    for case, parts in expected.items():
        assert all(part in facts[case] for part in parts), facts[case]
