"""One request goes to one server through the provider's own SDK and through scorebox, and must arrive the same.

Where an API has several versions, the SDK is told the one that scorebox and MLflow speak.
"""

import json
import typing

import anthropic
import boto3
import botocore.auth
import botocore.awsrequest
import botocore.credentials
import google.genai
import google.genai.errors
import google.oauth2.credentials
import openai
import pytest
from broker_support import granted
from mock_model import KEY, MockServer, Reply
from mock_providers import (
    AWS_KEYS,
    IMAGE,
    IMAGE_BYTES,
    IMAGE_URL,
    anthropic_error,
    anthropic_reply,
    bedrock_error,
    bedrock_reply,
    embeddings,
    gemini_error,
    gemini_reply,
    vector_of,
)

SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"], "additionalProperties": False}
TOOL = {"name": "look_up", "description": "Finds it.", "parameters": SCHEMA}
OPENAI_MESSAGES = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [{"type": "text", "text": "Où?"}, {"type": "image_url", "image_url": {"url": IMAGE_URL}}],
    },
    {
        "role": "assistant",
        "content": "Wait.",
        "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "look_up", "arguments": '{"a":1}'}}],
    },
    {"role": "tool", "tool_call_id": "call_1", "content": "Here."},
]
CHAT = {
    "messages": OPENAI_MESSAGES,
    "tools": [TOOL],
    "tool_choice": "required",
    "response_schema": SCHEMA,
    "max_tokens": 50,
    "stop": ["END"],
}
EFFORT = '{reasoning_effort="minimal"}'
TEXTS = ["a cat", "été"]
BEDROCK_MODEL = "us.anthropic.claude-sonnet-5-v1:0"


def chat(scorebox, uri):
    """Scorebox's reply to `CHAT`, as its text, its calls' arguments and its tokens."""
    [reply] = granted(scorebox, uri, "chat", [CHAT], f"inference_params={EFFORT}")
    return reply["content"], [call["arguments"] for call in reply["tool_calls"]], reply["usage"]


def embed(scorebox, uri, texts=TEXTS):
    [reply] = granted(scorebox, uri, "embed", [{"texts": texts}])
    assert reply["embeddings"] == [vector_of(text) for text in texts]


def assert_same(requests, *headers):
    theirs, ours = requests
    assert (ours.method, ours.path, ours.body) == (theirs.method, theirs.path, theirs.body)
    for name in ["content-type", *headers]:
        assert ours.headers[name] == theirs.headers[name], name


def parsed(kind, reply):
    """SDKs skip validation when they read a reply, so it is done here."""
    return kind.model_validate(reply.body)


