"""What a plugin may ask of the host: a model's reply, vectors, or an HTTP response."""

import json as jsonlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scorebox._sdk.entry import uses


class HostError(Exception):
    """The host refused a call or could not finish it. If it escapes, the row's error has its `code`."""

    def __init__(self, code: str, message: str, details: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


def _no_host(function: str, request: str) -> str:
    raise HostError("DENIED", f"{function} works only inside the scorebox sandbox")


#: Takes a host function's name and its JSON request, and returns the JSON reply. A unit test may replace it.
transport: Callable[[str, str], str] = _no_host


def call(function: str, request: Mapping[str, Any]) -> Any:
    """Calls a host function with the keys of `request` that are set."""
    given = {key: value for key, value in request.items() if value is not None}
    return jsonlib.loads(transport(function, jsonlib.dumps(given, ensure_ascii=False)))


@dataclass
class Reply:
    """What the model said. `finish_reason` is `stop`, `length` or `filtered`.

    Each of `tool_calls` has an `id`, a `name` and `arguments`.
    """

    content: str
    finish_reason: str
    usage: dict[str, int]
    tool_calls: list[dict[str, Any]] = field(default_factory=list)

    @property
    def message(self) -> dict[str, Any]:
        """The reply as the next message of its conversation."""
        calls = {"tool_calls": self.tool_calls} if self.tool_calls else {}
        return {"role": "assistant", "content": self.content, **calls}

    def json(self) -> Any:
        """The content, parsed."""
        return jsonlib.loads(self.content)


@dataclass
class Response:
    """What the server sent, whatever its status."""

    status: int
    headers: dict[str, str]
    body: str

    def json(self) -> Any:
        """The body, parsed."""
        return jsonlib.loads(self.body)


@uses(llm=True)
def chat(
    messages: str | Sequence[Mapping[str, Any]],
    *,
    response_schema: Mapping[str, Any] | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    top_p: float | None = None,
    stop: Sequence[str] | None = None,
    tools: Sequence[Mapping[str, Any]] | None = None,
    tool_choice: str | None = None,
) -> Reply:
    """Calls the model that the user chose. A string is one user message."""
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    sampling = {"temperature": temperature, "max_tokens": max_tokens, "top_p": top_p, "stop": stop}
    shape = {"response_schema": response_schema, "tools": tools, "tool_choice": tool_choice}
    reply = call("chat", {"messages": messages, **shape, **sampling})
    return Reply(reply["content"], reply["finish_reason"], reply.get("usage") or {}, reply.get("tool_calls", []))


@uses(llm=True)
def embed(texts: Sequence[str], *, model: str | None = None) -> list[list[float]]:
    """A vector for each text, from the model that the user chose, or from a `model` that the file names."""
    if isinstance(texts, str):
        raise TypeError("embed takes a list of texts; write embed([text])[0]")
    vectors: list[list[float]] = call("embed", {"texts": list(texts), "model": model})["embeddings"]
    return vectors


@uses(http=["*"])
def fetch(
    url: str,
    *,
    method: str | None = None,
    headers: Mapping[str, str] | None = None,
    body: str | None = None,
    json: Any = None,
) -> Response:
    """Sends one request to a granted origin: a GET, or a POST when it has a `body` or `json`."""
    headers = {name.lower(): value for name, value in (headers or {}).items()}
    if json is not None:
        body = jsonlib.dumps(json)
        headers.setdefault("content-type", "application/json")
    method = method or ("GET" if body is None else "POST")
    reply = call("fetch", {"url": url, "method": method, "headers": headers, "body": body})
    return Response(reply["status"], reply["headers"], reply["body"])
