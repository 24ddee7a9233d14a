"""MLflow's built-in scorers. Each stands for scorebox's built-in of the same name and parameters."""

from typing import Any, ClassVar, Literal

from mlflow.genai.scorers.base import Scorer, ScorerKind
from mlflow.surface import refuse_keywords
from scorebox._sdk import host
from scorebox._sdk.assessment import AssessmentError, AssessmentSource, Feedback
from scorebox._sdk.trace import Trace

__all__ = [
    "Completeness",
    "ConversationCompleteness",
    "ConversationalGuidelines",
    "ConversationalRoleAdherence",
    "ConversationalSafety",
    "ConversationalToolCallEfficiency",
    "Correctness",
    "Equivalence",
    "ExpectationsGuidelines",
    "Fluency",
    "Guidelines",
    "KnowledgeRetention",
    "PIIDetection",
    "RegexMatch",
    "RelevanceToQuery",
    "ResponseLength",
    "RetrievalGroundedness",
    "RetrievalRelevance",
    "RetrievalSufficiency",
    "Safety",
    "Summarization",
    "ToolCallCorrectness",
    "ToolCallEfficiency",
    "UserFrustration",
    "get_all_scorers",
]


class BuiltInScorer(Scorer):
    """A scorer that the host runs: in its place when the file lists it, or through `delegate` when it is called."""

    _kind: ClassVar[ScorerKind] = ScorerKind.BUILTIN
    #: The name of scorebox's built-in, and the class whose fields are its config. A user's subclass may add others.
    _use: ClassVar[str]
    _config_class: ClassVar[type[Scorer]]
    _calls_model: ClassVar[bool] = True
    _judges_conversation: ClassVar[bool] = False

    name: str = ""
    model: str | None = None
    inference_params: dict[str, Any] | None = None
    extra_headers: dict[str, str] | None = None

    def __init_subclass__(cls, use: str | None = None, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        if use:
            cls._use = use
            cls._config_class = cls

    def model_post_init(self, context: Any, /) -> None:
        self.name = self.name or self._use

    @property
    def is_session_level_scorer(self) -> bool:
        return self._judges_conversation

    def _config(self) -> dict[str, Any]:
        names = self._config_class.model_fields.keys() - BuiltInScorer.model_fields.keys()
        return {name: getattr(self, name) for name in sorted(names)}

    def _builtin(self) -> dict[str, Any]:
        """The `builtin` object of the plugin interface."""
        config = self._config() | {"extra_headers": self.extra_headers}
        return {
            "use": self._use,
            "config": {key: value for key, value in config.items() if value is not None},
            "model": self.model,
            "inference_params": self.inference_params,
        }

    def __call__(
        self,
        *,
        inputs: Any = None,
        outputs: Any = None,
        expectations: dict[str, Any] | None = None,
        trace: Trace | None = None,
        session: list[Trace] | None = None,
    ) -> Any:
        inputs = inputs if inputs is None or isinstance(inputs, dict) else {"request": inputs}
        row = {"inputs": inputs, "outputs": outputs, "expectations": expectations, "trace": trace and trace.to_dict()}
        request = {
            **self._builtin(),
            "row": {key: value for key, value in row.items() if value is not None},
            "session": [turn.to_dict() for turn in session] if session else None,
        }
        feedback = [self._feedback(reply) for reply in host.call("delegate", request)]
        if self._use.startswith("retrieval_"):
            return feedback
        # A caller that compares the value with "yes" would count a failed judge as a "no".
        if feedback and (error := feedback[0].error):
            raise host.HostError(error.error_code, f"{self.name}: {error.error_message}")
        return feedback[0] if feedback else Feedback(self.name)

    def _feedback(self, reply: dict[str, Any]) -> Feedback:
        error = reply.get("error")
        return Feedback(
            self.name + (reply.get("name") or self._use).removeprefix(self._use),
            reply.get("value"),
            error and AssessmentError(error["code"], error["message"]),
            AssessmentSource("LLM_JUDGE", self.model or "default") if self._calls_model else None,
            metadata=reply.get("metadata"),
            rationale=reply.get("rationale"),
        )


class RegexMatch(BuiltInScorer, use="regex_match"):
    _calls_model: ClassVar[bool] = False
    pattern: str
    match_type: Literal["search", "fullmatch"] = "search"
    case_insensitive: bool = False


class ResponseLength(BuiltInScorer, use="response_length"):
    _calls_model: ClassVar[bool] = False
    min_length: int | None = None
    max_length: int | None = None
    unit: Literal["chars", "words"] = "chars"


class PIIDetection(BuiltInScorer, use="pii_detection"):
    _calls_model: ClassVar[bool] = False
    pii_types: list[str] | None = None


class ToolCallCorrectness(BuiltInScorer, use="tool_call_correctness"):
    should_exact_match: bool = False
    should_consider_ordering: bool = False

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        # The real pydantic refuses an assignment that would hide a class variable.
        vars(self)["_calls_model"] = not self.should_exact_match


class Guidelines(BuiltInScorer, use="guidelines"):
    _kind: ClassVar[ScorerKind] = ScorerKind.GUIDELINES
    guidelines: str | list[str]


class Completeness(BuiltInScorer, use="completeness"): ...


class Correctness(BuiltInScorer, use="correctness"): ...


class Equivalence(BuiltInScorer, use="equivalence"): ...


class ExpectationsGuidelines(BuiltInScorer, use="expectations_guidelines"): ...


class Fluency(BuiltInScorer, use="fluency"): ...


class RelevanceToQuery(BuiltInScorer, use="relevance_to_query"): ...


class RetrievalGroundedness(BuiltInScorer, use="retrieval_groundedness"): ...


class RetrievalRelevance(BuiltInScorer, use="retrieval_relevance"): ...


class RetrievalSufficiency(BuiltInScorer, use="retrieval_sufficiency"): ...


class Safety(BuiltInScorer, use="safety"): ...


class Summarization(BuiltInScorer, use="summarization"): ...


class ToolCallEfficiency(BuiltInScorer, use="tool_call_efficiency"): ...


class BuiltInSessionLevelScorer(BuiltInScorer):
    """A built-in that judges a whole conversation."""

    _judges_conversation: ClassVar[bool] = True


class ConversationalGuidelines(BuiltInSessionLevelScorer, use="conversational_guidelines"):
    _kind: ClassVar[ScorerKind] = ScorerKind.GUIDELINES
    guidelines: str | list[str]


class ConversationCompleteness(BuiltInSessionLevelScorer, use="conversation_completeness"): ...


class ConversationalRoleAdherence(BuiltInSessionLevelScorer, use="conversational_role_adherence"): ...


class ConversationalSafety(BuiltInSessionLevelScorer, use="conversational_safety"): ...


class ConversationalToolCallEfficiency(BuiltInSessionLevelScorer, use="conversational_tool_call_efficiency"): ...


class KnowledgeRetention(BuiltInSessionLevelScorer, use="knowledge_retention"):
    last_turn_scorer: Any = None

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        refuse_keywords("KnowledgeRetention", {"last_turn_scorer": self.last_turn_scorer})


class UserFrustration(BuiltInSessionLevelScorer, use="user_frustration"): ...


def get_all_scorers() -> list[BuiltInScorer]:
    """One of each built-in that needs no arguments."""
    needs_arguments = ("ConversationalGuidelines", "Guidelines", "RegexMatch", "ResponseLength", "get_all_scorers")
    return [globals()[name]() for name in __all__ if name not in needs_arguments]
