"""A path into JSON means the same in every setting that takes one."""

import json

import pytest
from mock_model import MockServer

DOCUMENT = {
    "items": ["wrong", "right"],
    "steps": [{"text": "wrong"}, {"text": "right"}],
    "usage": {"gen_ai.model": "right", "cost[usd]": {"net": "right"}},
}
PATHS = [
    "items.1",
    "items[1]",
    "items[-1]",
    "items.-1",
    "steps[-1].text",
    "steps[1][text]",
    "$.steps[1].text",
    "usage.gen_ai.model",
    "usage.cost[usd].net",
]


def below(parent, path):
    return f"$.{parent}.{path[2:]}" if path.startswith("$.") else f"{parent}.{path}"


def mean(scorebox, row, *flags):
    [value] = scorebox.json("run", scorebox.write("rows.jsonl", [row]), *flags)["metrics"].values()
    return value


@pytest.mark.parametrize("path", PATHS)
def test_the_host_takes_the_path(scorebox, path):
    row = {"outputs": DOCUMENT, "expected_response": "right"}
    assert mean(scorebox, row, "-s", "exact_match", "--answer", path) == 1
    assert (
        mean(scorebox, row, "-s", f'non_empty(when={{ "{below("outputs", path)}" = "right" }})', "--answer", "items.0")
        == 1
    )
    row = {"reply": DOCUMENT, "expected_response": "right"}
    assert mean(scorebox, row, "-s", "exact_match", "--map", f"outputs={below('reply', path)}") == 1


@pytest.mark.parametrize("path", PATHS)
def test_a_reference_takes_the_path(scorebox, path):
    row = {"inputs": {"document": DOCUMENT}, "outputs": "right", "expectations": DOCUMENT}
    for reference in [path, below("expectations", path), below("inputs.document", path)]:
        assert mean(scorebox, row, "-s", f'exact_match(reference="{reference}")') == 1


@pytest.mark.parametrize("path", PATHS)
def test_an_adapter_takes_the_path_in_a_variable_and_in_its_answer(scorebox, path):
    with MockServer(lambda _: DOCUMENT) as app:
        adapter = f'http(url="{app.origin}/", body={{ sent = "{{{{ {path} }}}}" }}, answer="{path}")'
        row = {"inputs": DOCUMENT, "expected_response": "right"}
        assert mean(scorebox, row, "-s", "exact_match", "--predict", adapter) == 1
        assert [request.body for request in app.requests] == [{"sent": "right"}]


def test_a_reference_may_be_named_with_brackets_or_lie_in_a_cell_of_json(scorebox):
    spec = 'exact_match(reference="items[1]")'
    flattened = {"items[1]": "right", "items": ["wrong", "wrong"]}
    assert mean(scorebox, {"outputs": "right", "expectations": flattened}, "-s", spec) == 1
    cell = {"items": json.dumps(["wrong", "right"])}
    assert mean(scorebox, {"outputs": "right", "expectations": cell}, "-s", spec) == 1


@pytest.mark.parametrize(("expectations", "reason"), [({"items": ["a"]}, "a list of 1 has no item `-2`"), ({}, "")])
def test_a_reference_that_leads_nowhere_is_an_error_of_its_row(scorebox, expectations, reason):
    data = scorebox.write("rows.jsonl", [{"outputs": "a", "expectations": expectations}])
    assert scorebox("run", data, "-s", 'exact_match(reference="items[-2]")', exit=None).returncode != 0
    shown = json.dumps(scorebox.rows())
    assert "MISSING_FIELD" in shown and "expectations.items[-2]" in shown and reason in shown
