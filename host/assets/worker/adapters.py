"""The user's app as an adapter."""

import contextlib
import functools
import inspect
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from scorebox._sdk import recording
from scorebox._sdk.entry import Entry

from . import tracing
from .keywords import refuse_unused, taken_by
from .replies import Offer, failure, to_json, wait_for


def offer(app: Callable[..., Any], constants: dict[str, Any]) -> Offer:
    """`app` is called with each row's inputs, and with `constants`, as keywords."""
    function = app.function if isinstance(app, Entry) else app
    name = app.name if isinstance(app, Entry) else getattr(app, "__name__", "")
    name = name if name.isidentifier() else "predict_fn"
    is_traced = getattr(function, "__mlflow_traced__", False)
    keywords = taken_by(function, constants)
    refuse_unused(constants.keys() - keywords.keys(), f"{name}() lacks")
    needs = {"inputs": False, **{f"inputs.{key}": True for key in _required(function) if key not in keywords}}

    def call(clock: _Stopwatch, inputs: dict[str, Any]) -> Any:
        with clock:
            outputs = function(**inputs | keywords)
        if inspect.isawaitable(outputs):
            outputs = wait_for(clock.timing(outputs))
        if isinstance(outputs, Exception):
            raise outputs
        # A streaming app has not run, and its spans have not ended, until it is read.
        with clock:
            return list(outputs) if inspect.isgenerator(outputs) else outputs

    def answer(request: str) -> str:
        inputs = json.loads(request)["inputs"]
        clock = _Stopwatch()
        timed = functools.partial(call, clock)
        with_root = timed if is_traced else functools.partial(tracing.call_traced, name, timed)
        traces: list[Any] = []
        with recording.record() as spans:
            try:
                if tracing.is_possible():
                    outputs = tracing.call_keeping(traces, with_root, inputs)
                else:
                    outputs = timed(inputs)
                outcome = f'"outputs":{to_json(outputs)}'
            except BaseException as error:
                outcome = f'"error":{to_json(failure(error))}'
        trace = to_json(traces[-1].to_dict() if traces else None)
        return f'{{{outcome},"spans":{to_json(spans)},"trace":{trace},"duration_ms":{clock.seconds * 1000}}}'

    plan = {"needs": [{"field": field, "required": required} for field, required in needs.items()]}
    return Offer({"name": name, "kind": "adapter"}, plan, answer, frozenset(keywords))


class _Stopwatch:
    """The time that a call spends in the app, without its wait for a thread or for the shared loop."""

    seconds = 0.0

    def __enter__(self) -> None:
        self._started = time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._started

    async def timing(self, awaitable: Awaitable[Any]) -> Any:
        with self:
            return await awaitable


def _required(function: Callable[..., Any]) -> list[str]:
    # Some callables that are written in C have no signature.
    with contextlib.suppress(ValueError):
        parameters = inspect.signature(function, follow_wrapped=hasattr(function, "__mlflow_traced__")).parameters
        named = (p for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        return [p.name for p in named if p.default is p.empty]
    return []
