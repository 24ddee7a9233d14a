"""Describes an evaluation to the native module."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from scorebox._scorebox import Functions, Request, Requests
from scorebox._sdk.entry import Entry
from scorebox._sdk.replies import Refusal, to_json
from scorebox._sdk.signature import named_parameters, takes_any_keyword
from scorebox._worker import adapters
from scorebox._worker.offers import Offer
from scorebox._worker.originals import Originals
from scorebox._worker.scorers import offer_all
from scorebox.errors import UsageError

#: A SPEC string, a plugin's path, or a SPEC as a table with `use`.
Spec = str | os.PathLike[str] | Mapping[str, Any]
Step = Spec | Callable[..., Any]

_LONGEST_TIMEOUT = "7days"


class Steps(NamedTuple):
    """SPECs, in which a function stands as the name that it has in `functions`."""

    scorers: list[Any]
    predict: Any
    user: Any
    functions: Functions


def make_request(
    scorers: Sequence[Step], predict_fn: Step | None, options: Mapping[str, Any], **settings: Any
) -> Request:
    """`options` are the user's keywords; `settings` go to the native module as they are."""
    steps = describe_steps(scorers, predict_fn, options.get("user"))
    specs = {"scorers": steps.scorers, "predict": steps.predict, "user": steps.user}
    description = {"options": _given({**options, "user": None}), **specs, **settings}
    return Request(to_json(description), steps.functions)


def keywords_as_json(**keywords: Any) -> str:
    return to_json(_given(keywords))


def _given(keywords: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in keywords.items() if value is not None}


def describe_steps(scorers: Sequence[Step], predict_fn: Step | None, user: Step | None) -> Steps:
    if not isinstance(scorers, list | tuple):
        raise UsageError(f"`scorers` must be a list, not a {type(scorers).__name__}")
    specs = [_as_spec(step) for step in scorers]
    functions = [step for step, spec in zip(scorers, specs, strict=True) if spec is None]
    originals = Originals()
    try:
        offers = offer_all(functions, {}, originals)
    except Refusal as refusal:
        raise UsageError(str(refusal)) from None
    remaining = iter(offers)
    specs = [
        _callback(next(remaining), getattr(step, "timeout", None)) if spec is None else spec
        for step, spec in zip(scorers, specs, strict=True)
    ]
    predict = _adapter_spec(predict_fn, "predict_fn", offers, originals if functions else None)
    user_spec = _adapter_spec(user, "user", offers, None)
    entries = to_json([(offer.entry, offer.plan) for offer in offers])
    return Steps(specs, predict, user_spec, Functions(entries, partial(_answer_all, offers)))


def _adapter_spec(step: Step | None, argument: str, offers: list[Offer], originals: Originals | None) -> Any:
    """A function is added to `offers`."""
    spec = _as_spec(step)
    if spec is not None or step is None:
        return spec
    if not callable(step):
        raise UsageError(f"`{argument}` must be a function or a SPEC, not a {type(step).__name__}")
    adapter = adapters.offer(step, {}, originals)
    if any(offer.entry["name"] == adapter.entry["name"] for offer in offers):
        adapter.entry["name"] += "_user" if argument == "user" else "_app"
    # A matrix may fill its parameters.
    function = step.function if isinstance(step, Entry) else step
    parameters: dict[str, Any] = {name: {} for name in named_parameters(function)}
    adapter.entry["config"] = {"properties": parameters, "additionalProperties": takes_any_keyword(function)}
    offers.append(adapter)
    return _callback(adapter, None)


def _answer_all(offers: Sequence[Offer], requests: Requests) -> None:
    for position, request, reply in requests:
        try:
            reply.send(offers[position].answer(request))
        except BaseException as error:
            reply.fail(repr(error))


def _as_spec(step: Any) -> Any:
    if isinstance(step, str | os.PathLike):
        return os.fspath(step)
    return step if isinstance(step, Mapping) else None


def _callback(offer: Offer, timeout: float | None) -> dict[str, Any]:
    # For MLflow, a timeout of 0 is none.
    limits = {} if timeout is None else {"timeout": timeout or _LONGEST_TIMEOUT}
    return {"use": "caller", "callback": offer.entry["name"], "limits": limits}
