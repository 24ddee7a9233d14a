"""The kinds of `data` that `evaluate` takes, as a source that the engine opens or as rows that it reads."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from scorebox._sdk import replies
from scorebox.errors import DataError

#: What `search_traces` repeats from each trace.
_OF_TRACE = {
    *("trace_id", "client_request_id", "state", "request_time", "execution_duration", "request", "response"),
    *("trace_metadata", "spans", "assessments"),
}


def source_and_rows(data: Any) -> tuple[str, object | None]:
    """The name of the data, and its rows unless the engine can open that name."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data), None
    if _is(data, "mlflow.genai.datasets.evaluation_dataset", "EvaluationDataset") or _is(
        data, "mlflow.entities.evaluation_dataset", "EvaluationDataset"
    ):
        return f"mlflow:/datasets/{data.dataset_id}", None
    if _is(data, "mlflow.data.dataset", "Dataset") and hasattr(data, "df"):
        return data.name, source_and_rows(data.df)[1]
    if _is(data, "pandas", "DataFrame"):
        return "dataset", _records(data)
    if _is(data, "polars", "LazyFrame"):
        return "dataset", data.collect()
    if _is(data, "pyspark.sql", "DataFrame"):
        return "dataset", (row.asDict(recursive=True) for row in data.toLocalIterator())
    if hasattr(data, "__arrow_c_stream__") or (isinstance(data, Iterable) and not isinstance(data, Mapping | bytes)):
        return "dataset", data
    raise DataError(
        f"`data` must be a list of dicts or traces, a table, a path or a dataset, not {type(data).__name__}"
    )


def _is(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _records(frame: Any) -> Iterator[dict[str, Any]]:
    """The rows without their empty cells. Arrow would give each row's inputs the keys of all the others."""
    if {"trace", "spans"} <= set(frame.columns):
        frame = frame.drop(columns=list(_OF_TRACE), errors="ignore")
    names = list(frame.columns)
    cells = zip(*(column.tolist() for _, column in frame.items()), strict=True)
    for row, present in zip(cells, frame.notna().to_numpy().tolist(), strict=True):
        yield {name: cell for name, cell, is_present in zip(names, row, present, strict=True) if is_present}


def plain(value: Any) -> Any:
    """The native module calls this for an object in a row that is none of JSON's types."""
    if isinstance(value, tuple):
        return value.asDict() if hasattr(value, "asDict") else list(value)
    if _is(value, "pandas.api.typing", "NAType") or _is(value, "pandas.api.typing", "NaTType"):
        return None
    return replies.plain(value)
