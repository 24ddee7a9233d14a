"""What `evaluate`, `load_run` and `compare` return."""

import html
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from scorebox._scorebox import Run
from scorebox.errors import IncompleteError, UploadError

if TYPE_CHECKING:
    import pandas

ROW_COLUMNS = ("id", "inputs", "outputs", "expectations", "tags")
FEEDBACK_COLUMNS = ("value", "rationale", "error_message", "error_code")


class EvaluationResult:
    """A run's metrics and verdict. Its rows stay on disk until they are asked for."""

    def __init__(self, run: Run, has_criteria: bool = False) -> None:
        self._run = run
        #: What `scorebox run --json` prints.
        self.summary: dict[str, Any] = json.loads(run.summary())
        #: MLflow's id of the run if it was logged, or else scorebox's.
        self.run_id: str = self.summary["mlflow_run_id"] or self.summary["run_id"]
        self.metrics: dict[str, float] = self.summary["metrics"]
        self.folder: Path = run.folder
        #: The scorers, and the app, that ran outside the sandbox.
        self.unsandboxed: list[str] = self.summary["unsandboxed"]
        #: Why it did not pass.
        self.reason: str = "; ".join(_shortfalls(self.summary, has_criteria))
        self.passed: bool = not self.reason

    def rows(self, *, traces: bool = False) -> list[dict[str, Any]]:
        """Each row with its results, as `scorebox show --format jsonl` gives it. This needs no pandas."""
        return [json.loads(line) for line in self._run.rows(traces).splitlines()]

    @cached_property
    def result_df(self) -> "pandas.DataFrame":
        """The rows, with `NAME/value`, `/rationale`, `/error_message` and `/error_code` for each feedback."""
        import pandas

        rows = self.rows()
        usual = [*ROW_COLUMNS, *(f"{name}/{part}" for name in self.summary["feedback"] for part in FEEDBACK_COLUMNS)]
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
        facts |= {"Reason": self.reason, "Unsandboxed": ", ".join(self.unsandboxed)}
        return _table([*facts.items(), *((key, f"{value:.6g}") for key, value in self.metrics.items())])


Result = TypeVar("Result", bound=EvaluationResult)


def conclude(result: Result) -> Result:
    """The result of a run that has just ended, unless it is incomplete."""
    run = result._run
    if run.upload_error:
        error: IncompleteError = UploadError(f"{run.upload_error}\nThe run is stored in {result.folder}")
    elif run.interruption:
        error = IncompleteError(f"{run.interruption}\nThe results so far are stored in {result.folder}")
    else:
        return result
    error.result = result
    raise error


def _shortfalls(summary: dict[str, Any], has_criteria: bool) -> list[str]:
    reasons = [summary["incomplete"]] if summary["incomplete"] else []
    reasons += [f"{gate['gate']}: {gate['reason']}" for gate in summary["gates"] if not gate["passed"]]
    # Gates stand in for the rows' own verdicts. MLflow's criteria come on top of them.
    if summary["failed_rows"] and (has_criteria or not summary["gates"]):
        reasons.append(f"{summary['failed_rows']} of {summary['rows']} rows failed a check")
    if not reasons and not any(feedback["scored"] for feedback in summary["feedback"].values()):
        reasons.append("no row was scored")
    return reasons


def _table(pairs: list[tuple[str, Any]]) -> str:
    lines = (f"<tr><th>{html.escape(key)}</th><td>{html.escape(str(cell))}</td></tr>" for key, cell in pairs if cell)
    return f"<table>{''.join(lines)}</table>"


class Comparison:
    """How a candidate run differs from a base, row by row."""

    def __init__(self, text: str, markdown: str) -> None:
        self._markdown = markdown
        #: What `scorebox compare --json` prints.
        self.summary: dict[str, Any] = json.loads(text)
        #: The change in each feedback, with its interval and test.
        self.feedback: dict[str, dict[str, Any]] = self.summary["feedback"]
        #: The rows that changed most.
        self.flipped: list[dict[str, Any]] = self.summary["flipped"]

    def __repr__(self) -> str:
        return self._markdown

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self._markdown)}</pre>"
