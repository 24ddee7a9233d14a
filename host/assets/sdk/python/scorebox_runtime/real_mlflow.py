"""The real MLflow in a confined process, for a file that uses more of it than the stand-in has."""

import contextlib
import os
from typing import Any, NoReturn

from scorebox._sdk.values import EvaluationReached
from scorebox_runtime import clients, hooks

_TRACKING_CALLS = ("set_", "log_", "end_run", "update_current_trace", "autolog")


def install() -> None:
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true", MLFLOW_TRACE_SAMPLING_RATIO="0", MLFLOW_HTTP_REQUEST_MAX_RETRIES="0"
    )
    clients.set_placeholder_key()
    hooks.after_import("mlflow", _track_nothing)
    hooks.after_import("mlflow.genai", _stop_at_evaluate)


def _track_nothing(mlflow: Any) -> None:
    """As with the stand-in, since there is no server to reach."""
    for name in [name for name in vars(mlflow) if name.startswith(_TRACKING_CALLS)]:
        setattr(mlflow, name, lambda *args, **kwargs: None)
    mlflow.start_run = lambda *args, **kwargs: contextlib.nullcontext()


def evaluate(data: Any, scorers: list[Any], *args: Any, **kwargs: Any) -> NoReturn:
    raise EvaluationReached(scorers)


def _stop_at_evaluate(genai: Any) -> None:
    genai.evaluate = evaluate
