"""The keys of a `python(...)` SPEC as keyword arguments. Each reaches the user's code, or is refused."""

from collections.abc import Callable, Set
from typing import Any

from scorebox._sdk.replies import Refusal
from scorebox._sdk.signature import named_parameters, takes_any_keyword

#: The engine applies these itself to a built-in judge that the user's code lists.
JUDGE_KEYS = frozenset({"model", "base_url", "extra_headers", "inference_params"})
#: The engine reads these too, so the user's code need not take them.
SHARED_KEYS = frozenset({"cache"})


def taken_by(function: Callable[..., Any], keys: dict[str, Any]) -> dict[str, Any]:
    """Those of `keys` that `function` has a parameter for."""
    # A decorator may add parameters of its own.
    named = named_parameters(function) | named_parameters(function, follow_wrapped=False)
    takes_any = takes_any_keyword(function)
    return {key: value for key, value in keys.items() if key in named or (takes_any and key not in SHARED_KEYS)}


def refuse_unused(keys: Set[str], lacks: str) -> None:
    """`lacks` begins the message, as in "no scorer has"."""
    if unused := sorted(keys - SHARED_KEYS):
        raise Refusal(
            f"{lacks} a parameter `{unused[0]}`, so that key would do nothing; add the one, or remove the other"
        )
