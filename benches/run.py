"""Times scorebox beside its peers and prints Markdown tables. docs/benchmarks.md explains the method."""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from datetime import date
from pathlib import Path
from typing import NamedTuple

import report
from harness import ROOT, TOOLS, Bench


class Group(NamedTuple):
    title: str
    #: `{}` stands for the reference job's rows.
    rows: str
    #: What is not a median of several runs.
    timed_once: str = ""


GROUPS = {
    "reference": Group("The reference job", "{}"),
    "startup": Group("Fifty rows", "{}"),
    "shapes": Group("Other shapes of data, beside the faster peer", "made-up rows"),
    "scaling": Group("Ten times the work", "{} and made-up rows"),
    "metrics": Group("Text metrics, on one core", "{} and made-up short answers", "the peers"),
    "formats": Group("File formats", "{}"),
    "transcripts": Group("Transcripts and long rows", "made-up rows"),
    "traces": Group("Traces, on one core", "made-up traces"),
    "otlp": Group("Large OTLP files", "made-up traces"),
    "scripts": Group("Python scorers in a file", "{} and MATH answers"),
    "predictions": Group("Scoring predictions and conversations", "{}"),
    "conversations": Group("200 conversations of five turns at once", "made-up rows"),
    "languages": Group("Cost of a row by language, on one core", "{}"),
    "code": Group("Running generated code", "HumanEval"),
    "judges": Group("Judges", "{}"),
    "upload": Group("Logging to MLflow", "made-up rows", "both sides"),
    "analysis": Group("Reading results", "{}", "the runs"),
    "package": Group("Through the Python package", "{}"),
    "serving": Group("Serving and rewards", "{}"),
}
REPEATS = 3
PAGE = ROOT / "docs" / "benchmarks.md"
# With one of these set, a benchmark could reach a real server.
FOREIGN_PREFIXES = ("MLFLOW_", "OPENAI_", "DATABRICKS_", "LOGFIRE_", "OTEL_")


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<15}{group.title}" for name, group in GROUPS.items())
    parser = argparse.ArgumentParser(
        "cargo xtask bench",
        description=__doc__,
        epilog=f"groups:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help="the groups to run (default: all)")
    add("--data", type=Path, help="GSM8K rows: a JSON Lines file or a folder of them (default: made-up rows)")
    add("--scale", type=float, default=1, help="multiplies the numbers of rows, as in 0.01 for a trial")
    add("--repeats", type=int, default=REPEATS, help=f"the runs that a median is taken of (default: {REPEATS})")
    add("--output", type=Path, default=ROOT / "target" / "benchmarks.md", help="where the tables also go")
    add("--write", action="store_true", help="replace these groups' tables in docs/benchmarks.md")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.groups if name not in GROUPS]:
        parser.error(f"there is no group `{unknown[0]}`; the groups are {', '.join(GROUPS)}")
    if arguments.data and not arguments.data.exists():
        parser.error(f"{arguments.data} does not exist")
    if arguments.scale <= 0 or arguments.repeats < 1:
        parser.error("--scale and --repeats must be above 0")
    if arguments.write and arguments.scale != 1:
        parser.error("--write takes only full-size results; leave out --scale")
    return arguments


def set_environment() -> None:
    for name in [name for name in os.environ if name.startswith(FOREIGN_PREFIXES)]:
        del os.environ[name]
    os.environ.setdefault("SCOREBOX_CACHE_DIR", str(TOOLS / "cache"))
    os.environ.update(
        DO_NOT_TRACK="1",
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_LOGGING_LEVEL="WARNING",
        MLFLOW_GENAI_EVAL_PREDICT_RATE_LIMIT="0",
        MLFLOW_GENAI_EVAL_SCORER_RATE_LIMIT="0",
        TQDM_DISABLE="1",
    )


def measure_group(name: str, bench: Bench) -> tuple[list[report.Line], bool]:
    """The group's lines, and whether it finished.

    This runs in a process of its own, so that one group's imports, threads and memory do not weigh on the next.
    """
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    os.chdir(bench.folder)
    os.environ["SCOREBOX_DIR"] = str(bench.store)
    lines = []
    try:
        for line in importlib.import_module(f"groups.{name}").measure(bench):
            lines.append(line)
    except Exception:
        traceback.print_exc()
        return lines, False
    return lines, True


def caption_of(name: str, bench: Bench) -> str:
    """When, on what and how the figures were taken."""
    group = GROUPS[name]
    rows = group.rows.format(f"`{bench.data.name}`" if bench.data else "made-up worked answers")
    facts = [f"`{name}`, {date.today()}, {report.machine()}", rows]
    if bench.scale != 1:
        facts.append(f"scale {bench.scale:g}")
    if bench.repeats != REPEATS:
        facts.append(f"median of {bench.repeats}")
    if group.timed_once:
        facts.append(f"{group.timed_once} timed once")
    return "; ".join(facts) + "."


def main() -> int:
    arguments = parse_arguments()
    set_environment()
    data = arguments.data and arguments.data.resolve()
    failed = []
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text("")
    for name in arguments.groups or GROUPS:
        start = time.perf_counter()
        with (
            tempfile.TemporaryDirectory(prefix="scorebox-bench-") as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            bench = Bench(Path(folder), data, arguments.scale, arguments.repeats)
            lines, is_finished = process.submit(measure_group, name, bench).result()
        if not is_finished:
            failed.append(name)
            lines.append(report.Line("**The group failed here**", ""))
        title, caption = GROUPS[name].title, caption_of(name, bench)
        section = report.section(title, lines, caption, with_targets=True)
        print(section, flush=True)
        print(f"({name} took {time.perf_counter() - start:.0f} s)\n", file=sys.stderr)
        with arguments.output.open("a", encoding="utf-8") as output:
            print(section, file=output)
        if arguments.write and is_finished:
            report.replace(PAGE, name, report.section(title, lines, caption, with_targets=False))
    if failed:
        print(f"error: these groups did not finish: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
