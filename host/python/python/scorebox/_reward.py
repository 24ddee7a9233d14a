"""A scorer as the reward function of a trainer."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any

from scorebox._loaded import Loaded
from scorebox._request import Spec
from scorebox.errors import DataError, RewardError, UsageError

#: What training sets call the right answer.
_REFERENCES = ("ground_truth", "solution", "answer", "reference")
#: What TRL passes beside the dataset's columns, and has an item for each completion.
_NOT_COLUMNS = ("completion_ids", "environments")
_PARTS = ("inputs", "expectations", "tags")


class _Default(Enum):
    RAISE = "raise"


def reward(
    scorer: Spec,
    *,
    feedback: str | None = None,
    map: Mapping[str, str] | None = None,
    error_reward: float | _Default | None = _Default.RAISE,
    **options: Any,
) -> "Reward":
    """A picklable reward function for TRL, whose `verl` method is one for verl.

    Args:
        scorer: A SPEC or a plugin's path that names one scorer.
        feedback: The feedback whose value is the reward, if the scorer gives several.
        map: From a field such as `expectations.expected_response` to the dataset's column for it. By default a field
            comes from the column of its own name, and that one also from `ground_truth`, `solution`, `answer` or
            `reference`.
        error_reward: What a completion gets on which the scorer fails. By default, `RewardError` is raised.
        **options: Those of `evaluate` that concern scorers.
    """
    return Reward(Loaded([scorer], options), feedback, dict(map or {}), error_reward)


class Reward:
    """What `reward` returns. A pass is 1 and a fail 0; a completion that the scorer skips gets None."""

    def __init__(
        self, loaded: Loaded, feedback: str | None, map: dict[str, str], error_reward: float | _Default | None
    ) -> None:
        if len(loaded.steps) > 1:
            names = ", ".join(step["name"] for step in loaded.steps)
            raise UsageError(f"a reward is one scorer; name one of {names}, as in `FILE#NAME`")
        for field in map:
            part, _, key = field.partition(".")
            if part not in _PARTS or not key:
                raise UsageError(f"`map` cannot fill `{field}`; write a field such as `expectations.expected_response`")
        [step] = loaded.steps
        #: TRL logs the reward under this name.
        self.__name__ = _feedback_name(step, feedback)
        self._loaded = loaded
        self._map = map
        self._error_reward = error_reward
        self._fields = [need["field"] for need in step["plan"]["needs"]] + list(step["when"])
        self._is_multi_turn = step["plan"]["scope"] == "session"

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
    ) -> list[float | None]:
        """The reward of each completion, which is a text or a list of messages."""
        raises = isinstance(self._error_reward, _Default)
        of_error = None if isinstance(self._error_reward, _Default) else self._error_reward
        return self._loaded.native.rewards(self._rows(prompts, completions, columns), self.__name__, raises, of_error)

    def verl(
        self,
        data_source: Any,
        solution_str: str,
        ground_truth: Any,
        extra_info: Mapping[str, Any] | None = None,
        **_: Any,
    ) -> float:
        """The reward of one completion. The keys of `extra_info` are the dataset's other columns."""
        others = {key: value for key, value in (extra_info or {}).items() if key not in ("prompts", "completions")}
        row = {**others, "data_source": data_source, "ground_truth": ground_truth, "expected_response": ground_truth}
        [value] = self(completions=[solution_str], **{key: [value] for key, value in row.items()})
        if value is None:
            raise RewardError(f"`{self.__name__}` has no value for this completion, and verl needs a number")
        return value

    def _rows(
        self, prompts: Sequence[Any] | None, completions: Sequence[Any], given: dict[str, Any]
    ) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = [{"outputs": _outputs(completion)} for completion in completions]
        if prompts is not None and self._reads_prompt():
            for row, prompt in zip(rows, prompts, strict=True):
                row["inputs"] = {"prompt" if isinstance(prompt, str) else "messages": prompt}
        if self._is_multi_turn:
            for row, prompt, completion in zip(rows, prompts or [[]] * len(rows), completions, strict=True):
                row["messages"] = _messages(prompt, "user") + _messages(completion, "assistant")
        columns = {
            name: values
            for name, values in given.items()
            if isinstance(values, list | tuple) and len(values) == len(rows) and name not in _NOT_COLUMNS
        }
        for field, column in dict(self._sources(columns)).items():
            part, _, key = field.partition(".")
            for row, value in zip(rows, columns[column], strict=True):
                row.setdefault(part, {})[key] = value
        return rows

    def _reads_prompt(self) -> bool:
        """Prompts are often the longest part, and most checks never look at them."""
        without = ("outputs", "answer", "output_text", "expectations", "tags")
        return any(field.partition(".")[0] not in without for field in self._fields)

    def _sources(self, columns: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
        """Each field to fill, with its column. Later ones win."""
        for field in self._fields:
            part, _, key = field.partition(".")
            if part in ("expectations", "tags") and not key:
                yield from ((f"{part}.{name}", name) for name in columns)
            elif part in _PARTS and (column := key.partition(".")[0]) in columns:
                yield f"{part}.{column}", column
            if part == "expectations" and key in ("", "expected_response"):
                yield from self._reference(columns, is_needed=bool(key))
        for field, column in self._map.items():
            if column not in columns:
                raise DataError(f"`map` names the column `{column}`, but there are only: {', '.join(columns)}")
            yield field, column

    def _reference(self, columns: Mapping[str, Any], is_needed: bool) -> Iterator[tuple[str, str]]:
        field = "expectations.expected_response"
        if field in self._map or "expected_response" in columns:
            return
        found = [name for name in _REFERENCES if name in columns]
        if len(found) == 1:
            yield field, found[0]
        elif found and is_needed:
            raise DataError(
                f"the right answer could be in {' or '.join(found)}; say which, as in map={{{field!r}: {found[0]!r}}}"
            )


def _feedback_name(step: dict[str, Any], chosen: str | None) -> str:
    names = [declared["name"] or step["name"] for declared in step["plan"]["feedback"]] or [step["name"]]
    if chosen is None and len(names) == 1:
        return str(names[0])
    if chosen is None or (chosen not in names and not step["plan"]["dynamic"]):
        raise UsageError(f"`{step['name']}` gives {', '.join(names)}; choose one with `feedback`")
    return chosen


def _outputs(completion: Any) -> Any:
    """One plain message is its text, so that a scorer works on both of TRL's formats."""
    if isinstance(completion, str):
        return completion
    if len(completion) == 1 and isinstance(completion[0].get("content"), str) and not completion[0].get("tool_calls"):
        return completion[0]["content"]
    return {"messages": completion}


def _messages(turns: Any, role: str) -> list[Any]:
    return [{"role": role, "content": turns}] if isinstance(turns, str) else list(turns)
