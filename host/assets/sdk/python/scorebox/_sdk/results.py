"""Turns what a scorer returned into its reply."""

import math
import numbers
from typing import Any

from scorebox._sdk.assessment import DEFAULT_NAME, to_assessment_error
from scorebox._sdk.entry import Entry
from scorebox._sdk.replies import Refusal, failure, to_json


def reply(entry: Entry, result: Any, *, credits_default_source: bool) -> str:
    """MLflow stores a `Feedback`'s default source. Without one, the engine credits the scorer, or its model."""
    result = _simplified(result)
    if result is None or isinstance(result, int | float | str):
        return to_json(_valued(entry, result))
    items = result if isinstance(result, list) else [result]
    for item in items:
        if not (hasattr(item, "rationale") and hasattr(item, "value")):
            kind = type(item).__name__ if item is result else f"list of {type(item).__name__}"
            fix = "return a bool, a number, a string, a Feedback or a list of Feedback"
            raise Refusal(f"{entry.name} returned a value of type {kind}; {fix}")
    return to_json({"feedback": [_described(entry, item, credits_default_source) for item in items]})


def _simplified(value: Any) -> Any:
    """numpy's scalars, decimals and fractions as Python's plain values."""
    if getattr(value, "ndim", None) == 0:
        return value.item()
    if isinstance(value, numbers.Number) and not isinstance(value, int | float | complex):
        return float(value)  # type: ignore[arg-type]
    return value


def _valued(entry: Entry, value: Any) -> dict[str, Any]:
    if isinstance(value, float) and not math.isfinite(value):
        return _invalid(f"it returned {value}, which is not a finite number")
    if value is None or entry.pass_if is None:
        return {"value": value}
    return {"value": value, "passed": bool(entry.pass_if(value))}


def _invalid(message: str) -> dict[str, Any]:
    return {"error": failure(Refusal(message, "INVALID_SCORER_VALUE"))}


def _described(entry: Entry, given: Any, credits_default_source: bool) -> dict[str, Any]:
    """Reads MLflow's `Feedback` and ours alike."""
    described = _outcome(entry, given)
    if given.name != DEFAULT_NAME:
        described["name"] = str(given.name)
    if given.rationale is not None:
        described["rationale"] = str(given.rationale)
    if given.metadata:
        # As in MLflow, metadata is text.
        described["metadata"] = {str(key): str(value) for key, value in given.metadata.items()}
    if getattr(given, "span_id", None):
        described["span_id"] = str(given.span_id)
    source = given.source
    if source is not None and (credits_default_source or (source.source_type, source.source_id) != ("CODE", "default")):
        described["source"] = {"type": source.source_type, "id": str(source.source_id)}
    return described


def _outcome(entry: Entry, given: Any) -> dict[str, Any]:
    if (error := getattr(given, "error", None)) is not None:
        if not hasattr(error, "error_message"):
            error = to_assessment_error(error)
        message = str(error.error_message or "")
        return {"error": {"code": str(error.error_code), "message": message, "details": error.stack_trace or None}}
    value = _simplified(given.value)
    if not isinstance(value, int | float | str | None):
        try:
            to_json(value)
        except (TypeError, ValueError) as cause:
            return _invalid(f"its value is not JSON: {cause}")
    return _valued(entry, value)
