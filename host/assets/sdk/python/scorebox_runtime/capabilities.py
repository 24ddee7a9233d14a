"""Works out what an entry must be granted, from all that its code can reach.

This only words the request. The host refuses whatever was not granted, whether or not it was found here.
"""

import dis
import re
import sys
from types import FunctionType
from typing import Any

from scorebox._sdk import mlflow_scorers
from scorebox_runtime import layout, reach

_MODEL_URI = re.compile(r"(?!(?:file|models|prompts|runs):)[a-z][a-z_]+:/[^/\s]\S*")
_OPENAI_MODEL = re.compile(r"(?:(?:chat)?gpt-|o\d|text-embedding-)[\w.-]*")
_OPENAI_CLIENTS = {"openai", "langchain_openai"}
_OURS = {"builtins", "mlflow", "pydantic", "scorebox", *sys.stdlib_module_names}


def of(reachable: list[object]) -> dict[str, Any]:
    """The `capabilities` of an entry. Where every judge names its model, `llm` is false: no default is needed."""
    texts = [value for value in reachable if isinstance(value, str) and len(value) < 200]
    objects = [value for value in reachable if not isinstance(value, str | int | float)]
    models = set(filter(_MODEL_URI.fullmatch, texts))
    judges = [value for value in objects if _is_judge(value)]
    has_judges = bool(judges) or any(map(_makes_judge, objects))
    llm = any(not getattr(judge, "model", None) for judge in judges) or any(map(_makes_judge_without_model, objects))
    if layout.is_confined and any(reach.package_of(value) in _OPENAI_CLIENTS for value in objects):
        has_judges = True
        models.update(f"openai:/{text}" for text in texts if _OPENAI_MODEL.fullmatch(text))

    read = False
    origins: set[str] = set()
    for value in objects:
        if declared := reach.attributes(value).get("__scorebox_uses__"):
            llm |= declared["llm"] and not _makes_judge(value)
            read |= declared["read"]
            origins.update(declared["http"])
    return {
        "llm": llm or (has_judges and not models),
        "models": sorted(models) if llm or has_judges else [],
        "http": sorted(origins - {"*"} or origins),
        "read": read,
        # What a package does cannot be seen from here, so there the user's grant is enough.
        "optional": ["read", "llm", "http"] if layout.is_confined and any(map(_is_foreign, objects)) else ["read"],
    }


def _is_foreign(value: object) -> bool:
    package = reach.package_of(value)
    if package == "mlflow":
        return not mlflow_scorers.is_stand_in()
    return package not in _OURS and not layout.is_authors(getattr(sys.modules.get(package), "__file__", None))


def _is_judge_class(kind: Any) -> bool:
    if mlflow_scorers.is_stand_in():
        return _extends(kind, "BuiltInScorer") and bool(kind._calls_model)
    return _extends(kind, "Judge") and kind.__name__ not in ("PIIDetection", "RegexMatch", "ResponseLength")


def _extends(kind: type, mlflow_class: str) -> bool:
    return any(base.__name__ == mlflow_class and reach.package_of(base) == "mlflow" for base in kind.__mro__)


def _is_judge(value: object) -> bool:
    return _is_judge_class(type(value)) and bool(getattr(value, "_calls_model", True))


def _makes_judge(value: object) -> bool:
    """Whether this is one of MLflow's classes or functions that take a `model`."""
    if isinstance(value, type):
        return _is_judge_class(value) and reach.package_of(value) == "mlflow"
    judges = sys.modules.get("mlflow.genai.judges")
    return isinstance(value, FunctionType) and judges is not None and vars(judges).get(value.__name__) is value


def _makes_judge_without_model(function: object) -> bool:
    """Whether the function names makers of judges more often than it passes `model=`."""
    if not isinstance(function, FunctionType) or not reach.is_followed(function):
        return False
    loaded: list[Any] = []
    keywords: list[Any] = []
    for code in reach.nested_code(function.__code__):
        # The keywords of a call are one constant.
        for step in dis.get_instructions(code):
            constant = code.co_consts[step.arg or 0] if step.opname in ("LOAD_CONST", "KW_NAMES") else None
            if isinstance(constant, tuple):
                keywords.extend(constant)
            elif step.opname.startswith("LOAD_") and step.opname != "LOAD_CONST":
                loaded.extend(step.argval if isinstance(step.argval, tuple) else [step.argval])
    makers = {value.__name__ for value in reach.references_of_function(function) if _makes_judge(value)}
    uses = [loaded.count(name) for name in makers]
    return not all(uses) or sum(uses) > keywords.count("model")
