"""The subprocess of `python(call=...)`. The engine's `runner/python.rs` is the other end."""

import functools
import importlib
import inspect
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import adapters, prompts, scorers, tracing
from .replies import Offer, Refusal, failure, to_json, wait_for

#: The engine bounds the calls in flight, and a thread starts only when none is idle.
_MAX_THREADS = 8192


def main() -> None:
    # The protocol moves to descriptors of its own, where nothing that the app prints or reads can reach it.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    writing = threading.Lock()

    def send(line: str) -> None:
        with writing:
            replies.write(line.encode() + b"\n")
            replies.flush()

    def serve(number: str, entry: str, request: str) -> None:
        try:
            reply = answers[json.loads(entry)](request)
        except BaseException as error:
            reply = to_json({"error": failure(error)})
        send(f"{number}\t{reply}")

    try:
        offers = _load(**json.loads(requests.readline()))
        send(to_json({"Ok": [(offer.entry, offer.plan) for offer in offers]}))
    except BaseException as error:
        send(to_json({"Err": failure(error)}))
        return
    answers = {offer.entry["name"]: offer.answer for offer in offers}
    threads = ThreadPoolExecutor(_MAX_THREADS)
    for line in requests:
        threads.submit(serve, *line.decode().split("\t", 2))
    # The engine has gone, and nobody waits for the calls that are left.
    os._exit(0)


def _load(call: str | None, factory: str | None, arguments: dict[str, Any]) -> list[Offer]:
    address = call or factory or ""
    found = _import(address)
    if isinstance(arguments.get("prompt"), str | list):
        arguments["prompt"] = prompts.wrap(arguments["prompt"])
        if tracing.is_possible():
            prompts.let_mlflow_load()
    if factory:
        found, arguments = _make(address, found, arguments), {}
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
