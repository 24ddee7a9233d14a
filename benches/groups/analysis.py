"""`compare`, `show --failed` and the report on large runs."""

import math
import os
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import rows
from harness import BINARY, REFERENCE_SCORERS, Bench, Timing, process, require, run_once
from playwright.sync_api import sync_playwright
from report import Line, sooner

#: Gives the seconds from a change of the address until the page has been drawn again.
CHANGE_VIEW = """async (address) => {
    const began = performance.now();
    history.pushState(null, "", address);
    dispatchEvent(new Event("hashchange"));
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return (performance.now() - began) / 1000;
}"""
VIEWS = {
    "Sorting": "#sort=low:token_overlap",
    "Filtering by value": "#feedback=token_overlap&min=0.2&max=0.4&kind=failed",
    "Searching": "#q=dollars+each",
}


def measure(bench: Bench) -> Iterator[Line]:
    yield from two_runs(bench)
    yield ranking(bench)
    yield from page(bench)


def ranking(bench: Bench) -> Line:
    pool, runs = rows.reference(bench), []
    for number in range(6):
        answers = [
            row | {"outputs": row["expectations"]["expected_response"]} if index % 12 < number else row
            for index, row in enumerate(pool)
        ]
        data = rows.write(bench, answers, 200_000, ids=True)
        runs.append(run_once(data))
        data.path.unlink()
    ids = [run.json["run_id"] for run in runs]
    ranked = replace(bench, folder=bench.folder / "reading").median(lambda: process(BINARY, "compare", *ids, "--json"))
    require(ranked.json["winner"] == ids[-1], "the best run did not win")
    peer = min(runs, key=lambda run: run.seconds)
    return sooner(f"Ranking six runs of {peer.rows:,} rows", ranked, "The fastest of the runs", peer, 1)


def page(bench: Bench) -> Iterator[Line]:
    run = run_once(rows.write(bench, rows.reference(bench), 100_000, ids=True))
    path = bench.folder / "report.html"
    process(BINARY, "report", "-o", path)
    loads, changes = [], defaultdict(list)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        for _ in range(bench.repeats):
            with browser.new_page() as tab:
                tab.goto(path.as_uri())
                loaded = "() => document.querySelector('#browser[aria-busy=false]') && performance.now() / 1000"
                loads.append(tab.wait_for_function(loaded, timeout=0).json_value())
                for name, address in VIEWS.items():
                    before = tab.inner_text("#rows")
                    changes[name].append(tab.evaluate(CHANGE_VIEW, address))
                    require(tab.inner_text("#rows") != before, f"{name} changed nothing")
    load = Timing(statistics.median(loads), run.rows)
    for name, seconds in changes.items():
        ours = Timing(statistics.median(seconds), run.rows)
        yield sooner(f"{name} in a report of {run.rows:,} rows", ours, "Loading that page", load, 5)


def two_runs(bench: Bench) -> Iterator[Line]:
    pool = rows.reference(bench)
    improved = [
        row if index % 10 else row | {"outputs": row["expectations"]["expected_response"]}
        for index, row in enumerate(pool)
    ]
    run_once(rows.write(bench, pool, 1))
    runs = []
    for name, answers in [("base", pool), ("candidate", improved)]:
        data = rows.write(bench, answers, 1_000_000, ids=True)
        runs.append(run_once(data, REFERENCE_SCORERS, "--name", name))
        data.path.unlink()
    base, candidate = runs
    peer = min(runs, key=lambda run: run.seconds)
    # `median` empties the store of its bench, so it gets another.
    reading = replace(bench, folder=bench.folder / "reading")

    compared = reading.median(lambda: process(BINARY, "compare", "base", "candidate", "--json"))
    change = candidate.metrics["token_overlap/mean"] - base.metrics["token_overlap/mean"]
    require(compared.json["paired"] == base.rows, "some rows were not paired")
    require(math.isclose(compared.json["feedback"]["token_overlap"]["delta"], change), "the change is not the runs'")
    yield sooner(f"`compare`, two runs of {base.rows:,} rows", compared, "The faster of the runs", peer, 1)

    shown = reading.median(lambda: process(BINARY, "show", "base", "--failed"))
    require("exact_match" in shown.printed, "no failed row was shown")
    yield sooner(f"`show --failed`, {base.rows:,} rows", shown, "The faster of the runs", peer, 1)
