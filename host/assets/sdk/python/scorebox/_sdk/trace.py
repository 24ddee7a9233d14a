"""MLflow's `Trace`, built from scorebox's trace shape or from MLflow's own JSON."""

import enum
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from scorebox._sdk.assessment import Assessment
from scorebox._sdk.spans import Span
from scorebox._sdk.values import Label, to_milliseconds, to_timestamp


class TraceState(Label):
    """How a trace ended."""

    STATE_UNSPECIFIED = "STATE_UNSPECIFIED"
    OK = "OK"
    ERROR = "ERROR"
    IN_PROGRESS = "IN_PROGRESS"


@dataclass
class MlflowExperimentLocation:
    """The experiment that holds a trace."""

    experiment_id: str

    def to_dict(self) -> dict[str, Any]:
        return {"experiment_id": self.experiment_id}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "MlflowExperimentLocation":
        return cls(stored["experiment_id"])


class TraceLocationType(str, enum.Enum):
    """The kinds of place that can hold a trace."""

    TRACE_LOCATION_TYPE_UNSPECIFIED = "TRACE_LOCATION_TYPE_UNSPECIFIED"
    INFERENCE_TABLE = "INFERENCE_TABLE"
    MLFLOW_EXPERIMENT = "MLFLOW_EXPERIMENT"
    UC_SCHEMA = "UC_SCHEMA"
    UC_TABLE_PREFIX = "UC_TABLE_PREFIX"

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "TraceLocationType":
        return cls(stored.get("type", cls.TRACE_LOCATION_TYPE_UNSPECIFIED))


@dataclass
class TraceLocation:
    """Where MLflow stores a trace."""

    type: TraceLocationType
    mlflow_experiment: MlflowExperimentLocation | None = None

    def to_dict(self) -> dict[str, Any]:
        stored: dict[str, Any] = {"type": self.type.value}
        if self.mlflow_experiment:
            stored["mlflow_experiment"] = self.mlflow_experiment.to_dict()
        return stored

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "TraceLocation":
        experiment = stored.get("mlflow_experiment")
        location = MlflowExperimentLocation.from_dict(experiment) if experiment else None
        return cls(TraceLocationType.from_dict(stored), location)

    @classmethod
    def from_experiment_id(cls, experiment_id: str) -> "TraceLocation":
        return cls(TraceLocationType.MLFLOW_EXPERIMENT, MlflowExperimentLocation(experiment_id))


class TraceInfo:
    """What is known about a trace as a whole. Times are in milliseconds."""

    def __init__(self, stored: dict[str, Any], request_time: int) -> None:
        self._stored = stored
        self.trace_id = self.request_id = stored["trace_id"]
        self.request_time = self.timestamp_ms = request_time
        self.execution_duration = self.execution_time_ms = stored.get("execution_duration_ms")
        self.state = self.status = TraceState(stored.get("state") or "STATE_UNSPECIFIED")
        self.trace_metadata = self.request_metadata = stored.get("trace_metadata", {})
        self.tags: dict[str, str] = stored.get("tags", {})
        self.request_preview: str | None = stored.get("request_preview")
        self.response_preview: str | None = stored.get("response_preview")
        self.client_request_id: str | None = stored.get("client_request_id")

    @cached_property
    def assessments(self) -> list[Assessment]:
        return [Assessment.from_dictionary(stored) for stored in self._stored.get("assessments", [])]

    @property
    def trace_location(self) -> TraceLocation:
        return TraceLocation.from_dict(self._stored.get("trace_location", {}))

    @property
    def experiment_id(self) -> str | None:
        experiment = self.trace_location.mlflow_experiment
        return experiment.experiment_id if experiment else None

    @property
    def token_usage(self) -> Any:
        return json.loads(self.trace_metadata.get("mlflow.trace.tokenUsage") or "null")

    @property
    def cost(self) -> Any:
        return json.loads(self.trace_metadata.get("mlflow.trace.cost") or "null")

    def to_dict(self) -> dict[str, Any]:
        stored = {**self._stored, "request_time": to_timestamp(self.request_time)}
        return {key: value for key, value in stored.items() if value not in (None, [], {})}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "TraceInfo":
        return cls(stored, to_milliseconds(stored.get("request_time")) or 0)


