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
from pathlib import Path

import report
from harness import ROOT, TOOLS, Bench

GROUPS = {
    "reference": "The reference job",
    "startup": "Fifty rows",
    "scaling": "Ten times the work",
    "shapes": "Other shapes of data",
    "metrics": "Text metrics, on one core",
    "formats": "File formats",
    "transcripts": "Transcripts and long rows",
    "traces": "Traces, on one core",
    "otlp": "Large OTLP files",
    "scripts": "Python scorers in the sandbox",
    "predictions": "Predictions and conversations",
    "conversations": "Conversations with an app",
    "languages": "Cost of a call by language, on one core",
    "code": "Running generated code",
    "judges": "Judges",
    "upload": "Logging to MLflow",
    "analysis": "Reading results",
    "package": "Through the Python package",
    "serving": "Serving and rewards",
}
# These groups do not use `--data`.
OWN_DATA = {"code": Path("humaneval")}
PAGE = ROOT / "docs" / "benchmarks.md"
# With one of these set, a benchmark could reach a real server.
FOREIGN_PREFIXES = ("MLFLOW_", "OPENAI_", "DATABRICKS_", "LOGFIRE_", "OTEL_")


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:<11}{title}" for name, title in GROUPS.items())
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
    add("--repeats", type=int, default=3, help="the runs that a median is taken of (default: 3)")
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


def main() -> int:
    arguments = parse_arguments()
    set_environment()
    data = arguments.data and arguments.data.resolve()
    failed = []
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text("")
    for name in arguments.groups or GROUPS:
        setting = report.setting(OWN_DATA.get(name, data), arguments.scale, arguments.repeats)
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
        section = report.section(GROUPS[name], lines, f"`cargo xtask bench {name}`, {setting}")
        print(section, flush=True)
        print(f"({name} took {time.perf_counter() - start:.0f} s)\n", file=sys.stderr)
        with arguments.output.open("a", encoding="utf-8") as output:
            print(section, file=output)
        if arguments.write and is_finished:
            report.replace(PAGE, name, section)
    if failed:
        print(f"error: these groups did not finish: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
