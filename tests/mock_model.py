"""A scriptable model server on loopback that speaks OpenAI's Chat Completions.

    pytest_plugins = ["mock_model"]

    def test_something(scorebox, model):  # the fixture points the OPENAI_* variables of `scorebox` at the mock
        model.script(verdict("no"), Reply(status=429, headers={"Retry-After": "1"}), "not JSON")
        model.answer = lambda request: verdict("yes" if "Paris" in request.text else "no")

An answer is the reply's text, a dict to send as JSON text, or a `Reply`. Scripted answers go out first, one to a
request. After them `answer` decides; by default it fills the requested schema with its first choices, so that every
judge says "yes", and echoes the last message where there is no schema.
"""

import json
import re
import threading
import time
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-mock-5f3a9c1e7b2d4680"
INPUT_TOKENS, OUTPUT_TOKENS = 100, 20


@dataclass
class Request:
    method: str
    path: str
    headers: dict  # with names in lower case
    raw: bytes
    time: float

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def text(self):
        """All the messages as one string."""
        return "\n".join(message["content"] or "" for message in self.body["messages"])

    @property
    def last(self):
        """The last message."""
        return self.body["messages"][-1]["content"]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


@dataclass
class Reply:
    content: object = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    finish_reason: str = "stop"
    usage: tuple = (INPUT_TOKENS, OUTPUT_TOKENS)
    body: object = None  # the whole body instead: JSON, bytes, or an iterator of bytes
    tool_calls: dict = field(default_factory=dict)  # the arguments for each tool's name
    delay: float = 0
    hang: bool = False  # until `release` or the end of the test


def verdict(result, rationale="Because."):
    """What a judge replies."""
    return {"rationale": rationale, "result": result}


def example_of(schema):
    """The first value that fits a JSON Schema."""
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return example_of(schema["anyOf"][0])
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "object":
        return {name: example_of(part) for name, part in schema.get("properties", {}).items()}
    if kind == "array":
        return [example_of(schema.get("items", {}))]
    return {"string": "Because.", "boolean": True, "integer": 1, "number": 1.0, "null": None}[kind]


def agreeable(request):
    if request.path.endswith("/embeddings"):
        return Reply(body={"data": [{"index": n, "embedding": [1.0]} for n in range(len(request.body["input"]))]})
    return example_of(request.schema) if request.schema else f"echo: {request.last}"


class MockServer:
    """Records requests and sends the answers that it was given. It can stand in for any HTTP service."""

    def __init__(self, answer):
        self.answer = answer
        self.delay = 0
        self.requests = []
        self.most_in_flight = 0
        self._in_flight = 0
        self._script = deque()
        self._changed = threading.Condition()
        self._released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *answers):
        self._script.extend(answers)

    def release(self):
        """Ends every hang, now and later, by closing its connection."""
        self._released.set()

    def wait_for(self, count, timeout=120):
        """Returns once `count` requests have arrived."""
        with self._changed:
            assert self._changed.wait_for(lambda: len(self.requests) >= count, timeout), len(self.requests)

    def body_of(self, request, reply):
        return reply.content

    def respond(self, request):
        with self._changed:
            self.requests.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
            scripted = [self._script.popleft()] if self._script else []
            self._changed.notify_all()
        try:
            answer = scripted[0] if scripted else self.answer(request)
            reply = answer if isinstance(answer, Reply) else Reply(answer)
            time.sleep(self.delay + reply.delay)
            if reply.hang:
                self._released.wait()
            return reply
        finally:
            with self._changed:
                self._in_flight -= 1


class MockModel(MockServer):
    def __init__(self, answer=agreeable):
        super().__init__(answer)
        # Ports come round again, and the cache must not serve one test the replies of another.
        self.url = f"{self.origin}/{uuid.uuid4().hex[:8]}/v1"
        self.env = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": self.url}
        self.models = ["mock"]

    def respond(self, request):
        """Listing the models is free, and is not among `requests`."""
        if request.method == "GET":
            return Reply(body={"object": "list", "data": [{"id": name, "object": "model"} for name in self.models]})
        return super().respond(request)

    def body_of(self, request, reply):
        content = reply.content if isinstance(reply.content, str | None) else json.dumps(reply.content)
        if reply.status != 200:
            return {"error": {"message": content or "Scripted.", "type": "server_error", "param": None, "code": None}}
        read, written = reply.usage
        message = {"role": "assistant", "content": content, "refusal": None}
        if reply.tool_calls:
            message["tool_calls"] = [
                {"id": f"call_{uuid.uuid4().hex[:8]}", "type": "function", "function": call_of(name, arguments)}
                for name, arguments in reply.tool_calls.items()
            ]
        reason = "tool_calls" if reply.tool_calls else reply.finish_reason
        completion = {
            "id": "chatcmpl-mock",
            "object": "chat.completion",
            "created": 1_700_000_000,
            "model": request.body.get("model"),
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }
        if request.body.get("stream"):
            reply.headers = {"Content-Type": "text/event-stream", **reply.headers}
            return as_events(chunks_of(completion))
        return completion


def call_of(name, arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def chunks_of(completion):
    """A completion as it is streamed: a chunk for each word, two for each tool call, and the usage last."""
    [choice] = completion["choices"]
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"content": word} for word in re.findall(r"\s*\S+", choice["message"]["content"] or "")]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        arguments = call["function"]["arguments"]
        start = call | {"index": index, "function": call["function"] | {"arguments": arguments[:3]}}
        deltas += [
            {"tool_calls": [part]} for part in (start, {"index": index, "function": {"arguments": arguments[3:]}})
        ]
    chunk = completion | {"object": "chat.completion.chunk", "usage": None}
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    yield chunk | {"choices": [], "usage": completion["usage"]}


def as_events(chunks):
    for chunk in chunks:
        yield f"data: {json.dumps(chunk)}\n\n".encode()
    yield b"data: [DONE]\n\n"


@pytest.fixture
def model(scorebox):
    with MockModel() as mock:
        scorebox.env.update(mock.env)
        yield mock


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            pass  # The client gave up or was killed, as tests intend.

    def serve(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        request = Request(self.command, self.path, headers, raw, time.monotonic())
        reply = self.server.mock.respond(request)
        if reply.hang:
            self.close_connection = True
            return
        body = self.server.mock.body_of(request, reply) if reply.body is None else reply.body
        streamed = hasattr(body, "__next__")
        kind = "text/plain" if streamed or isinstance(body, bytes) else "application/json"
        if kind == "application/json":
            body = json.dumps(body).encode()
        framing = {"Connection": "close"} if streamed else {"Content-Length": str(len(body))}
        self.send_response(reply.status)
        for name, value in {"Content-Type": kind, **framing, **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in body if streamed else [body]:
            self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_TRACE = serve

    def log_message(self, *_):
        pass
