"""Runs the stress scenarios: `python stress/run.py [--seed N] [NAME…]`."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import folders
import fuzz
import kills
import limits
import mishaps
import serving
from harness import Finding, Place

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in [
        kills.kills,
        kills.kills_of_features,
        serving.serving,
        mishaps.full_store,
        mishaps.bad_cache,
        mishaps.at_once,
        mishaps.cleaning,
        mishaps.closed_pipes,
        mishaps.changed_data,
        limits.limits,
        folders.hostile_folders,
        fuzz.fuzz_text,
        fuzz.fuzz_rows,
        fuzz.fuzz_traces,
        fuzz.fuzz_folders,
        fuzz.fuzz_replies,
    ]
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.names) - set(SCENARIOS):
        parser.error(f"there is no scenario {', '.join(unknown)}")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        cache = Path(os.environ.get("SCOREBOX_CACHE_DIR", Path(scratch, "cache")))
        for name in options.names or SCENARIOS:
            place, started = Place(Path(scratch, name), cache, options.seed), time.monotonic()
            place.folder.mkdir()
            try:
                outcome = f"ok: {SCENARIOS[name](place)}"
            except Finding as finding:
                failed, outcome = True, f"FAILED: {finding}"
            print(f"{name} ({place.commands} commands, {time.monotonic() - started:.0f} s) {outcome}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
