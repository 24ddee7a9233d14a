"""Describes a use of the engine to the native module."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from scorebox._scorebox import Task
from scorebox._worker import adapters
from scorebox._worker.replies import Offer, Refusal, to_json
from scorebox._worker.scorers import offer_all
from scorebox.errors import UsageError

#: A SPEC string, a plugin's path, or a SPEC as a table with `use`.
Spec = str | os.PathLike[str] | Mapping[str, Any]
Step = Spec | Callable[..., Any]

_LONGEST_TIMEOUT = "7days"


def make_task(
    scorers: Sequence[Step] = (),
    predict_fn: Step | None = None,
    options: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Task:
    """`options` are the keys of a suite file and `allow`; `settings` go to the native module as they are."""
    options = {key: value for key, value in (options or {}).items() if value is not None}
    if not isinstance(scorers, list | tuple):
        raise UsageError(f"`scorers` must be a list, not a {type(scorers).__name__}")
    if "predict" in options:
        raise UsageError("there is no option `predict`; did you mean `predict_fn`?")
    specs = [_as_spec(step) for step in scorers]
    try:
        offers = offer_all([step for step, spec in zip(scorers, specs, strict=True) if spec is None], {})
    except Refusal as refusal:
        raise UsageError(str(refusal)) from None
    remaining = iter(offers)
    specs = [
        _callback(next(remaining), getattr(step, "timeout", None)) if spec is None else spec
        for step, spec in zip(scorers, specs, strict=True)
    ]
    predict = _as_spec(predict_fn)
    if predict is None and predict_fn is not None:
        if not callable(predict_fn):
            raise UsageError(f"`predict_fn` must be a function or a SPEC, not a {type(predict_fn).__name__}")
        app = adapters.offer(predict_fn, {})
        if any(offer.entry["name"] == app.entry["name"] for offer in offers):
            app.entry["name"] += "_app"
        offers.append(app)
        predict = _callback(app, None)
    description = {
        "allow": options.pop("allow", []),
        "options": options,
        "scorers": specs,
        "predict": predict,
        "entries": [(offer.entry, offer.plan) for offer in offers],
        **settings,
    }
    return Task(to_json(description), [offer.answer for offer in offers], [*command_for("__main__"), "__compile"])


def _as_spec(step: Any) -> Any:
    if isinstance(step, str | os.PathLike):
        return os.fspath(step)
    return step if isinstance(step, Mapping) else None


def _callback(offer: Offer, timeout: float | None) -> dict[str, Any]:
    # For MLflow, a timeout of 0 is none.
    limits = {} if timeout is None else {"timeout": timeout or _LONGEST_TIMEOUT}
    return {"use": "caller", "callback": offer.entry["name"], "limits": limits}


def command_for(module: str) -> list[str]:
    """The command that calls `main` of one of our modules in a new interpreter, which imports from where we do."""
    path = [os.path.abspath(folder) for folder in sys.path]
    return [
        sys.executable,
        "-I",
        "-c",
        f"import sys; sys.path[:] = {path!a}; from scorebox.{module} import main; main()",
    ]
