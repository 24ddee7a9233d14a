"""What scorebox raises. An error on a row is in the result, unless that is a bare reward."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scorebox._results import EvaluationResult


class ScoreboxError(Exception):
    """The base of all the others."""


class UsageError(ScoreboxError):
    """An option, scorer, plugin or run was refused."""


class DataError(UsageError):
    """The data cannot be read, or lacks what a scorer needs."""


class RewardError(ScoreboxError):
    """A scorer gave no number for a completion."""


class StorageError(ScoreboxError, OSError):
    """A disk or the system failed. The same call may work later."""


class IncompleteError(ScoreboxError):
    """The run stopped early. `result` has what was stored."""

    result: "EvaluationResult"


class IncompleteStorageError(IncompleteError, StorageError):
    """A disk or the system failed in the middle of a run."""


class UploadError(IncompleteError):
    """The run finished and is stored, but has not all reached MLflow."""
