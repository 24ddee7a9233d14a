"""A function, a `scorebox.scorer` or any MLflow `Scorer` as an entry."""

import inspect
import json
from typing import Any

from scorebox._sdk import mlflow_scorers
from scorebox._sdk.binding import BoundScorer, as_entry
from scorebox._sdk.entry import Entry, scorer
from scorebox._sdk.replies import Refusal

from . import tracing
from .keywords import JUDGE_KEYS, refuse_unused, taken_by
from .offers import UNSANDBOXED, Offer
from .originals import Originals

# The engine wrote the JSON, so the checks of `json.loads` around the scanner are spared.
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def is_scorer(found: object) -> bool:
    """Whether it says so itself, as a bare function could as well be an app."""
    return mlflow_scorers.is_scorer(found) or (isinstance(found, Entry) and found.kind == "scorer")


def offer_all(listed: list[Any], constants: dict[str, Any], originals: Originals | None = None) -> list[Offer]:
    """`constants` are further keywords for the scorers that take them."""
    offers = [_offer(found, constants, originals) for found in listed]
    names = [offer.entry["name"] for offer in offers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"two scorers are named {twice[0]!r}; give each its own `name`")
    taken = {key for offer in offers for key in offer.keywords}
    refuse_unused(constants.keys() - taken, "no scorer has")
    return offers


def _offer(found: Any, constants: dict[str, Any], originals: Originals | None) -> Offer:
    if isinstance(found, type):
        raise Refusal(f"{found.__name__} is a class; pass an instance, as in {found.__name__}()")
    if not is_scorer(found):
        if not inspect.isroutine(found):
            raise Refusal(f"{found!r} is no scorer; pass a SPEC, a function or an MLflow Scorer")
        found = scorer(found)
    entry = as_entry(found)
    keywords = taken_by(entry.function, constants)
    bound = BoundScorer(found, keywords, UNSANDBOXED)

    def answer(text: str) -> str:
        request = _scan(text, 0)[0]
        if originals is not None and "outputs" in request:
            request["outputs"] = originals.restored(request["outputs"])
        if not tracing.is_possible():
            return bound.answer(request)
        # The spans of a scorer's own calls to a model are no row's trace.
        reply: str = tracing.call_keeping([], bound.answer, request)
        return reply

    builtin = None if entry is found else mlflow_scorers.standing_for(found)
    used_keys = JUDGE_KEYS if builtin else frozenset(keywords)
    return Offer({"name": entry.name, "builtin": builtin}, bound.plan, answer, used_keys)
