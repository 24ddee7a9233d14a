"""`mlflow.trace` and `mlflow.start_span`, which record the steps of an adapter."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mlflow.surface import refuse_keywords
from scorebox._sdk import recording

get_current_active_span = recording.current.get


@contextmanager
def start_span(
    name: str = "span", span_type: str = "UNKNOWN", attributes: dict[str, Any] | None = None, **others: Any
) -> Iterator[recording.LiveSpan]:
    """Records the block as a span."""
    refuse_keywords("mlflow.start_span", others)
    with recording.span(name, span_type) as span:
        span.set_attributes(attributes or {})
        yield span


def trace(
    func: Callable[..., Any] | None = None,
    name: str | None = None,
    span_type: str = "UNKNOWN",
    attributes: dict[str, Any] | None = None,
    **others: Any,
) -> Any:
    """Records each call of the function as a span, with its arguments and result."""
    refuse_keywords("mlflow.trace", others)
    if func is None:
        return lambda func: trace(func, name, span_type, attributes)
    signature = inspect.signature(func)

    @contextmanager
    def call_span(args: Any, kwargs: Any) -> Iterator[recording.LiveSpan]:
        with start_span(name or func.__name__, span_type, attributes) as span:
            span.inputs = {
                key: value for key, value in signature.bind(*args, **kwargs).arguments.items() if key != "self"
            }
            yield span

    def traced(*args: Any, **kwargs: Any) -> Any:
        with call_span(args, kwargs) as span:
            span.outputs = func(*args, **kwargs)
            return span.outputs

    async def traced_async(*args: Any, **kwargs: Any) -> Any:
        with call_span(args, kwargs) as span:
            span.outputs = await func(*args, **kwargs)
            return span.outputs

    return functools.wraps(func)(traced_async if inspect.iscoroutinefunction(func) else traced)
