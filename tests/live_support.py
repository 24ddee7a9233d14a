"""`scorebox serve` and `scorebox watch` in the background. `conftest.py` loads this as a plugin."""

import http.client
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

GUARDRAIL = "/beta/litellm_basic_guardrail_api"


def wait_for(condition, explain=lambda: ""):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)
    return found


class Background:
    def __init__(self, scorebox, args, log):
        self.log_file = log
        with log.open("w") as output:
            command = [*scorebox.command, *map(str, args)]
            self.process = subprocess.Popen(command, cwd=scorebox.folder, env=scorebox.env, stderr=output)

    @property
    def log(self):
        return self.log_file.read_text()

    def says(self, pattern):
        def found():
            match = re.search(pattern, self.log)
            assert match or self.process.poll() is None, self.log
            return match

        return wait_for(found, lambda: self.log)

    def children(self):
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [int(child) for task in tasks for child in task.read_text().split()]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def request(self, method, path, body=None, headers=None):
        """The status, and the body as JSON if it is that."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)
        connection.request(method, path, body, {"Content-Type": "application/json", **(headers or {})})
        response = connection.getresponse()
        text = response.read().decode()
        connection.close()
        return response.status, json.loads(text) if "json" in response.getheader("Content-Type") else text

    def post(self, body, path="/score", **headers):
        status, reply = self.request("POST", path, json.dumps(body), headers)
        assert status == 200, reply
        return reply


@pytest.fixture
def background(scorebox):
    started = []

    def start(*args):
        started.append(Background(scorebox, args, scorebox.folder / f"{len(started)}.log"))
        return started[-1]

    yield start
    for one in started:
        one.process.terminate()
        try:
            one.process.wait(5)
        except subprocess.TimeoutExpired:
            one.kill()
        assert "panicked" not in one.log


@pytest.fixture
def serve(background):
    def start(*args):
        server = background("serve", *args, "--port", 0)
        server.port = int(server.says(r"Serving on http://.*:(\d+)\n")[1])
        return server

    return start
