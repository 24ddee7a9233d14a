"""A scorer or an app with its config, as the engine calls it: a plan, and a reply in JSON for each request.

The sandbox, a confined process and the user's own process all go through this. They differ only in their `Level`.
"""

import inspect
import json
import time
from collections.abc import Awaitable, Callable
from types import CoroutineType
from typing import Any, NamedTuple

from scorebox._sdk import mlflow_scorers, recording, results, streams
from scorebox._sdk.arguments import Arguments, Request
from scorebox._sdk.entry import Entry
from scorebox._sdk.replies import Refusal, shown_as_json, to_json
from scorebox._sdk.signature import REQUIRED, named_parameters, takes_any_keyword
from scorebox._sdk.trace import Trace


class Level(NamedTuple):
    """What depends on where the code runs."""

    wait_for: Callable[[Awaitable[Any]], Any]
    failure: Callable[[BaseException], dict[str, Any]]


def as_entry(found: Any) -> Entry:
    """The function and options of a scorer in either style."""
    return found if isinstance(found, Entry) else mlflow_scorers.as_entry(found)


def _listed(needs: dict[str, bool]) -> list[dict[str, Any]]:
    return [{"field": field, "required": required} for field, required in needs.items()]


class BoundScorer:
    """`found` is an `Entry` or an MLflow `Scorer`. `constants` are further keywords of each call."""

    def __init__(self, found: Any, constants: dict[str, Any], level: Level) -> None:
        entry = self._entry = as_entry(found)
        self._level = level
        self._is_mlflow = entry is not found
        self._has_pass_rule = entry.pass_if is not None
        self._aggregations = {each.__name__: each for each in entry.aggregations or () if callable(each)}
        parameters = named_parameters(entry.function).keys()
        is_session = found.is_session_level_scorer if self._is_mlflow else bool(parameters & {"session", "turns"})
        is_class = inspect.ismethod(entry.function)
        if not is_class and "session" in parameters and parameters & {"inputs", "outputs", "trace"}:
            raise Refusal(f"{entry.name} takes `session`, so it cannot take `inputs`, `outputs` or `trace` as well")
        arguments = Arguments(
            entry.function,
            constants,
            is_session=is_session,
            has_derived=not self._is_mlflow,
            make_trace=mlflow_scorers.make_trace if self._is_mlflow else Trace.from_normalised,
        )
        self._call = arguments.call

        low, high = entry.range or (None, None)
        is_declared = entry.range or entry.direction != "higher"
        self.plan = {
            "needs": _listed(arguments.needs),
            "scope": "session" if is_session else "row",
            "feedback": [{"min": low, "max": high, "direction": entry.direction}] if is_declared else [],
            "dynamic": True,
            "pass_direction": entry.pass_direction,
            "aggregations": entry.aggregations and [name for name in entry.aggregations if not callable(name)],
            "custom_aggregations": list(self._aggregations),
        }

    def answer(self, request: Request) -> str:
        try:
            if "aggregate" in request:
                return to_json({"value": float(self._aggregations[request["aggregate"]](request["values"]))})
            result = self._call(request)
            kind = type(result)
            # The commonest results, without the encoder.
            if not self._has_pass_rule:
                if kind is bool:
                    return '{"value":true}' if result else '{"value":false}'
                if (kind is float or kind is int) and result - result == 0:
                    return f'{{"value":{result!r}}}'
            if kind is CoroutineType:
                result = self._level.wait_for(result)
            return results.reply(self._entry, result, credits_default_source=self._is_mlflow)
        except BaseException as error:
            return to_json({"error": self._level.failure(error)})


class BoundApp:
    """An `adapter` gets the inputs that it names. Any other function gets them all, as in MLflow, unless it has a
    parameter `inputs`. That and `tags` stand for the row's, where no input has their name."""

    def __init__(self, app: Callable[..., Any], constants: dict[str, Any], level: Level) -> None:
        self.function = app.function if isinstance(app, Entry) else app
        self._constants = constants
        self._level = level
        # A decorator may fill some of the parameters itself.
        is_transparent = isinstance(app, Entry) or hasattr(self.function, "__mlflow_traced__")
        self._parameters = named_parameters(self.function)
        own = named_parameters(self.function, follow_wrapped=is_transparent)
        self._takes_all = takes_any_keyword(self.function) or not (isinstance(app, Entry) or "inputs" in own)
        needs = {"inputs": False} if self._takes_all else {}
        for name, default in own.items():
            if name in ("inputs", "tags"):
                needs[name] = False
            if name not in constants:
                needs[f"inputs.{name}"] = default is REQUIRED and name not in ("inputs", "tags")
        # MLflow's simulator gives this to an app that takes the conversation.
        if takes_any_keyword(self.function) and own.keys() & {"input", "messages"}:
            needs.setdefault("inputs.mlflow_session_id", False)
        self.plan = {"needs": _listed(needs)}

    def answer(self, request: Request) -> str:
        return to_json(self.reply(request))

    def reply(self, request: Request, around: Callable[[Callable[[], Any]], Any] = lambda call: call()) -> Request:
        """`around` makes the call, and returns its outputs."""
        clock = _Stopwatch()
        outcome: dict[str, Any]
        with recording.record() as spans:
            try:
                outputs = around(lambda: self._call(request, clock))
                if outputs is None:
                    raise Refusal("the adapter returned None; return the app's outputs")
                # Here, so that outputs which are no JSON are this row's error.
                _check_json(outputs)
                outcome = {"outputs": outputs}
                if isinstance(outputs, streams.Chunks):
                    outcome["stream"] = {"ms": outputs.ms}
            except BaseException as error:
                outcome = {"error": self._level.failure(error)}
        return {
            **outcome,
            "spans": json.loads(shown_as_json(spans)) if spans else [],
            "duration_ms": clock.seconds * 1000,
        }

    def _call(self, request: Request, clock: "_Stopwatch") -> Any:
        inputs = request["inputs"]
        offered = {"inputs": inputs, "tags": request.get("tags") or {}} | inputs
        named = {name: offered[name] for name in self._parameters if name in offered}
        constants = self._constants | request.get("keywords", {})
        with clock:
            outputs = self.function(**(inputs if self._takes_all else {}) | named | constants)
        if inspect.isawaitable(outputs):
            outputs = self._level.wait_for(clock.timing(outputs))
        if isinstance(outputs, Exception):
            raise outputs
        # A streaming app has not run, and its spans have not ended, until it is read.
        if (stream := streams.stream_in(outputs)) is None:
            return outputs
        chunks = streams.Chunks(clock.so_far)
        if streams.is_async(stream):
            return self._level.wait_for(clock.timing(chunks.read_async(stream)))
        with clock:
            return chunks.read(stream)


def _check_json(outputs: Any) -> None:
    try:
        to_json(outputs)
    except (TypeError, ValueError) as cause:
        raise Refusal(f"the app's outputs cannot be stored: {cause}") from None


class _Stopwatch:
    """The time that a call spends in the app, without its wait for a thread or for a shared loop."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._started

    def so_far(self) -> float:
        """The seconds until now, while it runs."""
        return self.seconds + time.perf_counter() - self._started

    async def timing(self, awaitable: Awaitable[Any]) -> Any:
        with self:
            return await awaitable
