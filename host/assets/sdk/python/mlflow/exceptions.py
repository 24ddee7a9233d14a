"""MLflow's exception."""

from typing import Any


class MlflowException(Exception):
    """Something was wrong with a call to MLflow."""

    def __init__(self, message: str, error_code: Any = "INTERNAL_ERROR", **details: Any) -> None:
        super().__init__(str(message))
        self.message = str(message)
        self.error_code = error_code

    @classmethod
    def invalid_parameter_value(cls, message: str, **details: Any) -> "MlflowException":
        return cls(message, "INVALID_PARAMETER_VALUE")
