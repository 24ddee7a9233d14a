"""Answers OpenAI's chat completions, responses and embeddings through the host, whichever provider is behind that."""

import json
from typing import Any
from urllib.parse import urlsplit

from scorebox import HostError
from scorebox._sdk import host

#: Going on without one of these would give another result than the caller asked for.
_NOT_OFFERED = ("functions", "logprobs", "logit_bias", "previous_response_id", "audio", "dimensions")
_FINISH_REASONS = {"filtered": "content_filter"}


def answer(url: str, body: str) -> tuple[str, str] | None:
    """The content type and the body of the reply, if this is a request for a model."""
    path = urlsplit(url).path
    if path.endswith("/chat/completions"):
        return _chat_completion(_checked(body))
    if path.endswith("/v1/responses"):
        return _response(_checked(body))
    if path.endswith("/embeddings"):
        return _embeddings(_checked(body))
    return None


def _checked(body: str) -> dict[str, Any]:
    request: dict[str, Any] = json.loads(body)
    unknown = [key for key in _NOT_OFFERED if request.get(key)] + ["n"] * ((request.get("n") or 1) > 1)
    if unknown:
        raise HostError("SCORER_ERROR", f"a scorer's calls to a model cannot have `{unknown[0]}`; leave it out")
    return request


def _chat(request: dict[str, Any], messages: list[dict[str, Any]], shape: dict[str, Any]) -> dict[str, Any]:
    stop = request.get("stop")
    limits = (request.get(key) for key in ("max_completion_tokens", "max_output_tokens", "max_tokens"))
    reply: dict[str, Any] = host.call(
        "chat",
        {
            "model": f"openai:/{request.get('model')}",
            "messages": messages,
            "tools": request.get("tools"),
            "tool_choice": request.get("tool_choice"),
            "response_schema": shape.get("json_schema", shape).get("schema")
            or ({"type": "object"} if shape.get("type") == "json_object" else None),
            "temperature": request.get("temperature"),
            "top_p": request.get("top_p"),
            "max_tokens": next(filter(None, limits), None),
            "stop": [stop] if isinstance(stop, str) else stop,
        },
    )
    return reply


def _function(call: dict[str, Any]) -> dict[str, str]:
    arguments = call["arguments"]
    return {"name": call["name"], "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}


def _as_messages(items: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The Responses API has tool calls and their results as items of their own."""
    messages: list[dict[str, Any]] = []
    for item in items:
        if item.get("type") == "function_call":
            if not messages or messages[-1].get("role") != "assistant":
                messages.append({"role": "assistant"})
            messages[-1].setdefault("tool_calls", []).append(item)
        elif item.get("type") == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        else:
            messages.append(item)
    return messages


def _tokens(reply: dict[str, Any]) -> tuple[int, int]:
    usage = reply.get("usage") or {}
    return usage.get("input_tokens", 0), usage.get("output_tokens", 0)


def _chat_completion(request: dict[str, Any]) -> tuple[str, str]:
    reply = _chat(request, request["messages"], request.get("response_format") or {})
    read, written = _tokens(reply)
    message = {"role": "assistant", "content": reply["content"]}
    reason = _FINISH_REASONS.get(reply["finish_reason"], reply["finish_reason"])
    if calls := reply.get("tool_calls"):
        message["tool_calls"] = [
            {"index": index, "id": call["id"], "type": "function", "function": _function(call)}
            for index, call in enumerate(calls)
        ]
        reason = "tool_calls" if reason == "stop" else reason
    is_streamed = request.get("stream")
    completion = {
        "id": "chatcmpl-scorebox",
        "object": "chat.completion.chunk" if is_streamed else "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [{"index": 0, "delta" if is_streamed else "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }
    if is_streamed:
        return "text/event-stream", f"data: {json.dumps(completion)}\n\ndata: [DONE]\n\n"
    return "application/json", json.dumps(completion)


def _response(request: dict[str, Any]) -> tuple[str, str]:
    if request.get("stream"):
        raise HostError("SCORER_ERROR", "a scorer cannot stream a response; leave out `stream`")
    given = request["input"]
    messages = [{"role": "system", "content": request["instructions"]}] if request.get("instructions") else []
    messages += [{"role": "user", "content": given}] if isinstance(given, str) else _as_messages(given)
    reply = _chat(request, messages, (request.get("text") or {}).get("format") or {})
    read, written = _tokens(reply)
    status = "completed" if reply["finish_reason"] == "stop" else "incomplete"
    text = {"type": "output_text", "text": reply["content"], "annotations": []}
    message = {"id": "msg_scorebox", "type": "message", "role": "assistant", "status": status, "content": [text]}
    calls = [
        {"type": "function_call", "call_id": call["id"], **_function(call)} for call in reply.get("tool_calls", [])
    ]
    response = {
        "id": "resp_scorebox",
        "object": "response",
        "created_at": 0,
        "model": request.get("model"),
        "status": status,
        "output": [message, *calls] if reply["content"] or not calls else calls,
        "usage": {"input_tokens": read, "output_tokens": written, "total_tokens": read + written},
    }
    return "application/json", json.dumps(response)


def _embeddings(request: dict[str, Any]) -> tuple[str, str]:
    texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
    reply = host.call("embed", {"model": f"openai:/{request.get('model')}", "texts": texts})
    read, _ = _tokens(reply)
    vectors = enumerate(reply["embeddings"])
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in vectors]
    usage = {"prompt_tokens": read, "total_tokens": read}
    return "application/json", json.dumps(
        {"object": "list", "data": data, "model": request.get("model"), "usage": usage}
    )
