"""Making a run."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, overload

from scorebox import _simulator
from scorebox._data import source_and_rows
from scorebox._request import Step, make_request
from scorebox._results import EvaluationResult, MatrixResult, result_of
from scorebox._stored import name_of
from scorebox._worker import tracing


@overload
def evaluate(
    data: Any,
    scorers: Sequence[Step] = (),
    predict_fn: Step | None = None,
    *,
    matrix: Mapping[str, Any],
    **options: Any,
) -> MatrixResult: ...
@overload
def evaluate(
    data: Any, scorers: Sequence[Step] = (), predict_fn: Step | None = None, **options: Any
) -> EvaluationResult: ...
def evaluate(
    data: Any,
    scorers: Sequence[Step] = (),
    predict_fn: Step | None = None,
    *,
    suite: str | os.PathLike[str] | None = None,
    quality_criteria: str | None = None,
    **options: Any,
) -> Any:
    """Scores `data`, as `mlflow.genai.evaluate` does.

    Args:
        data: A list of dicts or traces, a pandas, Polars or Arrow table, a path, or MLflow's dataset or
            `ConversationSimulator`. Or a suite file, whose lists and tables the other arguments add to, and whose other
            keys they replace.
        scorers: SPECs, paths and MLflow's built-ins, which run in the sandbox; and functions and other MLflow scorers,
            which run in this process.
        predict_fn: The app, sync or async, which is called with each row's inputs as keywords; or an adapter's SPEC.
        suite: A suite file to run on `data`, in place of its own.
        quality_criteria: What the metrics must meet, such as `correctness >= 0.9`.
        **options: The keys of a suite file, such as `gates`, `slices`, `concurrency` and `mlflow`; and `allow`,
            `only`, `shard`, `locked` and `offline`. A `matrix`, such as `{"model": [...], "prompt": [...]}`, lists
            values for keys of the adapter or for keywords of `predict_fn`. The result is then a `MatrixResult`.

    Raises:
        UsageError: It was refused; a `DataError` if for its data. An error on a row is in the result instead.
        StorageError: A disk or the system failed.
        IncompleteError: It stopped early; an `UploadError` if only its upload to MLflow did.
    """
    if _simulator.is_simulator(data):
        data, simulation = _simulator.rows_and_options(data)
        options = simulation | options
    source, rows = source_and_rows(data)
    request = make_request(
        scorers,
        predict_fn,
        plain_options(source, options),
        suite=None if suite is None else os.fspath(suite),
        quality_criteria=quality_criteria or None,
    )
    with tracing.autologging(callable(predict_fn)):
        return result_of(request.run_matrix(rows) if request.has_matrix else request.run(rows))


def plain_options(source: str, options: dict[str, Any]) -> dict[str, Any]:
    """`options` on the data `source`, as a suite file would have them."""
    plain = {**options, "data": source}
    for key in ("gates", "only"):
        if isinstance(plain.get(key), str):
            plain[key] = [plain[key]] if plain[key] else []
    plain["baseline"] = name_of(options["baseline"]) if options.get("baseline") else None
    return plain
