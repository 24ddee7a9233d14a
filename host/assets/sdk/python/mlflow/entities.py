"""MLflow's entities, as far as a scorer meets them."""

from dataclasses import asdict, dataclass, field
from typing import Any

from mlflow.surface import alias
from scorebox._sdk.assessment import (
    Assessment,
    AssessmentError,
    AssessmentSource,
    AssessmentSourceType,
    Expectation,
    Feedback,
)
from scorebox._sdk.recording import LiveSpan
from scorebox._sdk.spans import Link, Span, SpanEvent, SpanLogLevel, SpanStatus, SpanStatusCode, SpanType
from scorebox._sdk.trace import (
    MlflowExperimentLocation,
    Trace,
    TraceData,
    TraceInfo,
    TraceLocation,
    TraceLocationType,
    TraceState,
)

__all__ = [
    "Assessment",
    "AssessmentError",
    "AssessmentSource",
    "AssessmentSourceType",
    "Document",
    "Expectation",
    "Feedback",
    "Link",
    "LiveSpan",
    "MlflowExperimentLocation",
    "Span",
    "SpanEvent",
    "SpanLogLevel",
    "SpanStatus",
    "SpanStatusCode",
    "SpanType",
    "Trace",
    "TraceData",
    "TraceInfo",
    "TraceLocation",
    "TraceLocationType",
    "TraceState",
    "TraceStatus",
]

TraceStatus = TraceState


@dataclass
class Document:
    """A retrieved text."""

    page_content: str
    metadata: dict[str, Any] = field(default_factory=dict)
    id: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


alias(__name__, "assessment assessment_error assessment_source document link")
alias(__name__, "span span_event span_log_level span_status")
alias(__name__, "trace trace_data trace_info trace_location trace_state trace_status")
