"""Scoring a batch, with no run."""

import json
from collections.abc import Sequence
from typing import Any

from scorebox._data import source_and_rows
from scorebox._load import loaded_scorer
from scorebox._loaded import Loaded
from scorebox._request import Step
from scorebox.errors import DataError, UsageError


def score(rows: Any, scorers: Sequence[Step], **options: Any) -> list[dict[str, Any]]:
    """Scores `rows` on all cores, and stores nothing. Gives a dict for each, with keys such as `NAME/value`.

    Args:
        rows: A list of dicts or traces, or a pandas, Polars or Arrow table.
        scorers: What `evaluate` takes, which is loaded for this call; and what `load` has returned.
        **options: Those of `evaluate` that concern scorers, for the former.

    Raises:
        UsageError: It was refused; a `DataError` if for a row. A scorer's error is under `NAME/error_code` instead.
    """
    chosen = _chosen(scorers, options)
    listed = _listed(rows)
    first, *others = (json.loads(loaded.native.score(listed, positions)) for loaded, positions in chosen.items())
    for other in others:
        for result, more in zip(first, other, strict=True):
            if clash := result.keys() & more.keys():
                raise UsageError(f"two scorers give `{min(clash)}`; load one of them under another `name`")
            result.update(more)
    return list(first)


def _chosen(scorers: Sequence[Step], options: dict[str, Any]) -> dict[Loaded, list[int]]:
    if not isinstance(scorers, list | tuple):
        raise UsageError(f"`scorers` must be a list, not a {type(scorers).__name__}")
    chosen: dict[Loaded, list[int]] = {}
    unloaded = []
    for scorer in scorers:
        if ours := loaded_scorer(scorer):
            chosen.setdefault(ours.loaded, []).append(ours.position)
        else:
            unloaded.append(scorer)
    if chosen and options:
        raise UsageError(f"`{min(options)}` cannot change scorers that are loaded; pass it to `load`")
    if unloaded or not chosen:
        loaded = Loaded(unloaded, options)
        chosen[loaded] = list(range(len(loaded.steps)))
    return chosen


def _listed(data: Any) -> list[Any]:
    rows: Any = source_and_rows(data)[1]
    if rows is None:
        raise DataError("`score` takes the rows themselves; for a file or a stored dataset, use `evaluate`")
    for method in ("to_dicts", "to_pylist"):
        if hasattr(rows, method):
            return list(getattr(rows, method)())
    return list(rows)
