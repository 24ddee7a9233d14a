"""The main program of a confined process. `host/engine/src/backend/confined/` is the other end of its messages.

The system confines it before the interpreter starts, so nothing here is a guard.
"""

import asyncio
import json
import os
import site
import sys
import threading
from collections.abc import Awaitable
from typing import Any, BinaryIO

import scorebox
from scorebox._sdk.binding import Level
from scorebox._sdk.replies import to_json
from scorebox_runtime import clients, failures, hooks, layout, lookups, real_mlflow
from scorebox_runtime.program import Bound, Program, answer_all


class _Denied(BaseException):
    """Ends a call that the host has denied. It is no `Exception`, so that no fallback of the scorer runs."""


class _Host:
    def __init__(self) -> None:
        # The messages move to descriptors of their own, where nothing that a scorer prints or reads can reach them.
        self._incoming: BinaryIO = os.fdopen(os.dup(0), "rb")
        self._outgoing: BinaryIO = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._turn = threading.Lock()

    def receive(self) -> tuple[str, str]:
        head = self._incoming.readline().split()
        if not head:
            os._exit(0)
        return head[0].decode(), self._incoming.read(int(head[1])).decode()

    def send(self, kind: str, text: str) -> None:
        body = text.encode(errors="replace")
        self._outgoing.write(b"%s %d\n%s" % (kind.encode(), len(body), body))
        self._outgoing.flush()

    def ask(self, kind: str, text: str) -> tuple[str, str]:
        with self._turn:
            self.send(kind, text)
            return self.receive()

    def call(self, function: str, request: str) -> str:
        kind, reply = self.ask(function, request)
        if kind == "failed":
            raise scorebox.HostError(**json.loads(reply))
        return reply

    def report_missing(self, lookup: dict[str, Any]) -> None:
        if self.ask("missing", to_json(lookup))[0] == "failed":
            raise _Denied


class _Server:
    def __init__(self, host: _Host) -> None:
        self._host = host
        self._bound: dict[str, Bound] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def serve(self) -> None:
        while True:
            kind, text = self._host.receive()
            try:
                reply = "done", getattr(self, f"_{kind}")(text)
            except BaseException as error:
                self._end_if_fatal(error)
                reply = "failed", to_json(failures.of_load(error))
            sys.stderr.flush()
            self._host.send(*reply)

    def _end_if_fatal(self, error: BaseException) -> None:
        if isinstance(error, MemoryError):
            self._host.ask("exhausted", "")
        if isinstance(error, SystemExit):
            print(failures.of_call(error)["details"], flush=True)
            os._exit(1 if error.code else 0)

    def _failure(self, error: BaseException) -> dict[str, Any]:
        self._end_if_fatal(error)
        return failures.of_call(error)

    def _wait_for(self, awaitable: Awaitable[Any]) -> Any:
        # One loop for all calls, as an async client is bound to a loop.
        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(awaitable)

    def _load(self, text: str) -> str:
        start = json.loads(text)
        settings = start["settings"]
        layout.root = start["root"]
        layout.home = os.path.dirname(f"{layout.root}/{settings['entry']}")
        layout.is_confined = True
        lookups.watch(self._host.report_missing)
        hooks.install()
        hooks.after_import("sqlite3", _watch_databases)
        clients.install()
        _arrange_imports(start["packages"], start["uses_real_mlflow"])
        self._program = Program(settings, Level(self._wait_for, self._failure))
        self._program.import_late_modules()
        return ""

    def _describe(self, text: str) -> str:
        return self._program.describe()

    def _configure(self, text: str) -> str:
        """`text` is a JSON list of an entry's name and its config."""
        return to_json(self._entry(text).plan)

    def _answer(self, text: str) -> str:
        """`text` is that line, and then the requests."""
        choice, *requests = text.split("\n")
        return answer_all(self._entry(choice).answer, requests)

    def _entry(self, choice: str) -> Bound:
        if choice not in self._bound:
            self._bound[choice] = self._program.configure(*json.loads(choice))
        return self._bound[choice]


def _arrange_imports(package_folders: list[str], uses_real_mlflow: bool) -> None:
    """The SDK's folder comes last, so its stand-ins serve only where the real package is absent or is not wanted."""
    sys.path.remove(layout.SDK)
    if uses_real_mlflow:
        real_mlflow.install()
    else:
        hooks.take_from("mlflow", layout.SDK)
    for folder in package_folders:
        site.addsitedir(folder)
    sys.path.append(layout.SDK)


def _watch_databases(sqlite3: Any) -> None:
    """SQLite would quietly make an empty database in place of one that the file was not given."""
    connect = sqlite3.connect

    def watched(database: Any, *args: Any, **options: Any) -> Any:
        if database != ":memory:":
            os.path.exists(database)
        return connect(database, *args, **options)

    sqlite3.connect = watched


def main() -> None:
    host = _Host()
    scorebox.host.transport = host.call
    _Server(host).serve()
