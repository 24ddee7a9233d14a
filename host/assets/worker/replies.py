"""What all entries share: JSON in and out, coroutines and failures."""

import dataclasses
import enum
import functools
import json
import math
import os
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple


class Offer(NamedTuple):
    """An entry and its plan as the engine reads them, and the function from a JSON request to its JSON reply."""

    entry: dict[str, Any]
    plan: dict[str, Any]
    answer: Callable[[str], str]
    #: The keys of the SPEC that it uses.
    keywords: frozenset[str] = frozenset()


class Refusal(Exception):
    """A mistake that needs no traceback."""

    def __init__(self, message: str, code: str = "SCORER_ERROR") -> None:
        super().__init__(message)
        self.code = code


def failure(error: BaseException) -> dict[str, Any]:
    """An exception as the engine's failure, with the user's part of the traceback."""
    if isinstance(error, Refusal):
        return {"code": error.code, "message": str(error)}
    report = traceback.TracebackException.from_exception(error)
    ours = (os.path.dirname(__file__), "<frozen imp")
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    message = f"{type(error).__name__}: {error}".removesuffix(": ")
    return {"code": "SCORER_ERROR", "message": message, "details": "".join(report.format())}


def plain(value: Any) -> Any:
    """One step from an object towards JSON's types. One without fields gives its text."""
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    # numpy's arrays and numbers, pydantic's models, MLflow's entities, and dates.
    for method in ("tolist", "model_dump", "to_dict", "isoformat"):
        if hasattr(value, method) and not isinstance(value, type):
            return getattr(value, method)()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return str(value)


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=plain).encode


def to_json(value: Any) -> str:
    """JSON text on one line, without the lone surrogates that UTF-8 cannot hold."""
    text = _encode(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def finite(value: Any) -> Any:
    """`value`, unless it is a number that JSON cannot hold."""
    if isinstance(value, float) and not math.isfinite(value):
        raise Refusal(f"it returned {value}, which is not a finite number", "INVALID_SCORER_VALUE")
    return value


def wait_for(awaitable: Awaitable[Any]) -> Any:
    """Awaits on the one loop that all calls share, as an app's async client is bound to a loop."""
    import asyncio

    async def outcome() -> tuple[Any, BaseException | None]:
        # A SystemExit would otherwise end the loop.
        try:
            return await awaitable, None
        except BaseException as error:
            return None, error

    with _starting:
        loop = _loop()
    result, error = asyncio.run_coroutine_threadsafe(outcome(), loop).result()
    if error is not None:
        raise error
    return result


def wait_for_idle_loop() -> None:
    """Returns when the shared loop, if there is one, is not held up by a call."""
    if _loop.cache_info().currsize:
        reached = threading.Event()
        _loop().call_soon_threadsafe(reached.set)
        reached.wait()


_starting = threading.Lock()


@functools.cache
def _loop() -> Any:
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="scorebox-async", daemon=True).start()
    return loop
