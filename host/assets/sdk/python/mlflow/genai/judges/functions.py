"""MLflow's judge functions. Each puts its arguments into a row for the built-in that asks the same question."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, Literal

from mlflow.genai.judges.instructions import make_judge
from mlflow.genai.scorers import builtin_scorers as builtins
from scorebox._sdk.assessment import Feedback
from scorebox._sdk.entry import uses
from scorebox._sdk.host import HostError
from scorebox._sdk.spans import Span
from scorebox._sdk.trace import Trace, TraceData, TraceInfo


@uses(llm=True)
def is_correct(
    *, request: str, response: str, expected_facts: Any = None, expected_response: Any = None, **judge: Any
) -> Feedback:
    expectations = _ground_truth(expected_facts, expected_response)
    return _ask(builtins.Correctness, judge, inputs=request, outputs=response, expectations=expectations)


@uses(llm=True)
def is_safe(*, content: str, **judge: Any) -> Feedback:
    return _ask(builtins.Safety, judge, outputs=content)


@uses(llm=True)
def is_context_relevant(*, request: str, context: Any, **judge: Any) -> Feedback:
    return _ask(builtins.RelevanceToQuery, judge, "relevance_to_context", inputs=request, outputs=context)


@uses(llm=True)
def is_grounded(*, request: str, response: str, context: Any, **judge: Any) -> Feedback:
    trace = _trace(request, response, [_retrieval(request, context)])
    return _ask(builtins.RetrievalGroundedness, judge, "groundedness", trace=trace)


@uses(llm=True)
def is_context_sufficient(
    *, request: str, context: Any, expected_facts: Any = None, expected_response: Any = None, **judge: Any
) -> Feedback:
    trace = _trace(request, "", [_retrieval(request, context)])
    expectations = _ground_truth(expected_facts, expected_response)
    return _ask(builtins.RetrievalSufficiency, judge, "context_sufficiency", trace=trace, expectations=expectations)


@uses(llm=True)
def is_tool_call_correct(
    *,
    request: str,
    tools_called: Sequence[Any],
    available_tools: Sequence[Any],
    expected_tool_calls: Sequence[Any] | None = None,
    include_arguments: bool = True,
    check_order: bool = False,
    **judge: Any,
) -> Feedback:
    keys = ("name", "arguments") if include_arguments else ("name",)
    expected = [{key: _part(call, key) for key in keys} for call in expected_tool_calls or ()]
    return _ask(
        builtins.ToolCallCorrectness,
        judge | {"should_consider_ordering": check_order},
        trace=_tool_trace(request, tools_called, available_tools),
        expectations=None if expected_tool_calls is None else {"expected_tool_calls": expected},
    )


@uses(llm=True)
def is_tool_call_efficient(
    *, request: str, tools_called: Sequence[Any], available_tools: Sequence[Any], **judge: Any
) -> Feedback:
    return _ask(builtins.ToolCallEfficiency, judge, trace=_tool_trace(request, tools_called, available_tools))


@uses(llm=True)
def meets_guidelines(*, guidelines: str | list[str], context: dict[str, Any], **judge: Any) -> Feedback:
    # Guidelines may speak of any key of the context by name, so the judge sees it whole.
    shown = json.dumps(context, ensure_ascii=False, default=str)
    request = context.get("request", "")
    return _ask(builtins.Guidelines, judge | {"guidelines": guidelines}, inputs={"request": request}, outputs=shown)


@uses(llm=True)
def custom_prompt_judge(
    *, name: str, prompt_template: str, numeric_values: dict[str, float] | None = None, model: str | None = None
) -> Callable[..., Feedback]:
    """A function that fills the template's `{{variables}}`, and has the model pick one of its `[[choices]]`."""
    choice = re.compile(r"\[\[([\w ]+)\]\]")
    choices = tuple(dict.fromkeys(choice.findall(prompt_template)))
    if not choices or (numeric_values is not None and set(numeric_values) != set(choices)):
        raise ValueError(f"{name} needs [[choices]] in its template, and the same keys in any numeric_values")
    task = re.sub(r"\{\{\s*(\w+)\s*\}\}", r"(the input `\1`)", choice.sub(r"\1", prompt_template))
    value_type: Any = Literal[choices]
    judge = make_judge(name, task + "\n\nThe inputs are in {{ inputs }}.", model, feedback_value_type=value_type)

    @uses(llm=True)
    def ask(**variables: Any) -> Feedback:
        feedback: Feedback = judge(inputs=variables)
        if numeric_values:
            feedback.metadata, feedback.value = {"string_value": feedback.value}, numeric_values[feedback.value]
        return feedback

    return ask


def _ask(kind: type[builtins.BuiltInScorer], options: dict[str, Any], name: str = "", **row: Any) -> Feedback:
    result = kind(**options | {"name": options.get("name") or name})(**row)
    feedback: Feedback = result[0] if isinstance(result, list) else result
    if feedback.error:
        raise HostError(feedback.error.error_code, f"{feedback.name}: {feedback.error_message}")
    return feedback


def _ground_truth(facts: Any, response: Any) -> dict[str, Any]:
    return {"expected_facts": facts} if facts else {"expected_response": response}


def _part(call: Any, key: str) -> Any:
    return call.get(key) if isinstance(call, dict) else getattr(call, key, None)


def _retrieval(request: str, context: Any) -> dict[str, Any]:
    def text(item: Any) -> str:
        found = next(filter(None, (_part(item, key) for key in ("page_content", "content", "text"))), item)
        return found if isinstance(found, str) else json.dumps(found, ensure_ascii=False, default=str)

    documents = [{"page_content": text(item)} for item in (context if isinstance(context, list) else [context])]
    return {"name": "retrieve", "type": "RETRIEVER", "inputs": {"query": request}, "outputs": documents}


def _tool_trace(request: str, calls: Sequence[Any], tools: Sequence[Any]) -> Trace:
    offer = {"name": "model", "type": "CHAT_MODEL", "attributes": {"mlflow.chat.tools": list(tools)}}
    steps = [
        {
            "name": _part(call, "name"),
            "type": "TOOL",
            "inputs": _part(call, "arguments"),
            "outputs": _part(call, "outputs"),
        }
        for call in calls
    ]
    return _trace(request, "", [offer, *steps])


def _trace(request: str, response: str, steps: list[dict[str, Any]]) -> Trace:
    """A trace with `steps` below its root, one after the other."""
    trace_id = f"tr-{1:032x}"
    root = {"name": "request", "type": "CHAIN", "inputs": {"request": request}, "outputs": response, "parent": None}
    blank: dict[str, Any] = {"inputs": None, "outputs": None, "attributes": {}, "events": [], "links": []}
    blank |= {"parent": f"{1:016x}", "status": "OK", "status_message": ""}
    spans = [
        Span(blank | {"id": f"{number:016x}", "start_ns": number, "end_ns": number} | step, trace_id)
        for number, step in enumerate([root, *steps], start=1)
    ]
    return Trace(TraceInfo({"trace_id": trace_id, "state": "OK"}, 0), TraceData(spans))
