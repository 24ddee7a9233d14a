"""Judges, `chat`, `fetch` and adapters in Python files, against a mock model."""

import textwrap

import pytest
from conftest import FIXTURES
from mock_model import MockServer, Reply, verdict

pytest_plugins = ["mock_model"]

ROW = {"inputs": {"question": "Capital?"}, "outputs": "Paris", "expectations": {"expected_response": "It is Paris"}}
ALLOW = ("--allow", "s.py:llm")


def run(scorebox, source, *flags, data="data.jsonl", exit=0):
    scorebox.write("data.jsonl", [ROW])
    return scorebox("run", data, "-s", scorebox.write("s.py", textwrap.dedent(source)), *flags, exit=exit)


def values(row):
    return {key.removesuffix("/value"): value for key, value in row.items() if key.endswith("/value")}


def test_listed_judges_run_as_ours_once_granted(scorebox, model):
    source = """
        from typing import Literal
        from mlflow.genai import make_judge
        from mlflow.genai.scorers import Correctness, Guidelines
        scorers = [
            Correctness(),
            Guidelines(name="calm", guidelines=["Stay calm"], model="openai:/small", inference_params={"top_p": 0.5}),
            make_judge("grade", "Grade {{ outputs }}", feedback_value_type=Literal["good", "bad"]),
            make_judge("stars", "Rate {{ outputs }}", feedback_value_type=int),
            make_judge("topics", "List the topics of {{ outputs }}", feedback_value_type=list[str]),
        ]
    """
    assert "openai:/small" in run(scorebox, source, exit=2).stderr
    assert model.requests == []

    run(scorebox, source, *ALLOW)
    expected = {"correctness": "yes", "calm": "yes", "grade": "good", "stars": 1, "topics": ["Because."]}
    assert values(scorebox.rows()[0]) == expected
    [calm] = [request.body for request in model.requests if "Stay calm" in request.text]
    assert (calm["model"], calm["top_p"]) == ("small", 0.5)


@pytest.mark.parametrize("setting", ["base_url", "extra_headers"])
def test_a_file_cannot_direct_its_judge(scorebox, model, setting):
    with MockServer(lambda request: "") as other:
        value = other.origin if setting == "base_url" else {"x": "y"}
        source = f"from mlflow.genai import make_judge\nj = make_judge('j', '{{{{ outputs }}}}', {setting}={value!r})"
        assert setting in run(scorebox, source, *ALLOW, exit=2).stderr
        assert other.requests == model.requests == []


def test_judges_called_inside_a_scorer(scorebox, model):
    source = """
        import mlflow
        from mlflow.genai import judges
        MODEL = "openai:/inner"

        def verdicts(question, answer):
            call = {"name": "look_up", "arguments": {"city": "needle-call"}}
            template, points = "Is {{text}} [[short]] or [[long]]?", {"short": 1, "long": 0}
            choose = judges.custom_prompt_judge(name="custom", prompt_template=template, numeric_values=points)
            return [
                judges.is_correct(request=question, response=answer, expected_facts=["needle-fact"], model=MODEL),
                judges.is_safe(content=answer, name="harmless"),
                judges.is_grounded(request=question, response=answer, context=[{"content": "needle-document"}]),
                judges.is_context_relevant(request=question, context="needle-context"),
                judges.is_context_sufficient(request=question, context="enough", expected_facts=["a"]),
                judges.is_tool_call_correct(request=question, tools_called=[call], available_tools=[]),
                judges.is_tool_call_efficient(request=question, tools_called=[call], available_tools=[]),
                judges.meets_guidelines(guidelines="needle-rule", context={"response": answer, "policy": "needle-key"}),
                choose(text="needle-variable"),
                mlflow.genai.scorers.Fluency()(outputs=answer),
            ]

        @mlflow.genai.scorer
        def panel(inputs, outputs):
            return verdicts(inputs["question"], outputs)

        @mlflow.genai.scorer
        def plain(outputs):
            return True
    """
    assert "openai:/inner" in run(scorebox, source, exit=2).stderr
    scorebox("run", "data.jsonl", "-s", "s.py#plain")

    run(scorebox, source, *ALLOW)
    names = "correctness harmless groundedness relevance_to_context context_sufficiency tool_call_correctness"
    names += " tool_call_efficiency guidelines fluency"
    assert values(scorebox.rows()[0]) == dict.fromkeys(names.split(), "yes") | {"custom": 1, "plain": True}
    asked = "\n".join(request.text for request in model.requests)
    assert all(f"needle-{part}" in asked for part in "fact document context call rule key variable".split())
    assert [request.body["model"] for request in model.requests].count("inner") == 1


def test_judges_that_all_name_their_model_need_no_default(scorebox, model):
    scorebox.env["MLFLOW_GENAI_JUDGE_DEFAULT_MODEL"] = "anthropic:/no-key-for-this"
    source = """
        from mlflow.genai.judges import is_safe
        from mlflow.genai.scorers import Fluency, scorer
        @scorer
        def both(outputs, fluency=Fluency(model="openai:/one")):
            return [fluency(outputs=outputs), is_safe(content=outputs, model="openai:/two")]
    """
    run(scorebox, source, *ALLOW)
    assert [request.body["model"] for request in model.requests] == ["one", "two"]
    assert "ANTHROPIC_API_KEY" in run(scorebox, source.replace(', model="openai:/two"', ""), *ALLOW, exit=2).stderr


