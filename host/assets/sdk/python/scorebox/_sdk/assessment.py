"""Feedback and expectations, with the constructors and attributes of MLflow's."""

import json
import traceback
from dataclasses import asdict, dataclass
from types import SimpleNamespace
from typing import Any

from scorebox._sdk.values import to_milliseconds, to_timestamp

#: Feedback under this name takes its scorer's.
DEFAULT_NAME = "feedback"


class AssessmentSourceType:
    """Who can give an assessment."""

    SOURCE_TYPE_UNSPECIFIED = "SOURCE_TYPE_UNSPECIFIED"
    CODE = "CODE"
    HUMAN = "HUMAN"
    LLM_JUDGE = "LLM_JUDGE"
    AI_JUDGE = "AI_JUDGE"


@dataclass
class AssessmentSource:
    """Who gave an assessment."""

    source_type: str
    source_id: str = "default"

    def __post_init__(self) -> None:
        kind = self.source_type.upper()
        if not hasattr(AssessmentSourceType, kind):
            raise ValueError(f"{self.source_type!r} is not a source type; use CODE, LLM_JUDGE or HUMAN")
        self.source_type = "LLM_JUDGE" if kind == "AI_JUDGE" else kind

    def to_dictionary(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dictionary(cls, source_dict: dict[str, Any]) -> "AssessmentSource":
        return cls(**source_dict)


@dataclass
class AssessmentError:
    """Why a feedback has no value."""

    error_code: str
    error_message: str | None = None
    stack_trace: str | None = None

    def to_dictionary(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dictionary(cls, error_dict: dict[str, Any]) -> "AssessmentError":
        return cls(**error_dict)


@dataclass
class Assessment:
    """What feedback and expectations have in common."""

    name: str
    value: Any
    source: AssessmentSource
    trace_id: str | None = None
    metadata: dict[str, Any] | None = None
    span_id: str | None = None
    create_time_ms: int | None = None
    last_update_time_ms: int | None = None
    rationale: str | None = None
    overrides: str | None = None
    valid: bool = True
    assessment_id: str | None = None
    error: AssessmentError | None = None
    _issue = None

    @property
    def feedback(self) -> "Assessment | None":
        """Where MLflow keeps a feedback's `value` and `error`."""
        return self if isinstance(self, Feedback) else None

    @property
    def expectation(self) -> "Assessment | None":
        """Where MLflow keeps an expectation's `value`."""
        return self if isinstance(self, Expectation) else None

    @property
    def issue(self) -> Any:
        """The link to a tracked problem, for an assessment that is neither a feedback nor an expectation."""
        return self._issue

    @property
    def run_id(self) -> str | None:
        return (self.metadata or {}).get("mlflow.assessment.sourceRunId")

    @staticmethod
    def from_dictionary(stored: dict[str, Any]) -> "Assessment":
        """Reads an assessment as MLflow writes it."""
        body = stored.get("feedback") or stored.get("expectation") or {}
        serialized = body.get("serialized_value")
        kind = Feedback if "feedback" in stored else Expectation if "expectation" in stored else Assessment
        assessment = kind(
            name=stored["assessment_name"],
            value=json.loads(serialized["value"]) if serialized else body.get("value"),
            source=AssessmentSource(**stored.get("source") or {"source_type": "SOURCE_TYPE_UNSPECIFIED"}),
            create_time_ms=to_milliseconds(stored.get("create_time")),
            last_update_time_ms=to_milliseconds(stored.get("last_update_time")),
            **{key: stored[key] for key in _STORED_AS_THEY_ARE if key in stored},
        )
        assessment.assessment_id = stored.get("assessment_id")
        assessment.error = AssessmentError(**body["error"]) if body.get("error") else None
        if "issue" in stored:
            assessment._issue = SimpleNamespace(**stored["issue"])  # type: ignore[assignment]
        return assessment

    def to_dictionary(self) -> dict[str, Any]:
        """The assessment as MLflow writes it."""
        body: dict[str, Any] = {"value": self.value}
        if self.expectation and isinstance(self.value, list | dict):
            body = {"serialized_value": {"serialization_format": "JSON_FORMAT", "value": json.dumps(self.value)}}
        if self.error:
            body["error"] = _without_nones(asdict(self.error))
        stored = {
            "assessment_id": self.assessment_id,
            "assessment_name": self.name,
            "source": asdict(self.source),
            "create_time": to_timestamp(self.create_time_ms),
            "last_update_time": to_timestamp(self.last_update_time_ms),
            "expectation" if self.expectation else "feedback": body,
        }
        return _without_nones(stored | {key: getattr(self, key) for key in _STORED_AS_THEY_ARE})


_STORED_AS_THEY_ARE = ("trace_id", "span_id", "rationale", "metadata", "overrides", "valid")


def _without_nones(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


class Feedback(Assessment):
    """A scorer's value with its reason, or an error in its place. `name` comes first, so write `value=`."""

    def __init__(
        self,
        name: str = DEFAULT_NAME,
        value: Any = None,
        error: Exception | AssessmentError | str | None = None,
        source: AssessmentSource | None = None,
        trace_id: str | None = None,
        metadata: dict[str, Any] | None = None,
        span_id: str | None = None,
        create_time_ms: int | None = None,
        last_update_time_ms: int | None = None,
        rationale: str | None = None,
        overrides: str | None = None,
        valid: bool = True,
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"the first argument of Feedback is its name; write Feedback(value={name!r})")
        source = source or AssessmentSource("CODE")
        times = create_time_ms, last_update_time_ms
        super().__init__(name, value, source, trace_id, metadata, span_id, *times, rationale, overrides, valid)
        if error is not None:
            self.error = to_assessment_error(error)

    @property
    def error_code(self) -> str | None:
        return self.error.error_code if self.error else None

    @property
    def error_message(self) -> str | None:
        return self.error.error_message if self.error else None


def to_assessment_error(error: object) -> AssessmentError:
    """Reads whatever a `Feedback` takes as its error."""
    if isinstance(error, AssessmentError):
        return error
    if isinstance(error, Exception):
        return AssessmentError(type(error).__name__, str(error), "".join(traceback.format_exception(error)))
    return AssessmentError("ASSESSMENT_ERROR", str(error))


class Expectation(Assessment):
    """One piece of ground truth."""

    def __init__(self, name: str, value: Any, source: AssessmentSource | None = None, *args: Any, **rest: Any) -> None:
        super().__init__(name, value, source or AssessmentSource("HUMAN"), *args, **rest)
