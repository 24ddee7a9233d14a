"""Seeded mutation fuzzing, not guided by coverage. The mutations are in host/engine/examples/fuzz.rs."""

import json
import subprocess
import sys
from pathlib import Path

from harness import APP, BINARY, ROOT, Place, cases, require

FUZZER = BINARY.parent / "examples" / "fuzz"
SPECS = [
    'team (1).wasm#cites(name="c", pattern=\'a(b)#\', limits={memory="1MiB", timeout="1.5s", fuel=5})',
    'oci://registry.example/a:1#x(pass_if=">= 0.7", aggregations=["p90"], allow={llm=true, http=["https://a.example"]})',
    "team.wasm:http=https://a.example",
]
GATES = ["a >= 0.5 AND `b/p90` <= 2e3", "c[topic=billing] == 1", "no_regression(c[topic=*], margin=0.02)"]
SUITE = """data = "cases.csv"
max_errors = "2%"
map = { inputs.question = "Qué" }
limits = { timeout = 1.5, memory = "1GiB" }
predict = 'chat(model="openai:/m")'
[[scorers]]
use = "guidelines"
when = 2020-01-01
"""
JAEGER_SPAN = {"traceID": "ab", "spanID": "01", "operationName": "chat", "startTime": 1, "duration": 2}
REPLIES = [
    '```json\n{"rationale": "one\ntwo", "result": "no"}\n```',
    '<think>{"result": "yes"}</think> Here {it} is: {"result": " No "}',
    "It misses the point.\n**Verdict:** no",
]
CALL = {"id": "c", "function": {"name": "f", "arguments": '{"x": 1}'}}
CHATS = [
    [{"role": "user", "content": "q"}, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": "r"}],
    [{"from": "human", "value": "q"}, {"from": "gpt", "value": '<tool_call>{"name": "f"}</tool_call> a'}],
    [{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "r"}, {"text": "q"}]}],
    [{"role": "assistant", "content": "a", "context": ["d"], "tools_called": [{"name": "f", "output": 1}]}],
]
OTHER_TOOLS = {
    "azure.jsonl": json.dumps({"query": CHATS[0], "response": CHATS[3], "context": "d", "tool_calls": [CALL]}),
    "ragas.csv": f'user_input,retrieved_contexts\n"{CHATS[2]}","[\'a\\xe9\' array([1.], dtype=x)]"\n',
    "promptfoo.csv": 'city,__expected1,__expected2\nOslo,"not-contains-any: a,b",similar(0.8): c\n',
    "promptfoo.json": json.dumps({"results": {"results": [{"vars": {"a": 1}, "assert": [{"type": "equals"}]}]}}),
    "quotes.tsv": 'question\toutput\n"a" b\tc\n"d\te"\n',
}
REPLY_PIECES = [*'{}[]"\\:*., \nİé😀\0', "", "<think>", "result", "grade", "no", "\\ud83d", '{"a":' * 200]


def fuzz(place: Place, target: str, count: int, samples: list[Path]) -> str:
    require(FUZZER.exists(), "the fuzzer is not built; use `cargo xtask stress`")
    command = [FUZZER, target, str(count), str(place.seed), *samples]
    done = subprocess.run(list(map(str, command)), cwd=BINARY.parent, capture_output=True, text=True, timeout=3600)
    require(done.returncode == 0, f"{target}, in {BINARY.parent}: {done.stderr}")
    return f"{target}: {done.stdout.strip()}"


def files(place: Place, texts: list[str]) -> list[Path]:
    return [place.folder / place.write(f"sample-{n}", text) for n, text in enumerate(texts)]


def fuzz_text(place: Place) -> str:
    targets = [("spec", 200_000, SPECS), ("gate", 300_000, GATES), ("suite", 100_000, [SUITE])]
    return "; ".join(fuzz(place, target, count, files(place, texts)) for target, count, texts in targets)


def fuzz_rows(place: Place) -> str:
    import pyarrow.feather

    texts = OTHER_TOOLS | {f"chat-{n}.jsonl": json.dumps({"conversations": chat}) for n, chat in enumerate(CHATS)}
    samples = [place.folder / place.write(name, text) for name, text in texts.items()]
    table = pyarrow.table({"outputs": ["a", None], "documents": [["b"], []]})
    pyarrow.feather.write_feather(table, place.folder / "table.arrow")
    packed = [place.folder / "table.arrow", *sorted((ROOT / "host" / "data" / "tests" / "all").glob("sample.*"))]
    return f"{fuzz(place, 'file', 50_000, samples)}; {fuzz(place, 'file', 10_000, packed)}"


def fuzz_traces(place: Place) -> str:
    fixtures = ROOT / "tests" / "fixtures" / "mlflow"
    traces = [path.read_text().splitlines()[0] for path in sorted(fixtures.glob("traces-*.jsonl"))]
    export = json.loads((fixtures / "traces-rag.otlp.json").read_text())
    del export["resourceSpans"][1:], export["resourceSpans"][0]["scopeSpans"][0]["spans"][3:]
    attributes = {
        "openinference.span.kind": "RETRIEVER",
        "retrieval.documents.0.document.content": "text",
        "gen_ai.usage.input_tokens": 3,
        "gen_ai.usage.output_tokens": 4,
        "gen_ai.output.messages": '[{"role":"assistant","parts":[{"type":"text","content":"hi"}]}]',
    }
    tags = [{"key": key, "value": value} for key, value in attributes.items()]
    child = {**JAEGER_SPAN, "spanID": "02", "references": [{"refType": "CHILD_OF", "spanID": "01"}], "tags": tags}
    jaeger = {"data": [{"traceID": "ab", "spans": [{**JAEGER_SPAN, "tags": tags}, child], "processes": {}}]}
    return fuzz(place, "trace", 50_000, files(place, [*traces, json.dumps(export), *[json.dumps(jaeger)] * 4]))


def fuzz_folders(place: Place) -> str:
    run = [place.write("data.jsonl", cases(3)), "-s", "exact_match", "-s", "bleu", "--gate", "bleu[t=*] >= 0"]
    place("run", *run, "--repeat", 2)
    place("run", *run, "--predict", place.command(APP))
    return fuzz(place, "folder", 10_000, sorted(place.runs.iterdir()))


def fuzz_replies(place: Place) -> str:
    """The reader of replies is part of a plugin, so these go through the whole program and the tests' model server."""
    sys.path.append(str(ROOT / "tests"))
    server = __import__("mock_model").MockModel

    def reply(_request: object) -> str:
        text = place.random.choice(REPLIES)
        for _ in range(place.random.randint(1, 4)):
            start = place.random.randrange(len(text))
            text = text[:start] + place.random.choice(REPLY_PIECES) + text[start + place.random.randrange(4) :]
        return text

    with server(reply) as model:
        place.env.update(OPENAI_BASE_URL=f"{model.origin}/v1", OPENAI_API_KEY="unused-by-the-mock")
        run = [place.write("data.jsonl", cases(3000)), "-s", "safety", "--model", "openai:/mock", "--no-cache"]
        summary = place.json("run", *run, "--concurrency", 1, exits=[3])
    codes, counts = {error["code"] for error in summary["errors"]}, summary["feedback"]["safety"]
    require(codes == {"JUDGE_REPLY"} and counts["scored"] + counts["errors"] == 3000, summary)
    return f"{len(model.requests)} replies; {counts['scored']} rows scored, {counts['errors']} errors"
