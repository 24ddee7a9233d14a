"""Has MLflow trace the app, and keeps those traces from the tracking server."""

import base64
import contextlib
import functools
import importlib.util
import json
import sys
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from scorebox._sdk.streams import Chunks

_kept: ContextVar[list[Any] | None] = ContextVar("kept", default=None)
_patching = threading.Lock()
#: An app that has imported one of these is worth the seconds that importing MLflow takes.
_TRACED_LIBRARIES = (
    *("agents", "anthropic", "crewai", "dspy", "google.genai", "langchain_core", "litellm", "llama_index", "openai"),
    *("pydantic_ai", "smolagents"),
)


def is_possible() -> bool:
    """Whether the user's code has imported MLflow."""
    return "mlflow" in sys.modules


def autologging(has_app: bool = True) -> contextlib.AbstractContextManager[Any]:
    """Turns MLflow's autolog on meanwhile, as its own `evaluate` does, unless the user has turned it off."""
    uses_library = any(name in sys.modules for name in _TRACED_LIBRARIES)
    if not (has_app and (is_possible() or (uses_library and importlib.util.find_spec("mlflow")))):
        return contextlib.nullcontext()
    try:
        from mlflow.models.evaluation.utils.trace import configure_autologging_for_evaluation
    except ImportError:
        # The package mlflow-tracing has no evaluation.
        return contextlib.nullcontext()
    # MLflow waits for this import, which an app on LangGraph need not make.
    if "langchain_core" in sys.modules and importlib.util.find_spec("langchain"):
        importlib.import_module("langchain")
    manager: contextlib.AbstractContextManager[Any] = configure_autologging_for_evaluation(enable_tracing=True)
    return manager


def call_keeping(traces: list[Any], function: Callable[..., Any], *args: Any) -> Any:
    """Calls `function`. Its traces go to `traces` and are not exported: the run logs each row's itself."""
    with _patching:
        _intercept_exports()
    token = _kept.set(traces)
    try:
        return function(*args)
    finally:
        _kept.reset(token)


@functools.cache
def _intercept_exports() -> None:
    """MLflow has no hook for this. Outside `call_keeping`, its exporter works as before."""
    from mlflow.tracing.export.mlflow_v3 import MlflowV3SpanExporter
    from mlflow.tracing.processor import base_mlflow
    from mlflow.tracing.trace_manager import InMemoryTraceManager

    original, request_id = MlflowV3SpanExporter.export, base_mlflow.maybe_get_request_id

    def export(exporter: Any, spans: Sequence[Any]) -> Any:
        kept = _kept.get()
        if kept is None:
            return original(exporter, spans)
        for span in spans:
            if span.parent is None and (ended := InMemoryTraceManager.get_instance().pop_trace(span.context.trace_id)):
                kept.append(ended.trace)
        return None

    # With such an id, MLflow exports a span on the thread that ends it, which is how `export` knows its call.
    def evaluation_id(is_evaluate: bool = False) -> Any:
        return "scorebox" if is_evaluate and _kept.get() is not None else request_id(is_evaluate)

    MlflowV3SpanExporter.export, base_mlflow.maybe_get_request_id = export, evaluation_id


def call_traced(name: str, function: Callable[[], Any], inputs: dict[str, Any]) -> Any:
    """Calls `function` in a root span, so that all the spans that it makes are of one trace."""
    import mlflow

    with mlflow.start_span(name, "CHAIN") as span:
        span.set_inputs(inputs)
        outputs = function()
        if not isinstance(outputs, Chunks):
            span.set_outputs(outputs)
        return outputs


def with_images(trace: Any) -> Any:
    """`trace` as plain data, with the images back in it that MLflow took out to upload by themselves."""
    attachments = [one for span in trace.data.spans for one in getattr(span, "_attachments", {}).values()]
    images = [one for one in attachments if one.content_type.startswith("image/")]
    if not images:
        return trace.to_dict()
    text = json.dumps(trace.to_dict(), default=str)
    for image in images:
        url = f"data:{image.content_type};base64,{base64.b64encode(image.content_bytes).decode()}"
        text = text.replace(image.ref(trace.info.trace_id), url)
    return json.loads(text)
