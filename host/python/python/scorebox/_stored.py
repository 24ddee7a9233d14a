"""What can be done with a run that exists, whether Python or the command line made it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from scorebox import _scorebox
from scorebox._request import Step, describe_steps, keywords_as_json
from scorebox._results import Calibration, Comparison, EvaluationResult, Upload, conclude
from scorebox._worker import tracing

#: A result, or a run's id (MLflow's too), name or folder.
RunReference = EvaluationResult | str | os.PathLike[str]


def load_run(run: RunReference = "latest") -> EvaluationResult:
    """Opens a stored run."""
    return EvaluationResult(_scorebox.load_run(name_of(run)))


def compare(
    base: RunReference, candidate: RunReference = "latest", *, slices: Sequence[str] = (), limit: int = 5
) -> Comparison:
    """Pairs the rows of two runs, also within the values of the tags `slices`, and quotes `limit` that changed most."""
    return Comparison(*_scorebox.compare(name_of(base), name_of(candidate), slices, limit))


def resume(
    run: RunReference = "latest",
    scorers: Sequence[Step] = (),
    predict_fn: Step | None = None,
    *,
    user: Step | None = None,
    errors: bool = False,
    trust: bool = False,
    mlflow: bool = True,
    limits: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    concurrency: int | None = None,
    max_calls: int | None = None,
    max_tokens: int | None = None,
) -> EvaluationResult:
    """Makes the calls that an interrupted run lacks.

    Args:
        run: The run to go on with.
        scorers: Those that `evaluate` was given, if any ran in this process. SPECs among them are not read again.
        predict_fn: The same for the app.
        user: The same for a simulated user.
        errors: Also repeat the calls that ended in an error.
        trust: Act on the grants, commands, limits and dataset of a run that was started elsewhere.
        mlflow: With False, nothing is logged.
        limits: New limits on each call, such as `{"timeout": "30s"}`.
        jobs: Threads for scoring.
        concurrency: Calls to models and apps in flight.
        max_calls: A new cap on the run's model calls.
        max_tokens: A new cap on the run's tokens.
    """
    keywords = keywords_as_json(
        errors=errors,
        trust=trust,
        mlflow=mlflow,
        limits=limits,
        jobs=jobs,
        concurrency=concurrency,
        max_calls=max_calls,
        max_tokens=max_tokens,
    )
    functions = describe_steps(scorers, predict_fn, user).functions
    with tracing.autologging(callable(predict_fn)):
        return conclude(EvaluationResult(_scorebox.resume(name_of(run), keywords, functions)))


def report(
    run: RunReference = "latest", *, output: str | os.PathLike[str], baseline: RunReference | None = None
) -> Path:
    """Writes a run as a page (.html) or a summary (.md), with its changes since `baseline` or else its own."""
    _scorebox.report(name_of(run), None if baseline is None else name_of(baseline), output)
    return Path(output)


def sync(
    run: RunReference = "latest",
    *,
    experiment: str | None = None,
    mlflow_rows: Literal["all", "failed", "none"] | None = None,
) -> Upload:
    """Uploads a run to MLflow, or finishes its upload. After an `UploadError`, another call continues it."""
    synced = _scorebox.sync(name_of(run), keywords_as_json(experiment=experiment, mlflow_rows=mlflow_rows))
    result = conclude(EvaluationResult(synced))
    assert synced.mlflow_url is not None
    return Upload(result.run_id, synced.mlflow_url)


def calibrate(
    run: RunReference = "latest", *, scorer: str, labels: str, min_kappa: float | None = None, limit: int = 10
) -> Calibration:
    """Measures the feedback `scorer` against people's labels, and quotes `limit` rows on which they disagree.

    `labels` is a field, such as `expectations.verdict`, or `mlflow:NAME` for MLflow's human assessments.
    """
    return Calibration(*_scorebox.calibrate(name_of(run), scorer, labels, min_kappa, limit))


def name_of(run: RunReference) -> str:
    """`run` as the engine reads it. `result.run_id` may be MLflow's id, which is longer than ours."""
    name = os.fspath(run.folder if isinstance(run, EvaluationResult) else run)
    return f"mlflow:/runs/{name}" if re.fullmatch("[0-9a-f]{32}", name) else name
