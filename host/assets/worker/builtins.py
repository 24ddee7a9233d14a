"""MLflow's built-in scorers and `make_judge`, as the built-ins of scorebox that run in their place."""

from typing import Any

#: The fields of MLflow's classes that are no config of ours.
_NOT_CONFIG = {
    *("name", "aggregations", "description", "timeout", "session_level", "required_columns"),
    *("model", "model_api", "inference_params", "last_turn_scorer"),
}
_OF_JUDGE = ("instructions", "base_url", "extra_headers", "include_timing_in_conversation")


def standing_for(scorer: Any) -> dict[str, Any] | None:
    """An entry's `builtin`. There is none for a subclass, or for options that only MLflow's own code can honour."""
    kind, inner = type(scorer), getattr(scorer, "last_turn_scorer", None)
    if any(map(callable, scorer.aggregations or ())) or (inner and not type(inner).__name__.startswith("_LastTurn")):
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
    from pydantic import TypeAdapter

    if annotation in (bool, int, float, str):
        return annotation.__name__
    schema = TypeAdapter(annotation).json_schema()
    return schema["enum"] if schema.get("type") == "string" and "enum" in schema else schema
