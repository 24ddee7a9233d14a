"""The report of one run, in headless Chromium at a desktop's width and at a phone's."""

from conftest import FIXTURES
from playwright.sync_api import expect
from replay import RAISE, feedback, graded, replay, replay_rows
from report_support import assert_is_usable, choose, expect_rows


def test_the_summary_has_the_metrics_gates_slices_and_errors(scorebox, report):
    values = [0.05, 0.5, 0.5, 0.95, RAISE]
    replay(scorebox, values, "--gate", "s >= 0.9", "--max-errors", 1, "--slice", "topic", topics="aabbb", exit=1)
    page = report()
    expect(page.locator("#verdict")).to_have_text("failed")
    expect(page.locator("#gates")).to_contain_text("is 0.5000, not >= 0.9")
    expect(page.locator(".card")).to_contain_text("0.595%: -0.0847 to 1.0847")
    expect(page.locator(".card")).to_contain_text("4 scored, 0 skipped, 1 error")
    assert sum(int(bar.get_attribute("title").split(": ")[1]) for bar in page.locator(".histogram button").all()) == 4
    expect(page.locator("#slices tbody tr")).to_have_text(["a20.275", "b30.7251 in error"])
    expect(page.locator("#errors")).to_contain_text("boom")
    assert_is_usable(page)


def test_filters_and_search_combine(scorebox, report):
    values = [True, feedback(False, rationale="Très (mal)"), RAISE, False, feedback(False, name="other")]
    replay(scorebox, values, "--slice", "topic", topics="aaabb", exit=3)
    page = report()
    expect_rows(page, 0, 1, 2, 3, 4)
    choose(page, "Errors")
    expect_rows(page, 2)
    choose(page, "Failed")
    expect_rows(page, 1, 3, 4)
    page.select_option("#feedback", "s")
    expect_rows(page, 1, 3)
    page.fill("#search", "TRÈS (")
    expect_rows(page, 1)
    page.select_option("#slice", label="topic: b")
    expect(page.locator("#count")).to_have_text("No row matches")
    page.locator("#slices").get_by_role("button", name="b").click()
    expect_rows(page, 3, 4)


def test_a_row_opens_by_keyboard(scorebox, report):
    replay(scorebox, [True, feedback(False, rationale="Off topic"), True])
    page = report()
    page.keyboard.press("/")
    expect(page.locator("#search")).to_be_focused()
    page.get_by_label("Open row 0").focus()
    for key in ["ArrowDown", "Enter"]:
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Off topic")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#row-title")).to_have_text("Row 2")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Open row 2")).to_be_focused()


def test_a_row_shows_its_span_tree(scorebox, report):
    scorebox("run", FIXTURES / "mlflow" / "traces-rag.jsonl", "-s", "non_empty", "--max-errors", "100%")
    page = report()
    page.get_by_label("Open row 0").click()
    retriever = page.locator(".spans details", has=page.locator("summary", has_text="RETRIEVER")).first
    assert retriever.evaluate("span => span.style.getPropertyValue('--depth')") == "1"
    retriever.locator("summary").click()
    expect(retriever.locator("pre", has_text="page_content")).to_be_visible()


def test_two_runs_side_by_side(scorebox, report):
    graded(scorebox, [True, False, True, False], "--name", "base")
    graded(scorebox, [False, True, True, True, True])
    page = report("--baseline", "base")
    expect(page.locator("#changes")).to_contain_text("+0.25")
    expect(page.locator("#facts")).to_contain_text("4 rows paired, 1 only in the candidate")
    choose(page, "Flipped")
    expect_rows(page, 0, 1, 3)
    page.locator("#changes").get_by_role("button", name="1").click()
    expect(page.locator("#rows tbody td")).to_have_text(["0", "q0", "right", "wrong", "pass → fail"])
    assert_is_usable(page)
    page.get_by_label("Open row 0").click()
    expect(page.locator(".sides .output")).to_have_text(["right", "wrong"])
    page.keyboard.press("Escape")
    page.select_option("#run", label="This run only")
    expect(page.locator("#rows tbody td")).to_have_text(["0", "q0", "wrong", "fail"])


