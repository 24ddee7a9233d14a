"""`kill -9` at random moments of a run and of its resumption."""

import json
import shutil
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence

from harness import APP, Place, cases, finish, require

KILLS = 200
FEATURE_KILLS = 20


def stage(place: Place) -> str:
    """How far the one run in `place` got."""
    for path in place.runs.glob("*/manifest.json"):
        manifest = json.loads(path.read_text())
        if manifest["status"] == "finished":
            return "finished"
        if manifest["dataset"]["rows"] is None:
            return "reading"
        return "predicting or concluding" if manifest["predict"] else "scoring or concluding"
    return "starting"


def kill(place: Place, within_s: float, *args: object) -> bool:
    """Whether the command was still there to be killed."""
    process = place.start(*args)
    time.sleep(place.random.uniform(0, within_s))
    process.kill()
    return finish(process, exits=(0, -signal.SIGKILL)).returncode != 0


def kills(place: Place) -> str:
    scorers = ["-s", "exact_match", "-s", "bleu", "--slice", "t", "--gate", "exact_match >= 0.1"]
    many, few = place.write("many.jsonl", cases(1500)), place.write("few.jsonl", cases(60))
    stages: Counter[str] = Counter()
    for done, run in enumerate([[many, "--repeat", "2"], [few, "--predict", place.command(APP)]], 1):
        place("run", *run, *scorers)
        started = time.monotonic()
        place("run", *run, *scorers)
        duration_s, expected = time.monotonic() - started, place.results()
        while stages.total() < KILLS * done // 2:
            shutil.rmtree(place.runs, ignore_errors=True)
            if not kill(place, duration_s, "run", *run, *scorers, "--jobs", place.random.randint(1, 4)):
                continue
            stages[stage(place)] += 1
            if stage(place) == "starting":
                require(place.json("runs") == [], "a run without a manifest is listed")
                continue
            while place.random.random() < 0.4 and kill(place, duration_s / 2, "resume"):
                stages["resuming"] += 1
            place("resume")
            require(place.results() == expected, f"the results differ after {stages.total()} kills")
    return f"{stages.total()} kills: {dict(stages)}"


REMEMBERING_APP = """
import json, sys
memory = {}
for request in map(json.loads, sys.stdin):
    said = memory.setdefault(request["inputs"]["session_id"], [])
    said.append(request["inputs"]["messages"][-1]["content"])
    print(json.dumps({"id": request["id"], "outputs": "+".join(said)}), flush=True)
"""
CONFINED_SCORER = """
import ssl
from scorebox import scorer

@scorer
def is_odd(outputs):
    return len(outputs) % 2 == 1
"""
ANSWERS = ["return 2 * n", "return n", "while True: pass", "raise SystemExit"]


def survives_kills(place: Place, run: Sequence[object], results: Callable[[], object]) -> None:
    place("run", *run)
    shutil.rmtree(place.runs)
    started = time.monotonic()
    place("run", *run)
    duration_s, expected = time.monotonic() - started, results()
    done = 0
    while done < FEATURE_KILLS:
        shutil.rmtree(place.runs, ignore_errors=True)
        if not kill(place, duration_s, "run", *run) or not place.json("runs"):
            continue
        done += 1
        while place.random.random() < 0.4 and kill(place, duration_s / 2, "resume"):
            pass
        resumed = place("resume", exits=(0, 2))
        # A matrix that was killed before it had stored its rows has called nothing yet.
        if "cost nothing; run it again" not in resumed.stderr:
            require(resumed.returncode == 0, resumed.stderr)
            require(results() == expected, f"the results of {run} differ after {done} kills")


def kills_of_features(place: Place) -> str:
    turns = ({"session": n // 4, "question": f"q{n}"} for n in range(120))
    app = place.command(REMEMBERING_APP)
    survives_kills(place, [place.write("turns.jsonl", turns), "--predict", app, "-s", "non_empty"], place.results)

    data = place.write("data.jsonl", cases(1500))
    survives_kills(place, [data, "-s", place.write("confined.py", CONFINED_SCORER)], place.results)

    tests = {"test": "assert double(2) == 4"}
    code = ({"outputs": f"def double(n):\n    {ANSWERS[n % 4]}", "expectations": tests} for n in range(8))
    survives_kills(place, [place.write("code.jsonl", code), "-s", "passes_tests"], place.results)

    apps = [place.command(APP.replace("% 5", f"% {cycle}"), f"app_{cycle}.py") for cycle in (4, 5, 6)]
    few = place.write("few.jsonl", cases(60))
    suite = f'data = "{few}"\nscorers = ["exact_match"]\n[matrix]\nuse = {json.dumps(apps)}\n'

    def each_run() -> object:
        return sorted(place.results(run["run_id"])[0] for run in place.json("runs"))

    survives_kills(place, [place.write("matrix.toml", suite)], each_run)
    return f"{FEATURE_KILLS} kills each of conversations, a confined scorer, generated code and a matrix"
