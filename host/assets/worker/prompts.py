"""The `prompt` that a factory receives.

The engine has the template by then, and `optimize` tries templates that no registry holds. So the prompt is that
template, and it also passes for MLflow's prompt object and for the address of one.
"""

import functools
import re
from typing import Any

_VARIABLE = re.compile(r"\{\{\s*([A-Za-z_][\w.]*)\s*\}\}")


class _Prompt:
    """What code that was written for MLflow's `PromptVersion` reads."""

    template: Any

    def _as_mlflow(self) -> Any:
        from mlflow.entities.model_registry import PromptVersion

        return PromptVersion("prompt", 1, self.template)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._as_mlflow(), name)


class Text(_Prompt, str):
    """A text template."""

    def format(self, /, *args: Any, **values: Any) -> str:
        """Fills each `{{ name }}`. A template that has none is filled as any string is."""
        template: str = self.template
        if "{%" in template:
            return str(self._as_mlflow().format(**values))
        if _VARIABLE.search(template):
            return _VARIABLE.sub(lambda match: str(values[match[1]]), template)
        return template.format(*args, **values)


class Chat(_Prompt, list[Any]):
    """A list of messages."""


def wrap(template: str | list[Any]) -> Text | Chat:
    prompt = Text(template) if isinstance(template, str) else Chat(template)
    prompt.template = template
    return prompt


def let_mlflow_load() -> None:
    """Makes `mlflow.genai.load_prompt(prompt)` give the prompt, for a factory that expects an address."""
    from mlflow.tracking._model_registry import fluent

    original = fluent.load_prompt

    @functools.wraps(original)
    def load_prompt(name_or_uri: Any, *args: Any, **options: Any) -> Any:
        if isinstance(name_or_uri, _Prompt):
            return name_or_uri._as_mlflow()
        return original(name_or_uri, *args, **options)

    fluent.load_prompt = load_prompt
