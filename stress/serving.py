"""`serve` under garbled requests, while its worker is killed again and again."""

import http.client
import json
import os
import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from harness import Place, finish, require

CLIENTS, REQUESTS = 8, 250
ECHO = """
from scorebox import scorer

@scorer
def number(outputs):
    return int(outputs)
"""


def post(port: int, body: bytes) -> tuple[int, bytes]:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("POST", "/score", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    answer = reply.status, reply.read()
    connection.close()
    return answer


def client(port: int, seed: int) -> Counter[str]:
    """Each reply must hold its own request's number, or an error."""
    chance = random.Random(seed)
    outcomes: Counter[str] = Counter()
    for _ in range(REQUESTS):
        number = chance.randrange(10**9)
        body = bytearray(json.dumps({"outputs": str(number)}).encode())
        if chance.random() < 0.3:
            body[chance.randrange(len(body))] = chance.randrange(256)
            status, _ = post(port, bytes(body))
            require(status in (200, 400, 422), f"{body!r} got the status {status}")
            outcomes["garbled"] += 1
            continue
        status, reply = post(port, bytes(body))
        require(status == 200, f"a good request got {status}: {reply!r}")
        result = json.loads(reply)
        is_lost = "number/error_code" in result
        require(is_lost or result["number/value"] == number, f"{number} got {result}")
        outcomes["lost with a worker" if is_lost else "scored"] += 1
    return outcomes


def serving(place: Place) -> str:
    log = place.folder / "log"
    with log.open("w") as errors:
        server = place.start("serve", "-s", place.write("echo.py", ECHO), "--port", 0, stderr=errors.fileno())
    try:
        while "Serving on" not in log.read_text():
            require(server.poll() is None, log.read_text())
            time.sleep(0.05)
        port = int(log.read_text().partition("Serving on")[2].split()[0].rpartition(":")[2])
        kills = 0
        with ThreadPoolExecutor(CLIENTS) as pool:
            clients = [pool.submit(client, port, place.seed * CLIENTS + number) for number in range(CLIENTS)]
            while not all(one.done() for one in clients):
                time.sleep(place.random.uniform(0.2, 1.5))
                kills += kill_workers(server.pid)
        outcomes = sum((one.result() for one in clients), Counter[str]())
        require(kills and outcomes["scored"] > outcomes["lost with a worker"], f"{kills} kills: {outcomes}")
    finally:
        server.terminate()
    finish(server)
    require("panicked" not in log.read_text(), log.read_text())
    return f"{kills} workers killed: {dict(outcomes)}"


def kill_workers(server: int) -> int:
    killed = 0
    for children in Path(f"/proc/{server}/task").glob("*/children"):
        # A thread or a child may end meanwhile.
        with suppress(FileNotFoundError, ProcessLookupError):
            for child in children.read_text().split():
                os.kill(int(child), signal.SIGKILL)
                killed += 1
    return killed
