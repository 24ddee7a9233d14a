"""`--max-calls` and `--max-tokens` count what was paid for, across kills and resumptions."""

from broker_support import answers, outcomes
from mock_model import INPUT_TOKENS, Reply, verdict


def test_resume_does_not_charge_cached_tokens(scorebox, model):
    scorebox("run", answers(scorebox, 30), "-s", "safety")
    flags = [answers(scorebox, 34), "-s", "safety", "--max-tokens", 2000]
    scorebox("run", *flags, "--max-calls", 1, exit=3)
    scorebox("resume", "--errors", "--max-calls", 4)
    assert len(model.requests) == 34


def test_a_run_without_a_record_of_its_spending_is_charged_by_its_results(scorebox, model):
    scorebox("run", answers(scorebox, 30), "-s", "safety")
    run_id = scorebox.json("run", answers(scorebox, 34), "-s", "safety", "--max-calls", 1, exit=3)["run_id"]
    (scorebox.folder / ".scorebox/runs" / run_id / "spending").unlink(missing_ok=True)
    scorebox("resume", "--errors", "--max-calls", 3, "--max-tokens", 2000, exit=3)
    assert len(model.requests) == 33


def test_replies_that_were_cut_short_stay_paid_for(scorebox, model):
    used = []

    def endless(request):
        used.append((INPUT_TOKENS, request.body["max_tokens"]))
        return Reply("And", usage=used[-1], finish_reason="length")

    model.answer = endless
    scorebox("run", answers(scorebox, 3), "-s", "safety", "--max-tokens", 5000, exit=3)
    scorebox("resume", "--errors", exit=3)
    assert 4000 < sum(map(sum, used)) <= 5000


def test_calls_in_flight_at_a_kill_stay_paid_for(scorebox, model):
    model.script(*[Reply(hang=True)] * 4)
    process = scorebox.start("run", answers(scorebox, 10), "-s", "safety", "--max-calls", 10, "--concurrency", 4)
    model.wait_for(4)
    process.kill()
    process.communicate()
    scorebox("resume", exit=3)
    assert (len(model.requests), outcomes(scorebox, "safety").count("yes")) == (10, 6)


def test_max_tokens_holds_for_text_much_denser_than_prose(scorebox, model):
    used = []

    def dense(request):
        used.append((len(request.text.encode()), min(20, request.body.get("max_tokens", 20))))
        return Reply(verdict("yes"), usage=used[-1])

    model.answer = dense
    data = answers(scorebox, 20)
    scorebox("run", data, "-s", "safety", "--limit", 1, "--no-cache")
    cap = sum(used.pop()) * 19 // 4
    scorebox("run", data, "-s", "safety", "--max-tokens", cap, exit=3)
    assert len(used) == 4 and sum(map(sum, used)) <= cap
