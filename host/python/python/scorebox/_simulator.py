"""MLflow's `ConversationSimulator` as rows and options."""

import importlib
from collections.abc import Callable
from typing import Any

_USERS_KEYS = ("goal", "persona", "simulation_guidelines", "context")


def is_simulator(data: Any) -> bool:
    return any(kind.__name__ == "ConversationSimulator" for kind in type(data).__mro__)


def rows_and_options(simulator: Any) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    rows = [
        {
            "inputs": {key: case[key] for key in _USERS_KEYS if _is_given(case.get(key))},
            "expectations": case["expectations"] if _is_given(case.get("expectations")) else {},
        }
        for case in simulator.test_cases
    ]
    user: Any = {"use": "simulated_user", "model": simulator.user_model, "inference_params": simulator.user_llm_params}
    if simulator.user_agent_class is not _module().SimulatedUserAgent:
        user = _own_user(simulator)
    return rows, {"user": user, "max_turns": simulator.max_turns}


def _is_given(value: Any) -> bool:
    """A frame has NaN where a case lacks a key."""
    return isinstance(value, str | list | dict)


def _module() -> Any:
    return importlib.import_module("mlflow.genai.simulators.simulator")


def _own_user(simulator: Any) -> Callable[..., Any]:
    """A user class of the caller's runs in this process, with MLflow's check of the goal."""
    agent = simulator.user_agent_class(model=simulator.user_model, **simulator.user_llm_params)

    def simulated_user(
        goal: str, messages: list[Any], persona: Any = None, simulation_guidelines: Any = None, **_: Any
    ) -> Any:
        if messages and simulator._check_goal_achieved(messages, messages[-1]["content"], goal):
            return {"done": True}
        context = _module().SimulatorContext(
            goal, persona or _module().DEFAULT_PERSONA, messages, len(messages) // 2, simulation_guidelines
        )
        return agent.generate_message(context)

    return simulated_user
