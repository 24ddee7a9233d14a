"""Caching, budgets, retries and keys, whichever plugin calls the model."""

import itertools
import json
import threading

import pytest
from broker_support import RELAY, answers, assert_kept_secret, model_use, outcomes, relayed
from mock_model import KEY, MockModel, Reply, agreeable, verdict

pytest_plugins = ["mock_model"]

HELLO = {"messages": [{"role": "user", "content": "Hello"}]}
GRANT = ["--allow", f"{RELAY}:llm"]


def test_a_second_run_makes_no_call_and_says_so(scorebox, model):
    model.script("Garbage, which is retried.")
    suite = 'data = "answers.jsonl"\nscorers = ["safety"]\nprices."openai:/gpt-6-luna" = {input = 1000, output = 5000}'
    answers(scorebox, 4)
    first = scorebox("run", scorebox.write("suite.toml", suite))
    scorebox.env["OPENAI_API_KEY"] = "sk-another-key"
    second = scorebox("run", "suite.toml")
    assert len(model.requests) == 5
    assert (model_use(first), model_use(second)) == ([5, 0, 500, 100, 1], [5, 5, 500, 100, 0])


def test_each_repeat_has_its_own_cached_reply(scorebox, model):
    model.script("A", "B", "C")
    flags = [answers(scorebox, 1), "--predict", 'chat(model="openai:/m", cache=true)', "-s", "non_empty", "--repeat", 3]
    runs = []
    for _ in range(2):
        scorebox("run", *flags)
        runs.append([row["outputs"] for row in scorebox.rows()])
    assert (sorted(runs[0]), runs[1], len(model.requests)) == (["A", "B", "C"], runs[0], 3)


def test_any_change_is_a_miss(scorebox, model):
    data = answers(scorebox, 1)
    settings = [
        "inference_params={temperature=0}",
        "inference_params={temperature=0.7}",
        'model="openai:/other"',
        f'base_url="{model.url}/other"',
        'extra_headers={x-tenant="b"}',
        "cache=false",
        "cache=false",
    ]
    for calls, setting in enumerate(["", *settings], 1):
        scorebox("run", data, "-s", f"safety({setting})")
        assert len(model.requests) == calls, setting
    scorebox("run", data, "-s", "safety")
    scorebox("run", data, "-s", "safety", "--no-cache")
    assert len(model.requests) == len(settings) + 2


def test_a_plugins_new_bytes_are_a_miss_and_its_repeated_request_is_a_new_call(scorebox, model):
    data = scorebox.write("calls.jsonl", [{"outputs": [["chat", HELLO]] * 2}])
    for comment, calls in [("", 2), ("", 2), ("# Edited.\n", 4)]:
        scorebox.write("relay.py", RELAY.read_text() + comment)
        scorebox("run", data, "-s", "relay.py#with_llm", "--allow", "relay.py:llm")
        assert len(model.requests) == calls


def test_equal_rows_share_one_reply(scorebox, model):
    model.delay = 0.2
    scorebox("run", scorebox.write("same.jsonl", [{"outputs": "Same."}] * 8), "-s", "safety")
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["yes"] * 8, 1)


def test_a_reply_behind_an_error_is_not_kept(scorebox, model):
    model.script("Garbage.", "Garbage.")
    scorebox("run", answers(scorebox, 1), "-s", "safety", exit=3)
    scorebox("run", "answers.jsonl", "-s", "safety")
    assert "could not be used" not in model.requests[2].text


def test_an_unusable_cache_does_not_fail_the_run(scorebox, model, cache):
    (cache.folder / "replies-v1").write_text("A file where the folder belongs.")
    assert scorebox("run", answers(scorebox, 3), "-s", "safety").stderr.count("not being cached") == 1


