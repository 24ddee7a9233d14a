"""What the package's functions return."""

import html
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from scorebox._scorebox import Judgement, Matrix, Run
from scorebox._sdk.mlflow_scorers import as_mlflow_dict
from scorebox._sdk.trace import Trace
from scorebox.errors import IncompleteError, IncompleteStorageError, UploadError

if TYPE_CHECKING:
    import pandas

ROW_COLUMNS = ("id", "inputs", "outputs", "expectations", "tags")
FEEDBACK_COLUMNS = ("value", "rationale", "error_message", "error_code")


class EvaluationResult:
    """A run's metrics and verdict. Its rows stay on disk until they are asked for."""

    def __init__(self, run: Run) -> None:
        self._run = run
        #: What `scorebox run --json` prints.
        self.summary: dict[str, Any] = json.loads(run.summary())
        #: MLflow's id of the run if it was logged, or else scorebox's.
        self.run_id: str = self.summary["mlflow_run_id"] or self.summary["run_id"]
        self.metrics: dict[str, float] = self.summary["metrics"]
        self.folder: Path = run.folder
        #: The scorers, and the app, that ran outside the sandbox.
        self.unsandboxed: list[str] = self.summary["unsandboxed"]
        #: Those that ran in a confined process.
        self.confined: list[str] = self.summary["confined"]
        self._judgement = run.judgement()
        self.passed: bool = self._judgement.passed

    @cached_property
    def reason(self) -> str:
        """Why it did not pass, and then the first rows that failed: the message for an `assert`."""
        rows = "" if self.passed else self._run.failing_rows()
        return f"{self._judgement.reason}\n\n{rows}".strip()

    def rows(self, *, traces: bool = False) -> list[dict[str, Any]]:
        """Each row with its results, as `scorebox show --format jsonl` gives it. This needs no pandas."""
        return [json.loads(line) for line in self._run.rows(traces).splitlines()]

    @cached_property
    def result_df(self) -> "pandas.DataFrame":
        """The rows, with `NAME/value`, `/rationale`, `/error_message` and `/error_code` for each feedback.

        `trace` is the row's trace as MLflow's JSON, and `trace_id` its id: on the server, if the run was logged.
        """
        import pandas

        rows = [row | _trace_columns(row) for row in self.rows(traces=True)]
        usual = [
            *ROW_COLUMNS,
            "trace_id",
            "trace",
            *(f"{name}/{part}" for name in self.summary["feedback"] for part in FEEDBACK_COLUMNS),
        ]
        columns = dict.fromkeys([*usual, *(key for row in rows for key in row if key != "row")])
        cells = {key: [row.get(key) for row in rows] for key in columns}
        # Left to itself, pandas would turn an output of 1 into 1.0 beside a missing one.
        return pandas.DataFrame(
            {key: pandas.Series(column, dtype=object if key in ROW_COLUMNS else None) for key, column in cells.items()}
        )

    @property
    def tables(self) -> dict[str, "pandas.DataFrame"]:
        """`result_df`, under MLflow's name for it."""
        return {"eval_results": self.result_df}

    def __repr__(self) -> str:
        return self._run.markdown()

    def _repr_html_(self) -> str:
        facts = {"Run": self.run_id, "Rows": self.summary["rows"], "Passed": "yes" if self.passed else "no"}
        facts |= {"Reason": self._judgement.reason, "Unsandboxed": ", ".join(self.unsandboxed)}
        return _table([*facts.items(), *((key, f"{value:.6g}") for key, value in self.metrics.items())])


def _trace_columns(row: dict[str, Any]) -> dict[str, Any]:
    trace = row["trace"]
    if not isinstance(trace, dict):
        return {}
    if "start_ms" in trace:
        try:
            trace = as_mlflow_dict(Trace.from_normalised(trace | {"id": row.get("trace_id", trace["id"])}))
        except KeyError:
            # A dataset's own trace may leave out keys, and stays as it came.
            return {"trace": json.dumps(trace)}
    return {"trace": json.dumps(trace), "trace_id": row.get("trace_id") or trace.get("info", {}).get("trace_id")}


Result = TypeVar("Result", bound=EvaluationResult)


