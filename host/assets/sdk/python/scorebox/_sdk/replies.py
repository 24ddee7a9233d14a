"""What every reply to the engine is made of: JSON for any value, and failures."""

import dataclasses
import enum
import json
import os
import re
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")
#: Where the code is that a traceback leaves out, as it is not the user's.
hidden_folders = [os.path.dirname(__file__), "<frozen imp"]


class Refusal(Exception):
    """A mistake that needs no traceback."""

    def __init__(self, message: str, code: str = "SCORER_ERROR") -> None:
        super().__init__(message)
        self.code = code


def failure(error: BaseException) -> dict[str, Any]:
    """An exception as the engine's failure, with the user's part of the traceback."""
    if isinstance(error, Refusal):
        return {"code": error.code, "message": str(error)}
    message = f"{type(error).__name__}: {_text(error)}".removesuffix(": ")
    return {"code": "SCORER_ERROR", "message": message, "details": _traceback(error)}


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, limit=-100, lookup_lines=False)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith(tuple(hidden_folders))]
        link = link.__cause__ or link.__context__
    return "".join(report.format())


def plain(value: Any) -> Any:
    """One step from an object towards JSON's types. One that has no faithful form is a `TypeError`."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes | bytearray):
        return value.decode()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    # numpy's arrays and numbers, pydantic's models, MLflow's entities, and dates.
    for method in ("tolist", "model_dump", "to_dict", "isoformat"):
        if hasattr(value, method) and not isinstance(value, type):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        return str(value)
    if not (callable(value) or isinstance(value, Iterator)):
        fields = getattr(value, "__dict__", None)
        # What is private may be the very content.
        if fields and not any(name.startswith("_") for name in fields):
            return fields
        if isinstance(value, Sequence):
            return list(value)
    raise TypeError(f"a {type(value).__name__} has no JSON form; give its text or its fields instead")


def _plain_or_text(value: Any) -> Any:
    try:
        converted = plain(value)
    except (TypeError, ValueError):
        return repr(value)
    # Any object's attributes would lead on to clients and their keys.
    return repr(value) if converted is getattr(value, "__dict__", None) else converted


def _encoder(default: Callable[[Any], Any]) -> Callable[[Any], str]:
    return json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=default, separators=(",", ":")).encode


_encode = _encoder(plain)
#: For what is only shown, such as the arguments in a span.
shown_as_json = _encoder(_plain_or_text)


def to_json(value: Any) -> str:
    """JSON text on one line. A lone surrogate, which UTF-8 cannot hold, is spelt out."""
    text = _encode(value)
    return text if text.isascii() else _SURROGATE.sub(lambda found: rf"\\u{ord(found[0]):x}", text)