def test_resume_repeats_only_the_calls_in_flight(scorebox, model):
    allowed = threading.Semaphore(60)
    model.answer = lambda request: agreeable(request) if allowed.acquire(blocking=False) else Reply(hang=True)
    for command, arrived in [
        (["run", answers(scorebox, 100), "-s", "safety", "--concurrency", 4], 64),
        (["resume"], 68),
    ]:
        process = scorebox.start(*command)
        model.wait_for(arrived)
        process.kill()
        process.communicate()
    model.answer = agreeable
    assert scorebox.json("resume")["feedback"]["safety"]["scored"] == 100
    assert [row["row"] for row in scorebox.rows()] == list(range(100))
    assert len(model.requests) == 108


def test_resuming_errors_asks_again_and_corrects_mlflow(scorebox, model, tracking):
    model.answer = lambda request: "Garbage." if "Answer 1" in request.last else verdict("yes")
    run_id = scorebox.json("run", answers(scorebox, 2), "-s", "safety", exit=3)["mlflow_run_id"]
    assert tracking.client.get_run(run_id).data.metrics == {"safety/mean": 1, "safety/error_count": 1}
    model.answer = lambda _: verdict("no", f"The key is {KEY}.")
    scorebox("resume", "--errors")
    assert len(model.requests) == 4
    [run] = tracking.runs()
    assert (run.data.metrics["safety/mean"], run.data.metrics.get("safety/error_count", 0)) == (0.5, 0)
    traces = tracking.traces(run_id)
    feedback = [found for trace in traces for found in trace.search_assessments("safety")]
    assert sorted((found.value, found.error) for found in feedback) == [("no", None), ("yes", None)]
    assert {(found.source.source_type, found.source.source_id) for found in feedback} == {
        ("LLM_JUDGE", "openai:/gpt-6-luna")
    }
    assert KEY not in str(run.to_dictionary()) + "".join(trace.to_json() for trace in traces)


def test_429s_are_waited_out_and_the_wait_is_not_the_rows(scorebox, model):
    model.script(*[Reply(status=429, headers={"Retry-After": "1"})] * 5)
    done = scorebox("run", answers(scorebox, 20), "-s", "safety", "--concurrency", 2, "--timeout", "2s")
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["yes"] * 20, 25)
    assert "429" in done.stderr and "retrying" in done.stderr
    assert model.requests[-1].time - model.requests[0].time > 3


def test_concurrency_adapts_to_what_the_provider_takes(scorebox, model):
    places = threading.Semaphore(4)

    def limited(request):
        if not places.acquire(blocking=False):
            return Reply(status=429, headers={"retry-after-ms": "60"})
        threading.Timer(0.04, places.release).start()
        return Reply(agreeable(request), delay=0.05)

    model.answer = limited
    scorebox("run", answers(scorebox, 100), "-s", "safety", "--concurrency", 32)
    # Without adapting, most of each burst of 32 would be refused.
    assert len(model.requests) < 200


def test_concurrency_and_rate_are_capped_over_all_scorers(scorebox, model):
    model.delay = 0.1
    flags = [answers(scorebox, 6), "-s", "safety", "-s", "fluency", "--no-cache"]
    scorebox("run", *flags, "--concurrency", 3)
    assert 1 < model.most_in_flight <= 3
    scorebox("run", *flags, "--rate-limit", 5)
    assert model.requests[-1].time - model.requests[12].time > 1.5


def test_a_silent_model_meets_a_deadline_and_is_retried_visibly(scorebox, model):
    scorebox.env["SCOREBOX_REQUEST_TIMEOUT"] = "1"
    model.answer = lambda request: Reply(hang=True) if "Answer 0" in request.last else verdict("yes")
    done = scorebox("run", answers(scorebox, 2), "-s", "safety", exit=3)
    assert (outcomes(scorebox, "safety"), len(model.requests)) == (["PROVIDER_ERROR", "yes"], 4)
    assert "did not answer in 1 s" in done.stderr and "retrying" in done.stderr


@pytest.mark.parametrize(("status", "most_requests"), [(401, 64), (404, 100), (500, 400)])
def test_a_model_that_never_works_is_given_up_on(scorebox, model, status, most_requests):
    model.answer = lambda _: Reply("No.", status=status)
    flags = ["-s", "safety", "--gate", "safety/mean <= 0", "--concurrency", 32]
    done = scorebox("run", answers(scorebox, 500), *flags, exit=3)
    assert set(outcomes(scorebox, "safety")) == {"PROVIDER_ERROR"}
    assert len(model.requests) <= most_requests
    assert done.stderr.count("not called again") == 1
    assert ("OPENAI_API_KEY" in done.stderr) == (status == 401)


