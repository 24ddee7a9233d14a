"""`mlflow.tracing`, inside the sandbox."""

from mlflow.tracing import constant, fluent

__all__ = ["constant", "fluent"]
