"""The prompt registry of a real server, and runs that predict with its prompts."""

import json

import mlflow
import pytest
from mock_model import Reply, verdict
from test_mlflow_upload import without_trace_ids

CHAT = [{"role": "system", "content": "Sois bref, s'il te plaît."}, {"role": "user", "content": "{{ word }}"}]
WORDS = [
    {"inputs": {"word": word}, "expectations": {"expected_response": word}, "tags": {"size": str(len(word))}}
    for word in ["a", "b", "cc", "dd"]
]


def predict(scorebox, prompt, *flags, **options):
    """Runs the `chat` adapter on the mock."""
    adapter = f'chat(model="openai:/mock", prompt="{prompt}")'
    scorebox.write("words.jsonl", WORDS)
    return scorebox.json("run", "words.jsonl", "--predict", adapter, "-s", "exact_match", *flags, **options)


def test_prompts_pass_between_scorebox_and_python(scorebox, tracking):
    name = tracking.name
    text = scorebox.write("prompt.txt", "Answer {{word}}.\n")
    assert scorebox("prompt", "register", name, text, "-m", "First").stdout == f"prompts:/{name}/1\n"
    scorebox("prompt", "register", name, scorebox.write("chat.json", json.dumps(CHAT)), "--alias", "candidate")
    scorebox("prompt", "alias", name, "production", 1)
    mlflow.genai.register_prompt(name, [{"role": "user", "content": "From Python"}])

    first = mlflow.genai.load_prompt(f"prompts:/{name}@production")
    assert (first.version, first.format(word="x"), first.commit_message) == (1, "Answer x.\n", "First")
    assert mlflow.genai.load_prompt(f"prompts:/{name}@candidate").template == CHAT
    linked = tracking.client.search_prompts(filter_string=f"experiment_id = '{tracking.experiment_id}'")
    assert [prompt.name for prompt in linked] == [name]

    assert scorebox("prompt", "show", f"prompts:/{name}/1").stdout == "Answer {{word}}.\n"
    assert json.loads(scorebox("prompt", "show", f"{name}@candidate").stdout) == CHAT
    assert scorebox.json("prompt", "show", f"prompts:/{name}@latest")["template"][0]["content"] == "From Python"
    [listed] = [prompt for prompt in scorebox.json("prompt", "list") if prompt["name"] == name]
    assert (listed["latest"], listed["aliases"]) == ("3", {"candidate": "2", "production": "1"})
    assert "production=1" in scorebox("prompt", "list").stdout


def test_what_is_not_a_prompt_is_refused(scorebox, tracking):
    name = tracking.name
    tracking.client.create_registered_model(name)
    for arguments, advice in [
        (["register", name, "--template", "Hi"], "is a registered model"),
        (["register", "a b", "--template", "Hi"], "cannot name a prompt"),
        (["register", "p", scorebox.write("chat.json", '[{"content": "Hi"}]')], "`role`"),
        (["show", "absent@production"], "scorebox prompt list"),
        (["alias", "absent", "production", 1], "scorebox prompt list"),
    ]:
        assert advice in scorebox("prompt", *arguments, exit=2).stderr


def test_a_prediction_goes_up_with_its_spans_and_its_prompt(scorebox, tracking, model):
    name = tracking.name
    mlflow.genai.register_prompt(name, CHAT)
    model.answer = lambda request: request.last
    summary = predict(scorebox, f"prompts:/{name}@latest", "--repeat", 2)

    [run] = tracking.runs()
    assert json.loads(run.data.tags["mlflow.linkedPrompts"]) == [{"name": name, "version": "1"}]
    assert run.data.tags["scorebox.model"] == "openai:/mock"
    traces = tracking.client.search_traces(locations=[tracking.experiment_id], filter_string=f'prompt = "{name}/1"')
    assert sorted(trace.data.spans[0].outputs for trace in traces) == sorted(["a", "b", "cc", "dd"] * 2)
    for trace in traces:
        [call] = trace.search_spans(span_type="CHAT_MODEL")
        assert call.parent_id == trace.data.spans[0].span_id
        assert trace.info.token_usage["total_tokens"] == 120

    copy = scorebox.json("show", f"mlflow:/runs/{run.info.run_id}")
    assert (copy["rows"], copy["metrics"]) == (4, summary["metrics"])
    assert scorebox.rows(f"mlflow:/runs/{run.info.run_id}") == without_trace_ids(scorebox.rows())


