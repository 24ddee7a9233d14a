"""`scorebox.spark` on a local cluster of two executors, beside a local run."""

import sys

import pytest
from conftest import ROOT

SCRIPT = """
import os, pathlib, random, scorebox
from pyspark import TaskContext
from pyspark.sql import SparkSession

spark = (
    SparkSession.builder.master("local-cluster[2,1,1024]")
    .config("spark.ui.enabled", "false")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.executor.memory", "512m")
    .config("spark.network.timeout", "600s")
    .config("spark.sql.execution.arrow.maxRecordsPerBatch", "16")
    .config("spark.executorEnv.PYTHONPATH", os.environ["PYTHONPATH"])
    .getOrCreate()
)
random.seed(5)
text = lambda: " ".join(random.choices("the cat sat on a red mat".split(), k=random.randrange(4, 12)))
rows = [
    {"inputs": {"n": n}, "outputs": text(), "expected_response": text(), "tags": {"odd": str(n % 2)}}
    for n in range(200)
]
schema = "inputs struct<n: int>, outputs string, expected_response string, tags map<string, string>"
# One of the four partitions is empty.
df = spark.createDataFrame(spark.sparkContext.parallelize(rows, 4), schema).where("inputs.n not between 50 and 99")
del rows[50:100]

six, crashed = ["min", "max", "mean", "median", "variance", "p90"], pathlib.Path("crashed").absolute()
@scorebox.scorer(aggregations=[*six, sum])
def length(inputs, outputs):
    task = TaskContext.get()
    if task and inputs["n"] == 180 and task.attemptNumber() == 0:
        crashed.touch()
        os._exit(1)
    return len(outputs)

scorers = [{"use": "chrf", "aggregations": six}, "plugin.wasm#exact_match", length]
options = {"slices": ["odd"], "gates": ["length/max < 99"]}
spread = scorebox.spark.evaluate(df, scorers, mlflow_rows="none", **options)
local = scorebox.evaluate(rows, scorers, mlflow=False, **options)
report(spread=spread.summary, local=local.summary, run_id=spread.run_id, crashed=crashed.exists())
report(rows=[row.asDict() for row in spread.df.orderBy("row").collect()], local_rows=local.rows())
report(executors=spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() - 1)

capped = scorebox.spark.evaluate(df, ["safety", "dice.py"], max_calls=8, cache=False, mlflow=False)
report(judged=capped.summary["feedback"]["safety"]["scored"], dice=[row["dice/value"] for row in capped.rows()])
report(capped=str(capped.folder))
spark.stop()
"""


def test_a_cluster_gives_the_local_results_as_one_run(scorebox, script, tracking, model):
    scorebox.write("plugin.wasm", (ROOT / "host/assets/builtins/checks.wasm").read_bytes())
    scorebox.write("dice.py", "import random, scorebox\n@scorebox.scorer\ndef dice(outputs): return random.random()")
    scorebox.env.update(
        SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_DIRS=str(scorebox.folder)
    )
    facts = script(SCRIPT)
    spread, local = facts["spread"], facts["local"]
    assert facts["executors"] == 2 and facts["crashed"]
    assert {"chrf/variance", "chrf/p90", "chrf/corpus", "length/median", "length/sum"} <= local["metrics"].keys()
    for key in ("rows", "metrics", "feedback", "slices", "gates", "verdict"):
        assert spread[key] == local[key], key
    for key in ("row", "outputs", "chrf/value", "exact_match/value", "length/value"):
        assert [row[key] for row in facts["rows"]] == [row[key] for row in facts["local_rows"]], key
    assert facts["judged"] == len(model.requests) == 6, "each of three partitions has a quarter of eight calls"
    assert len(set(facts["dice"])) == 150
    scorebox("verify", facts["capped"])
    (run,) = tracking.runs()
    assert run.info.run_id == facts["run_id"] and run.data.metrics == pytest.approx(local["metrics"])