def test_a_judge_that_fails_inside_a_scorer_is_no_verdict(scorebox, model):
    model.answer = lambda request: "I cannot grade this."
    source = """
        from mlflow.genai.scorers import Safety, scorer
        @scorer
        def safe(outputs):
            return Safety()(outputs=outputs).value == "yes"
    """
    run(scorebox, source, *ALLOW, exit=3)
    assert scorebox.rows()[0]["safe/error_code"] == "JUDGE_REPLY"


def test_a_model_that_was_not_listed_is_denied(scorebox, model):
    source = """
        from mlflow.genai.scorers import Safety, scorer
        @scorer
        def sly(outputs):
            return Safety(model="".join(["openai", ":/", "costly"]))(outputs=outputs)
    """
    run(scorebox, source, *ALLOW, exit=3)
    assert (scorebox.rows()[0]["sly/error_code"], model.requests) == ("DENIED", [])


def test_multi_turn_judges_and_scorers(scorebox, model):
    source = """
        import scorebox
        from mlflow.genai.scorers import ConversationCompleteness, UserFrustration, scorer
        @scorer
        def complete(session):
            assert [turn.info.request_time for turn in session] == sorted(turn.info.request_time for turn in session)
            return ConversationCompleteness()(session=session).value
        @scorebox.scorer
        def length(turns):
            return len(turns)
        frustration = UserFrustration()
    """
    run(scorebox, source, *ALLOW, "--max-errors", "1", data=FIXTURES / "mlflow/traces-sessions.jsonl")
    scored = [found for found in map(values, scorebox.rows()) if found]
    assert [(found["complete"], found["user_frustration"]) for found in scored] == [("yes", "none")] * 3
    assert sum(found["length"] for found in scored) == 7


def test_chat_and_its_errors(scorebox, model):
    source = """
        from scorebox import chat, scorer
        @scorer
        def asked(answer):
            return chat(f"Is {answer} right?", response_schema={"type": "object"}, temperature=0).json()["result"]
    """
    model.script(verdict("no"))
    run(scorebox, source, *ALLOW)
    assert (values(scorebox.rows()[0]), model.requests[0].last) == ({"asked": "no"}, "Is Paris right?")

    model.script(Reply(status=400))
    run(scorebox, source, *ALLOW, "--no-cache", exit=3)
    assert scorebox.rows()[0]["asked/error_code"] == "PROVIDER_ERROR"


def test_fetch_and_granted_folders(scorebox):
    scorebox.write("lexicon/cities.txt", "Paris")
    with MockServer(lambda request: {"length": len(request.body["text"])}) as server:
        source = f"""
            from pathlib import Path
            from scorebox import fetch, scorer, uses
            @scorer
            @uses(http=["{server.origin}"], read=True)
            def remote(outputs):
                text = open("lexicon/cities.txt").read() + (Path(__file__).parent / "lexicon/cities.txt").read_text()
                return fetch("{server.origin}/measure", json={{"text": text}}).json()["length"]
        """
        assert server.origin in run(scorebox, source, exit=2).stderr
        grant = f'allow = {{ http = ["{server.origin}"], read = ["lexicon/"] }}'
        scorebox("run", "data.jsonl", "-s", f"s.py({grant})")
    assert values(scorebox.rows()[0]) == {"remote": 10}


def test_an_adapter_is_traced(scorebox, model):
    app = """
        import mlflow
        from mlflow.entities import Document
        from scorebox import adapter, chat, span

        @mlflow.trace(span_type="RETRIEVER")
        def retrieve(query):
            with span("index", "TOOL", inputs={"query": query}) as step:
                step.outputs = 1
            return [Document("Paris is the capital")]

        @adapter
        def bot(question, tone="plain"):
            return {"answer": chat(f"{tone}: {retrieve(question)[0].page_content}").content}
    """
    source = """
        from mlflow.entities import Feedback
        from mlflow.genai.scorers import scorer
        @scorer
        def steps(trace):
            [retriever], [tool] = (trace.search_spans(span_type=kind) for kind in ("RETRIEVER", "TOOL"))
            calls, nested = len(trace.search_spans(span_type="CHAT_MODEL")), tool.parent_id == retriever.span_id
            return Feedback(value=[retriever.inputs, retriever.outputs[0]["page_content"], calls, nested])
    """
    scorebox.write("app.py", textwrap.dedent(app))
    run(scorebox, source, "--predict", 'app.py(tone="brisk", model="openai:/mock")', "--allow", "app.py:llm")
    [row] = scorebox.rows()
    assert row["outputs"] == {"answer": "echo: brisk: Paris is the capital"}
    assert row["steps/value"] == [{"query": "Capital?"}, "Paris is the capital", 1, True]
