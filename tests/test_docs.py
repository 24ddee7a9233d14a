"""Follows the manual as a new user would.

On each page, in order and in one new folder:

    ```python score.py    a block with a file name is written there
    ```sh                 is run, and must succeed; the mock model stands in for OpenAI
    ```console            needs a server, an install or the checkout, so it is only checked against `--help`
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
BLOCK = re.compile(r"^```(\w*) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page):
    """The language, file name and text of each code block."""
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


@each([page for page in PAGES if any(language == "sh" for language, _, _ in blocks(page))])
def test_a_page_can_be_followed(scorebox, model, request, page):
    if page.name == "mlflow.md":
        request.getfixturevalue("tracking")
    if page.is_relative_to(ROOT / "examples"):
        shutil.copytree(page.parent, scorebox.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".scorebox"))
    path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    env = scorebox.env | {"PATH": path, "CARGO_TARGET_DIR": str(TOOLS / "guest-target")}
    for language, name, text in blocks(page):
        if name:
            scorebox.write(name, text)
        elif language == "sh":
            shell = ["bash", "-euxo", "pipefail", "-c", text]
            done = subprocess.run(shell, cwd=scorebox.folder, env=env, input="", capture_output=True, text=True)
            assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"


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


@each(PAGES)
def test_links_lead_somewhere(page):
    def is_broken(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page))
    assert [link for link in links if is_broken(link)] == []


def test_the_readme_leads_to_every_page():
    readme = prose(ROOT / "README.md")
    names = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [name for name in names if f"({name})" not in readme] == []
