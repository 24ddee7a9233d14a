"""The decorators that turn functions into the entries of a plugin."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, overload

Function = Callable[..., Any]
Aggregation = str | Callable[[list[float]], float]
Target = TypeVar("Target")

AGGREGATIONS = ("min", "max", "mean", "median", "variance", "p90")
_FAR = 1e15


@dataclass(eq=False)
class Entry:
    """A scorer or an adapter. Calling it calls its function."""

    function: Function
    name: str
    kind: Literal["scorer", "adapter"] = "scorer"
    description: str | None = None
    aggregations: Sequence[Aggregation] | None = None
    pass_if: Callable[[Any], bool] | None = None
    range: tuple[float, float] | None = None
    direction: Literal["higher", "lower"] = "higher"

    def __post_init__(self) -> None:
        for aggregation in self.aggregations or ():
            if not callable(aggregation) and aggregation not in AGGREGATIONS:
                known = ", ".join(AGGREGATIONS)
                raise ValueError(f"{self.name} has the unknown aggregation {aggregation!r}; use {known} or a function")

    @property
    def pass_direction(self) -> Literal["higher", "lower"] | None:
        """The way that `pass_if` points, if it passes numbers at just one end of the scale."""
        if self.pass_if is None:
            return None
        try:
            passes_low = bool(self.pass_if(-_FAR))
            passes_high = bool(self.pass_if(_FAR))
        except Exception:
            # It is not about numbers.
            return None
        if passes_low == passes_high:
            return None
        return "lower" if passes_low else "higher"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


@overload
def scorer(function: Function, /) -> Entry: ...
@overload
def scorer(
    *,
    name: str | None = None,
    description: str | None = None,
    aggregations: Sequence[Aggregation] | None = None,
    pass_if: Callable[[Any], bool] | None = None,
    range: tuple[float, float] | None = None,
    direction: Literal["higher", "lower"] = "higher",
) -> Callable[[Function], Entry]: ...
def scorer(function: Function | None = None, /, **options: Any) -> Any:
    """Makes a scorer of a function, whose parameters name the fields of the row that it reads."""
    return _declare(function, "scorer", options)


@overload
def adapter(function: Function, /) -> Entry: ...
@overload
def adapter(*, name: str | None = None, description: str | None = None) -> Callable[[Function], Entry]: ...
def adapter(function: Function | None = None, /, **options: Any) -> Any:
    """Makes an adapter of a function, which takes the row's inputs by name and returns the app's outputs."""
    return _declare(function, "adapter", options)


def _declare(function: Function | None, kind: Literal["scorer", "adapter"], options: dict[str, Any]) -> Any:
    if function is None:
        return lambda function: _declare(function, kind, options)
    name = options.get("name") or function.__name__
    return Entry(function, **{**options, "name": name, "kind": kind})


def uses(*, llm: bool = False, http: Sequence[str] = (), read: bool = False) -> Callable[[Target], Target]:
    """Declares what a function or class asks the user to grant. Every entry that can reach it asks for the same.

    `http` lists origins, such as `https://api.acme.example`; `read` asks for folders of the user's choice.
    """

    def declare(target: Target) -> Target:
        origins = [http] if isinstance(http, str) else list(http)
        setattr(target, "__scorebox_uses__", {"llm": llm, "http": origins, "read": read})  # noqa: B010
        return target

    return declare
