"""The user's app as an adapter."""

import contextlib
import functools
import inspect
import json
from collections.abc import Callable
from typing import Any

from scorebox import recording
from scorebox.entry import Entry

from . import tracing
from .replies import Offer, failure, to_json, wait_for


def offer(app: Callable[..., Any], constants: dict[str, Any]) -> Offer:
    """`app` is called with each row's inputs, and with `constants`, as keywords."""
    function = app.function if isinstance(app, Entry) else app
    name = app.name if isinstance(app, Entry) else getattr(app, "__name__", "")
    name = name if name.isidentifier() else "predict_fn"
    is_traced = getattr(function, "__mlflow_traced__", False)
    needs = {"inputs": False, **{f"inputs.{key}": True for key in _required(function) if key not in constants}}

    def call(inputs: dict[str, Any]) -> Any:
        outputs = function(**inputs | constants)
        return wait_for(outputs) if inspect.isawaitable(outputs) else outputs

    def call_to_the_end(inputs: dict[str, Any]) -> Any:
        # A streaming app has not run, and its spans have not ended, until it is read.
        outputs = call(inputs)
        return list(outputs) if inspect.isgenerator(outputs) else outputs

    with_root = call_to_the_end if is_traced else functools.partial(tracing.call_traced, name, call_to_the_end)

    def answer(request: str) -> str:
        inputs = json.loads(request)["inputs"]
        traces: list[Any] = []
        with recording.record() as spans:
            try:
                if tracing.is_possible():
                    outputs = tracing.call_keeping(traces, with_root, inputs)
                else:
                    outputs = call_to_the_end(inputs)
                outcome = f'"outputs":{to_json(outputs)}'
            except BaseException as error:
                outcome = f'"error":{to_json(failure(error))}'
        trace = to_json(traces[-1].to_dict() if traces else None)
        return f'{{{outcome},"spans":{to_json(spans)},"trace":{trace}}}'

    plan = {"needs": [{"field": field, "required": required} for field, required in needs.items()]}
    return Offer({"name": name, "kind": "adapter"}, plan, answer)


def _required(function: Callable[..., Any]) -> list[str]:
    # Some callables that are written in C have no signature.
    with contextlib.suppress(ValueError):
        parameters = inspect.signature(function, follow_wrapped=hasattr(function, "__mlflow_traced__")).parameters
        named = (p for p in parameters.values() if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
        return [p.name for p in named if p.default is p.empty]
    return []