def test_a_changed_reference_is_marked_and_shown(scorebox, report):
    for name, reference in [("base", "Porto"), ("candidate", "Lisbon")]:
        rows = [
            {"id": id, "outputs": "Porto", "expected_response": text} for id, text in enumerate(["Faro", reference])
        ]
        scorebox("run", scorebox.write("rows.jsonl", rows), "-s", "exact_match", "--name", name)
    page = report("--baseline", "base")
    expect(page.locator("#notes")).to_contain_text("The reference changed on 1 paired row")
    expect(page.locator("#rows tbody td:nth-child(2)")).to_have_text(["", "reference changed"])
    page.get_by_label("Open row 1").click()
    expect(page.locator("#row-body")).to_contain_text("which differsexpected_responsePorto")


def test_more_rows_failing_is_coloured_bad_and_an_error_that_fails_is_in_both_filters(scorebox, report):
    settings = {"options": "range=(0, 1)", "config": 'pass_if="<= 0.1", on_error="fail"'}
    replay(scorebox, [0.05] * 8, "--name", "base", **settings)
    replay(scorebox, [0.9] * 7 + [RAISE], **settings)
    page = report("--baseline", "base")
    expect(page.locator("#changes .badge.bad")).to_have_text(["+0.8625", "-1"])
    choose(page, "Failed")
    expect_rows(page, *range(8))
    choose(page, "Errors")
    expect_rows(page, 7)


def test_the_page_of_a_failed_run_says_so(scorebox, report):
    graded(scorebox, [True])
    scorebox("run", "graded.jsonl", "-s", "no_such_scorer", exit=2)
    page = report()
    expect(page.locator("#verdict")).to_have_text("incomplete")
    expect(page.locator("#notes")).to_contain_text("The run failed")


def test_markup_stays_text(scorebox, report):
    markup = '</script><!--<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
    shared = {"id": markup, "inputs": {markup: markup}, "tags": {"topic": markup}}
    values = [feedback(markup, rationale=markup), {"$raise": markup}, feedback(1, name="__proto__")]
    rows = [{**shared, "outputs": {"returns": value}} for value in values]
    replay_rows(scorebox, rows, "--slice", "topic", "--tag", f"note={markup}", exit=3)
    page = report("--baseline", "latest")
    page.get_by_label("Open row 0").click()
    for part in ["#facts", "#cards", "#slices", "#errors", "#rows", "#row-body"]:
        expect(page.locator(part)).to_contain_text(markup[:40])
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)


def test_the_theme_follows_the_system_until_it_is_switched_and_is_then_kept(scorebox, report):
    graded(scorebox, [True])
    page = report()
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    page.get_by_text("Switch theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_many_names_by_many_slices_are_listed_in_part(scorebox, report):
    values = [[feedback(row / 120, name=f"n{name}") for name in range(8)] for row in range(120)]
    replay(scorebox, values, "--slice", "topic", topics=[f"t{row}" for row in range(120)])
    page = report()
    expect(page.locator("#slices tbody tr")).to_have_count(50)
    page.get_by_text("Show more").click()
    expect(page.locator("#slices tbody tr")).to_have_count(120)


def test_markdown_has_the_summary_and_the_changes(scorebox):
    graded(scorebox, [True] * 8, "--name", "base")
    graded(scorebox, [False] * 8, "--baseline", "base", "--gate", "no_regression(exact_match)", exit=1)
    scorebox("report", "-o", "run.md")
    text = (scorebox.folder / "run.md").read_text()
    assert text.startswith(scorebox("show").stdout) and "Regressed on `exact_match`: 3 of 8 rows" in text
    assert ".html or .md" in scorebox("report", "-o", "run.pdf", exit=2).stderr


def test_a_measurement_flips_a_row_only_when_it_is_chosen(scorebox, report):
    replay(scorebox, [[feedback(True), feedback(1, name="size")]] * 2, "--name", "base")
    replay(scorebox, [[feedback(passes), feedback(2, name="size")] for passes in (True, False)])
    page = report("--baseline", "base")
    choose(page, "Flipped")
    expect_rows(page, 1)
    page.select_option("#feedback", "size")
    expect_rows(page, 0, 1)
