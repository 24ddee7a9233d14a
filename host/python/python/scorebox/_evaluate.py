"""Making, opening and comparing runs."""

import os
import re
from collections.abc import Sequence
from typing import Any

from scorebox import _tracking
from scorebox._data import source_and_rows
from scorebox._results import Comparison, EvaluationResult, conclude
from scorebox._task import Step, make_task

#: A result, or a run's id (MLflow's too), name or folder.
RunReference = EvaluationResult | str | os.PathLike[str]


def evaluate(
    data: Any,
    scorers: Sequence[Step],
    predict_fn: Step | None = None,
    *,
    quality_criteria: str | None = None,
    **options: Any,
) -> EvaluationResult:
    """Scores `data`, as `mlflow.genai.evaluate` does.

    Args:
        data: A list of dicts or traces, a pandas, Polars or Arrow table, a path, or an MLflow dataset.
        scorers: SPECs, paths and MLflow's built-ins, which run in the sandbox; and functions and other MLflow scorers,
            which run in this process.
        predict_fn: The app, sync or async, which is called with each row's inputs as keywords; or an adapter's SPEC.
        quality_criteria: What the metrics must meet, such as `correctness >= 0.9`.
        **options: The keys of a suite file, such as `gates`, `slices`, `concurrency` and `mlflow`; and `allow`.

    Raises:
        UsageError: It was refused; a `DataError` if for its data. An error on a row is in the result instead.
        IncompleteError: It stopped early; an `UploadError` if only its upload to MLflow did.
    """
    source, rows = source_and_rows(data)
    suite, settings = prepare(source, predict_fn, quality_criteria, options)
    run = make_task(scorers, predict_fn, suite, **settings).run(rows)
    return conclude(EvaluationResult(run, bool(quality_criteria)))


def prepare(
    source: str, predict_fn: Step | None, quality_criteria: str | None, options: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The suite's keys, and the settings of MLflow that go with them."""
    gates = options.get("gates") or []
    gates = [*([gates] if isinstance(gates, str) else gates), *([quality_criteria] if quality_criteria else [])]
    baseline = options.get("baseline") and _reference(options["baseline"])
    adapter = None if callable(predict_fn) else predict_fn
    settings = _tracking.settings(options.get("mlflow") is not False, source, baseline, adapter)
    return {**options, "data": source, "gates": gates, "baseline": baseline}, settings


def load_run(run: RunReference = "latest") -> EvaluationResult:
    """Opens a stored run, whether Python or the command line made it."""
    reference = _reference(run)
    return EvaluationResult(make_task(**_tracking.settings(False, reference)).find_run(reference))


def compare(
    base: RunReference, candidate: RunReference = "latest", *, slices: Sequence[str] = (), limit: int = 5
) -> Comparison:
    """Pairs the rows of two runs, also within the values of the tags `slices`, and quotes `limit` that changed most."""
    references = [_reference(base), _reference(candidate)]
    task = make_task(options={"slices": slices}, **_tracking.settings(False, *references))
    return Comparison(*task.compare(references, limit))


def _reference(run: RunReference) -> str:
    reference = os.fspath(run.folder if isinstance(run, EvaluationResult) else run)
    return f"mlflow:/runs/{reference}" if re.fullmatch("[0-9a-f]{32}", reference) else reference
