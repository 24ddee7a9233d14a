"""`embed`, and `semantic_similarity` on it. Each provider's shapes are checked in `test_provider_sdks.py`."""

import numpy
import pytest
from broker_support import granted, outcomes, relayed
from mock_model import Reply
from mock_providers import AWS_KEYS, embeddings, vector_of

SPEC = 'semantic_similarity(model="openai:/e")'


@pytest.fixture
def model(model):
    model.answer = embeddings
    return model


def cosine(left, right):
    left, right = numpy.array(vector_of(left)), numpy.array(vector_of(right))
    return pytest.approx(left @ right / numpy.linalg.norm(left) / numpy.linalg.norm(right))


def pairs(scorebox, *rows):
    return scorebox.write(
        "d.jsonl", [{"outputs": answer, "expected_response": reference} for answer, reference in rows]
    )


def test_the_score_is_the_cosine_to_the_nearest_reference(scorebox, model):
    data = pairs(scorebox, ("banana", "kiwi"), ("banana", ["kiwi", "papaya!"]), (" ", "kiwi"), ("x", ""))
    scorebox("run", data, "-s", SPEC, exit=3)
    expected = [cosine("banana", "kiwi"), cosine("banana", "papaya!"), 0, "MISSING_FIELD"]
    assert outcomes(scorebox, "semantic_similarity") == expected


def test_the_judges_model_is_never_taken_for_it(scorebox, model):
    refused = scorebox("run", pairs(scorebox, ("a", "b")), "-s", "semantic_similarity", "--model", "openai:/m", exit=2)
    assert "text-embedding-3-small" in refused.stderr and model.requests == []


def test_only_the_texts_that_are_not_cached_are_sent(scorebox, model):
    scorebox("run", pairs(scorebox, ("old answer", "reference")), "-s", SPEC)
    usage = scorebox.json("run", pairs(scorebox, ("new answer", "reference")), "-s", SPEC)["usage"][
        "semantic_similarity"
    ]
    assert [request.body["input"] for request in model.requests] == [["old answer", "reference"], ["new answer"]]
    assert (usage["calls"], usage["cached_calls"]) == (2, 1)
    assert outcomes(scorebox, "semantic_similarity") == [cosine("new answer", "reference")]


def test_many_texts_go_in_batches_and_come_back_in_order(scorebox, model):
    texts = ["a" * (1 + number % 150) for number in range(300)]
    [reply] = granted(scorebox, "openai:/e", "embed", [{"texts": texts}])
    assert reply["embeddings"] == [vector_of(text) for text in texts] and reply["usage"]["input_tokens"] == 1500
    assert sorted(len(request.body["input"]) for request in model.requests) == [22, 64, 64]


def test_cohere_on_bedrock_takes_several_texts_and_titan_one(scorebox, model):
    scorebox.env.update(AWS_KEYS, AWS_REGION="us-east-1", AWS_ENDPOINT_URL=model.url)
    for name, requests in [("cohere.embed-english-v3", 1), ("amazon.titan-embed-text-v2:0", 3)]:
        scorebox("run", pairs(scorebox, ("banana", "kiwi")), "-s", f'semantic_similarity(model="bedrock:/{name}")')
        assert (outcomes(scorebox, "semantic_similarity"), len(model.requests)) == (
            [cosine("banana", "kiwi")],
            requests,
        )


def test_the_budgets_and_the_grant_hold(scorebox, model):
    data = pairs(scorebox, *[(f"answer {number}", f"reference {number}") for number in range(6)])
    scorebox("run", data, "-s", SPEC, "--max-calls", 4, exit=3)
    assert (outcomes(scorebox, "semantic_similarity").count("BUDGET_EXHAUSTED"), len(model.requests)) == (2, 4)

    many = {"texts": [str(number) for number in range(129)]}
    [reply] = granted(scorebox, "openai:/e", "embed", [many], "limits={calls=2}")
    [denied] = relayed(scorebox, "with_http", [["embed", many]], "--allow", f"with_http:http={model.origin}")
    assert (reply["code"], denied["code"], len(model.requests)) == ("BUDGET_EXHAUSTED", "DENIED", 4)


def test_too_few_vectors_are_an_error(scorebox, model):
    scorebox.env["SCOREBOX_REQUEST_TRIES"] = "1"
    model.answer = lambda _: Reply(body={"data": [{"index": 0, "embedding": [1.0]}]})
    scorebox("run", pairs(scorebox, ("a", "b")), "-s", SPEC, exit=3)
    assert outcomes(scorebox, "semantic_similarity") == ["PROVIDER_ERROR"]


SCRIPTS = {
    "own.py": """
from scorebox import embed, scorer

@scorer
def length(outputs):
    return embed([outputs])[0][0]
""",
    "stock.py": """
import openai
from scorebox import scorer

@scorer
def length(outputs):
    return openai.OpenAI().embeddings.create(model="text-embedding-3-small", input=outputs).data[0].embedding[0]
""",
    "own.ts": """
import { embed, scorer } from "scorebox";

export const length = scorer({
  needs: ["answer"], capabilities: { llm: true }, score: async ({ answer }) => (await embed([answer]))[0][0],
});
""",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_embeds_under_the_llm_grant(scorebox, model, name):
    scorebox(
        "run", pairs(scorebox, ("banana", "kiwi")), "-s", scorebox.write(name, SCRIPTS[name]), "--allow", "length:llm"
    )
    assert outcomes(scorebox, "length") == [6]
