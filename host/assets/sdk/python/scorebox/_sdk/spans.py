"""MLflow's `Span`, as a view of a span in scorebox's trace shape."""

import base64
import enum
import json
import traceback
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

_TYPE, _INPUTS, _OUTPUTS = "mlflow.spanType", "mlflow.spanInputs", "mlflow.spanOutputs"


class SpanType:
    """The usual span types. Any other string is allowed too."""

    AGENT = "AGENT"
    CHAIN = "CHAIN"
    CHAT_MODEL = "CHAT_MODEL"
    EMBEDDING = "EMBEDDING"
    EVALUATOR = "EVALUATOR"
    GUARDRAIL = "GUARDRAIL"
    LLM = "LLM"
    MEMORY = "MEMORY"
    PARSER = "PARSER"
    RERANKER = "RERANKER"
    RETRIEVER = "RETRIEVER"
    TASK = "TASK"
    TOOL = "TOOL"
    UNKNOWN = "UNKNOWN"
    WORKFLOW = "WORKFLOW"


class SpanLogLevel(enum.IntEnum):
    """How much a span matters, on the scale of `logging`."""

    DEBUG = 10
    INFO = 20
    WARNING = 30
    ERROR = 40
    CRITICAL = 50

    @classmethod
    def from_value(cls, value: "SpanLogLevel | str") -> "SpanLogLevel":
        return cls[value.strip().upper()] if isinstance(value, str) else cls(value)


class SpanStatusCode(str, enum.Enum):
    """How a span ended. As in MLflow, it equals its text but prints with the name of its class."""

    UNSET = "UNSET"
    OK = "OK"
    ERROR = "ERROR"


@dataclass
class SpanStatus:
    """How a span ended, with the error's text."""

    status_code: SpanStatusCode
    description: str = ""

    def __post_init__(self) -> None:
        self.status_code = SpanStatusCode(self.status_code)


@dataclass
class SpanEvent:
    """A moment within a span, such as an exception. `timestamp` is in nanoseconds."""

    name: str
    timestamp: int = 0
    attributes: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_exception(cls, exception: Exception) -> "SpanEvent":
        attributes = {
            "exception.type": type(exception).__name__,
            "exception.message": str(exception),
            "exception.stacktrace": "".join(traceback.format_exception(exception)).strip(),
        }
        return cls("exception", attributes=attributes)

    def json(self) -> dict[str, Any]:
        attributes = json.dumps(self.attributes, default=str) if self.attributes else None
        return {"name": self.name, "timestamp": self.timestamp, "attributes": attributes}


@dataclass
class Link:
    """A span's pointer to a related span, which may be in another trace."""

    trace_id: str
    span_id: str
    attributes: dict[str, Any] | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Link":
        # OTLP spells the two keys in camel case.
        trace_id = data.get("trace_id") or data.get("traceId", "")
        span_id = data.get("span_id") or data.get("spanId", "")
        return cls(trace_id, span_id, data.get("attributes") or None)


class Span:
    """One timed step of a trace."""

    def __init__(self, span: dict[str, Any], trace_id: str, origin_ns: int = 0) -> None:
        self._span = span
        self._origin_ns = origin_ns
        self.trace_id = trace_id
        self.name: str = span["name"]
        self.span_type: str = span["type"]
        self.span_id: str = span["id"]
        self.parent_id: str | None = span["parent"]
        self.inputs: Any = span["inputs"]
        self.outputs: Any = span["outputs"]

    def __repr__(self) -> str:
        return f"Span(name={self.name!r}, span_id={self.span_id!r}, parent_id={self.parent_id!r})"

    @property
    def request_id(self) -> str:
        return self.trace_id

    @property
    def start_time_ns(self) -> int:
        return self._origin_ns + int(self._span["start_ns"])

    @property
    def end_time_ns(self) -> int | None:
        end = self._span["end_ns"]
        return None if end is None else self._origin_ns + end

    @property
    def status(self) -> SpanStatus:
        return SpanStatus(SpanStatusCode(self._span["status"]), self._span["status_message"])

    @property
    def events(self) -> list[SpanEvent]:
        events = self._span["events"]
        return [SpanEvent(event["name"], self._origin_ns + event["time_ns"], event["attributes"]) for event in events]

    @property
    def links(self) -> list[Link]:
        return [Link.from_dict(link) for link in self._span["links"]]

    @cached_property
    def attributes(self) -> dict[str, Any]:
        own = {_TYPE: self.span_type, _INPUTS: self.inputs, _OUTPUTS: self.outputs}
        return {**self._span["attributes"], **{key: value for key, value in own.items() if value is not None}}

    def get_attribute(self, key: str) -> Any:
        return self.attributes.get(key)

    @property
    def description(self) -> Any:
        return self.get_attribute("mlflow.spanDescription")

    @property
    def log_level(self) -> SpanLogLevel | None:
        level = self.get_attribute("mlflow.spanLogLevel")
        return None if level is None else SpanLogLevel.from_value(level)

    @property
    def model_name(self) -> Any:
        return self.get_attribute("mlflow.llm.model")

    @property
    def llm_cost(self) -> Any:
        return self.get_attribute("mlflow.llm.cost")

    def to_dict(self) -> dict[str, Any]:
        """The span as MLflow writes it."""
        return {
            "trace_id": _to_base64(self.trace_id.rpartition("/")[2].removeprefix("tr-")),
            "span_id": _to_base64(self.span_id),
            "parent_span_id": self.parent_id and _to_base64(self.parent_id),
            "name": self.name,
            "kind": "SPAN_KIND_INTERNAL",
            "start_time_unix_nano": self.start_time_ns,
            "end_time_unix_nano": self.end_time_ns,
            "events": [
                {"name": e.name, "time_unix_nano": e.timestamp, "attributes": e.attributes} for e in self.events
            ],
            "status": {"code": f"STATUS_CODE_{self._span['status']}", "message": self._span["status_message"]},
            "attributes": {key: json.dumps(value, ensure_ascii=False) for key, value in self.attributes.items()},
            "links": list(self._span["links"]),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Span":
        """Reads a span as MLflow writes it."""
        attributes = {key: json.loads(value) for key, value in stored["attributes"].items()}
        events = stored.get("events", [])
        span = {
            "id": _to_hex(stored["span_id"]),
            "parent": _to_hex(stored.get("parent_span_id") or "") or None,
            "name": stored["name"],
            "type": attributes.pop(_TYPE, SpanType.UNKNOWN),
            "inputs": attributes.pop(_INPUTS, None),
            "outputs": attributes.pop(_OUTPUTS, None),
            "start_ns": stored["start_time_unix_nano"],
            "end_ns": stored.get("end_time_unix_nano"),
            "status": stored["status"]["code"].removeprefix("STATUS_CODE_"),
            "status_message": stored["status"].get("message", ""),
            "attributes": attributes,
            "events": [{"attributes": {}, **event, "time_ns": event["time_unix_nano"]} for event in events],
            "links": stored.get("links", []),
        }
        return cls(span, attributes.get("mlflow.traceRequestId") or f"tr-{_to_hex(stored['trace_id'])}")


def _to_base64(identifier: str) -> str:
    return base64.b64encode(bytes.fromhex(identifier)).decode()


def _to_hex(identifier: str) -> str:
    return base64.b64decode(identifier).hex()
