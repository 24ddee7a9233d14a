"""What the tests of judges, adapters and providers share."""

import os
import re
from pathlib import Path

from cache_support import SHARED_PARTS
from conftest import ROOT

RELAY = ROOT / "tests" / "guests" / "relay" / "relay.py"


def answers(scorebox, count):
    """Writes a dataset of `count` different rows."""
    rows = [{"inputs": {"question": f"Question {n}?"}, "outputs": f"Answer {n}."} for n in range(count)]
    return scorebox.write("answers.jsonl", rows)


def outcomes(scorebox, name):
    """Each row's error code, or else its value."""
    return [row.get(f"{name}/error_code", row.get(f"{name}/value")) for row in scorebox.rows()]


def model_use(done):
    """The first step's calls, cached calls, tokens in and out, and cost, as the summary of a run prints them."""
    line = done.stdout.split("Model use")[1].splitlines()[2]
    return [float(number.replace(",", "")) for number in re.findall(r"\d[\d,.]*", line)]


def relayed(scorebox, entry, calls, *flags, config=""):
    """What the host answers a plugin that makes `calls` on one row."""
    data = scorebox.write("calls.jsonl", [{"outputs": calls}])
    scorebox("run", data, "-s", f"{RELAY}#{entry}({config})", *flags)
    return scorebox.rows()[0][f"{entry}/value"]["replies"]


def assert_kept_secret(scorebox, secret, *commands):
    """Checks the runs, all of the cache that is the test's own, and what `commands` printed."""
    cache = Path(scorebox.env["SCOREBOX_CACHE_DIR"])
    folders = [scorebox.folder / ".scorebox", *(part for part in cache.iterdir() if part.name not in SHARED_PARTS)]
    files = [Path(parent, name) for folder in folders for parent, _, names in os.walk(folder) for name in names]
    assert files
    for file in files:
        assert secret.encode() not in file.read_bytes(), file
    for done in (*commands, scorebox("show", "--format", "jsonl")):
        assert secret not in done.stdout + done.stderr


def granted(scorebox, uri, function, requests, config=""):
    """What the host answers a plugin that sends `requests` to `function`, with the model `uri`."""
    calls = [[function, request] for request in requests]
    return relayed(scorebox, "with_llm", calls, "--model", uri, "--allow", "with_llm:llm", config=config)
