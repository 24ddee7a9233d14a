"""The exports of the `packed-runtime` world. componentize-py imports this once, and snapshots the interpreter."""

import json
import os
import sys
from types import ModuleType

from componentize_py_types import Err
from wit_world.imports import data, host

import scorebox
from scorebox import Entry
from scorebox_runtime import discovery, entries, failures, snapshot
from scorebox_runtime.randomness import generator
from scorebox_runtime.results import failure, to_json

_module: ModuleType
_found: dict[str, discovery.Found]
_scorer: entries.ConfiguredScorer
_adapter: entries.ConfiguredAdapter


def _failed(error: BaseException) -> Exception:
    """The `Err` for an exception. An exit or a lack of memory ends the instance, as only the host may report those."""
    code, message, details = failures.explain(error)
    sys.stdout.flush()
    if isinstance(error, SystemExit | MemoryError):
        print(details, file=sys.stderr, flush=True)
        if isinstance(error, MemoryError):
            _exhaust_memory()
        os._exit(1 if getattr(error, "code", 1) else 0)
    err: Exception = Err(failure(code, message, details))
    return err


def _exhaust_memory() -> None:
    # Python refuses the largest requests by itself, so the host has yet to see one that passes its limit.
    hoard = []
    while True:
        hoard.append(bytes(1 << 30))


def _call_host(function: str, request: str) -> str:
    try:
        reply: str = getattr(host, function)(request.encode(errors="replace").decode())
    except Err as refused:
        raise scorebox.HostError(refused.value.code, refused.value.message, refused.value.details) from None
    return reply


class Loading:
    def load(self, payload: bytes) -> None:
        global _module, _found
        try:
            _module, _found = discovery.load(payload)
            # `describe` cannot fail, so a mistake in an entry's options must show here.
            for found in _found.values():
                entries.as_entry(found)
        except BaseException as error:
            raise _failed(error) from None


class Setup:
    def describe(self) -> str:
        names = vars(_module)
        about = {"version": "__version__", "license": "__license__", "description": "__doc__"}
        texts = {key: names[name].strip() for key, name in about.items() if isinstance(names.get(name), str)}
        described = [entries.describe(found) for found in _found.values()]
        return to_json({"name": _module.__name__, **texts, "entries": described})

    def configure(self, name: str, config: str) -> str:
        global _scorer, _adapter
        try:
            if name not in _found:
                raise failures.Refusal(f"there is no entry named {name!r}; there are {', '.join(_found)}")
            found = _found[name]
            if isinstance(found, Entry) and found.kind == "adapter":
                _adapter = entries.ConfiguredAdapter(found, json.loads(config))
                return to_json(_adapter.plan)
            _scorer = entries.ConfiguredScorer(found, json.loads(config))
            return to_json(_scorer.plan)
        except BaseException as error:
            raise _failed(error) from None


class PackedScoring:
    def score(self, row: bytes) -> list[data.Feedback]:
        generator.is_stale = True
        try:
            return _scorer.score(row)
        except BaseException as error:
            raise _failed(error) from None


class Predicting:
    def predict(self, inputs: list[data.Field], context: list[data.Field]) -> data.Prediction:
        try:
            return _adapter.predict(inputs, context)
        except BaseException as error:
            raise _failed(error) from None


class Totalling:
    def total(self, name: str, sums: list[float]) -> float:
        raise _failed(failures.Refusal("Python scorers have no corpus metrics"))

    def aggregate(self, name: str, values: list[float]) -> float:
        try:
            return float(_scorer.aggregations[name](values))
        except BaseException as error:
            raise _failed(error) from None


scorebox.host.transport = _call_host
snapshot.prepare()
