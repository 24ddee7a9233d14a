"""Rows and traces that stand in for public data, and are the same in every run."""

import json
import random

NAMES = ["Ada", "Björn", "Chen", "Dara", "Émile"]
THINGS = ["melons", "stamps", "bus tickets", "jars of jam", "seats"]
ASIDES = ["", "Let's see.", "First, count them all!", "That’s easy:\n", "Step by step, then."]
CONVENTIONS = ["genai", "openinference"]


def word_problems(count):
    """Sums in words, with solutions that show their work. The tags say which are right, and which take a detour."""
    chance = random.Random(0)
    rows = []
    for number in range(count):
        name, things = chance.choice(NAMES), chance.choice(THINGS)
        boxes, each = chance.randint(2, 60), chance.randint(2, 90)
        total = boxes * each
        is_right, has_detour = chance.random() < 0.6, chance.random() < 0.3
        stated = total if is_right else total + chance.randint(1, 9)
        detour = f"One box has <<1*{each}={each}>>{each} {things}.\n" * has_detour
        solution = f"{chance.choice(ASIDES)} {detour}{name} has <<{boxes}*{each}={stated}>> {things}.\nA: {stated:,}"
        reference = f"{boxes} boxes of {each} {things} make <<{boxes}*{each}={total}>> in all.\nA: {total}"
        rows.append(
            {
                "id": f"problem-{number}",
                "inputs": {"question": f"{name} has {boxes} boxes of {each} {things}. How many is that?"},
                "outputs": solution,
                "expectations": {"expected_response": reference, "total": total},
                "tags": {"is_right": str(is_right), "has_detour": str(has_detour)},
            }
        )
    return rows


def tagged(rows, name):
    return [row["tags"][name] == "True" for row in rows]


def model_call(convention, reply, tokens_in, tokens_out):
    question = {"role": "user", "content": "How is Lima?"}
    if convention == "genai":
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": json.dumps([question]),
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "content": reply}]),
            "gen_ai.usage.input_tokens": tokens_in,
            "gen_ai.usage.output_tokens": tokens_out,
        }
    return {
        "openinference.span.kind": "LLM",
        **{f"llm.input_messages.0.message.{key}": value for key, value in question.items()},
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.content": reply,
        "llm.token_count.prompt": tokens_in,
        "llm.token_count.completion": tokens_out,
    }


def tool_call(convention, name):
    arguments = json.dumps({"city": "Lima"})
    if convention == "genai":
        return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.args": arguments}
    return {"openinference.span.kind": "TOOL", "tool.name": name, "input.value": arguments}


def python_spans(convention):
    """An agent's run as OpenTelemetry's Python spans, dumped as they end. Two layers report each call to the model."""
    first = model_call(convention, "Let me look.", 100, 10)
    last = model_call(convention, "Sunny, at noon.", 150, 20)
    # Each has its number, its parent's, a name, a start and an end in milliseconds, and attributes.
    spans = [
        (4, 3, "POST", 3, 7, {"http.method": "POST"}),
        (3, 2, "provider.chat", 2, 8, first),
        (2, 1, "call_llm", 1, 9, first),
        (5, 1, "get_weather", 10, 11, tool_call(convention, "get_weather")),
        (6, 1, "get_time", 12, 13, tool_call(convention, "get_time")),
        (8, 7, "provider.chat", 15, 18, last),
        (7, 1, "call_llm", 14, 19, last),
        (1, None, "agent_run", 0, 20, {}),
    ]
    # Ids that a 64-bit float cannot tell apart.
    trace_id = 2**127 + 1
    ids = {number: 2**63 + number for number, *_ in spans}
    return {
        "spans": [
            {
                "name": name,
                "context": {"trace_id": trace_id, "span_id": ids[number]},
                "parent": {"trace_id": parent and trace_id, "span_id": ids.get(parent)},
                "start_time": (1_750_000_000_000 + start) * 10**6,
                "end_time": (1_750_000_000_000 + end) * 10**6,
                "status": {"status_code": "ok", "description": None},
                "attributes": attributes,
            }
            for number, parent, name, start, end, attributes in spans
        ]
    }
