"""Turns what a function returned into the values of the interface."""

import dataclasses
import enum
import json
import numbers
from typing import Any

from wit_world.imports import data

from scorebox import Entry
from scorebox._sdk.assessment import DEFAULT_NAME, AssessmentSource, Feedback, to_assessment_error
from scorebox_runtime.failures import Refusal

_VERDICTS = [[data.Feedback(None, data.Outcome_Boolean(verdict), None, None)] for verdict in (False, True)]


def clean(text: object) -> str:
    """Plain text without lone surrogates, which would trap on the way out."""
    plain = str.__str__(text) if isinstance(text, str) else str(text)
    return plain if plain.isascii() else plain.encode(errors="backslashreplace").decode()


def to_json(value: Any) -> str:
    """JSON text for any value. Objects give their fields, or else their text."""
    text = _ENCODER.encode(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    for method in ("to_dict", "model_dump"):
        if hasattr(value, method):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_plain)


def failure(code: str, message: str, details: str | None) -> data.Failure:
    return data.Failure(clean(code), clean(message), clean(details) if details else None)


class Reporter:
    """Makes feedback of one scorer's results. `None`, `[]` and a `Feedback` without value or error give none."""

    def __init__(self, entry: Entry, is_native: bool) -> None:
        self._scorer, self._pass_if = entry.name, entry.pass_if
        # MLflow stores a `Feedback`'s default source. Without one, the host credits the scorer, or its model.
        self._unsent_source = AssessmentSource("CODE") if is_native else None

    def report(self, result: Any) -> list[data.Feedback]:
        pass_if = self._pass_if
        if pass_if is None:
            if type(result) is bool:
                return _VERDICTS[result]
            if type(result) is float:
                return [data.Feedback(None, data.Outcome_Number(result), None, None)]
        if result is None:
            return []
        if isinstance(result, int | float | str):
            extra = pass_if and to_json({"passed": bool(pass_if(result))})
            return [data.Feedback(None, _outcome(result), None, extra)]
        items = result if isinstance(result, list) else [result]
        for item in items:
            if not isinstance(item, Feedback):
                kind = type(item).__name__ if item is result else f"list of {type(item).__name__}"
                fix = "return a bool, a number, a string, a Feedback or a list of Feedback"
                raise Refusal(f"{self._scorer} returned a value of type {kind}; {fix}")
        return [self._feedback(item) for item in items if item.value is not None or item.error is not None]

    def _feedback(self, given: Feedback) -> data.Feedback:
        extra: dict[str, Any] = {}
        outcome: data.Outcome
        if given.error is not None:
            error = to_assessment_error(given.error)
            outcome = data.Outcome_Failed(failure(error.error_code, error.error_message or "", error.stack_trace))
        else:
            outcome = _outcome(given.value)
            if self._pass_if:
                extra["passed"] = bool(self._pass_if(given.value))
        if given.metadata:
            # As in MLflow, metadata is text.
            extra["metadata"] = {str(key): str(value) for key, value in given.metadata.items()}
        if given.span_id:
            extra["span_id"] = str(given.span_id)
        if given.source != self._unsent_source:
            extra["source"] = {"type": given.source.source_type, "id": str(given.source.source_id)}
        return data.Feedback(
            None if given.name in (DEFAULT_NAME, self._scorer) else clean(given.name),
            outcome,
            None if given.rationale is None else clean(given.rationale),
            to_json(extra) if extra else None,
        )


def _outcome(value: Any) -> data.Outcome:
    if isinstance(value, bool):
        return data.Outcome_Boolean(value)
    if isinstance(value, str):
        return data.Outcome_Label(clean(value))
    if isinstance(value, int) and -(2**31) <= value < 2**31:
        return data.Outcome_Integer(int(value))
    if isinstance(value, numbers.Number):
        return data.Outcome_Number(float(value))  # type: ignore[arg-type]
    # The host reports a NaN inside as an invalid value.
    return data.Outcome_Json(clean(json.dumps(value, ensure_ascii=False, default=_plain)))
