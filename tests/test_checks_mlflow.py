"""The deterministic scorers that MLflow has too, and those that read traces."""

import json
import random
import re
import warnings

import pytest
from conftest import FIXTURES

MLFLOW = FIXTURES / "mlflow"
CASES = json.loads((MLFLOW / "deterministic-scorer-cases.json").read_text())["cases"]
NAMES = {
    "RegexMatch": "regex_match",
    "ResponseLength": "response_length",
    "PIIDetection": "pii_detection",
    "ToolCallCorrectness": "tool_call_correctness",
}


def spec(source, **config):
    return f"{source}({', '.join(f'{key}={json.dumps(value, ensure_ascii=False)}' for key, value in config.items())})"


def trace(*children):
    """An OTLP trace of 250 ms, whose spans below the root are (type, name, inputs, outputs)."""

    def span(index, kind, name, inputs, outputs):
        attributes = {"mlflow.spanType": kind, "mlflow.spanInputs": inputs, "mlflow.spanOutputs": outputs}
        return {
            "traceId": "a" * 32,
            "spanId": f"{index + 1:016x}",
            "parentSpanId": f"{1:016x}" if index else "",
            "name": name,
            "startTimeUnixNano": str(10**18 + index * 10**6),
            "endTimeUnixNano": str(10**18 + 250 * 10**6),
            "attributes": [
                {"key": key, "value": {"stringValue": json.dumps(value)}}
                for key, value in attributes.items()
                if value is not None
            ],
        }

    spans = [
        span(index, *parts) for index, parts in enumerate([("AGENT", "app", {"question": "?"}, "done"), *children])
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}


def our_own_verdict(case):
    """What we say where MLflow's result is one of its faults."""
    expected = case.get("expectations", {}).get("expected_tool_calls")
    with_arguments = {"arguments" in call for call in expected or []}
    faults = [
        # MLflow escapes what is not ASCII, reads only the first item of a list, and crashes on other values.
        (case.get("outputs") in [{"a": "é"}, ["one", "two"], 42, []], "yes"),
        (case.get("outputs") in [["abc", "defgh"], ["fine", "a@example.org"]], "no"),
        # It takes these for phone numbers and an address.
        (case.get("outputs") in ["time 1700000000", "score +15", "version 1.2.3.4"], "yes"),
        # It compares sets, checks no arguments if one call lacks them, and cannot expect no call.
        ([call["name"] for call in expected or []] == ["search", "fetch", "fetch"], "no"),
        (with_arguments == {True, False}, "no"),
        (expected == [], "yes"),
    ]
    return next((verdict for applies, verdict in faults if applies), None)


@pytest.mark.parametrize("case", CASES, ids=[f"{case['scorer']}-{index}" for index, case in enumerate(CASES)])
def test_mlflows_cases(scorebox, case):
    name, result = NAMES[case["scorer"]], case["result"]
    row = {"inputs": {"question": "?"}, **{key: case[key] for key in ["outputs", "expectations"] if key in case}}
    if "tool_spans" in case:
        row["trace"] = trace(*(("TOOL", call["name"], call.get("arguments"), "ok") for call in case["tool_spans"]))
    done = scorebox("run", scorebox.write("row.jsonl", [row]), "-s", spec(name, **case["params"]), exit=None)

    verdict = our_own_verdict(case) or result.get("value")
    if verdict is None:
        assert done.returncode in ([2] if result["error"] == "ValidationError" else [2, 3])
        return
    assert done.returncode == 0, done.stderr
    [scored] = scorebox.rows()
    assert scored[f"{name}/value"] == verdict
    kinds = result.get("rationale", "").partition("Detected PII: ")[2]
    if kinds and verdict == "no":
        assert scored[f"{name}/rationale"] == f"Found: {kinds}."


def test_a_chat_replys_time_is_no_phone_number_but_its_text_is_read(scorebox):
    def reply(content):
        return {"id": "chatcmpl-1700000000", "created": 1700000000, "choices": [{"message": {"content": content}}]}

    outputs = [reply("Hello"), reply("Card:\n4111 1111 1111 1111"), {"phone": 5550102345}, {"score": 0.8312450961234}]
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": output} for output in outputs]), "-s", "pii_detection")
    assert [row["pii_detection/value"] for row in scorebox.rows()] == ["yes", "no", "no", "yes"]


