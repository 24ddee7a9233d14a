"""Reports of several runs: their ranking, their answers side by side, and their history."""

import shutil

import pytest
from agent_rows import run_agent
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from mlflow_server import free_port
from playwright.sync_api import expect
from replay import graded
from report_support import assert_is_usable, choose, expect_rows


def run_matrix(scorebox, model):
    rows = [{"inputs": {"question": f"{n}"}, "expected_response": f"{n}", "tags": {"odd": n % 2}} for n in range(20)]
    known = {"tiny": 2, "large": 20, "small": 8}
    model.answer = lambda request: request.last if int(request.last) < known[request.body["model"]] else "no idea"
    prices = [f"--price=openai:/{name}={price},{price}" for name, price in known.items()]
    models = ",".join(f"openai:/{name}" for name in known)
    flags = ["--predict", "chat", "--matrix", f"model={models}", "-s", "exact_match", "--slice", "odd", *prices]
    scorebox("run", scorebox.write("rows.jsonl", rows), *flags)


def test_a_matrix_has_its_winner_a_plot_and_a_grid_of_answers(scorebox, model, report):
    run_matrix(scorebox, model)
    page = report()
    expect(page.locator("#conclusion")).to_contain_text("The winner is model=openai:/large")
    expect(page.locator("#ranking .badge")).to_have_text(["best", "behind", "behind"])
    expect(page.locator("#plot .point title")).to_have_text(
        [
            "model=openai:/large: 1 for 0.048",
            "model=openai:/small: 0.4 for 0.0192",
            "model=openai:/tiny: 0.1 for 0.0048",
        ]
    )
    best, _, worst = (point.bounding_box() for point in page.locator("#plot circle").all())
    assert best["x"] > worst["x"] and best["y"] < worst["y"]
    expect(page.locator("#slices tbody tr")).to_have_text(["010.40.1", "110.40.1"])
    expect(page.locator("#rows tbody tr").nth(5).locator("td")).to_have_text(
        ["5", "5", "5pass", "5pass", "no ideafail"]
    )
    assert_is_usable(page)

    choose(page, "Differ")
    expect_rows(page, *range(2, 20))
    page.get_by_label("Open row 9").click()
    expect(page.locator(".sides .output")).to_have_text(["9", "no idea", "no idea"])
    assert_is_usable(page)
    page.keyboard.press("Escape")
    page.locator("#ranking").get_by_text("small").click()
    choose(page, "Failed")
    expect_rows(page, *range(8, 20))


def test_the_history_has_each_metric_over_the_runs_with_a_tag(scorebox, report):
    for right, branch in [(1, "main"), (0, "side"), (2, "main"), (4, "main")]:
        graded(scorebox, [row < right for row in range(4)], "--tag", f"branch={branch}", "--name", f"with-{right}")
    assert "with-0" not in report().content()
    page = report("--history", "--tag", "branch=main")
    expect(page.locator("#history .point title")).to_have_text(["1. with-1: 0.25", "2. with-2: 0.5", "3. with-4: 1"])
    expect(page.locator("#history .card")).to_contain_text("+0.5 since run 2")
    expect(page.locator("#past-runs tbody tr")).to_have_count(3)
    assert_is_usable(page)
    page.get_by_role("link", name="Results").click()
    expect_rows(page, 0, 1, 2, 3)
    page.go_back()
    expect(page.locator("#history")).to_be_visible()


def test_several_runs_as_markdown(scorebox, model):
    run_matrix(scorebox, model)
    scorebox("report", "-o", "runs.md")
    assert (scorebox.folder / "runs.md").read_text() == scorebox("compare").stdout


@pytest.fixture
def firefox(tmp_path):
    """Playwright drives only its own build of Firefox, so this is Mozilla's driver."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = Marionette(bin=program, port=free_port(), headless=True, gecko_log=str(tmp_path / "gecko.log"))
    driver.start_session()
    driver.timeout.implicit = 30
    yield driver
    driver.cleanup()


def test_the_main_path_in_firefox(scorebox, model, firefox):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def wait_for_texts(selector, *texts):
        read = "return [...document.querySelectorAll(arguments[0])].map((one) => one.textContent)"
        Wait(firefox, timeout=30).until(lambda _: firefox.execute_script(read, [selector]) == list(texts))

    run_matrix(scorebox, model)
    scorebox("report", "-o", "matrix.html")
    firefox.navigate((scorebox.folder / "matrix.html").as_uri())
    wait_for_texts("#plot .point text", "1", "2", "3")
    wait_for_texts("#count", "1–20 of 20")

    run_agent(scorebox)
    scorebox("report", "-o", "run.html")
    firefox.navigate((scorebox.folder / "run.html").as_uri())
    wait_for_texts("[data-row]", "0", "1", "2")
    find('#sort [value="low:latency"]').click()
    wait_for_texts("[data-row]", "2", "1", "0")
    find("#search").send_keys("order 41")
    wait_for_texts("[data-row]", "0")
    find('[data-row="0"]').click()
    firefox.refresh()
    assert "KeyError: 41" in find("#row-body .spans").text
    find("#close-row").send_keys(Keys.ESCAPE)
    wait_for_texts("[data-row]:focus", "0")
