"""A search that finds nothing is the app's failure, and counts in the mean."""

import pytest
from mock_model import verdict
from test_checks_mlflow import trace


def row(documents, outputs="In 5 days."):
    expectations = {"expected_response": "5 days", "expected_retrieved_context": ["Refunds take 5 days."]}
    spans = trace(("RETRIEVER", "search", {"query": "When?"}, documents))
    return {"inputs": {"question": "When?"}, "outputs": outputs, "expectations": expectations, "trace": spans}


def test_rows_that_retrieve_nothing_lower_every_mean_and_fail_the_gate(scorebox, model):
    data = scorebox.write("rows.jsonl", [row(["Refunds take 5 days."])] * 18 + [row([]), row([" "])])
    names = ["context_recall", "context_precision", "retrieval_sufficiency", "retrieval_relevance"]
    names += ["faithfulness", "retrieval_groundedness", "retrieval_recall", "retrieval_precision", "mrr", "ndcg"]
    flags = ["--gate", "context_recall >= 0.95", "--max-errors", "10%"]
    summary = scorebox.json("run", data, *(f"--scorer={name}" for name in names), *flags, exit=1)
    assert summary["metrics"] == pytest.approx(
        {f"{name}/mean": 0.9 for name in [*names, "retrieval_relevance/precision"]}
    )


def test_an_answer_that_claims_nothing_needs_no_documents(scorebox, model):
    model.answer = lambda _: verdict([])
    data = scorebox.write("rows.jsonl", [row([], "I do not know.")])
    summary = scorebox.json("run", data, "-s", "retrieval_groundedness", "-s", "faithfulness")
    assert summary["metrics"] == {"retrieval_groundedness/mean": 1}
