"""What a scorer file uses of MLflow, inside the sandbox. Calls that set up tracking do nothing."""

import contextlib
from typing import Any

from mlflow import entities, exceptions, genai, surface, tracing
from mlflow.exceptions import MlflowException
from mlflow.tracing.fluent import get_current_active_span, start_span, trace

__all__ = [
    "MlflowException",
    "entities",
    "exceptions",
    "genai",
    "get_current_active_span",
    "start_span",
    "trace",
    "tracing",
]
__version__ = "3.19.0"


def start_run(*args: Any, **kwargs: Any) -> contextlib.nullcontext[None]:
    """Starts nothing."""
    return contextlib.nullcontext()


surface.complete()
