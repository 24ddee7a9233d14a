"""Write scorers and adapters for scorebox. Everything here also imports on ordinary CPython, for unit tests."""

from scorebox.assessment import Feedback
from scorebox.entry import Entry, adapter, scorer, uses
from scorebox.host import HostError, Reply, Response, chat, fetch
from scorebox.recording import span
from scorebox.spans import Span
from scorebox.trace import Trace

__all__ = [
    "Entry",
    "Feedback",
    "HostError",
    "Reply",
    "Response",
    "Span",
    "Trace",
    "adapter",
    "chat",
    "fetch",
    "scorer",
    "span",
    "uses",
]
