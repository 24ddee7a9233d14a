"""Write scorers and adapters for scorebox. Everything here also imports on ordinary CPython, for unit tests."""

from scorebox._sdk import host
from scorebox._sdk.assessment import Feedback
from scorebox._sdk.code import CodeError, Ran, run_code
from scorebox._sdk.entry import Entry, adapter, scorer, uses
from scorebox._sdk.host import HostError, Reply, Response, chat, embed, fetch
from scorebox._sdk.recording import span
from scorebox._sdk.spans import Span
from scorebox._sdk.trace import Trace

__all__ = [
    "CodeError",
    "Entry",
    "Feedback",
    "HostError",
    "Ran",
    "Reply",
    "Response",
    "Span",
    "Trace",
    "adapter",
    "chat",
    "embed",
    "fetch",
    "host",
    "run_code",
    "scorer",
    "span",
    "uses",
]
