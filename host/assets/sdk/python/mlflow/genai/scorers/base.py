"""MLflow's `Scorer` class and `@scorer` decorator."""

import inspect
from collections.abc import Callable
from typing import Any

from mlflow.exceptions import MlflowException
from pydantic import BaseModel
from scorebox._sdk.assessment import DEFAULT_NAME, Feedback

STANDARD_PARAMETERS = ("inputs", "outputs", "expectations", "trace", "session")


class Scorer(BaseModel):
    """Subclasses add fields, and a `__call__` whose parameters name what it reads."""

    name: str
    aggregations: list[Any] | None = None
    description: str | None = None
    timeout: int | float | None = None
    session_level: str | None = None

    @property
    def is_session_level_scorer(self) -> bool:
        return "session" in inspect.signature(self._function).parameters and not self._reads_one_turn

    @property
    def _reads_one_turn(self) -> bool:
        return bool(inspect.signature(self._function).parameters.keys() & {"inputs", "outputs", "trace"})

    @property
    def _function(self) -> Callable[..., Any]:
        """What to call, with the signature that says what it reads."""
        return self.__call__

    @property
    def pass_if(self) -> Callable[[Any], bool] | None:
        return None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")

    def run(self, **row: Any) -> Any:
        """Calls the scorer with those of `inputs`, `outputs`, `expectations`, `trace` and `session` that it takes."""
        parameters = inspect.signature(self._function).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        result = self(**{name: row.get(name) for name in STANDARD_PARAMETERS if takes_all or name in parameters})
        if isinstance(result, Feedback) and result.name == DEFAULT_NAME:
            result.name = self.name
        return result

    def register(self, *, name: str | None = None, experiment_id: str | None = None) -> "Scorer":
        """Registers nothing, as the sandbox has no server."""
        return self


class FunctionScorer(Scorer):
    """What `@scorer` makes."""

    _original_func: Callable[..., Any]
    _pass_if: Callable[[Any], bool] | None

    @property
    def _function(self) -> Callable[..., Any]:
        return self._original_func

    @property
    def pass_if(self) -> Callable[[Any], bool] | None:
        return self._pass_if

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._original_func(*args, **kwargs)


def scorer(
    func: Callable[..., Any] | None = None,
    *,
    name: str | None = None,
    description: str | None = None,
    aggregations: list[Any] | None = None,
    pass_if: Callable[[Any], bool] | None = None,
    timeout: float | None = None,
    session_level: str | None = None,
) -> Any:
    """Makes a `Scorer` of a function. It can still be called like the function."""

    def decorate(func: Callable[..., Any]) -> Scorer:
        if not callable(func):
            raise MlflowException(f"@scorer takes keywords only; write @scorer(name={func!r})")
        made = FunctionScorer(name=name or func.__name__)
        made.description, made.aggregations, made.timeout = description, aggregations, timeout
        made.session_level, made._original_func, made._pass_if = session_level, func, pass_if
        return made

    return decorate if func is None else decorate(func)