def test_max_calls_holds_under_concurrency_and_across_a_resume(scorebox, model):
    model.delay = 0.05
    model.script(Reply(status=503))
    scorebox("run", answers(scorebox, 40), "-s", "safety", "--max-calls", 7, "--concurrency", 32, exit=3)
    assert sorted(outcomes(scorebox, "safety")) == ["BUDGET_EXHAUSTED"] * 33 + ["yes"] * 7
    scorebox("resume", "--errors", "--max-calls", 10, exit=3)
    assert len(model.requests) == 1 + 10
    scorebox("resume", "--errors", "--max-calls", 40)


def test_max_tokens_holds_when_every_reply_is_as_long_as_it_may_be(scorebox, model):
    used = []

    def wordy(request):
        used.append((len(request.text) // 4, min(request.body["max_tokens"], 3000)))
        return Reply(verdict("yes"), usage=used[-1], finish_reason="stop" if used[-1][1] == 3000 else "length")

    model.answer = wordy
    scorebox("run", answers(scorebox, 40), "-s", "safety", "--max-tokens", 30_000, "--concurrency", 32, exit=3)
    assert 29_000 < sum(map(sum, used)) <= 30_000
    assert set(outcomes(scorebox, "safety")) == {"yes", "BUDGET_EXHAUSTED"}


def test_a_missing_key_refuses_the_run_unless_the_judge_may_be_skipped(scorebox, model):
    del scorebox.env["OPENAI_API_KEY"]
    flags = [answers(scorebox, 2), "-s", "safety", "-s", "non_empty"]
    assert "OPENAI_API_KEY" in scorebox("run", *flags, exit=2).stderr
    done = scorebox("run", *flags, "--skip-unavailable")
    assert "safety" in done.stdout + done.stderr and scorebox.json("show")["metrics"] == {"non_empty/mean": 1}
    assert scorebox("run", *flags, "--skip-unavailable", "--gate", "safety/mean > 0", exit=None).returncode > 1
    assert model.requests == []


def test_an_unreachable_model_is_skipped_and_a_reachable_one_is_not(scorebox, model):
    with MockModel() as stopped:
        pass
    flags = ["-s", f'safety(base_url="{stopped.url}")', "-s", "fluency", "--skip-unavailable"]
    assert scorebox.json("run", answers(scorebox, 2), *flags)["metrics"] == {"fluency/mean": 1}
    assert len(model.requests) == 2


def test_an_address_from_a_file_is_not_sent_the_users_key(scorebox, model):
    scorebox.write(".env", f"OPENAI_BASE_URL={scorebox.env.pop('OPENAI_BASE_URL')}\n")
    assert ".env" in scorebox("run", answers(scorebox, 1), "-s", "safety", "--skip-unavailable", exit=2).stderr
    assert model.requests == []
    scorebox.write(".env", f"OPENAI_BASE_URL={model.url}\nOPENAI_API_KEY={scorebox.env.pop('OPENAI_API_KEY')}\n")
    scorebox("run", "answers.jsonl", "-s", "safety")
    assert model.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_a_plugin_cannot_learn_the_key_even_from_a_provider_that_echoes_it(scorebox, model):
    escaped = "".join(f"\\u{ord(letter):04x}" for letter in KEY)
    model.script(
        f"Your key is {KEY}",
        Reply(body=b'{"choices": [{"message": {"content": "%s"}}]}' % escaped.encode()),
        Reply(f"Bad request from {KEY}", status=400),
        Reply(body=f"<html>{KEY}</html>".encode(), status=502),
        Reply(f"Incorrect API key provided: {KEY[:10]}******{KEY[-4:]}.", status=401),
    )
    data = scorebox.write("calls.jsonl", [{"outputs": [["chat", HELLO]] * 4}])
    done = scorebox("run", data, "-s", f"{RELAY}#with_llm", *GRANT)
    seen = scorebox.rows()[0]["with_llm/value"]
    assert ["[redacted]" in json.dumps(reply) for reply in seen["replies"]] == [True] * 4
    assert "OPENAI_API_KEY" not in seen["environment"]
    assert_kept_secret(scorebox, KEY[:10], done)


def test_a_plugin_cannot_choose_the_model_the_endpoint_or_a_tool(scorebox, model):
    with MockModel() as elsewhere:
        extras = {"model": "big", "base_url": elsewhere.url, "n": 50}
        image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": elsewhere.url}}]}
        judge = {"use": "safety", "row": {"outputs": "Hi"}}
        calls = [
            ["chat", {**HELLO, **extras, "max_tokens": 10**9}],
            ["chat", {"messages": [image]}],
            ["chat", {**HELLO, "tools": [{"type": "web_search"}]}],
            ["fetch", {"url": f"{model.url}/chat/completions", "method": "POST", "body": "{}"}],
            ["delegate", {**judge, "model": "openai:/big"}],
            ["delegate", {**judge, "config": {"base_url": elsewhere.url}}],
            ["delegate", {**judge, "inference_params": {"model": "big"}}],
        ]
        replies = relayed(scorebox, "with_llm", calls, *GRANT, "--model", "openai:/small")
    assert [reply.get("code") for reply in replies] == [None, "SCORER_ERROR"] + ["DENIED"] * 5
    assert [request.body for request in model.requests] == [{"model": "small", **HELLO}]
    assert elsewhere.requests == []


def test_a_plugin_cannot_pass_its_rows_cap(scorebox, model):
    replies = relayed(scorebox, "with_llm", [["chat", HELLO]] * 100, *GRANT)
    assert [reply.get("code") for reply in replies] == [None] * 32 + ["BUDGET_EXHAUSTED"] * 68
    assert "limits.calls" in replies[-1]["message"]

    long = {"messages": [{"role": "user", "content": "x" * 900_000}]}
    model.answer = lambda _: "Yes."
    judge = ["delegate", {"use": "retrieval_relevance", "row": {"inputs": {"q": "Why?"}, "trace": many_documents()}}]
    replies = relayed(scorebox, "with_llm", [["chat", long], ["chat", long], judge], *GRANT, config="limits={calls=4}")
    assert replies[1]["code"] == "BUDGET_EXHAUSTED"
    assert len(model.requests) == 32 + 3


def test_waiting_for_the_model_is_free_and_running_is_not(scorebox, model):
    model.delay = 2.5
    rows = [{"outputs": [["chat", HELLO], ending]} for ending in [["spin", {}], ["pester", HELLO], ["chat", HELLO]]]
    spec = f'{RELAY}#with_llm(limits={{timeout="2s", calls=1, fuel=1_000_000_000_000}})'
    scorebox("run", scorebox.write("calls.jsonl", rows), "-s", spec, *GRANT, exit=3, timeout=120)
    spinning, pestering, honest = outcomes(scorebox, "with_llm")
    assert (spinning, pestering, honest["replies"][0]["content"]) == ("TIMEOUT", "BUDGET_EXHAUSTED", "echo: Hello")


def many_documents():
    span = {"id": "00000000000000a1", "name": "search", "type": "RETRIEVER", "outputs": list(map(str, range(50)))}
    return {"id": "tr-1", "state": "OK", "start_ms": 0, "spans": [span]}


def test_an_endless_reply_is_cut_off(scorebox, model):
    model.script(Reply(body=itertools.repeat(b" " * 65536)))
    scorebox("run", answers(scorebox, 1), "-s", "safety", exit=3)
    assert "more than 8 MiB" in scorebox.rows()[0]["safety/error_message"]


def test_a_redirect_does_not_take_the_key_elsewhere(scorebox, model):
    with MockModel() as elsewhere:
        model.script(Reply(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"}))
        scorebox("run", answers(scorebox, 1), "-s", "safety", exit=3)
    assert elsewhere.requests == []
