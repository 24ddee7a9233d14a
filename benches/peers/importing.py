"""What an MLflow script waits for before it does anything."""

import sys

from harness import Timing, process

NAME = "`import mlflow.genai`"
SCRIPT = "import time; start = time.perf_counter(); import mlflow.genai; print(time.perf_counter() - start)"


def import_mlflow() -> Timing:
    """The import alone, without the interpreter's start and exit."""
    return Timing(float(process(sys.executable, "-c", SCRIPT).printed), rows=0)
