"""What can be done with a run that exists, whether Python or the command line made it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from scorebox import _scorebox
from scorebox._request import Step, describe_steps, keywords_as_json, make_request
from scorebox._results import (
    Calibration,
    Comparison,
    EvaluationResult,
    MatrixResult,
    Ranking,
    Upload,
    conclude,
    result_of,
)
from scorebox._worker import tracing
from scorebox.errors import UsageError

#: A result, or the id (MLflow's too), name or folder of a run or a matrix.
RunReference = EvaluationResult | MatrixResult | str | os.PathLike[str]


def load_run(run: RunReference = "latest") -> EvaluationResult:
    """Opens a stored run."""
    return EvaluationResult(_scorebox.load_run(name_of(run)))


def compare(
    base: RunReference | None = None,
    candidate: RunReference | None = None,
    *more: RunReference,
    slices: Sequence[str] = (),
    limit: int = 5,
    judge: Step | bool = False,
    **options: Any,
) -> Any:
    """Pairs the rows of two runs, as a `Comparison`; or puts more runs, or a matrix, in order, as a `Ranking`.

    Args:
        base: The run to start from; by default, the latest matrix is ranked.
        candidate: The run to judge; by default the latest.
        more: Further runs to rank.
        slices: Tags within whose values to compare too.
        limit: How many rows that changed most to quote, either way.
        judge: True, a SPEC or a function: asks which answer of each pair is better, in both orders.
        **options: For the judge: `model`, `sample`, `allow`, and the limits, pace and budget of `evaluate`.
    """
    runs = [name_of(run) for run in (base, candidate, *more) if run is not None]
    if judge is not False:
        request = make_request(["preference" if judge is True else judge], None, options)
        return Comparison(*request.judge_pairs(runs, slices, limit))
    if options:
        raise UsageError(f"`{next(iter(options))}` is no option of `compare`, unless it has a `judge`")
    text, markdown = _scorebox.compare(runs, slices, limit)
    return (Ranking if "ranking" in json.loads(text) else Comparison)(text, markdown)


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
) -> Any:
    """Makes the calls that an interrupted run lacks, and gives its `EvaluationResult`.

    The runs of a matrix are resumed together, and give a `MatrixResult`.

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
        return result_of(_scorebox.resume(name_of(run), keywords, functions))


def report(
    run: RunReference | None = None,
    *more: RunReference,
    output: str | os.PathLike[str],
    baseline: RunReference | None = None,
    history: bool = False,
    tags: Mapping[str, str] | None = None,
) -> Path:
    """Writes a page (.html) or a summary (.md): of a run, with its changes since `baseline` or else its own; or of
    several runs or a matrix, ranked. `history` adds each metric over the stored runs, or over those with `tags`."""
    runs = [name_of(one) for one in (run, *more) if one is not None]
    _scorebox.report(runs, None if baseline is None else name_of(baseline), history, list((tags or {}).items()), output)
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
    if isinstance(run, MatrixResult):
        return run.matrix_id
    name = os.fspath(run.folder if isinstance(run, EvaluationResult) else run)
    return f"mlflow:/runs/{name}" if re.fullmatch("[0-9a-f]{32}", name) else name