def conclude(result: Result) -> Result:
    """The result of a run that has just ended, unless it is incomplete."""
    run = result._run
    local_id = result.summary["run_id"]
    if run.upload_error:
        advice = f'The run is stored in {result.folder}; scorebox.sync("{local_id}") finishes its upload'
        error: IncompleteError = UploadError(f"{run.upload_error}\n{advice}")
    elif run.interruption:
        advice = f'The results so far are stored in {result.folder}; scorebox.resume("{local_id}") continues the run'
        kind = IncompleteStorageError if run.was_stopped_by_io else IncompleteError
        error = kind(f"{run.interruption}\n{advice}")
    else:
        return result
    error.result = result
    raise error


def result_of(finished: Run | Matrix) -> Any:
    """The result of a run or of a matrix that has just ended."""
    return MatrixResult(finished) if isinstance(finished, Matrix) else conclude(EvaluationResult(finished))


def _table(pairs: list[tuple[str, Any]]) -> str:
    lines = (f"<tr><th>{html.escape(key)}</th><td>{html.escape(str(cell))}</td></tr>" for key, cell in pairs if cell)
    return f"<table>{''.join(lines)}</table>"


class _Findings:
    """A result with a JSON form, which shows as the command line prints it."""

    def __init__(self, text: str, markdown: str) -> None:
        self._markdown = markdown
        #: What the command of the same name prints as JSON.
        self.summary: dict[str, Any] = json.loads(text)

    def __repr__(self) -> str:
        return self._markdown

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._markdown)}</pre>"


class Comparison(_Findings):
    """How a candidate run differs from a base, row by row."""

    def __init__(self, text: str, markdown: str) -> None:
        super().__init__(text, markdown)
        #: The change in each feedback, with its interval and test.
        self.feedback: dict[str, dict[str, Any]] = self.summary["feedback"]
        #: The rows that changed most.
        self.flipped: list[dict[str, Any]] = self.summary["flipped"]
        #: What the `judge` made of the pairs, if there was one.
        self.preference: dict[str, Any] | None = self.summary.get("preference")


class Ranking(_Findings):
    """Several runs, from best to worst."""

    def __init__(self, text: str, markdown: str) -> None:
        super().__init__(text, markdown)
        #: By feedback, each run's mean, interval and test against the best.
        self.ranking: dict[str, list[dict[str, Any]]] = self.summary["ranking"]
        #: The run that beats all others, with its `run_id`, `name` and `matrix` values, if there is one.
        self.winner: dict[str, Any] | None = next(
            (run for run in self.summary["runs"] if run["run_id"] == self.summary["winner"]), None
        )
        #: That in a sentence, or why there is none.
        self.conclusion: str = self.summary["conclusion"]


class MatrixResult(Ranking):
    """The runs of a matrix, and their ranking."""

    def __init__(self, matrix: Matrix) -> None:
        super().__init__(matrix.summary, matrix.markdown)
        self.matrix_id: str = self.summary["matrix_id"]
        #: The result of each combination, the first list changing slowest.
        self.runs: list[EvaluationResult] = [conclude(EvaluationResult(run)) for run in matrix.runs]
        #: Whether all of them passed.
        self.passed: bool = all(run.passed for run in self.runs)

    @property
    def reason(self) -> str:
        """Why each run that did not pass did not."""
        return "\n\n".join(f"{run.summary['name']}: {run.reason}" for run in self.runs if not run.passed)


class Calibration(_Findings):
    """How well a scorer agrees with people."""

    def __init__(self, text: str, markdown: str, judgement: Judgement) -> None:
        super().__init__(text, markdown)
        #: The share of the rows on which both agree.
        self.agreement: float | None = self.summary["agreement"]
        #: Cohen's kappa.
        self.kappa: float | None = self.summary["kappa"]
        #: What people would say of the whole run, where they labelled only a part: its `rate` and `ci95`.
        self.corrected: dict[str, Any] | None = self.summary["corrected"]
        #: The first rows on which they disagree.
        self.disagreements: list[dict[str, Any]] = self.summary["disagreements"]
        self.passed: bool = judgement.passed
        #: Why it did not pass.
        self.reason: str = judgement.reason


@dataclass(frozen=True)
class Upload:
    """A run in MLflow, by its id there and its page."""

    run_id: str
    url: str
