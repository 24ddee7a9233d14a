"""What a function's signature says."""

import dis
import inspect
from collections.abc import Callable
from typing import Any

REQUIRED = inspect.Parameter.empty


def named_parameters(function: Callable[..., Any], *, follow_wrapped: bool = True) -> dict[str, Any]:
    """Each parameter that takes a keyword, with its default or `REQUIRED`."""
    parameters = _parameters(function, follow_wrapped)
    return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Whether the function has `**kwargs`."""
    return any(p.kind is p.VAR_KEYWORD for p in _parameters(function, True))


def _parameters(function: Callable[..., Any], follow_wrapped: bool) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function, follow_wrapped=follow_wrapped).parameters.values())
    except ValueError:
        # Some callables that are written in C have no signature.
        return [inspect.Parameter("keywords", inspect.Parameter.VAR_KEYWORD)]


def reads(function: Callable[..., Any], parameter: str) -> bool:
    """Whether the function's code may look at `parameter`."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or parameter in code.co_cellvars or "locals" in code.co_names:
        return True
    loads = (step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname)
    return any(parameter in (names if isinstance(names, tuple) else [names]) for names in loads)
