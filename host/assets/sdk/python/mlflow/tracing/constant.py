"""The keys under which MLflow keeps facts in a trace."""

TRACE_REQUEST_ID_PREFIX = "tr-"
TRACE_SCHEMA_VERSION = 3
TRACE_SCHEMA_VERSION_KEY = "mlflow.trace_schema.version"
STREAM_CHUNK_EVENT_NAME_FORMAT = "mlflow.chunk.item.{index}"
STREAM_CHUNK_EVENT_VALUE_KEY = "mlflow.chunk.value"


class SpanAttributeKey:
    """For `span.get_attribute`."""

    CHAT_TOOLS = "mlflow.chat.tools"
    CHAT_USAGE = "mlflow.chat.tokenUsage"
    DESCRIPTION = "mlflow.spanDescription"
    EXPERIMENT_ID = "mlflow.experimentId"
    FUNCTION_NAME = "mlflow.spanFunctionName"
    INPUTS = "mlflow.spanInputs"
    INTERMEDIATE_OUTPUTS = "mlflow.trace.intermediate_outputs"
    LINKED_GATEWAY_TRACE_ID = "mlflow.gateway.linkedTraceId"
    LINKED_PROMPTS = "mlflow.linkedPrompts"
    LLM_COST = "mlflow.llm.cost"
    LOG_LEVEL = "mlflow.spanLogLevel"
    MESSAGE_FORMAT = "mlflow.message.format"
    MODEL = "mlflow.llm.model"
    MODEL_PROVIDER = "mlflow.llm.provider"
    MODEL_REGION = "mlflow.llm.region"
    OUTPUTS = "mlflow.spanOutputs"
    REQUEST_ID = "mlflow.traceRequestId"
    SESSION_ID = "session.id"
    SPAN_TYPE = "mlflow.spanType"
    START_TIME_NS = "mlflow.spanStartTimeNs"
    TRACE_TAG_PREFIX = "mlflow.traceTag."
    USER_ID = "user.id"


class TraceMetadataKey:
    """For `trace.info.trace_metadata`."""

    AUTH_USERNAME = "mlflow.auth.username"
    AUTH_USER_ID = "mlflow.auth.userId"
    COST = "mlflow.trace.cost"
    GATEWAY_CALLER = "mlflow.gateway.caller"
    GATEWAY_ENDPOINT_ID = "mlflow.gateway.endpointId"
    GATEWAY_EXCLUDE_CONTENT = "mlflow.gateway.excludeContent"
    GATEWAY_REQUEST_TYPE = "mlflow.gateway.requestType"
    INLINE_MEDIA_COUNT = "mlflow.trace.inlineMediaCount"
    INLINE_MEDIA_DROPPED_COUNT = "mlflow.trace.inlineMediaDroppedCount"
    INPUTS = "mlflow.traceInputs"
    MODEL_ID = "mlflow.modelId"
    OUTPUTS = "mlflow.traceOutputs"
    SIZE_BYTES = "mlflow.trace.sizeBytes"
    SIZE_STATS = "mlflow.trace.sizeStats"
    SOURCE_RUN = "mlflow.sourceRun"
    TOKEN_USAGE = "mlflow.trace.tokenUsage"
    TRACE_INFO_FINALIZED = "mlflow.trace.infoFinalized"
    TRACE_SESSION = "mlflow.trace.session"
    TRACE_USER = "mlflow.trace.user"


class TraceTagKey:
    """For `trace.info.tags`."""

    ARCHIVAL_FAILURE = "mlflow.trace.archivalFailure"
    ARCHIVE_LOCATION = "mlflow.trace.archiveLocation"
    EVAL_REQUEST_ID = "mlflow.eval.requestId"
    LINKED_PROMPTS = "mlflow.linkedPrompts"
    SOURCE_SCORER_NAME = "mlflow.trace.sourceScorer"
    SPANS_LOCATION = "mlflow.trace.spansLocation"
    TRACE_NAME = "mlflow.traceName"