def test_openai(scorebox, model):
    scorebox.env.update(OPENAI_ORG_ID="org-1", OPENAI_PROJECT_ID="proj-2")
    model.answer = lambda _: Reply("There.", tool_calls={"look_up": {"a": 2}})
    client = openai.OpenAI(
        api_key=KEY, base_url=model.url, organization="org-1", project="proj-2", _strict_response_validation=True
    )
    read = client.chat.completions.create(
        model="m",
        messages=OPENAI_MESSAGES,
        tools=[{"type": "function", "function": TOOL}],
        tool_choice="required",
        response_format={"type": "json_schema", "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA}},
        max_tokens=50,
        stop=["END"],
        reasoning_effort="minimal",
    )
    message = read.choices[0].message
    tokens = {"input_tokens": read.usage.prompt_tokens, "output_tokens": read.usage.completion_tokens}
    assert chat(scorebox, "openai:/m") == (
        message.content,
        [json.loads(message.tool_calls[0].function.arguments)],
        tokens,
    )
    assert_same(model.requests, "authorization", "openai-organization", "openai-project")

    model.answer = embeddings
    read = client.embeddings.create(model="e", input=TEXTS, encoding_format="float")
    assert {one.index: one.embedding for one in read.data} == dict(enumerate(map(vector_of, TEXTS)))
    embed(scorebox, "openai:/e")
    assert_same(model.requests[2:], "authorization")


def ask_claude(client, **options):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE}}
    call = {"type": "tool_use", "id": "call_1", "name": "look_up", "input": {"a": 1}}
    return client.messages.create(
        model="claude-5",
        system="Be brief.",
        messages=[
            {"role": "user", "content": [{"type": "text", "text": "Où?"}, image]},
            {"role": "assistant", "content": [{"type": "text", "text": "Wait."}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": "Here."}]},
        ],
        tools=[{"name": "look_up", "description": "Finds it.", "input_schema": SCHEMA}],
        tool_choice={"type": "any"},
        output_config={"format": {"type": "json_schema", "schema": SCHEMA}, "effort": "low"},
        max_tokens=50,
        stop_sequences=["END"],
        **options,
    )


@pytest.mark.parametrize(
    ("variable", "argument", "header"),
    [("ANTHROPIC_API_KEY", "api_key", "x-api-key"), ("ANTHROPIC_AUTH_TOKEN", "auth_token", "authorization")],
)
def test_anthropic(scorebox, server, variable, argument, header):
    scorebox.env.update({variable: KEY, "ANTHROPIC_BASE_URL": server.url})
    server.answer = lambda _: anthropic_reply("There.", "tool_use", call={"a": 2})
    client = anthropic.Anthropic(base_url=server.url, max_retries=0, **{argument: KEY})
    ask_claude(client, extra_headers={"anthropic-version": "2023-06-01"})
    read = parsed(anthropic.types.Message, server.answer(None))
    tokens = {"input_tokens": 15, "output_tokens": read.usage.output_tokens, "cached_input_tokens": 5}
    assert chat(scorebox, "anthropic:/claude-5") == (read.content[1].text, [read.content[2].input], tokens)
    assert_same(server.requests, "anthropic-version")
    # The SDK sends a key as it does a token. Only its client for Azure, which needs that, still uses `x-api-key`.
    theirs, ours = server.requests
    assert (
        ours.headers[header].removeprefix("Bearer ") == theirs.headers["authorization"].removeprefix("Bearer ") == KEY
    )
    anthropic.AnthropicFoundry(api_key=KEY, base_url=server.url).messages.create(model="c", max_tokens=1, messages=[])
    assert server.requests[2].headers["x-api-key"] == KEY

    server.script(anthropic_error(529, "overloaded_error", "Busy"))
    with pytest.raises(anthropic.APIStatusError, match="Busy"):
        ask_claude(client)


def test_every_reason_for_which_claude_stops_is_an_answer_or_an_error(scorebox, server):
    scorebox.env.update(ANTHROPIC_API_KEY=KEY, ANTHROPIC_BASE_URL=server.url, SCOREBOX_REQUEST_TRIES="1")
    reasons = typing.get_args(anthropic.types.StopReason)
    server.answer = lambda request: anthropic_reply("Text", request.last)
    calls = [{"messages": [{"role": "user", "content": reason}]} for reason in reasons]
    replies = granted(scorebox, "anthropic:/c", "chat", calls)
    answered = {
        reason: reply["finish_reason"] for reason, reply in zip(reasons, replies, strict=True) if "content" in reply
    }
    assert answered == {"end_turn": "stop", "stop_sequence": "stop", "tool_use": "stop", "refusal": "filtered"}


def ask_gemini(client, call_id):
    return client.models.generate_content(
        model="gemini-3-flash",
        contents=[
            {
                "role": "user",
                "parts": [{"text": "Où?"}, {"inline_data": {"mime_type": "image/png", "data": IMAGE_BYTES}}],
            },
            {
                "role": "model",
                "parts": [{"text": "Wait."}, {"function_call": {"name": "look_up", "args": {"a": 1}, **call_id}}],
            },
            {
                "role": "user",
                "parts": [{"function_response": {"name": "look_up", "response": {"output": "Here."}, **call_id}}],
            },
        ],
        config={
            "system_instruction": {"parts": [{"text": "Be brief."}]},
            "tools": [
                {
                    "function_declarations": [
                        {"name": "look_up", "description": "Finds it.", "parameters_json_schema": SCHEMA}
                    ]
                }
            ],
            "tool_config": {"function_calling_config": {"mode": "ANY"}},
            "response_mime_type": "application/json",
            "response_json_schema": SCHEMA,
            "max_output_tokens": 50,
            "stop_sequences": ["END"],
            "thinking_config": {"thinking_level": "minimal"},
        },
    )


def as_google_reads(value, key=None):
    """Its API takes a field in either case, an enum in capitals or not, and both alphabets of base64."""
    if isinstance(value, dict) and "Schema" not in str(key):
        camel = {name: "".join(word[:1].upper() + word[1:] for word in name.split("_")) for name in value}
        return {camel[name]: as_google_reads(item, camel[name]) for name, item in value.items()}
    if isinstance(value, list):
        return [as_google_reads(item) for item in value]
    if key == "Data":
        return value.replace("-", "+").replace("_", "/")
    return value.upper() if key == "ThinkingLevel" else value


def assert_same_for_google(requests, header):
    for request in requests:
        request.raw = json.dumps(as_google_reads(request.body)).encode()
    assert_same(requests, header)


def test_gemini(scorebox, server):
    scorebox.env.update(GEMINI_API_KEY=KEY, GEMINI_API_BASE=server.url)
    server.answer = lambda _: gemini_reply("There.", call={"a": 2})
    options = {"base_url": server.url, "api_version": "v1beta"}
    client = google.genai.Client(api_key=KEY, vertexai=False, http_options=options)
    read = ask_gemini(client, {"id": "call_1"})
    used = read.usage_metadata
    tokens = {
        "input_tokens": used.prompt_token_count,
        "output_tokens": used.candidates_token_count + used.thoughts_token_count,
        "cached_input_tokens": used.cached_content_token_count,
    }
    assert chat(scorebox, "gemini:/gemini-3-flash") == (read.text, [read.function_calls[0].args], tokens)
    assert_same_for_google(server.requests, "x-goog-api-key")

    server.answer = embeddings
    read = client.models.embed_content(model="e", contents=[{"parts": [{"text": text}]} for text in TEXTS])
    assert [one.values for one in read.embeddings] == [vector_of(text) for text in TEXTS]
    embed(scorebox, "gemini:/e")
    assert_same(server.requests[2:], "x-goog-api-key")

    server.script(gemini_error(400, "INVALID_ARGUMENT", "ErrorInfo", reason="API_KEY_INVALID"))
    with pytest.raises(google.genai.errors.ClientError, match="INVALID_ARGUMENT"):
        ask_gemini(client, {})


def test_vertex(scorebox, server):
    token = Reply(body={"access_token": KEY, "expires_in": 3600, "token_type": "Bearer"})
    with MockServer(
        lambda request: token if request.path.split("?")[0].endswith("/token") else Reply(body=b"robot")
    ) as machine:
        scorebox.env.update(GCE_METADATA_HOST=machine.origin.removeprefix("http://"), VERTEX_API_BASE=server.url)
        scorebox.env.update(VERTEX_PROJECT="p", VERTEX_LOCATION="us-east5")

        server.answer = lambda _: gemini_reply("There.", call={"a": 2})
        credentials = google.oauth2.credentials.Credentials(KEY)
        options = {"base_url": server.url, "api_version": "v1"}
        client = google.genai.Client(
            vertexai=True, project="p", location="us-east5", credentials=credentials, http_options=options
        )
        ask_gemini(client, {})
        assert chat(scorebox, "vertex_ai:/gemini-3-flash")[0] == "There."
        assert_same_for_google(server.requests, "authorization")

        server.answer = lambda _: anthropic_reply("There.", "tool_use", call={"a": 2})
        claude = anthropic.AnthropicVertex(
            project_id="p", region="us-east5", access_token=KEY, base_url=f"{server.url}/v1"
        )
        ask_claude(claude, extra_body={"anthropic_version": "vertex-2023-10-16"})
        assert chat(scorebox, "vertex_ai:/claude-5")[0] == "There."
        assert_same(server.requests[2:], "authorization")

        server.answer = embeddings
        client.models.embed_content(model="text-embedding-005", contents=TEXTS[0], config={"auto_truncate": False})
        embed(scorebox, "vertex_ai:/text-embedding-005", TEXTS[:1])
        assert_same(server.requests[4:], "authorization")


def signed_headers(request):
    return request.headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")


def signature_by_botocore(request, origin, credentials, region):
    """What botocore makes of the same bytes at the same time."""
    headers = {name: request.headers[name] for name in signed_headers(request)}
    again = botocore.awsrequest.AWSRequest(request.method, origin + request.path, headers, request.raw)
    again.context["timestamp"] = request.headers["x-amz-date"]
    signer = botocore.auth.SigV4Auth(credentials, "bedrock", region)
    signer._inject_signature_to_request(
        again, signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
    )
    return again.headers["Authorization"]


@pytest.mark.parametrize("name", [BEDROCK_MODEL, "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-5"])
def test_bedrock(scorebox, server, name):
    scorebox.env.update(
        AWS_KEYS, AWS_SESSION_TOKEN=KEY, AWS_REGION="eu-west-1", AWS_ENDPOINT_URL_BEDROCK_RUNTIME=server.url
    )
    server.answer = lambda _: bedrock_reply("There.", "tool_use", call={"a": 2})
    client = boto3.Session(*AWS_KEYS.values(), KEY, "eu-west-1").client("bedrock-runtime", endpoint_url=server.url)
    structure = {"jsonSchema": {"name": "reply", "schema": json.dumps(SCHEMA, separators=(",", ":"))}}
    request = {
        "modelId": name,
        "system": [{"text": "Be brief."}],
        "messages": [
            {
                "role": "user",
                "content": [{"text": "Où?"}, {"image": {"format": "png", "source": {"bytes": IMAGE_BYTES}}}],
            },
            {
                "role": "assistant",
                "content": [
                    {"text": "Wait."},
                    {"toolUse": {"toolUseId": "call_1", "name": "look_up", "input": {"a": 1}}},
                ],
            },
            {"role": "user", "content": [{"toolResult": {"toolUseId": "call_1", "content": [{"text": "Here."}]}}]},
        ],
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "look_up", "description": "Finds it.", "inputSchema": {"json": SCHEMA}}}],
            "toolChoice": {"any": {}},
        },
        "outputConfig": {"textFormat": {"type": "json_schema", "structure": structure}, "effort": "low"},
        "inferenceConfig": {"maxTokens": 50, "stopSequences": ["END"]},
    }
    read = client.converse(**request)
    _, text, call = read["output"]["message"]["content"]
    tokens = {"input_tokens": 15, "output_tokens": read["usage"]["outputTokens"], "cached_input_tokens": 5}
    assert read["usage"]["cacheReadInputTokens"] == 5
    assert chat(scorebox, f"bedrock:/{name}") == (text["text"], [call["toolUse"]["input"]], tokens)
    assert_same(server.requests, "x-amz-security-token")
    assert signed_headers(server.requests[1]) == signed_headers(server.requests[0])

    server.answer = embeddings
    titan = "amazon.titan-embed-text-v2:0"
    client.invoke_model(modelId=titan, body=json.dumps({"inputText": TEXTS[0]}), contentType="application/json")
    embed(scorebox, f"bedrock:/{titan}", TEXTS[:1])
    assert_same(server.requests[2:], "x-amz-security-token")
    credentials = botocore.credentials.Credentials(*AWS_KEYS.values(), KEY)
    for sent in server.requests:
        assert sent.headers["authorization"] == signature_by_botocore(sent, server.origin, credentials, "eu-west-1")

    server.script(bedrock_error(403, "AccessDeniedException", "Not yours."))
    with pytest.raises(client.exceptions.AccessDeniedException, match="Not yours"):
        client.converse(**request)
