"""Small types that MLflow's entities and the stand-ins share."""

import enum
from datetime import datetime, timedelta, timezone
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MILLISECOND = timedelta(milliseconds=1)


class Label(str, enum.Enum):
    """An enumeration whose members compare and print as their text."""

    def __str__(self) -> str:
        return str(self.value)


class Unsupported(BaseException):
    """The real package would do more. It is no `Exception`, so that a scorer cannot take it for a bad answer."""

    def __init__(self, package: str, feature: str) -> None:
        super().__init__(f"the sandbox has only a stand-in for {package}, which lacks {feature}")
        self.package = package


class EvaluationReached(BaseException):
    """A script has come to its own call of `evaluate`, so its scorers are ready and the rest is not for us."""

    def __init__(self, scorers: list[Any]) -> None:
        super().__init__("mlflow.genai.evaluate cannot run inside a scorer")
        self.scorers = scorers


def to_milliseconds(timestamp: str | None) -> int | None:
    """An RFC 3339 time as milliseconds since 1970."""
    return (datetime.fromisoformat(timestamp.replace("Z", "+00:00")) - _EPOCH) // _MILLISECOND if timestamp else None


def to_timestamp(milliseconds: int | None) -> str | None:
    """The reverse of `to_milliseconds`, spelt as protobuf spells it."""
    if milliseconds is None:
        return None
    precision = "milliseconds" if milliseconds % 1000 else "seconds"
    return (_EPOCH + milliseconds * _MILLISECOND).isoformat(timespec=precision).replace("+00:00", "Z")
