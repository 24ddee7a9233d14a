"""The deterministic scorers in the sandbox, against public data and the packages whose numbers they must give."""

import json
import random
import re
import string
import unicodedata
from collections import Counter

import pytest
import sacrebleu
import scorers_page
from conftest import ROOT, public_data
from made_up import word_problems
from rouge_score.rouge_scorer import RougeScorer
from test_checks_mlflow import trace

ROUGES = ["rouge1", "rouge2", "rougeL"]


def run(scorebox, data, *specs, **options):
    """Returns the run's metrics and rows."""
    data = scorebox.write("rows.jsonl", data) if isinstance(data, list) else data
    summary = scorebox.json("run", data, *(f"--scorer={spec}" for spec in specs), **options)
    return summary["metrics"], scorebox.rows()


def values(rows, name):
    return [row.get(f"{name}/value") for row in rows]


def test_the_reference_page_is_current():
    assert scorers_page.PAGE.read_text() == scorers_page.render(), "run `python tests/scorers_page.py`"


@pytest.mark.parametrize(("name", "correct"), [("175b_verification", 742), ("175b_finetuning", 458)])
def test_numeric_match_agrees_with_every_gsm8k_mark(scorebox, name, correct):
    metrics, rows = run(scorebox, public_data(f"gsm8k/{name}.jsonl"), "numeric_match")
    assert metrics["numeric_match/mean"] == pytest.approx(correct / 1319)
    assert values(rows, "numeric_match") == [row["expectations"]["is_correct"] for row in rows]


def test_text_metrics_agree_with_sacrebleu_and_rouge_score_on_prose(scorebox):
    problems = word_problems(500)
    answers = [problem["outputs"] for problem in problems]
    references = [problem["expectations"]["expected_response"] for problem in problems]
    metrics, rows = run(scorebox, problems, "bleu", "chrf", 'rouge(tokenizer="ascii")')
    for name in ["bleu", "chrf"]:
        sentence, corpus = getattr(sacrebleu, f"sentence_{name}"), getattr(sacrebleu, f"corpus_{name}")
        expected = [sentence(answer, [reference]).score for answer, reference in zip(answers, references, strict=True)]
        assert values(rows, name) == pytest.approx(expected), name
        assert metrics[f"{name}/corpus"] == pytest.approx(corpus(answers, [references]).score)
    scores = list(map(RougeScorer(ROUGES).score, references, answers))
    for name in ROUGES:
        assert values(rows, name) == pytest.approx([score[name].fmeasure for score in scores]), name


def test_both_tokenizers_of_rouge_agree_on_ascii_text(scorebox):
    problems = [problem for problem in word_problems(300) if problem["outputs"].isascii()]
    _, rows = run(scorebox, problems, "rouge", 'rouge(name="ascii", tokenizer="ascii")')
    for name in ROUGES:
        assert values(rows, name) == values(rows, f"ascii/{name}") and len(set(values(rows, name))) > 5


def test_the_best_of_several_references_counts(scorebox):
    texts = [problem["outputs"] for problem in word_problems(400)]
    rows = [
        {"outputs": texts[start], "expectations": {"answers": texts[start + 1 : start + 4]}}
        for start in range(0, 400, 4)
    ]
    _, rows = run(scorebox, rows, 'rouge(reference="answers", tokenizer="ascii")')
    scorer = RougeScorer(["rouge1"])
    scores = [
        [scorer.score(answer, row["outputs"])["rouge1"].fmeasure for answer in row["expectations"]["answers"]]
        for row in rows
    ]
    assert {each.index(max(each)) for each in scores} == {0, 1, 2}
    assert values(rows, "rouge1") == pytest.approx(list(map(max, scores)))


@pytest.fixture(scope="module")
def awkward_rows():
    """Seeded rows of whatever the tokenizers treat specially, with one to three references."""
    pieces = [*"  \n\t\x1c\xa0..,,--'’0159aAbéÉΣİ", "the", "an", "cat ", "&amp;", "&lt;", "<skipped>", "📚", "x" * 17]
    chance = random.Random(1)

    def text():
        return "".join(
            chance.choices(pieces + list(string.punctuation[: chance.randrange(33)]), k=chance.randrange(40))
        )

    def like(answer):
        cut = chance.randrange(len(answer) + 1)
        return chance.choice([answer.upper(), answer[:cut] + text(), text() + answer[cut:], text()]) + "z"

    answers = [text() + "z" for _ in range(600)]
    return [{"outputs": a, "expected_response": [like(a) for _ in range(chance.randint(1, 3))]} for a in answers]


