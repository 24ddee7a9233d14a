"""Follows the manual as a new user would.

On each page, in order and in one new folder:

    ```python score.py    a block with a file name is written there
    ```sh                 is run, and must succeed; the mock model stands in for OpenAI
    ```console            needs a server, an install or the checkout, so it is only checked against `--help`

In the tutorial, each line of a ```text block must also be one that the commands before it printed.
"""

import functools
import os
import re
import shlex
import shutil
import subprocess
from collections import Counter
from itertools import takewhile

import pytest
from conftest import BINARY, ROOT, TOOLS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("examples/*/README.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page):
    """The language, file name and text of each code block."""
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def run_commands(scorebox, commands):
    """Runs the text of an `sh` block, and returns what it printed."""
    env = scorebox.env | {
        "PATH": f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}",
        "CARGO_TARGET_DIR": str(TOOLS / "guest-target"),
        # Python would miss an edit that keeps a file's size and comes within a second, as the tutorial's can here.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    shell = ["bash", "-euxo", "pipefail", "-c", commands]
    done = subprocess.run(shell, cwd=scorebox.folder, env=env, input="", capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
    return done.stdout


def has_commands(page):
    return any(language == "sh" for language, _, _ in blocks(page))


@each([page for page in PAGES if has_commands(page) and page != TUTORIAL])
def test_a_page_can_be_followed(scorebox, model, request, page):
    if page.name == "mlflow.md":
        request.getfixturevalue("tracking")
    if page.is_relative_to(ROOT / "examples"):
        shutil.copytree(page.parent, scorebox.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".scorebox"))
    for language, name, text in blocks(page):
        if name:
            scorebox.write(name, text)
        elif language == "sh":
            run_commands(scorebox, text)


def assert_printed(quoted_lines, printed):
    assert quoted_lines
    assert [line for line in quoted_lines if line not in printed.splitlines()] == [], printed


def test_the_tutorial_prints_what_it_says(scorebox, model):
    # The mock repeats its prompt, so an answer is right exactly when the agent found the article.
    printed = ""
    for language, name, text in blocks(TUTORIAL):
        if name:
            scorebox.write(name, text)
        elif language == "sh":
            printed = run_commands(scorebox, text)
        elif language == "text":
            assert_printed([line for line in text.splitlines() if line], printed)
    assert len(model.requests) == 12


def test_the_readme_shows_the_result_of_its_first_command(scorebox):
    shutil.copytree(ROOT / "examples" / "quickstart", scorebox.folder, dirs_exist_ok=True)
    first_table = re.search(r"(^\|.*\n)+", prose(ROOT / "README.md"), re.MULTILINE).group()
    assert_printed(first_table.splitlines(), scorebox("run", "suite.toml").stdout)


@functools.cache
def usage(*command):
    """The subcommands and the flags that `--help` lists."""
    text = subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True, check=True).stdout
    commands = re.findall(r"^  (\w+) ", text.partition("Commands:\n")[2].partition("\n\n")[0], re.MULTILINE)
    flags = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", text, re.MULTILINE)
    return commands, {flag for pair in flags for flag in pair}


def unknown_words(arguments):
    """The subcommands and flags in a command line that scorebox does not have."""
    tokens = shlex.shlex(arguments, posix=True, punctuation_chars=";&|")
    tokens.whitespace_split = True
    words = list(takewhile(lambda word: word[:1] not in ";&|", tokens))
    command = []
    while words and not words[0].startswith("-") and usage(*command)[0]:
        if words[0] not in usage(*command)[0]:
            return words[:1]
        command.append(words.pop(0))
    flags = [flag.group() for word in words if (flag := re.match(r"--?[a-z][\w-]*", word.lstrip("[")))]
    return [flag for flag in flags if flag not in usage(*command)[1]]


def test_a_wrong_command_or_flag_is_noticed():
    assert unknown_words("prompt promote p --alias a --aliases b | tee --append") == ["--aliases"]
    assert unknown_words("prompt demote p") == ["demote"]


@each(PAGES)
def test_commands_that_are_not_run_exist(page):
    listings = "".join(text for language, _, text in blocks(page) if language in ("console", "yaml"))
    lines = re.findall(r"(?:^ *|run: |do |[;&|] )scorebox (.+)", listings.replace("\\\n", " "), re.MULTILINE)
    lines += re.findall(r"`scorebox ([^`]+)`", prose(page))
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


def anchors(page):
    """The ids that GitHub gives to the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in slugs.items() for repeat in range(count)}


def links(page):
    """The links and images that point into the repository."""
    return re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page))


def is_broken(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor and anchor not in anchors(target))


@each([*PAGES, ROOT / "CHANGELOG.md"])
def test_links_lead_somewhere(page):
    assert [link for link in links(page) if is_broken(link, page)] == []


def test_a_broken_link_or_anchor_is_noticed():
    assert not is_broken("concepts/gates.md#exit-codes", TUTORIAL)
    assert is_broken("concepts/gates.md#exit-code", TUTORIAL)
    assert is_broken("concepts/gate.md", TUTORIAL)


def test_the_index_leads_to_every_page():
    index = ROOT / "docs" / "README.md"
    assert "docs/README.md" in links(ROOT / "README.md")
    linked = {index.parent / link for link in links(index)}
    assert set(ROOT.glob("docs/**/*.md")) - linked == {index}
