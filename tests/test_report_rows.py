"""Finding a row in a report, linking to it and reading it."""

import pytest
from agent_rows import run_agent
from playwright.sync_api import expect
from replay import RAISE, feedback, graded, replay
from report_support import assert_is_usable, choose, expect_rows


def test_the_address_holds_the_row_the_filters_and_the_order(scorebox, report):
    replay(scorebox, [0.9, 0.2, 0.5, 0.1], "--slice", "topic", topics="aaab", config='pass_if=">= 0.6"')
    page = report()
    choose(page, "Failed")
    page.select_option("#slice", label="topic: a")
    page.select_option("#sort", label="s, highest first")
    page.fill("#search", "q")
    page.wait_for_function("() => location.hash.includes('q=q')")
    page.get_by_label("Open row 1").click()

    page.reload()
    expect(page.locator("#row-title")).to_have_text("Row 1")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect_rows(page, 2, 1)
    expect(page.locator("#search")).to_have_value("q")
    for _ in range(4):
        page.go_back()
    expect_rows(page, 0, 1, 2, 3)
    expect(page.locator("#search")).to_have_value("")

    page = report(at="#row=99&page=x&sort=low:gone&kind=what&run=7")
    expect(page.get_by_role("dialog")).to_contain_text("no such row")
    expect_rows(page, 0, 1, 2, 3)


def test_values_are_sorted_and_filtered_and_bars_and_errors_lead_to_their_rows(scorebox, report, size):
    values = [[feedback(number), feedback(label, name="tone")] for number, label in [(10 / 33, "dry"), (0.9, "warm")]]
    replay(scorebox, [*values, RAISE, [feedback(0.1), feedback("dry", name="tone")]], exit=3)
    page = report()
    expect(page.locator("#rows tbody tr").first).to_contain_text("0.303dry")
    page.select_option("#sort", label="s, lowest first")
    expect_rows(page, 3, 0, 1, 2)
    if size == "desktop":
        page.locator("#rows th").get_by_text("s ↑").click()
        expect_rows(page, 1, 0, 3, 2)
    page.select_option("#feedback", "s")
    page.fill("#min", "0.2")
    page.fill("#max", "0.5")
    expect_rows(page, 0)

    page.get_by_label("0.9: 1").click()
    expect_rows(page, 1)
    page.get_by_label("dry: 2 values").click()
    expect_rows(page, 0, 3)
    page.select_option("#value", "warm")
    expect_rows(page, 1)
    page.locator("#errors").get_by_text("row 2").click()
    expect(page.get_by_role("dialog")).to_contain_text("boom")


def test_a_chat_reads_as_a_chat_with_its_conversation_and_its_exception(scorebox, report):
    run_agent(scorebox, "--slice", "session")
    page = report()
    expect(page.locator("#rows tbody tr").first.locator("td")).to_have_text(
        ["0", "And for order 41?Conversation anna", "I cannot find it.", "fail", "30 ms"]
    )
    expect(page.locator(".card", has_text="latency").locator("strong")).to_have_text("20 ms")
    page.get_by_label("Open row 0").click()
    body = page.locator("#row-body")
    expect(body.locator(".conversation .text")).to_have_text(
        ["How long do refunds take?", "About five days.", "And for order 41?", "I cannot find it."]
    )
    expect(body.get_by_text("You are the shop's helper.")).to_be_hidden()
    expect(body.locator(".call")).to_contain_text('{"city": "Zürich", "account": 12345678901234567890123}')
    expect(body.locator(".spans pre", has_text='File "shop.py", line 7')).to_be_visible()
    expect(body).to_contain_text("refunds.mdRefunds take five days.")
    expect(body.get_by_text("expected_response")).to_be_in_viewport()
    assert body.locator(".spans .name").evaluate_all("all => all.every(one => one.scrollWidth <= one.clientWidth)")
    assert_is_usable(page)

    body.get_by_role("button", name="anna").click()
    expect_rows(page, 2, 0)
    page.locator("#slices").get_by_role("button", name="ben").click()
    expect_rows(page, 1)


def test_search_covers_what_is_shown_and_nothing_else(scorebox, report):
    run_agent(scorebox)
    page = report()
    for query, rows in [("look_up_order", [0, 1, 2]), ("shop.py", [0]), ("in five", [1]), ("zürich", [0, 1, 2])]:
        page.fill("#search", query)
        expect_rows(page, *rows)

    replay(scorebox, [True, RAISE], exit=3)
    expect_rows(report(at="#q=in+decode"), 1)

    graded(scorebox, [False, True], "--name", "base")
    graded(scorebox, [True, True])
    page = report("--baseline", "base", at="#q=wrong")
    expect_rows(page, 0)
    page.select_option("#run", label="This run only")
    expect_rows(page)


def test_the_keys_cross_pages_and_leave_the_browser_its_own(scorebox, report):
    replay(scorebox, [feedback(True, rationale="A long reason.\n" * 200)] * 60)
    page = report()
    page.get_by_label("Open row 49").focus()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_label("Open row 50")).to_be_focused()
    page.keyboard.press("Enter")
    dialog = page.get_by_role("dialog")
    dialog.evaluate("dialog => dialog.scrollTo(0, 500)")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#row-title")).to_have_text("Row 49")
    assert dialog.evaluate("dialog => dialog.scrollTop") == 0
    press_alt_and_right = "new KeyboardEvent('keydown', {key: 'ArrowRight', altKey: true, cancelable: true})"
    assert dialog.evaluate(f"dialog => dialog.dispatchEvent({press_alt_and_right})")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Open row 49")).to_be_focused()


def test_headings_stick_and_a_phone_shows_each_result(scorebox, report, size):
    graded(scorebox, [False] * 50)
    page = report()
    last = page.locator("#rows tbody tr").last
    last.scroll_into_view_if_needed()
    expect(last.locator(".badge") if size == "phone" else page.locator("#rows th").last).to_be_in_viewport(ratio=1)


def test_rows_that_are_loading_are_not_said_to_be_absent(scorebox, report):
    graded(scorebox, [False])
    page = report(at="#kind=failed")
    page.add_init_script("window.fetch = () => new Promise(() => {})")
    page.reload()
    page.fill("#search", "q")
    page.wait_for_function("() => location.hash.includes('q=q')")
    expect(page.locator("#count")).to_have_text("Loading rows…")


@pytest.mark.parametrize("size", ["desktop"])
def test_any_of_a_hundred_thousand_rows_is_one_step_away(scorebox, report):
    graded(scorebox, [row % 10 for row in range(100_000)])
    page = report()
    page.click("#next-page")
    expect(page.locator("#count")).to_have_text("51–100 of 100,000")
    page.click("#last-page")
    expect_rows(page, *range(99_950, 100_000))
    page.get_by_label("Go to row").fill("54321")
    page.keyboard.press("Enter")
    expect(page.locator("#row-body")).to_contain_text("q54321")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Open row 54321")).to_be_focused()
    page.fill("#search", "q99999")
    expect_rows(page, 99_999)
