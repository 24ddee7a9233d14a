"""MLflow's `Scorer` class and `@scorer` decorator."""

import enum
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from mlflow.exceptions import MlflowException
from pydantic import BaseModel
from scorebox._sdk.assessment import DEFAULT_NAME, Feedback

STANDARD_PARAMETERS = ("inputs", "outputs", "expectations", "trace", "session")


class ScorerKind(enum.Enum):
    """How a scorer was made."""

    BUILTIN = "builtin"
    CLASS = "class"
    DECORATOR = "decorator"
    ENSEMBLE = "ensemble"
    GUIDELINES = "guidelines"
    INSTRUCTIONS = "instructions"
    MEMORY_AUGMENTED = "memory_augmented"
    THIRD_PARTY = "third_party"


class ScorerStatus(enum.Enum):
    """Whether a server runs the scorer on live traces."""

    STARTED = "STARTED"
    STOPPED = "STOPPED"
    UNREGISTERED = "UNREGISTERED"


@dataclass
class ScorerSamplingConfig:
    """Which live traces a server would score."""

    sample_rate: float | None = None
    filter_string: str | None = None


class Scorer(BaseModel):
    """Subclasses add fields, and a `__call__` whose parameters name what it reads."""

    # The real pydantic takes an underscored name for an instance's own, unless each class marks it `ClassVar`.
    _kind: ClassVar[ScorerKind] = ScorerKind.CLASS

    name: str
    aggregations: list[Any] | None = None
    description: str | None = None
    timeout: int | float | None = None
    session_level: str | None = None

    @property
    def kind(self) -> ScorerKind:
        return self._kind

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

    def run(
        self,
        *,
        inputs: Any = None,
        outputs: Any = None,
        expectations: Any = None,
        trace: Any = None,
        session: Any = None,
    ) -> Any:
        """Calls the scorer with those of `inputs`, `outputs`, `expectations`, `trace` and `session` that it takes."""
        row = {"inputs": inputs, "outputs": outputs, "expectations": expectations, "trace": trace, "session": session}
        parameters = inspect.signature(self._function).parameters
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        result = self(**{name: value for name, value in row.items() if takes_all or name in parameters})
        if isinstance(result, Feedback) and result.name == DEFAULT_NAME:
            result.name = self.name
        return result

    def register(self, *, name: str | None = None, experiment_id: str | None = None) -> "Scorer":
        """Registers nothing, as the sandbox has no server. For the same reason, nothing starts, changes or stops."""
        return self

    def start(self, *, name: str | None = None, experiment_id: str | None = None, sampling_config: Any) -> "Scorer":
        return self

    def update(self, *, name: str | None = None, experiment_id: str | None = None, sampling_config: Any) -> "Scorer":
        return self

    def stop(self, *, name: str | None = None, experiment_id: str | None = None) -> "Scorer":
        return self

    @property
    def status(self) -> ScorerStatus:
        return ScorerStatus.UNREGISTERED

    @property
    def sample_rate(self) -> float | None:
        return None

    @property
    def filter_string(self) -> str | None:
        return None

    @property
    def scorer_version(self) -> int | None:
        return None


class FunctionScorer(Scorer):
    """What `@scorer` makes."""

    _kind: ClassVar[ScorerKind] = ScorerKind.DECORATOR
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
