"""Reads an app's stream to its end. The engine joins the chunks."""

import codecs
import json
from collections.abc import Callable, Iterator
from typing import Any

from scorebox._sdk.replies import Refusal, plain, shown_as_json

#: Where the responses of Starlette and LlamaIndex hold their stream.
_HOLDERS = ("body_iterator", "response_gen")
_MOST_CHUNKS = 1_000_000


class Chunks(list[Any]):
    """What a stream gave, as JSON's types, and in `ms` when each came by `clock`."""

    def __init__(self, clock: Callable[[], float]) -> None:
        super().__init__()
        self.ms: list[float] = []
        self._clock = clock
        self._decoder = codecs.getincrementaldecoder("utf-8")()

    def read(self, stream: Any) -> "Chunks":
        if not isinstance(stream, Iterator):
            with stream as opened:
                return self.read(iter(opened))
        for chunk in stream:
            self._add(chunk)
        self._decoder.decode(b"", final=True)
        return self

    async def read_async(self, stream: Any) -> "Chunks":
        if not hasattr(stream, "__aiter__"):
            async with stream as opened:
                return await self.read_async(opened)
        async for chunk in stream:
            self._add(chunk)
        self._decoder.decode(b"", final=True)
        return self

    def _add(self, chunk: Any) -> None:
        if len(self) == _MOST_CHUNKS:
            raise Refusal(f"the app's stream has not ended after {_MOST_CHUNKS:,} chunks")
        self.ms.append(self._clock() * 1000)
        if isinstance(chunk, bytes | bytearray):
            chunk = self._decoder.decode(chunk)
        elif not isinstance(chunk, str | dict | list | tuple | int | float | None):
            chunk = plain(chunk)
        # A copy, as an app may go on changing what it has yielded.
        self.append(chunk if isinstance(chunk, str) else json.loads(shown_as_json(chunk)))


def stream_in(outputs: Any) -> Any | None:
    """The iterator, or the SDK's manager of one, that `outputs` is or holds."""
    if isinstance(outputs, str | dict | list | int | float | None):
        return None
    if (
        isinstance(outputs, Iterator)
        or hasattr(outputs, "__aiter__")
        or type(outputs).__name__.endswith("StreamManager")
    ):
        return outputs
    return next((held for name in _HOLDERS if (held := getattr(outputs, name, None)) is not None), None)


def is_async(stream: Any) -> bool:
    return not isinstance(stream, Iterator) and (hasattr(stream, "__aiter__") or hasattr(stream, "__aenter__"))
