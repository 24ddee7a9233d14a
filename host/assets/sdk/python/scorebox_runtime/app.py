"""The exports of the `python` world. componentize-py imports this once, and snapshots the interpreter."""

import asyncio
import importlib
import json
import marshal
import os
import sys
from collections.abc import Awaitable
from typing import Any

from componentize_py_types import Err
from wit_world.imports import data, host, surroundings

import mlflow  # noqa: F401
import scorebox
from scorebox._sdk.binding import Level
from scorebox._sdk.replies import to_json
from scorebox_runtime import archive, child_code, child_tests, failures, files, layout, snapshot
from scorebox_runtime.program import Bound, Program, answer_all
from scorebox_runtime.randomness import generator

_package_imports: list[str] = []
_program: Program
_bound: Bound


def _end_if_fatal(error: BaseException) -> None:
    """An exit or a lack of memory ends the instance, as only the host may report those."""
    sys.stdout.flush()
    if isinstance(error, SystemExit | MemoryError):
        print(failures.of_call(error)["details"], file=sys.stderr, flush=True)
        if isinstance(error, MemoryError):
            _exhaust_memory()
        os._exit(1 if getattr(error, "code", 1) else 0)


def _failure(error: BaseException) -> dict[str, Any]:
    _end_if_fatal(error)
    return failures.of_call(error)


def _exhaust_memory() -> None:
    # Python refuses the largest requests by itself, so the host has yet to see one that passes its limit.
    hoard = []
    while True:
        hoard.append(bytes(1 << 30))


def _refused(error: BaseException) -> Exception:
    _end_if_fatal(error)
    # Through JSON, which spells out the lone surrogates that would trap on the way out.
    failure = json.loads(to_json(failures.of_load(error)))
    refusal: Exception = Err(data.Failure(failure["code"], failure["message"], failure.get("details")))
    return refusal


def _wait_for(awaitable: Awaitable[Any]) -> Any:
    async def result() -> Any:
        return await awaitable

    return asyncio.run(result())


def _call_host(function: str, request: str) -> str:
    try:
        reply: str = getattr(host, function)(request.encode(errors="replace").decode())
    except Err as refused:
        raise scorebox.HostError(refused.value.code, refused.value.message, refused.value.details) from None
    return reply


class Loading:
    def load(self, payload: bytes) -> None:
        """The packages, if there are any, come in a call of their own before the author's files."""
        global _program
        settings: dict[str, Any] = {}
        for path, contents in archive.read(payload):
            if path == archive.SETTINGS:
                settings |= json.loads(bytes(contents))
            else:
                files.add(path, contents)
        if "entry" not in settings:
            _package_imports.extend(settings["imports"])
            return
        layout.home = os.path.dirname(f"{layout.root}/{settings['entry']}")
        generator.is_stale = True
        os.environ.update(surroundings.variables())
        try:
            _program = Program(settings, Level(_wait_for, _failure))
        except BaseException as error:
            raise _refused(error) from None


class Warming:
    def warm(self) -> bool:
        for name in _package_imports:
            try:
                importlib.import_module(name)
            except BaseException as error:
                # In `from package import name`, the name may be no module.
                if not isinstance(error, ModuleNotFoundError) or error.name != name:
                    return False
        snapshot.settle()
        return True


class Setup:
    def describe(self) -> str:
        try:
            return _program.describe()
        except BaseException as error:
            _end_if_fatal(error)
            return to_json({"error": failures.of_load(error)})

    def configure(self, name: str, config: str) -> str:
        global _bound
        try:
            _bound = _program.configure(name, json.loads(config))
            return to_json(_bound.plan)
        except BaseException as error:
            raise _refused(error) from None


class Running:
    def run(self, text: str) -> str:
        request = child_code.read(text)
        if "source" not in request:
            return child_code.finish(child_code.answer(request, text))
        generator.seed()
        return child_code.finish(
            child_code.start(request) if request.get("tests") is None else child_tests.run(request)
        )


class Unmarshalling:
    def answer(self, requests: bytes) -> str:
        # Once is enough: the host scores the rows one by one if any of them draws a random number.
        generator.is_stale = True
        return answer_all(_bound.answer, marshal.loads(requests))


scorebox.host.transport = _call_host
snapshot.prepare(lambda lookup: surroundings.report_missing(to_json(lookup)))
