"""The user's app as an adapter."""

import json
from collections.abc import Callable
from typing import Any

from scorebox._sdk.binding import BoundApp
from scorebox._sdk.entry import Entry
from scorebox._sdk.replies import to_json

from . import tracing
from .keywords import refuse_unused, taken_by
from .offers import UNSANDBOXED, Offer
from .originals import Originals


def offer(app: Callable[..., Any], constants: dict[str, Any], originals: Originals | None = None) -> Offer:
    """`app` is called with each row's inputs, and with `constants`, as keywords."""
    function = app.function if isinstance(app, Entry) else app
    name = app.name if isinstance(app, Entry) else getattr(app, "__name__", "")
    name = name if name.isidentifier() else "predict_fn"
    keywords = taken_by(function, constants)
    refuse_unused(constants.keys() - keywords.keys(), f"{name}() lacks")
    bound = BoundApp(app, keywords, UNSANDBOXED)

    def answer(text: str) -> str:
        request = json.loads(text)
        traces: list[Any] = []

        def traced(call: Callable[[], Any]) -> Any:
            if not tracing.is_possible():
                return call()
            if getattr(function, "__mlflow_traced__", False):
                return tracing.call_keeping(traces, call)
            return tracing.call_keeping(traces, tracing.call_traced, name, call, request["inputs"])

        reply = bound.reply(request, traced)
        if originals is not None and "outputs" in reply and "stream" not in reply:
            originals.keep(reply["outputs"])
        return to_json({**reply, "trace": tracing.with_images(traces[-1]) if traces else None})

    return Offer({"name": name, "kind": "adapter"}, bound.plan, answer, frozenset(keywords))
