"""An app that takes 100 ms for each turn, however many it is given at once."""

import asyncio

LATENCY_SECONDS = 0.1


async def chat(messages: list[dict[str, str]]) -> str:
    await asyncio.sleep(LATENCY_SECONDS)
    return str(len(messages))