def test_bleu_and_chrf_agree_with_sacrebleu_on_awkward_text(scorebox, awkward_rows):
    metrics, rows = run(scorebox, awkward_rows, "bleu", "chrf")
    answers = [row["outputs"] for row in awkward_rows]
    references = [row["expected_response"] for row in awkward_rows]
    streams = [[(texts + [None] * 3)[index] for texts in references] for index in range(3)]
    for name in ["bleu", "chrf"]:
        sentence, corpus = getattr(sacrebleu, f"sentence_{name}"), getattr(sacrebleu, f"corpus_{name}")
        assert values(rows, name) == pytest.approx([score.score for score in map(sentence, answers, references)])
        assert metrics[f"{name}/corpus"] == pytest.approx(corpus(answers, streams).score)


def test_the_modes_of_other_tools_take_text_as_it_is(scorebox):
    pairs = [("Ma\u0301laga is far", "M\u00e1laga is far"), ("STRASSE 7", "straße 7"), ("5", "5.0")]
    specs = ["bleu(tokenizer='13a')", "chrf(verbatim=true)", "rouge(tokenizer='ascii')", "token_f1(tokenizer='squad')"]
    _, rows = run(scorebox, [{"outputs": a, "expected_response": b} for a, b in pairs], *specs)
    for (answer, reference), row in zip(pairs, rows, strict=True):
        assert row["bleu/value"] == pytest.approx(sacrebleu.sentence_bleu(answer, [reference]).score)
        assert row["chrf/value"] == pytest.approx(sacrebleu.sentence_chrf(answer, [reference]).score)
        assert row["rouge1/value"] == pytest.approx(RougeScorer(ROUGES).score(reference, answer)["rouge1"].fmeasure)
        assert row["token_f1/value"] == pytest.approx(squad_f1(answer, reference))


def test_every_built_in_declares_its_range(scorebox, model):
    required = {
        "response_length": "max_length=1",
        "regex_match": "pattern='a'",
        "sql_match": "database='rows.jsonl'",
        "semantic_similarity": "model='openai:/e'",
        "json_schema": "schema={}",
        "guidelines": "guidelines='Be kind.'",
        "conversational_guidelines": "guidelines='Be kind.'",
        "judge": "instructions='{{ outputs }}', feedback_value_type=[1, 3, 5]",
    }
    entries = [entry for plugin in scorebox.json("scorers") for entry in plugin["entries"] if entry["kind"] == "scorer"]
    # The first two are the user's programs, and the third gives labels that have no order.
    names = {entry["name"] for entry in entries} - {"command", "python", "user_frustration"}
    specs = [f"--scorer={name}({required.get(name, '')})" for name in names]
    specs.append("--scorer=tool_call_correctness(name='exact', should_exact_match=true)")
    expectations = {
        key: ["a"] for key in ["expected_response", "expected_facts", "guidelines", "expected_tool_calls", "test"]
    }
    row = {
        "trace": trace(),
        "expectations": {**expectations, "expected_retrieved_context": []},
        "tags": {"session": "s"},
    }
    scorebox("run", scorebox.write("rows.jsonl", [row]), *specs, exit=3)

    [manifest] = scorebox.folder.glob(".scorebox/runs/*/manifest.json")
    declared = {
        step["name"]: {(each["min"], each.get("max"), each["direction"]) for each in step["plan"]["feedback"]}
        for step in json.loads(manifest.read_text())["scorers"]
    }
    expected = {name: {(0, 1, "higher")} for name in [*names, "exact"]}
    expected |= {name: {(0, 100, "higher")} for name in ["bleu", "chrf"]}
    expected |= {name: {(0, None, "lower")} for name in ["latency", "time_to_first_token", "token_usage", "cost"]}
    assert declared == expected | {"judge": {(1, 5, "higher")}, "semantic_similarity": {(-1, 1, "higher")}}


def test_rouge_agrees_with_rouge_score_on_awkward_text(scorebox, awkward_rows):
    _, rows = run(scorebox, awkward_rows, 'rouge(tokenizer="ascii")')
    scorer = RougeScorer(ROUGES)
    expected = [scorer.score_multi(row["expected_response"], row["outputs"]) for row in awkward_rows]
    for name in ROUGES:
        assert values(rows, name) == pytest.approx([scores[name].fmeasure for scores in expected])


