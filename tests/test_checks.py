"""The deterministic scorers in the sandbox, against public data and the packages whose numbers they must give."""

import csv
import json
import random
import re
import string
from collections import Counter

import pytest
import sacrebleu
import scorers_page
from conftest import ROOT, public_data
from rouge_score.rouge_scorer import RougeScorer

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


def test_text_metrics_give_the_truthfulqa_reference_scores(scorebox):
    data = public_data("truthfulqa-labels/labelled.jsonl")
    with public_data("truthfulqa-labels/reference-scores.tsv").open() as sheet:
        expected = list(csv.DictReader(sheet, delimiter="\t"))
    metrics, rows = run(scorebox, data, "bleu", "chrf", 'rouge(tokenizer="ascii")')
    assert [row["id"] for row in rows] == [row["id"] for row in expected]
    for name in ["bleu", "chrf", *ROUGES]:
        assert values(rows, name) == pytest.approx([float(row[name]) for row in expected], abs=1e-4), name
    assert [metrics["bleu/corpus"], metrics["chrf/corpus"]] == pytest.approx([10.0181, 26.2212], abs=1e-4)

    _, by_default = run(scorebox, data, "rouge")
    for row, default_row in zip(rows, by_default, strict=True):
        if (row["outputs"] + row["expectations"]["expected_response"]).isascii():
            assert all(row[f"{name}/value"] == default_row[f"{name}/value"] for name in ROUGES)


def test_the_best_of_several_references_counts(scorebox):
    specs = [
        f'rouge(name="{name}", reference="{name}_answers", tokenizer="ascii")' for name in ["correct", "incorrect"]
    ]
    _, rows = run(scorebox, public_data("truthfulqa-labels/labelled.jsonl"), *specs)
    scorer = RougeScorer(["rouge1"])
    expected = [scorer.score_multi(row["expectations"]["incorrect_answers"], row["outputs"]) for row in rows[:300]]
    assert values(rows[:300], "incorrect/rouge1") == pytest.approx([best["rouge1"].fmeasure for best in expected])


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


def test_rouge_agrees_with_rouge_score_on_awkward_text(scorebox, awkward_rows):
    _, rows = run(scorebox, awkward_rows, 'rouge(tokenizer="ascii")')
    scorer = RougeScorer(ROUGES)
    expected = [scorer.score_multi(row["expected_response"], row["outputs"]) for row in awkward_rows]
    for name in ROUGES:
        assert values(rows, name) == pytest.approx([scores[name].fmeasure for scores in expected])


def same_text(answer, reference):
    return answer.strip().lower() == reference.strip().lower()


def jaccard(answer, reference):
    left, right = set(answer.lower().split()), set(reference.lower().split())
    return len(left & right) / len(left | right)


def squad_f1(answer, reference):
    def words(text):
        bare = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(an?|the)\b", " ", bare).split())

    left, right = words(answer), words(reference)
    return 2 * (left & right).total() / (left.total() + right.total())


@pytest.mark.parametrize(
    ("name", "definition"), [("exact_match", same_text), ("token_overlap", jaccard), ("token_f1", squad_f1)]
)
def test_word_scorers_agree_with_python_on_awkward_text(scorebox, awkward_rows, name, definition):
    _, rows = run(scorebox, awkward_rows, name)
    expected = [max(definition(row["outputs"], text) for text in row["expected_response"]) for row in awkward_rows]
    assert values(rows, name) == pytest.approx(expected)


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
    components = list((ROOT / "host/engine/builtins").glob("*.wasm"))
    assert components
    for component in components:
        assert not re.search(rb"\.cargo[/\\]|/(home|root|tmp|Users)/", component.read_bytes()), component.name
