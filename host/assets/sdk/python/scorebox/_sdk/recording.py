"""The spans that an adapter records, so that trace scorers can read its steps."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass
class LiveSpan:
    """A step that is still running. Set its `outputs` before it ends."""

    name: str
    type: str
    inputs: Any = None
    outputs: Any = None
    attributes: dict[str, Any] = field(default_factory=dict)
    error: str | None = None
    id: str | None = None
    parent: str | None = None
    start_ms: float = 0.0
    duration_ms: float = 0.0

    def set_inputs(self, inputs: Any) -> None:
        self.inputs = inputs

    def set_outputs(self, outputs: Any) -> None:
        self.outputs = outputs

    def set_span_type(self, span_type: str) -> None:
        self.type = span_type

    def set_attribute(self, key: str, value: Any) -> None:
        self.attributes[key] = value

    def set_attributes(self, attributes: Mapping[str, Any]) -> None:
        self.attributes.update(attributes)


#: The innermost open span.
current: ContextVar[LiveSpan | None] = ContextVar("current", default=None)
_recording: ContextVar[tuple[list[LiveSpan], float] | None] = ContextVar("recording", default=None)


@contextmanager
def record() -> Iterator[list[LiveSpan]]:
    """Collects the spans that are opened inside it."""
    spans: list[LiveSpan] = []
    token = _recording.set((spans, time.perf_counter()))
    try:
        yield spans
    finally:
        _recording.reset(token)


@contextmanager
def span(name: str, type: str = "UNKNOWN", *, inputs: Any = None) -> Iterator[LiveSpan]:
    """Records one step of a prediction, such as a `RETRIEVER` or a `TOOL`. In a scorer, nothing is kept."""
    parent = current.get()
    spans, origin = _recording.get() or ([], 0.0)
    live = LiveSpan(name, type, inputs, id=f"{len(spans) + 1:016x}", parent=parent.id if parent else None)
    spans.append(live)
    live.start_ms = (time.perf_counter() - origin) * 1000
    token = current.set(live)
    try:
        yield live
    except Exception as error:
        live.error = f"{error.__class__.__name__}: {error}"
        raise
    finally:
        current.reset(token)
        live.duration_ms = (time.perf_counter() - origin) * 1000 - live.start_ms