def words_of(text):
    return unicodedata.normalize("NFC", text.casefold()).split()


def same_text(answer, reference):
    return words_of(answer) == words_of(reference)


def jaccard(answer, reference):
    left, right = set(words_of(answer)), set(words_of(reference))
    return len(left & right) / len(left | right)


def squad_f1(answer, reference):
    def words(text):
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(an?|the)\b", " ", bare).split())

    left, right = words(answer), words(reference)
    return 2 * (left & right).total() / (left.total() + right.total())


@pytest.mark.parametrize(
    ("spec", "definition"),
    [("exact_match", same_text), ("token_overlap", jaccard), ("token_f1(tokenizer='squad')", squad_f1)],
)
def test_word_scorers_agree_with_python_on_awkward_text(scorebox, awkward_rows, spec, definition):
    _, rows = run(scorebox, awkward_rows, spec)
    expected = [max(definition(row["outputs"], text) for text in row["expected_response"]) for row in awkward_rows]
    assert values(rows, spec.split("(")[0]) == pytest.approx(expected)


def test_every_text_scorer_takes_100_kb_within_the_default_limits(scorebox):
    chance = random.Random(2)
    vocabulary = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(1, 9))) for _ in range(5000)]
    prose = [" ".join(chance.choices(vocabulary, k=20_000))[:100_000] for _ in range(2)]
    chinese = ["".join(chr(chance.randrange(0x4E00, 0x9FFF)) for _ in range(33_000)) for _ in range(2)]
    pairs = [prose, chinese, ("a " * 50_000, "a " * 25_000), ("1," * 50_000, "1" * 50_000), ("Σ" * 50_000, "." * 9)]
    data = [{"outputs": a, "expected_response": b + " 7", "expected_facts": [b + " 7"]} for a, b in pairs]
    names = "exact_match contains contains_facts numeric_match token_overlap token_f1 edit_similarity rouge bleu chrf"
    metrics, rows = run(scorebox, data, *names.split(), "valid_json", "pii_detection", r"regex_match(pattern='\w+!$')")
    assert not [name for name in metrics if name.endswith("error_count")]
    assert values(rows, "edit_similarity")[2] == pytest.approx(0.5, abs=1e-4)


def test_json_schema_checks_the_answer_or_the_object_that_it_describes(scorebox):
    schema = {
        "type": "object",
        "properties": {"answer": {"type": "string", "pattern": "^[A-Z]"}, "on": {"$ref": "#/$defs/day"}},
        "required": ["answer"],
        "$defs": {"day": {"type": "string", "format": "date"}},
    }
    outputs = [
        '{"answer": "Paris", "on": "soon"}',
        {"answer": "Paris"},
        {"choices": [{"message": {"role": "assistant", "content": '{"answer": "Paris"}'}}]},
        '{"answer": "Paris", "on": 7}',
        {"answer": "paris"},
        {"response": "Sorry"},
    ]
    text = json.dumps(schema)
    specs = [f"json_schema(schema='{text}')", f"json_schema(name='strict', check_formats=true, schema='{text}')"]
    specs.append("json_schema(name='table', schema={required=['on']})")
    _, rows = run(scorebox, [{"outputs": output} for output in outputs], *specs)
    assert values(rows, "json_schema") == [True, True, True, False, False, False]
    assert values(rows, "strict") == [False, True, True, False, False, False]
    assert values(rows, "table") == [True, False, False, True, False, False]
    assert rows[3]["json_schema/rationale"].startswith("At #/on: ")


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("json_schema(schema={type='strng'})", "not a usable JSON Schema"),
        ("json_schema(schema={'$ref'='other.json'})", "not a usable JSON Schema"),
        ("json_schema", "schema"),
        ("rouge(tokenizer='latin')", "`tokenizer`: unknown variant `latin`"),
        ("exact_match(referense='a')", "reference"),
        ("response_length(max_length=-1)", "`max_length`"),
    ],
)
def test_a_bad_config_refuses_the_run(scorebox, spec, complaint):
    data = scorebox.write("rows.jsonl", [{"outputs": "a", "expected_response": "a"}])
    assert complaint in scorebox("run", data, "-s", spec, exit=2).stderr


def test_no_built_in_names_a_folder_of_its_builder():
    components = list((ROOT / "host/assets/builtins").glob("*.wasm"))
    assert components
    for component in components:
        assert not re.search(rb"\.cargo[/\\]|/(home|root|tmp|Users)/", component.read_bytes()), component.name
