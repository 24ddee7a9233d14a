"""A scratch folder in which the real binary runs under a memory cap and a deadline."""

import json
import os
import random
import resource
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("SCOREBOX_BINARY", ROOT / "target" / "release" / "scorebox")).resolve()
DEADLINE_S = 240
MEMORY_CAP_BYTES = 3 << 30

APP = """
import json, sys
for line in sys.stdin:
    row = json.loads(line)
    print(json.dumps({"id": row["id"], "outputs": "answer %d" % (row["inputs"]["n"] % 5)}), flush=True)
"""


class Finding(Exception):
    """scorebox did something that it must not."""


def require(holds: object, what: object) -> None:
    if not holds:
        raise Finding(str(what)[-2000:])


def cap_memory() -> None:
    # This counts writable memory, not the address space that the sandbox reserves.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))


def cases(count: int) -> Iterable[dict[str, Any]]:
    for n in range(count):
        yield {"inputs": {"n": n}, "outputs": f"answer {n % 7}", "expected_response": "answer 3", "tags": {"t": n % 3}}


class Place:
    """One folder with its own runs."""

    def __init__(self, folder: Path, cache: Path, seed: int) -> None:
        self.folder, self.seed, self.random, self.commands = folder, seed, random.Random(seed), 0
        self.env = {"PATH": os.environ["PATH"], "SCOREBOX_CACHE_DIR": str(cache)}
        self.runs = folder / ".scorebox" / "runs"

    def start(self, *args: object, stdout: int = subprocess.PIPE, stderr: int = subprocess.PIPE) -> "Process":
        self.commands += 1
        return subprocess.Popen(
            [str(BINARY), *map(str, args)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            text=True,
            errors="replace",
            preexec_fn=cap_memory,
        )

    def __call__(self, *args: object, exits: Iterable[int] = (0,)) -> "Ended":
        return finish(self.start(*args), exits)

    def json(self, *args: object, exits: Iterable[int] = (0,)) -> Any:
        return json.loads(self(*args, "--json", exits=exits).stdout)

    def results(self, run: object = "latest") -> tuple[str, Any]:
        """All about a run that must not depend on how it went."""
        summary = self.json("show", run)
        lines = self("show", run, "--format", "jsonl").stdout
        return lines, [summary[key] for key in ("status", "rows", "metrics", "feedback", "slices", "gates")]

    def write(self, name: str, content: str | Iterable[dict[str, Any]]) -> str:
        text = content if isinstance(content, str) else "".join(json.dumps(row) + "\n" for row in content)
        (self.folder / name).write_text(text)
        return name

    def command(self, source: str, name: str = "app.py") -> str:
        return f"command(run={json.dumps([sys.executable, '-S', self.write(name, source)])})"

    def wait_for_rows(self, process: "Process") -> None:
        while not any(path.stat().st_size for path in self.runs.glob("*/rows.log")):
            require(process.poll() is None, "the run ended before it stored a row")
            time.sleep(0.001)


Process = subprocess.Popen[str]
Ended = subprocess.CompletedProcess[str]


def finish(process: Process, exits: Iterable[int] = (0,)) -> Ended:
    """Waits for `process`, which must neither hang nor panic."""
    try:
        stdout, stderr = process.communicate(timeout=DEADLINE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        raise Finding(f"it hangs: {process.args!r}") from None
    ended = Ended(process.args, process.returncode, stdout or "", stderr or "")
    is_clean = ended.returncode in exits and "panicked" not in ended.stderr
    require(is_clean, f"{process.args!r:.300} ended with {ended.returncode}: {ended.stderr[-1500:]}")
    return ended
