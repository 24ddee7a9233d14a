"""Rows as an agent leaves them: turns of two conversations, each with a trace."""

STACK = 'Traceback (most recent call last):\n  File "shop.py", line 7, in look_up\nKeyError: 41'


def span(id, name, kind, start_ms, end_ms, **more):
    times = {"start_ns": start_ms * 10**6, "end_ns": end_ms * 10**6}
    return {"id": id, "parent": None if id == "a0" else "a0", "name": name, "type": kind, **times, **more}


def turn(session, minute, question, answer, *, fails=False):
    raised = {"exception.type": "KeyError", "exception.message": "41", "exception.stacktrace": STACK}
    failure = {"status": "ERROR", "events": [{"name": "exception", "attributes": raised}]} if fails else {}
    document = {"page_content": "Refunds take five days.", "metadata": {"doc_uri": "refunds.md"}}
    arguments = {"city": "Zürich", "account": 12345678901234567890123}
    spans = [
        span("a0", "support_agent", "AGENT", 0, 10 * minute),
        span("a1", "search_the_help_articles", "RETRIEVER", 1, 3, inputs={"query": question}, outputs=[document]),
        span("a2", "look_up_order", "TOOL", 3, 9, inputs=arguments, outputs=None if fails else "shipped", **failure),
    ]
    trace = {"id": f"{minute:032x}", "state": "OK", "start_ms": minute * 60_000, "duration_ms": 10 * minute}
    messages = [{"role": "system", "content": "You are the shop's helper."}, {"role": "user", "content": question}]
    return {
        "inputs": {"messages": messages},
        "outputs": {"choices": [{"message": {"role": "assistant", "content": answer}}]},
        "expectations": {"expected_response": "five days"},
        "trace": trace | {"session": session, "spans": spans},
    }


#: Not in time order.
TURNS = [
    turn("anna", 3, "And for order 41?", "I cannot find it.", fails=True),
    turn("ben", 2, "When is my refund due?", "In five days."),
    turn("anna", 1, "How long do refunds take?", "About five days."),
]


def run_agent(scorebox, *flags):
    return scorebox.json("run", scorebox.write("turns.jsonl", TURNS), "-s", "contains", "-s", "latency", *flags)
