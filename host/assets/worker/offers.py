"""What all entries share: how they are offered, and where their coroutines run."""

import functools
import os
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from scorebox._sdk.binding import Level
from scorebox._sdk.replies import failure, hidden_folders

hidden_folders.append(os.path.dirname(__file__))


class Offer(NamedTuple):
    """An entry and its plan as the engine reads them, and the function from a JSON request to its JSON reply."""

    entry: dict[str, Any]
    plan: dict[str, Any]
    answer: Callable[[str], str]
    #: The keys of the SPEC that it uses.
    keywords: frozenset[str] = frozenset()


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


UNSANDBOXED = Level(wait_for, failure)
