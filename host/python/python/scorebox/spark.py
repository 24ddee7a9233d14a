"""Evaluation on Apache Spark: each partition is a run of the engine, and the driver joins them into one."""

import functools
import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorebox._evaluate import plain_options
from scorebox._request import Step, make_request
from scorebox._results import FEEDBACK_COLUMNS, ROW_COLUMNS, EvaluationResult, conclude
from scorebox._worker import tracing
from scorebox.errors import DataError, UsageError

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

#: A partition gives a `line` for each row, and the files of its run as blocks of `content` under their `path`.
_SCHEMA = "part int, line string, path string, content binary"
_BLOCK_BYTES = 8 << 20
_BATCH_ROWS = 4096
_NOTES = "partition.json"
_DRIVER_OPTIONS = {**dict.fromkeys(["name", "gates", "slices", "attempts_by", "k", "baseline"]), "mlflow": False}
_CAPS = ("max_calls", "max_tokens", "rate_limit")
_SQL_TYPES = {("bool",): "boolean", ("int",): "long", ("float",): "double", ("float", "int"): "double"}


class SparkResult(EvaluationResult):
    """The result of the whole run, with its rows as a Spark DataFrame."""

    #: `row`, the row's parts as JSON text, and `NAME/value`, `/rationale`, `/error_message` and `/error_code`.
    df: "DataFrame"


def evaluate(
    df: "DataFrame",
    scorers: Sequence[Step],
    predict_fn: Step | None = None,
    *,
    quality_criteria: str | None = None,
    **options: Any,
) -> SparkResult:
    """Scores `df` on its executors. The arguments are those of `scorebox.evaluate`, without a suite file.

    Budgets and the rate limit are shared out evenly. `concurrency` applies to each partition.
    """
    from pyspark import StorageLevel, TaskContext

    if refused := options.keys() & {"limit", "sample"}:
        raise UsageError(f"`{min(refused)}` would apply to each partition; call df.{min(refused)}() instead")
    if options.get("shard") is not None:
        raise UsageError("`shard` would apply to each partition; leave it out, as Spark shares out the rows")
    suite = plain_options("dataset", options)
    request = make_request(scorers, predict_fn, suite, quality_criteria=quality_criteria or None)
    plugins = df.sparkSession.sparkContext.broadcast(request.plugins())
    # Asking may make Spark run the shuffles below `df`, so it is only done where the number matters.
    partitions = df.rdd.getNumPartitions() if any(suite.get(cap) is not None for cap in _CAPS) else 1

    def score(batches: Iterator[Any]) -> Iterator[Any]:
        part = TaskContext.get().partitionId()
        options = suite | _DRIVER_OPTIONS | _share_of(suite, part, partitions)
        return _score_partition(part, batches, scorers, predict_fn, options, plugins.value)

    # Spark keeps the output of one attempt at each task, and everything that we report comes from that output.
    scored = df.mapInArrow(score, _SCHEMA).persist(StorageLevel.DISK_ONLY)
    scored.count()
    with tempfile.TemporaryDirectory(prefix="scorebox-") as scratch:
        parts = _fetch(scored, Path(scratch))
        if not parts:
            raise DataError("the dataset is empty; it needs at least one row")
        notes = {part: json.loads((folder / _NOTES).read_bytes()) for part, folder in parts.items()}
        run = request.concatenate(list(parts.values()))
    result = conclude(SparkResult(run))
    result.df = _rows(scored, notes, list(result.summary["feedback"]))
    return result


def _share_of(suite: dict[str, Any], part: int, partitions: int) -> dict[str, Any]:
    """The options that differ by partition: its part of each cap on the run, and random numbers of its own."""
    share = {"seed": ((suite.get("seed") or 0) + (part << 32)) % 2**64}
    for cap in _CAPS:
        if (whole := suite.get(cap)) is not None:
            share[cap] = whole / partitions if cap == "rate_limit" else len(range(part, whole, partitions))
    return share


def _score_partition(
    part: int,
    batches: Iterator[Any],
    scorers: Sequence[Step],
    predict_fn: Step | None,
    suite: dict[str, Any],
    plugins: dict[str, bytes],
) -> Iterator[Any]:
    import pyarrow

    first = next((batch for batch in batches if batch.num_rows), None)
    if first is None:
        return

    def batch_of(count: int, **columns: list[Any]) -> Any:
        types = {"part": "int32", "line": "string", "path": "string", "content": "binary"}
        cells = {"part": [part] * count, **columns}
        return pyarrow.record_batch({key: pyarrow.array(cells.get(key, [None] * count), types[key]) for key in types})

    with tempfile.TemporaryDirectory(prefix="scorebox-") as scratch:
        files = {source: os.path.join(scratch, f"{place}.wasm") for place, source in enumerate(plugins)}
        for source, path in files.items():
            Path(path).write_bytes(plugins[source])
        request = make_request(scorers, predict_fn, suite, files=files, store=os.path.join(scratch, "store"))
        request.plugins()
        with tracing.autologging(callable(predict_fn)):
            run = request.run(pyarrow.RecordBatchReader.from_batches(first.schema, itertools.chain([first], batches)))
        result = conclude(EvaluationResult(run))
        lines = run.rows(False).splitlines()
        for start in range(0, len(lines), _BATCH_ROWS):
            some = lines[start : start + _BATCH_ROWS]
            yield batch_of(len(some), line=some)
        (run.folder / _NOTES).write_text(json.dumps({"rows": result.summary["rows"], "types": _value_types(lines)}))
        for file in (file for file in run.folder.rglob("*") if file.is_file()):
            with file.open("rb") as stream:
                # An empty file is sent too.
                for block in itertools.chain([b""], iter(functools.partial(stream.read, _BLOCK_BYTES), b"")):
                    yield batch_of(1, path=[file.relative_to(run.folder).as_posix()], content=[block])


def _value_types(lines: list[bytes]) -> list[tuple[str, str]]:
    cells = (cell for line in lines for cell in json.loads(line).items())
    return list({(key, type(value).__name__) for key, value in cells if key.endswith("/value")})


def _fetch(scored: "DataFrame", scratch: Path) -> dict[int, Path]:
    """Writes each partition's run folder on the driver."""
    parts = {}
    for part, _, path, content in scored.where("path is not null").toLocalIterator():
        parts[part] = scratch / str(part)
        file = parts[part] / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as stream:
            stream.write(content)
    return dict(sorted(parts.items()))


def _rows(scored: "DataFrame", notes: dict[int, dict[str, Any]], names: list[str]) -> "DataFrame":
    from pyspark.sql import functions

    seen = {tuple(pair) for note in notes.values() for pair in note["types"]}
    types = {"row": "long", "repeat": "long", **dict.fromkeys(ROW_COLUMNS, "string")}
    for column in (f"{name}/{part}" for name in names for part in FEEDBACK_COLUMNS):
        types[column] = _SQL_TYPES.get(tuple(sorted(kind for key, kind in seen if key == column)), "string")
    schema = ", ".join(f"`{column.replace('`', '``')}` {kind}" for column, kind in types.items())
    counts = (notes[part]["rows"] if part in notes else 0 for part in range(max(notes)))
    starts = functions.lit(list(itertools.accumulate(counts, initial=0)))
    parsed = scored.where("line is not null").select("part", functions.from_json("line", schema).alias("line"))
    rows = parsed.select("part", "line.*")
    return rows.withColumn("row", rows["row"] + starts[rows["part"]]).drop("part")
