"""The subprocess of `python(call=...)`. The engine's `backend/python.rs` is the other end."""

import contextlib
import functools
import importlib
import inspect
import json
import os
import re
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scorebox._sdk.replies import Refusal, failure, to_json

from . import adapters, prompts, scorers, tracing
from .keywords import JUDGE_KEYS, SHARED_KEYS, taken_by
from .offers import Offer, wait_for, wait_for_idle_loop

#: The engine bounds the calls in flight, and a thread starts only when none is idle.
_MAX_THREADS = 8192
#: The engine puts these keys first, so that a request can be routed, and failed, without parsing its row.
_ADDRESS = re.compile(r'\s*\{"id":(\d+),"entry":("(?:[^"\\]|\\.)*")')


def main() -> None:
    # The protocol moves to descriptors of its own, where nothing that the app prints or reads can reach it.
    requests, replies = _lines(os.dup(0)), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    writing = threading.Lock()

    def send(number: object, reply: str) -> None:
        with writing:
            replies.write(f'{{"id":{number},{reply[1:]}\n'.encode())
            replies.flush()

    def serve(number: str, entry: str, request: str) -> None:
        try:
            reply = answers[json.loads(entry)](request)
        except BaseException as error:
            reply = to_json({"error": failure(error)})
        send(number, reply)

    greeting = json.loads(next(requests))
    until_exit = contextlib.ExitStack()
    try:
        offers = _load(**greeting["load"])
        until_exit.enter_context(tracing.autologging(any(offer.entry.get("kind") == "adapter" for offer in offers)))
        send(greeting["id"], to_json({"value": [(offer.entry, offer.plan) for offer in offers]}))
    except BaseException as error:
        send(greeting["id"], to_json({"error": failure(error)}))
        return
    answers = {offer.entry["name"]: offer.answer for offer in offers}
    threads = ThreadPoolExecutor(_MAX_THREADS)
    for line in requests:
        if address := _ADDRESS.match(line):
            threads.submit(serve, address[1], address[2], line.lstrip())
    # The engine has gone, and nobody waits for the calls that are left.
    os._exit(0)


def _lines(descriptor: int) -> Iterator[str]:
    """Nothing is read while a call holds up the shared loop. That is how the engine knows a frozen process."""
    parts: list[bytes] = []
    while block := os.read(descriptor, 1 << 16):
        *ends, rest = block.split(b"\n")
        for end in ends:
            yield b"".join([*parts, end]).decode()
            parts.clear()
        parts.append(rest)
        wait_for_idle_loop()


def _load(call: str | None, factory: str | None, arguments: dict[str, Any]) -> list[Offer]:
    address = call or factory or ""
    found = _import(address)
    if isinstance(arguments.get("prompt"), str | list):
        arguments["prompt"] = prompts.wrap(arguments["prompt"])
        if tracing.is_possible():
            prompts.let_mlflow_load()
    if factory:
        # These may be meant for a judge among the scorers that it makes.
        others = (JUDGE_KEYS | SHARED_KEYS) - taken_by(found, arguments).keys()
        found = _make(address, found, {key: value for key, value in arguments.items() if key not in others})
        arguments = {key: value for key, value in arguments.items() if key in others}
    if isinstance(found, list | tuple):
        return scorers.offer_all(list(found), arguments)
    if scorers.is_scorer(found):
        return scorers.offer_all([found], arguments)
    if not callable(found):
        raise Refusal(f"{address} gives a {type(found).__name__}; it must give a function, a scorer or a list of them")
    return [adapters.offer(found, arguments)]


def _import(address: str) -> Any:
    name, _, path = address.rpartition(":")
    if not name or not path:
        raise Refusal(f"{address!r} is not MODULE:NAME; write it as in app:answer_question")
    sys.path[0] = os.getcwd()
    module = importlib.import_module(name.removeprefix("./").removesuffix(".py").replace("/", "."))
    try:
        return functools.reduce(getattr, path.split("."), module)
    except AttributeError:
        raise Refusal(f"{module.__file__} has no `{path}`") from None


def _make(address: str, factory: Any, arguments: dict[str, Any]) -> Any:
    signature, leading = inspect.signature(factory), []
    # A factory may have its own name for the prompt, such as `prompt_uri`.
    if "prompt" in arguments and "prompt" not in signature.parameters:
        leading.append(arguments.pop("prompt"))
    try:
        signature.bind(*leading, **arguments)
    except TypeError as error:
        raise Refusal(f"cannot call {address}{signature} with the keys of the SPEC: {error}") from None
    made = factory(*leading, **arguments)
    return wait_for(made) if inspect.isawaitable(made) else made
