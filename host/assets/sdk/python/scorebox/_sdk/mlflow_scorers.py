"""MLflow's `Scorer` objects, the real ones or the stand-in's. MLflow is never imported for their sake."""

import importlib
import sys
from typing import Any

from scorebox._sdk.entry import Entry
from scorebox._sdk.replies import Refusal
from scorebox._sdk.trace import Trace

#: The fields of MLflow's classes that are no config of ours.
_NOT_CONFIG = {
    *("name", "aggregations", "description", "timeout", "session_level", "required_columns"),
    *("model", "model_api", "inference_params", "last_turn_scorer"),
}
_OF_JUDGE = ("instructions", "base_url", "extra_headers", "include_timing_in_conversation")


def base_class() -> Any:
    """`Scorer`, if it has been imported."""
    return getattr(sys.modules.get("mlflow.genai.scorers.base"), "Scorer", None)


def is_scorer(found: object) -> bool:
    base = base_class()
    return base is not None and isinstance(found, base)


def is_stand_in() -> bool:
    return "mlflow.surface" in sys.modules


def function_of(scorer: Any) -> Any:
    """The function that `@scorer` made it of, if it did."""
    return getattr(scorer, "_original_func", None)


def as_entry(scorer: Any) -> Entry:
    if getattr(scorer, "session_level", None):
        raise Refusal(f"{scorer.name} sets session_level, but scorebox groups turns by whole session ids; remove it")
    function = function_of(scorer) or scorer.__call__
    description = getattr(scorer, "description", None)
    return Entry(function, scorer.name, "scorer", description, scorer.aggregations, getattr(scorer, "pass_if", None))


def make_trace(normalised: dict[str, Any]) -> Any:
    """A trace in scorebox's shape as the class that MLflow's scorers expect."""
    trace = Trace.from_normalised(normalised)
    if is_stand_in():
        return trace
    return importlib.import_module("mlflow.entities").Trace.from_dict(as_mlflow_dict(trace))


def as_mlflow_dict(trace: Trace) -> dict[str, Any]:
    """`trace` with all that MLflow's own class needs to read it."""
    stored = trace.to_dict()
    nowhere = {"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": {"experiment_id": "0"}}
    stored["info"].setdefault("trace_location", nowhere)
    for span in stored["data"]["spans"]:
        span["attributes"]["mlflow.traceRequestId"] = f'"{trace.trace_id}"'
    return stored


def standing_for(scorer: Any) -> dict[str, Any] | None:
    """The `builtin` of scorebox that runs in its place. There is none for a scorer with code of its own."""
    if any(map(callable, scorer.aggregations or ())):
        return None
    if not is_stand_in():
        return _standing_for_real(scorer)
    builtin = sys.modules["mlflow.genai.scorers.builtin_scorers"].BuiltInScorer
    if type(scorer).__call__ is not builtin.__call__:
        return None
    return {**scorer._builtin(), "aggregations": scorer.aggregations}


def _standing_for_real(scorer: Any) -> dict[str, Any] | None:
    kind = type(scorer)
    inner = getattr(scorer, "last_turn_scorer", None)
    if inner and not type(inner).__name__.startswith("_LastTurn"):
        return None
    if kind.__module__ == "mlflow.genai.scorers.builtin_scorers":
        use = kind.model_fields["name"].default
        config = {key: getattr(scorer, key) for key in kind.model_fields if key not in _NOT_CONFIG}
        model, sampling = getattr(scorer, "model", None), scorer.inference_params
    elif kind.__module__ == "mlflow.genai.judges.instructions_judge":
        use = "judge"
        config = {key: getattr(scorer, f"_{key}") or None for key in _OF_JUDGE}
        config["feedback_value_type"] = _value_type(scorer._feedback_value_type or str)
        model, sampling = scorer._model, scorer._inference_params
    else:
        return None
    config = {key: value for key, value in config.items() if value is not None}
    settings = {"model": model, "inference_params": sampling, "aggregations": scorer.aggregations}
    return {"use": use, "config": config, **settings}


def _value_type(annotation: Any) -> Any:
    if annotation in (bool, int, float, str):
        return annotation.__name__
    schema = importlib.import_module("pydantic").TypeAdapter(annotation).json_schema()
    return schema["enum"] if schema.get("type") == "string" and "enum" in schema else schema