class AssessmentMetadataKey:
    """For the `metadata` of a feedback or an expectation."""

    JUDGE_COST = "mlflow.assessment.judgeCost"
    JUDGE_INPUT_TOKENS = "mlflow.assessment.judgeInputTokens"
    JUDGE_OUTPUT_TOKENS = "mlflow.assessment.judgeOutputTokens"
    ONLINE_SCORING_SESSION_ID = "mlflow.assessment.onlineScoringSessionId"
    SCORER_DIGEST = "mlflow.assessment.scorerDigest"
    SCORER_EXPERIMENT_ID = "mlflow.assessment.scorerExperimentId"
    SCORER_NAME = "mlflow.assessment.scorerName"
    SCORER_RESOURCE_NAME = "mlflow.assessment.scorerResourceName"
    SCORER_RESOURCE_NAME_TYPE = "mlflow.assessment.scorerResourceNameType"
    SCORER_TRACE_ID = "mlflow.assessment.scorerTraceId"
    SCORER_VERSION = "mlflow.assessment.scorerVersion"
    SOURCE_RUN_ID = "mlflow.assessment.sourceRunId"


class TokenUsageKey:
    """For `trace.info.token_usage`, and a span's `CHAT_USAGE`."""

    CACHE_CREATION_INPUT_TOKENS = "cache_creation_input_tokens"
    CACHE_CREATION_INPUT_TOKENS_ABOVE_1HR = "cache_creation_input_tokens_above_1hr"
    CACHE_READ_INPUT_TOKENS = "cache_read_input_tokens"
    INPUT_TOKENS = "input_tokens"
    OUTPUT_TOKENS = "output_tokens"
    TOTAL_TOKENS = "total_tokens"

    @classmethod
    def cache_keys(cls) -> list[str]:
        return [cls.CACHE_READ_INPUT_TOKENS, cls.CACHE_CREATION_INPUT_TOKENS, cls.CACHE_CREATION_INPUT_TOKENS_ABOVE_1HR]

    @classmethod
    def all_keys(cls) -> list[str]:
        return [cls.INPUT_TOKENS, cls.OUTPUT_TOKENS, cls.TOTAL_TOKENS, *cls.cache_keys()]


class CostKey:
    """For `trace.info.cost` and `span.llm_cost`."""

    INPUT_COST = "input_cost"
    OUTPUT_COST = "output_cost"
    TOTAL_COST = "total_cost"


class TraceSizeStatsKey:
    """For the JSON under a trace's `SIZE_STATS`."""

    MAX_SPAN_SIZE_BYTES = "max"
    NUM_SPANS = "num_spans"
    P25_SPAN_SIZE_BYTES = "p25"
    P50_SPAN_SIZE_BYTES = "p50"
    P75_SPAN_SIZE_BYTES = "p75"
    TOTAL_SIZE_BYTES = "total_size_bytes"


class GenAiSemconvKey:
    """The span attributes of OpenTelemetry's conventions for generative AI."""

    AGENT_NAME = "gen_ai.agent.name"
    CONVERSATION_ID = "gen_ai.conversation.id"
    INPUT_MESSAGES = "gen_ai.input.messages"
    OPERATION_NAME = "gen_ai.operation.name"
    OUTPUT_MESSAGES = "gen_ai.output.messages"
    PROVIDER_NAME = "gen_ai.provider.name"
    REQUEST_MAX_TOKENS = "gen_ai.request.max_tokens"
    REQUEST_MODEL = "gen_ai.request.model"
    REQUEST_STOP_SEQUENCES = "gen_ai.request.stop_sequences"
    REQUEST_TEMPERATURE = "gen_ai.request.temperature"
    REQUEST_TOP_P = "gen_ai.request.top_p"
    RESPONSE_FINISH_REASONS = "gen_ai.response.finish_reasons"
    RESPONSE_ID = "gen_ai.response.id"
    RESPONSE_MODEL = "gen_ai.response.model"
    SYSTEM_INSTRUCTIONS = "gen_ai.system_instructions"
    TOOL_CALL_ARGUMENTS = "gen_ai.tool.call.arguments"
    TOOL_CALL_RESULT = "gen_ai.tool.call.result"
    TOOL_DEFINITIONS = "gen_ai.tool.definitions"
    TOOL_NAME = "gen_ai.tool.name"
    USAGE_CACHE_READ_INPUT_TOKENS = "gen_ai.usage.cache_read.input_tokens"
    USAGE_CACHE_WRITE_INPUT_TOKENS = "gen_ai.usage.cache_write.input_tokens"
    USAGE_INPUT_TOKENS = "gen_ai.usage.input_tokens"
    USAGE_OUTPUT_TOKENS = "gen_ai.usage.output_tokens"
