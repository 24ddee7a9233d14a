"""What a scorer file uses of MLflow, inside the sandbox. Calls that set up tracking do nothing."""

import contextlib
from types import SimpleNamespace
from typing import Any

from mlflow import entities, exceptions, genai
from mlflow.exceptions import MlflowException
from mlflow.tracing import get_current_active_span, start_span, trace

__all__ = ["MlflowException", "entities", "exceptions", "genai", "get_current_active_span", "start_span", "trace"]
__version__ = "3.19.0"

_SETUP_PREFIXES = ("set_", "log_", "autolog", "end_run", "update_current_trace")
_FLAVOURS = {"anthropic", "bedrock", "crewai", "dspy", "gemini", "langchain", "litellm", "llama_index", "openai"}


def _do_nothing(*args: Any, **kwargs: Any) -> None:
    pass


def start_run(*args: Any, **kwargs: Any) -> contextlib.nullcontext[None]:
    """Starts nothing."""
    return contextlib.nullcontext()


def __getattr__(name: str) -> Any:
    if name.startswith(_SETUP_PREFIXES):
        return _do_nothing
    if name in _FLAVOURS:
        return SimpleNamespace(autolog=_do_nothing)
    raise AttributeError(f"module 'mlflow' has no attribute {name!r}")
