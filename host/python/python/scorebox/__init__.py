"""Evaluates LLM apps with sandboxed WebAssembly scorers. `evaluate` stands in for `mlflow.genai.evaluate`.

The names of the plugin SDK are here too, so that a file of scorers imports both in the sandbox and outside it.
"""

from scorebox import spark
from scorebox._evaluate import evaluate
from scorebox._load import load
from scorebox._results import Calibration, Comparison, EvaluationResult, MatrixResult, Ranking, Upload
from scorebox._reward import Reward, reward
from scorebox._score import score
from scorebox._scorebox import VERSION as __version__
from scorebox._sdk import host
from scorebox._sdk.assessment import Feedback
from scorebox._sdk.code import CodeError, Ran, run_code
from scorebox._sdk.entry import Entry, adapter, scorer, uses
from scorebox._sdk.host import HostError, Reply, Response, chat, embed, fetch
from scorebox._sdk.recording import span
from scorebox._sdk.spans import Span
from scorebox._sdk.trace import Trace
from scorebox._stored import calibrate, compare, load_run, report, resume, sync
from scorebox.errors import (
    DataError,
    IncompleteError,
    RewardError,
    ScoreboxError,
    StorageError,
    UploadError,
    UsageError,
)

__all__ = [
    "Calibration",
    "CodeError",
    "Comparison",
    "DataError",
    "Entry",
    "EvaluationResult",
    "Feedback",
    "HostError",
    "IncompleteError",
    "MatrixResult",
    "Ran",
    "Ranking",
    "Reply",
    "Response",
    "Reward",
    "RewardError",
    "ScoreboxError",
    "Span",
    "StorageError",
    "Trace",
    "Upload",
    "UploadError",
    "UsageError",
    "__version__",
    "adapter",
    "calibrate",
    "chat",
    "compare",
    "embed",
    "evaluate",
    "fetch",
    "host",
    "load",
    "load_run",
    "report",
    "resume",
    "reward",
    "run_code",
    "score",
    "scorer",
    "span",
    "spark",
    "sync",
    "uses",
]
