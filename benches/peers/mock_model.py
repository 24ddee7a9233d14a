"""An OpenAI-style server that answers every request after 100 ms. It prints its port.

It shares the machine with what is being timed, so it parses no more than it must.
"""

import asyncio
import contextlib
import json
import re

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


async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
        while length := CONTENT_LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
            answer = NO if WRONG.encode() in await reader.readexactly(int(length[1])) else YES
            asyncio.get_running_loop().call_later(LATENCY_SECONDS, writer.write, answer)


async def serve() -> None:
    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
