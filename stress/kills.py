"""`kill -9` at random moments of a run and of its resumption."""

import json
import shutil
import signal
import time
from collections import Counter

from harness import APP, Place, cases, finish, require

KILLS = 200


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