PATTERNS = [
    *r"a$ ^$ (?m)^b$ a\Z \Aa a{,2}b a{b a{1,2 {} [[] []a] [^]a] [a&&b] [a-] [+--] [\w-] [\b] \<a\>".split(),
    *r"(?P<x>a)(b)\2(?P=x) (a)?(?(1)b|1) (?i:a)b (?i)(a)\1 (?s)a.b (?a)^\w+$ (?a)\bé \bé \s \W\B (?#[)a a*+a".split(),
    *r"(?>a|ab)b (?<!a)b (?<=a)$ (?m:a$)|b$ ^(?!.*b) (a|b)*?1 \d\D \101 \0 \x41 \u00e9".split(),
    "(?x) a [ ] b # comment\n | \\ 1",
]


def random_pattern(chance):
    atoms = r"a b A é . \d \w \s \n [ab] [^a] (a|b) (?:ab|a) \1 { ]".split()
    repeated = [atom + repeat for atom in atoms for repeat in ["*", "+?", "?", "{,2}"]]
    assertions = r"(?=a) (?!b) (?<=a) ^ $ \b".split()
    return "".join(chance.choice(chance.choice([atoms, repeated, assertions])) for _ in range(3))


def test_regex_match_agrees_with_python(scorebox):
    chance = random.Random(1)
    texts = ["".join(chance.choices("aaabbA1é \n\x1c[]{&-<>,\b\0", k=chance.randint(1, 5))) for _ in range(150)]
    texts += ["abba", "a{b", "a{1,2", "{}", "<a>", "a b", "a\nb\n", "aA"]
    scorers = []
    with warnings.catch_warnings(action="ignore"):
        for pattern in PATTERNS + [random_pattern(chance) for _ in range(80)]:
            try:
                compiled = re.compile(pattern)
            except re.error:
                assert pattern not in PATTERNS
                continue
            scorers += [(compiled, match_type) for match_type in ["search", "fullmatch"]]
    specs = [
        "--scorer=" + spec("regex_match", name=f"r{index}", pattern=compiled.pattern, match_type=match_type)
        for index, (compiled, match_type) in enumerate(scorers)
    ]
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": text} for text in texts]), *specs)
    wrong = [
        (compiled.pattern, match_type, text)
        for text, row in zip(texts, scorebox.rows(), strict=True)
        for index, (compiled, match_type) in enumerate(scorers)
        if (row[f"r{index}/value"] == "yes") != bool(getattr(compiled, match_type)(text))
    ]
    assert not wrong


@pytest.mark.parametrize("pattern", ["a)", "[a", "[b-a]", r"\q", r"\2(a)", "(?<n>a)", "a\\", "*a", r"\x4"])
def test_a_pattern_that_python_refuses_is_refused(scorebox, pattern):
    with pytest.raises(re.error):
        re.compile(pattern)
    data = scorebox.write("rows.jsonl", [{"outputs": "a"}])
    done = scorebox("run", data, "-s", spec("regex_match", pattern=pattern), exit=2)
    assert "not a valid regular expression" in done.stderr


def test_trace_scorers_read_a_trace_and_fail_without_one(scorebox):
    documents = [{"page_content": f"On {uri}", "metadata": {"doc_uri": uri}} for uri in "xab"]
    expectations = {"expected_retrieved_context": [{"doc_uri": "a"}, {"doc_uri": "c"}], "expected_tool_calls": ["add"]}
    spans = [("RETRIEVER", "search", {"query": "?"}, documents), ("TOOL", "add", {"x": 1}, 2)]
    rows = [{"trace": trace(*spans), "expectations": expectations}, {"outputs": "done", "expectations": expectations}]
    expected = {
        "retrieval_recall": 0.5,
        "retrieval_precision": 1 / 3,
        "mrr": 0.5,
        "ndcg": 0.386853,
        "tool_sequence": True,
        "no_span_errors": True,
        "latency": 250,
    }
    scorebox("run", scorebox.write("rows.jsonl", rows), *(f"--scorer={name}" for name in expected), exit=3)
    traced, untraced = scorebox.rows()
    assert {name: traced[f"{name}/value"] for name in expected} == pytest.approx(expected, abs=1e-6)
    assert {untraced[f"{name}/error_code"] for name in expected} == {"MISSING_FIELD"}


def test_token_usage_is_mlflows_and_a_maximum_fails_rows(scorebox):
    data = MLFLOW / "traces-agent.jsonl"
    metadata = [json.loads(line)["info"]["trace_metadata"] for line in data.read_text().splitlines()]
    totals = [json.loads(keys.get("mlflow.trace.tokenUsage", "{}")).get("total_tokens") for keys in metadata]
    most = max(filter(None, totals))
    scorebox("run", data, "-s", f"token_usage(max_tokens={most - 1})", "--max-errors", totals.count(None))
    assert [row.get("token_usage/value") for row in scorebox.rows()] == totals
    assert {row.get("token_usage/value") for row in scorebox.rows("latest", "--failed")} - {None} == {most}
