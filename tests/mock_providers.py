"""Replies in the shapes of providers other than OpenAI. `test_provider_sdks.py` has each provider's SDK read them."""

import base64
import json
import uuid

import pytest
from mock_model import MockServer, Reply, verdict

NO = json.dumps(verdict("no"))
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "AKIAMADEUP0000000000", "AWS_SECRET_ACCESS_KEY": "made/up+secret0123456789abcdef"}
# A PNG of one pixel.
IMAGE = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE_BYTES = base64.b64decode(IMAGE)
IMAGE_URL = f"data:image/png;base64,{IMAGE}"


@pytest.fixture
def server(scorebox):
    with MockServer(lambda _: Reply(status=500)) as mock:
        # Ports come round again, and the cache must not serve one test the replies of another.
        mock.url = f"{mock.origin}/{uuid.uuid4().hex}"
        yield mock


def anthropic_reply(text, stop_reason="end_turn", call=None):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 5, "cache_creation_input_tokens": None, "output_tokens": 7}
    content = [{"type": "thinking", "thinking": "Hmm.", "signature": "s"}, {"type": "text", "text": text}]
    content += [{"type": "tool_use", "id": "call_2", "name": "look_up", "input": call}] if call else []
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": content}
    return Reply(body=message | {"stop_reason": stop_reason, "usage": usage})


def anthropic_error(status, kind, message):
    return Reply(status=status, body={"type": "error", "error": {"type": kind, "message": message}})


def gemini_reply(text, reason="STOP", call=None):
    parts = [{"text": "Hmm.", "thought": True}, {"text": text}]
    parts += [{"functionCall": {"name": "look_up", "args": call}}] if call else []
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 7, "thoughtsTokenCount": 4, "totalTokenCount": 21}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": reason}
    return Reply(body={"candidates": [candidate], "usageMetadata": usage | {"cachedContentTokenCount": 5}})


def gemini_error(code, status, kind, **detail):
    details = [{"@type": f"type.googleapis.com/google.rpc.{kind}", **detail}]
    return Reply(status=code, body={"error": {"code": code, "message": "No.", "status": status, "details": details}})


def bedrock_reply(text, reason="end_turn", call=None):
    content = [{"reasoningContent": {"reasoningText": {"text": "Hmm."}}}, {"text": text}]
    content += [{"toolUse": {"toolUseId": "call_2", "name": "look_up", "input": call}}] if call else []
    usage = {"inputTokens": 10, "cacheReadInputTokens": 5, "outputTokens": 7, "totalTokens": 22}
    output = {"message": {"role": "assistant", "content": content}}
    return Reply(body={"output": output, "stopReason": reason, "usage": usage, "metrics": {"latencyMs": 1}})


def bedrock_error(status, kind, message):
    return Reply(status=status, headers={"x-amzn-ErrorType": kind}, body={"message": message})


def vector_of(text):
    return [float(len(text)), float(text.count("a")), 1.0]


def embeddings(request):
    """Answers in the shape that the path asks for."""
    body = request.body
    if request.path.endswith("/embeddings"):
        data = [{"object": "embedding", "index": n, "embedding": vector_of(one)} for n, one in enumerate(body["input"])]
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], 10 * len(data))
        return Reply(body={"object": "list", "model": body["model"], "data": data[::-1], "usage": usage})
    if request.path.endswith(":batchEmbedContents"):
        texts = [one["content"]["parts"][0]["text"] for one in body["requests"]]
        return Reply(body={"embeddings": [{"values": vector_of(text)} for text in texts]})
    if request.path.endswith(":predict"):
        found = {"values": vector_of(body["instances"][0]["content"]), "statistics": {"token_count": 10}}
        return Reply(body={"predictions": [{"embeddings": found}]})
    if "texts" in body:
        return Reply(body={"embeddings": {"float": [vector_of(text) for text in body["texts"]]}})
    return Reply(body={"embedding": vector_of(body["inputText"]), "inputTextTokenCount": 10})
