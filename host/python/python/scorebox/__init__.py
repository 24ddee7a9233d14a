"""Evaluates LLM apps with sandboxed WebAssembly scorers. `evaluate` stands in for `mlflow.genai.evaluate`.

The names of the plugin SDK are here too, so that a file of scorers imports both in the sandbox and outside it.
"""

from scorebox import spark
from scorebox._evaluate import compare, evaluate, load_run
from scorebox._load import load
from scorebox._results import Comparison, EvaluationResult
from scorebox._scorebox import VERSION as __version__
from scorebox.assessment import Feedback
from scorebox.entry import Entry, adapter, scorer, uses
from scorebox.errors import DataError, IncompleteError, ScoreboxError, UploadError, UsageError
from scorebox.host import HostError, Reply, Response, chat, fetch
from scorebox.recording import span
from scorebox.spans import Span
from scorebox.trace import Trace

__all__ = [
    "Comparison",
    "DataError",
    "Entry",
    "EvaluationResult",
    "Feedback",
    "HostError",
    "IncompleteError",
    "Reply",
    "Response",
    "ScoreboxError",
    "Span",
    "Trace",
    "UploadError",
    "UsageError",
    "__version__",
    "adapter",
    "chat",
    "compare",
    "evaluate",
    "fetch",
    "load",
    "load_run",
    "scorer",
    "span",
    "spark",
    "uses",
]
