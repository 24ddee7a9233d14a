"""Sends the requests of httpx and requests, and so of the `openai` client, through the host. It holds the keys."""

import io
import os
from collections.abc import Mapping
from typing import Any

from scorebox import HostError
from scorebox._sdk import host
from scorebox_runtime import hooks, openai_api

#: These describe bytes that the host has decoded, or that it will encode itself.
_TRANSPORT_HEADERS = {
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "host",
    "transfer-encoding",
}


def install() -> None:
    hooks.after_import("openai", _adapt_openai)
    for name in ("httpx", "httpx2"):
        hooks.after_import(name, _adapt_httpx)
    hooks.after_import("requests", _adapt_requests)


def set_placeholder_key() -> None:
    """A client refuses to start without one."""
    os.environ.setdefault("OPENAI_API_KEY", "held-by-scorebox")


def _adapt_openai(openai: Any) -> None:
    set_placeholder_key()
    # The host has retried already, and a call that it refused would be refused again.
    client = openai._base_client.BaseClient
    start = client.__init__

    def start_without_retries(self: Any, **options: Any) -> None:
        start(self, **options | {"max_retries": 0})

    client.__init__ = start_without_retries


def _exchange(method: str, url: str, headers: Mapping[str, str], body: bytes | str | None) -> tuple[int, Any, bytes]:
    text = body.decode() if isinstance(body, bytes) else body
    if method == "POST" and (answered := openai_api.answer(url, text or "")):
        content_type, reply = answered
        return 200, {"content-type": content_type}, reply.encode()
    if url.startswith("https://api.openai.com/"):
        raise HostError("DENIED", f"of OpenAI's API, a scorer can call only chat completions and responses, not {url}")
    sent = {name.lower(): value for name, value in headers.items() if name.lower() not in _TRANSPORT_HEADERS}
    response = host.call("fetch", {"url": url, "method": method, "headers": sent, "body": text or None})
    received = {name: value for name, value in response["headers"].items() if name not in _TRANSPORT_HEADERS}
    return response["status"], received, response["body"].encode()


def _adapt_httpx(httpx: Any) -> None:
    def respond(request: Any, body: bytes) -> Any:
        status, headers, content = _exchange(request.method, str(request.url), request.headers, body)
        return httpx.Response(status, headers=headers, stream=httpx.ByteStream(content))

    async def respond_later(transport: Any, request: Any) -> Any:
        return respond(request, await request.aread())

    httpx.HTTPTransport.handle_request = lambda transport, request: respond(request, request.read())
    httpx.AsyncHTTPTransport.handle_async_request = respond_later


def _adapt_requests(requests: Any) -> None:
    def send(adapter: Any, request: Any, *args: Any, **options: Any) -> Any:
        response = requests.Response()
        response.status_code, headers, content = _exchange(request.method, request.url, request.headers, request.body)
        response.headers.update(headers)
        response.raw = io.BytesIO(content)
        response.encoding = "utf-8"
        response.url = request.url
        response.request = request
        return response

    requests.adapters.HTTPAdapter.send = send
