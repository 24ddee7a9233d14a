"""An OpenAI-style server that answers every request after 100 ms. It prints its port.

It shares the machine with what is being timed, so it does no more than it must: with asyncio, accepting 200
connections at once would add 20 ms to their first replies.
"""

import contextlib
import json
import re
import selectors
import socket
import time
from collections import deque

LATENCY_SECONDS = 0.1
# A prompt that holds this is judged `no`.
WRONG = "zzwrongzz"
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def reply(verdict: str) -> bytes:
    message = {"role": "assistant", "content": json.dumps({"rationale": "It was compared.", "result": verdict})}
    completion = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 400, "completion_tokens": 12, "total_tokens": 412},
    }
    body = json.dumps(completion).encode()
    return b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body)


YES, NO = reply("yes"), reply("no")


def is_whole(request: bytes) -> bool:
    head, blank_line, body = request.partition(b"\r\n\r\n")
    length = CONTENT_LENGTH.search(head)
    return bool(blank_line) and len(body) >= (int(length[1]) if length else 0)


def serve() -> None:
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(listener.getsockname()[1], flush=True)
    selector = selectors.DefaultSelector()
    selector.register(listener, selectors.EVENT_READ)
    requests: dict[socket.socket, bytes] = {}
    replies: deque[tuple[float, socket.socket, bytes]] = deque()
    while True:
        for ready, _ in selector.select(replies[0][0] - time.monotonic() if replies else None):
            if ready.fileobj is listener:
                connection = listener.accept()[0]
                requests[connection] = b""
                selector.register(connection, selectors.EVENT_READ, connection)
                continue
            connection, received = ready.data, b""
            with contextlib.suppress(ConnectionError):
                received = connection.recv(1 << 16)
            request = requests.pop(connection) + received
            if not received:
                selector.unregister(connection)
                connection.close()
            elif is_whole(request):
                replies.append(
                    (time.monotonic() + LATENCY_SECONDS, connection, NO if WRONG.encode() in request else YES)
                )
                requests[connection] = b""
            else:
                requests[connection] = request
        while replies and replies[0][0] <= time.monotonic():
            _, connection, answer = replies.popleft()
            with contextlib.suppress(OSError):
                connection.sendall(answer)


if __name__ == "__main__":
    serve()