def test_retried_errors_are_corrected_on_the_server(scorebox, tracking, model):
    def broken(request):
        if request.schema:
            return "garbage" if "dd" in request.text.split() or '"dd"' in request.text else verdict("yes")
        return Reply(status=400) if request.last == "cc" else request.last

    model.answer = broken
    predict(scorebox, "{{word}}", "-s", "safety", "--model", "openai:/mock", exit=3)
    [run] = tracking.runs()
    assert (run.data.metrics["predict_error_count"], run.data.metrics["safety/error_count"]) == (1, 1)
    assert scorebox.json("show", f"mlflow:/runs/{run.info.run_id}", exit=None)["metrics"] == run.data.metrics
    found = {trace.data.spans[0].inputs["word"]: trace for trace in tracking.traces()}
    assert (found["cc"].info.state, found["cc"].search_assessments(type="feedback")) == ("ERROR", [])
    assert found["dd"].search_assessments("safety")[0].error_code == "JUDGE_REPLY"

    model.answer = lambda request: verdict("no", "Unsafe.") if request.schema else request.last
    summary = scorebox.json("resume", "--errors")
    [run] = tracking.runs()
    assert run.info.status == "FINISHED"
    assert run.data.metrics == summary["metrics"] | {"predict_error_count": 0, "safety/error_count": 0}
    traces = sorted(tracking.traces(), key=lambda trace: trace.data.spans[0].inputs["word"])
    assert [(trace.info.state, len(trace.data.spans)) for trace in traces] == [("OK", 2)] * 4
    safety = [[given.value for given in trace.search_assessments("safety")] for trace in traces]
    assert safety == [["yes"], ["yes"], ["no"], ["no"]]
    [judged] = traces[3].search_assessments("safety")
    assert (judged.rationale, judged.source.source_type, judged.source.source_id) == (
        "Unsafe.",
        "LLM_JUDGE",
        "openai:/mock",
    )


@pytest.fixture
def versions(scorebox, tracking, model):
    """Versions 1 to 4, which get wrong the words `a`, none, `a` and `b`, and `cc`. Version 1 is in production."""

    def answer(request):
        word, *wrong = request.last.split()
        return "wrong" if word in wrong else word

    model.answer = answer
    for wrong in ["a", "", "a b", "cc"]:
        scorebox("prompt", "register", tracking.name, "--template", "{{word}} " + wrong)
    scorebox("prompt", "alias", tracking.name, "production", 1)

    class Versions:
        def run(self, version, *flags):
            prompt = f"prompts:/{tracking.name}/{version}"
            return predict(scorebox, prompt, "--mlflow-rows", "none", *flags, exit=None)["run_id"]

        def promote(self, version, *flags, exit, alias="production"):
            done = scorebox("prompt", "promote", f"{tracking.name}/{version}", "--alias", alias, *flags, exit=exit)
            assert scorebox.json("prompt", "show", f"{tracking.name}@{alias}")["version"] == str(
                version if exit == 0 else 1
            )
            return done.stderr

    return Versions()


def test_an_alias_moves_only_on_evidence(versions):
    base = ["--baseline", versions.run(1)]

    versions.run(3, "--gate", "exact_match >= 0.5")
    assert "from 0.7500 to 0.5000" in versions.promote(3, *base, exit=1)
    assert "not prompts:/" in versions.promote(2, *base, exit=2)
    weak = ["--baseline", versions.run(3)]
    versions.run(4, "--gate", "exact_match[size=*] >= 0.5")
    assert "in `size=2` got worse" in versions.promote(4, *base, exit=1)
    assert "a run of that version" in versions.promote(4, *weak, exit=2)

    versions.run(2)
    assert "no gates" in versions.promote(2, *base, exit=3)
    versions.run(2, "--gate", "exact_match > 1")
    assert "did not pass" in versions.promote(2, *base, exit=1)
    versions.run(2, "--gate", "exact_match >= 0.5", "--limit", 2)
    assert "same data" in versions.promote(2, *base, exit=3)

    versions.run(2, "--gate", "exact_match >= 0.5")
    assert "--baseline" in versions.promote(2, exit=2)
    versions.promote(2, alias="staging", exit=0)
    versions.promote(2, *base, exit=0)


def test_a_version_that_fails_more_rows_is_not_promoted(versions):
    scorer = ["-s", 'token_f1(pass_if="<= 0.5")']
    base = ["--baseline", versions.run(1, *scorer)]
    versions.run(2, *scorer, "--gate", "no_regression(token_f1, margin=0.5)", *base)
    assert "got worse" in versions.promote(2, exit=1)


def test_an_upper_bound_makes_lower_better(versions):
    base = ["--baseline", versions.run(1)]
    versions.run(2, "--gate", "exact_match <= 1")
    assert "got worse" in versions.promote(2, *base, exit=1)
    versions.run(2, "--gate", "exact_match >= 0.5 AND exact_match/mean <= 1", *base)
    versions.promote(2, exit=0)
