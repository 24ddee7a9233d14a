"""MLflow's evaluation view, in headless Chromium. Set SCOREBOX_SCREENSHOT to a path to keep a picture."""

import os
import re
import runpy
import shutil

import mlflow
from playwright.sync_api import sync_playwright

SCREENSHOT = os.environ.get("SCOREBOX_SCREENSHOT")

SCORERS = """
from mlflow.entities import Feedback
from mlflow.genai import scorer

@scorer
def mentions_answer(outputs, expectations):
    wanted = expectations["expected_response"]
    found = wanted in outputs
    return Feedback(value=found, rationale=f"The reply {'has' if found else 'lacks'} {wanted}.")

@scorer
def words(outputs):
    return len(outputs.split())
"""

# A question, what is expected, an earlier reply and a later one.
CASES = [
    ("When does the library open?", "9:00", "In the morning.", "It opens at 9:00."),
    ("How many books may I borrow?", "12", "You may borrow 12.", "Up to 12 at once."),
    ("Is the café open on Sundays?", "closed", "Yes, all day.", "No, it is closed."),
    ("What is the late fee?", "20 cents", "20 cents a day.", "It is small."),
]


def rows(reply):
    return [
        {"inputs": {"question": question}, "outputs": replies[reply], "expectations": {"expected_response": expected}}
        for question, expected, *replies in CASES
    ]


def test_the_view_shows_our_rows_and_pairs_them_with_pythons(scorebox, tracking, monkeypatch):
    monkeypatch.setenv("MLFLOW_GENAI_EVAL_MAX_WORKERS", "1")
    defined = runpy.run_path(scorebox.folder / scorebox.write("scorers.py", SCORERS))
    with mlflow.start_run(run_name="evaluate"):
        mlflow.genai.evaluate(data=rows(0), scorers=[defined["mentions_answer"], defined["words"]])
    scorebox("run", scorebox.write("rows.jsonl", rows(1)[::-1]), "-s", "scorers.py", "--name", "scorebox")
    url = scorebox.json("sync")["url"]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1700, "height": 800})
        page.set_default_timeout(90_000)
        # The page's assistant would look for a model, and its telemetry for the internet.
        unwanted = re.compile(f"^(?!{re.escape(tracking.url)}/)|mlflow/assistant|ui-telemetry")
        page.route(unwanted, lambda route: route.abort())
        page.goto(url)
        page.get_by_role("button", name="Close", exact=True).click()
        page.get_by_role("checkbox", name="Select run evaluate").check()
        page.get_by_role("button", name="Compare (2)").click()
        page.get_by_role("tab", name="Details").click()

        pairs = page.get_by_role("rowgroup", name="Open trace comparison")
        for question, _, earlier, later in CASES:
            pairs.filter(has_text=question).filter(has_text=earlier).filter(has_text=later).wait_for()
        assert pairs.count() == len(CASES)
        page.get_by_role("row").filter(has_text="It is small.").get_by_text("False").hover()
        page.get_by_text("The reply lacks 20 cents.").first.wait_for()
        if SCREENSHOT:
            page.screenshot(path=SCREENSHOT, animations="disabled")