@dataclass
class TraceData:
    """The spans of a trace, in stored order."""

    spans: list[Span] = field(default_factory=list)

    def _get_root_span(self) -> Span | None:
        return next((span for span in self.spans if span.parent_id is None), None)

    @property
    def request(self) -> str | None:
        """The root span's inputs as JSON text."""
        return self._root_json("inputs")

    @property
    def response(self) -> str | None:
        """The root span's outputs as JSON text."""
        return self._root_json("outputs")

    def _root_json(self, side: str) -> str | None:
        value = getattr(self._get_root_span(), side, None)
        return None if value is None else json.dumps(value, ensure_ascii=False)

    @property
    def intermediate_outputs(self) -> Any:
        """The outputs below the root by span name, numbered from 1 where a name repeats."""
        root = self._get_root_span()
        if root and (recorded := root.get_attribute("mlflow.trace.intermediate_outputs")):
            return recorded
        totals, seen, outputs = Counter(span.name for span in self.spans), Counter[str](), {}
        for span in self.spans:
            seen[span.name] += 1
            if span.parent_id and span.outputs is not None:
                outputs[f"{span.name}_{seen[span.name]}" if totals[span.name] > 1 else span.name] = span.outputs
        return outputs if len(self.spans) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        return {"spans": [span.to_dict() for span in self.spans]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "TraceData":
        return cls([Span.from_dict(span) for span in stored.get("spans", [])])


@dataclass(repr=False)
class Trace:
    """What the app did for one request."""

    info: TraceInfo
    data: TraceData

    def __repr__(self) -> str:
        return f"Trace(trace_id={self.trace_id!r})"

    @property
    def trace_id(self) -> str:
        return str(self.info.trace_id)

    def search_spans(
        self, span_type: str | None = None, name: str | re.Pattern[str] | None = None, span_id: str | None = None
    ) -> list[Span]:
        """The spans that meet every given condition. `name` is an exact name, or a compiled pattern to search for."""
        return [
            span
            for span in self.data.spans
            if (span_type is None or span.span_type == span_type)
            and (span_id is None or span.span_id == span_id)
            and (name is None or (span.name == name if isinstance(name, str) else name.search(span.name)))
        ]

    def search_assessments(
        self, name: str | None = None, *, span_id: str | None = None, all: bool = False, type: str | None = None
    ) -> list[Assessment]:
        """The assessments that meet every given condition. Overridden ones count only with `all`."""
        return [
            assessment
            for assessment in self.info.assessments
            if name in (None, assessment.name)
            and span_id in (None, assessment.span_id)
            and (all or assessment.valid)
            and (type is None or getattr(assessment, type) is not None)
        ]

    def to_dict(self) -> dict[str, Any]:
        """The trace as MLflow writes it."""
        return {"info": self.info.to_dict(), "data": self.data.to_dict()}

    def to_json(self, pretty: bool = False) -> str:
        return json.dumps(self.to_dict(), indent=2 if pretty else None)

    @classmethod
    def from_dict(cls, trace_dict: dict[str, Any]) -> "Trace":
        """Reads a trace as MLflow writes it."""
        return cls(TraceInfo.from_dict(trace_dict["info"]), TraceData.from_dict(trace_dict["data"]))

    @classmethod
    def from_json(cls, trace_json: str) -> "Trace":
        return cls.from_dict(json.loads(trace_json))

    @classmethod
    def from_normalised(cls, trace: dict[str, Any]) -> "Trace":
        """Reads a trace in the one shape that scorebox gives to plugins."""
        duration = trace["duration_ms"]
        info = {
            **trace["info"],
            "trace_id": trace["id"],
            "state": trace["state"],
            "execution_duration_ms": None if duration is None else int(duration),
            "trace_metadata": trace["metadata"],
            "tags": trace["tags"],
            "assessments": trace["assessments"],
        }
        if trace["session"] is not None:
            trace["metadata"].setdefault("mlflow.trace.session", trace["session"])
        trace_id, origin_ns = trace["id"], trace["start_ms"] * 1_000_000
        spans = [Span(span, trace_id, origin_ns) for span in trace["spans"]]
        return cls(TraceInfo(info, trace["start_ms"]), TraceData(spans))
