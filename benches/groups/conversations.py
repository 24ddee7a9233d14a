"""Conversations with an app that takes 100 ms a turn."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from harness import BINARY, ROOT, Bench, Timing, process, require
from peers import mock_model
from report import Line, sooner

CONVERSATIONS, TURNS = 200, 5
IDEAL = Timing(TURNS * mock_model.LATENCY_SECONDS, CONVERSATIONS)


def measure(bench: Bench) -> Iterator[Line]:
    questions = [[f"Question {turn} of {number}" for turn in range(TURNS)] for number in range(CONVERSATIONS)]
    forms: dict[str, list[dict[str, object]]] = {
        "scripted": [{"session": turns[0], "question": text} for turns in questions for text in turns],
        "replayed": [{"messages": [{"role": "user", "content": text} for text in turns]} for turns in questions],
    }
    with subprocess.Popen([sys.executable, mock_model.__file__], stdout=subprocess.PIPE, text=True) as mock:
        try:
            assert mock.stdout
            folder = ROOT / "benches" / "peers"
            port = int(mock.stdout.readline())
            apps = {
                "A server": f'http(url="http://127.0.0.1:{port}", answer="choices.0.message.content")',
                "A Python function": f'python(call="slow_app:chat", cwd="{folder}", python="{sys.executable}")',
            }
            for form, rows in forms.items():
                data = bench.folder / "conversations.jsonl"
                data.write_text("".join(json.dumps(row) + "\n" for row in rows))
                for name, app in apps.items():
                    flags = ["--predict", app, "-s", "non_empty", "--concurrency", str(CONVERSATIONS), "--json"]
                    ours = bench.median(partial(process, BINARY, "run", data, *flags, rows=CONVERSATIONS))
                    require(ours.json["feedback"]["non_empty"]["scored"] == len(rows), "not every row was scored")
                    yield sooner(f"{name}, {form}", ours, "The app's own time", IDEAL, 0.8)
        finally:
            mock.kill()
