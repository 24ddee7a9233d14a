"""What the checks take for the answer, for the same text, and for personal data."""

import json
import random
import unicodedata

import pytest
from test_checks import run, values
from test_checks_mlflow import spec, trace
from test_checks_numbers import verdicts

CASELESS = ["exact_match", "contains", "contains(whole_words=true)", "token_overlap", "token_f1"]
FACTS = 'contains_facts(reference="expected_response")'


@pytest.mark.parametrize("check", [*CASELESS, FACTS])
def test_equal_text_is_equal(scorebox, check):
    same = [("Ma\u0301laga", "M\u00e1laga"), ("STRASSE", "straße"), ("ẞ", "ss"), ("ΟΔΟΣ", "οδοσ"), ("ﬁn", "FIN")]
    same += [("New\u00a0York", "New York"), ("New \n York", "new\u202fyork"), ("\u1112\u1161\u11ab", "한")]
    different = [("Malaga", "Málaga"), ("Ma\u0301", "Ma"), ("ılık", "ilik")]
    assert verdicts(scorebox, check, same + different) == [1] * len(same) + [0] * len(different)


def test_a_line_break_that_is_asked_for_is_no_space(scorebox):
    assert verdicts(scorebox, r'contains(text="\n")', [("a b", ""), ("a\nb", "")]) == [False, True]


def test_no_default_check_depends_on_the_normal_form(scorebox):
    chance = random.Random(1)
    pieces = [*"   .,-5aeEßΣ", *"áÉñÅǰΐᾴệ\u212b\u0958\u0301\u0323がぱ한йЙ≠", "12", "the ", "@b.ce", "555-010-2345"]

    def text():
        return "".join(chance.choices(pieces, k=chance.randint(1, 12))) + chance.choice(["z 7", "z 8"])

    def sample():
        answer = text()
        reference = chance.choice([answer, answer.upper(), answer[len(answer) // 2 :], text()])
        return answer, reference, chance.choice("áñが한")

    samples = [sample() for _ in range(150)]

    def scores(answer_form, reference_form):
        def row(answer, reference, letter):
            made = unicodedata.normalize(answer_form, answer)
            key = unicodedata.normalize(answer_form, letter)
            wanted = unicodedata.normalize(reference_form, reference)
            wanted_key = unicodedata.normalize(reference_form, letter)
            expectations = {
                "expected_response": wanted,
                "expected_facts": [wanted],
                "expected_retrieved_context": [wanted],
                "expected_tool_calls": [{"name": wanted_key, "arguments": {wanted_key: wanted}}],
                "object": {wanted_key: wanted},
            }
            spans = trace(("RETRIEVER", "search", {}, [made]), ("TOOL", key, {key: made}, "ok"))
            return [
                {"outputs": outputs, "expectations": expectations, "trace": spans}
                for outputs in [made, json.dumps({key: made}, ensure_ascii=False)]
            ]

        schema = {"required": ["á"], "additionalProperties": {"maxLength": 9, "pattern": "[áÉ한]|^.{6}z"}}
        specs = [*"exact_match contains contains_facts numeric_match non_empty token_overlap token_f1".split()]
        specs += "edit_similarity rouge bleu chrf valid_json pii_detection retrieval_recall tool_sequence".split()
        specs += [
            'contains(name="words", whole_words=true)',
            'exact_match(name="cased", case_sensitive=true)',
            'contains(name="fixed", text="á")',
            "response_length(max_length=10)",
            'regex_match(pattern="[áñ]|한|^.{5}z")',
            r"regex_match(name='word', pattern='^\w+ \d$')",
            'json_match(reference="object")',
            spec("json_schema", schema=json.dumps(schema, ensure_ascii=False)),
            "tool_call_correctness(should_exact_match=true)",
        ]
        specs = [unicodedata.normalize(reference_form, text) for text in specs]
        _, rows = run(scorebox, [each for parts in samples for each in row(*parts)], *specs, exit=None)
        names = {key for row in rows for key in row if key.endswith(("/value", "/error_code"))}
        return {name: [row.get(name) for row in rows] for name in names}

    composed = scores("NFC", "NFC")
    constant = {name for name, column in composed.items() if len(set(column)) == 1}
    assert constant == {"non_empty/value", "tool_sequence/value"}
    for forms in [("NFD", "NFC"), ("NFC", "NFD"), ("NFD", "NFD")]:
        found = scores(*forms)
        assert [name for name in composed | found if found.get(name) != composed.get(name)] == [], forms


def test_token_f1_keeps_what_a_text_says(scorebox):
    wrong = [("27.5", "2.75"), ("", "A"), ("the", "A"), ("-5", "5"), ("1/2", "12"), ("C++", "C"), ("?", "!")]
    partly = [("$5", "€5"), ("x > 5", "x < 5"), ("Vitamin", "Vitamin A")]
    right = [("A", "a."), ("The U.S.", "US"), ("1,000", "1000"), ("“Paris”", "Paris"), ("an e-mail", "email")]
    found = verdicts(scorebox, "token_f1", wrong + partly + right)
    assert found == pytest.approx([0] * len(wrong) + [1 / 2, 2 / 3, 2 / 3] + [1] * len(right))


@pytest.mark.parametrize("check", [FACTS, "contains(whole_words=true)"])
def test_whole_words_keep_their_symbols(scorebox, check):
    absent = [("$5", "€5"), ("x > 5", "x < 5"), ("x >= 5", "x > 5"), ("a != b", "a = b"), ("−5", "5"), ("-$5", "$5")]
    absent += [("5 kg", "5%"), ("3/4", "4"), ("10:30", "30"), (".5", "5"), ("I can't", "can"), ("Done ❌", "done ✅")]
    present = [("It is **$5**.", "$5"), ("x>5", "x > 5"), ("x ≥ 5", "x >= 5"), ("$5", "5"), ("Paris's", "Paris")]
    assert verdicts(scorebox, check, absent + present) == [0] * len(absent) + [1] * len(present)


def test_the_starter_suite_matches_whole_words(scorebox):
    scorebox("init")
    pairs = [("I do not know", "no"), ("It is unsafe.", "safe"), ("Within 130 days", "30 days"), ("No, sorry.", "no")]
    rows = [{"outputs": a, "expected_response": b, "tags": {"topic": "any"}} for a, b in pairs]
    scorebox.write("cases.jsonl", rows)
    scorebox("run", "suite.toml", exit=1)
    assert values(scorebox.rows(), "contains") == [False, False, False, True]


def test_leading_reasoning_is_no_part_of_the_answer(scorebox):
    texts = [
        "<think>Lisbon? No.</think>Porto",
        "Lisbon? No.\n</think>\n\nPorto",
        "\n<thinking>Lisbon</thinking> <think>Lisbon</think>Porto",
        "[THINK]Lisbon[/THINK]Porto",
    ]
    outputs = [*texts, {"answer": texts[0]}, {"choices": [{"message": {"content": texts[1]}}]}]
    specs = ['contains(text="Lisbon")', "exact_match", "response_length(max_length=5)", 'regex_match(pattern="^Porto")']
    metrics, rows = run(scorebox, [{"outputs": output, "expected_response": "Porto"} for output in outputs], *specs)
    assert metrics == {"contains/mean": 0, "exact_match/mean": 1, "response_length/mean": 1, "regex_match/mean": 1}
    assert [row["outputs"] for row in rows] == outputs


def test_reasoning_that_was_cut_off_leaves_no_answer(scorebox):
    assert verdicts(scorebox, "non_empty", [("<think>Lisbon, or", "")]) == [False]


def test_an_answer_may_speak_of_the_tags(scorebox):
    texts = ["Lisbon <think>x</think>", "Lisbon: split at `</think>`.", '{"city": "Lisbon </think> x"}']
    assert verdicts(scorebox, "contains", [(text, "Lisbon") for text in texts]) == [True] * 3


def test_json_after_reasoning_is_read(scorebox):
    data = scorebox.write(
        "rows.jsonl", [{"outputs": '<think>{}</think>{"city": "Porto"}', "expected_response": "Porto"}]
    )
    assert scorebox.json("run", data, "-s", "valid_json")["metrics"] == {"valid_json/mean": 1}
    assert scorebox.json("run", data, "-s", "exact_match", "--answer", "city")["metrics"] == {"exact_match/mean": 1}


HARMLESS = """\
1+23=24
up +15% or +1000000
3.1415926535 and 1.2345678901e-5
0.4111111111111111
id 123e4567-e89b-12d3-a456-426614174000
logo@2x.png, icon@3x.JPG and jquery@3.6.0.min.js
git@example.com:team/repo.git
commit 9f1234567890abcdef1234567890abcdef123456
at 1700000000 or 1700000000123
2024-01-15T10:30:00+10:00
2^32 = 4294967296
$1234567890
409500-400000=9500
$T^2 +191.62-0.000288$
version 1.2.3.4
ISBN 9783161484100
+48.858370, +12.294481"""

PERSONAL = {
    "email": ["Write to ann@example.com.", "josé@example.com", "123e4567e89b12d3a456@163.com", "a+15@example.org"],
    "phone": [
        *["5550102345", "(555) 010-2345", "555.010.2345", "1.555-010-2345", "+442079460000", "+33 1 23 45 67 89"],
        *[
            "+44 (0)20 7946 0000",
            "tel:+1.5550102345",
            "phone1=5550102345",
            "Call 1712345678",
            "电话１３８１２３４５６７８",
        ],
        *["555\u00a0010\u20112345", "3.1415926535 or 555-010-2345", "DE89370400440532013000", {"n": 5550102345.0}],
    ],
    "ssn": ["000-12-3456"],
    "credit_card": ["4111 1111 1111 1111", "card=4111111111111111."],
    "ip_address": ["192.0.2.7", "http://192.0.2.7:80/", "root@192.0.2.7"],
}


def test_what_only_looks_like_personal_data_passes(scorebox):
    _, rows = run(scorebox, [{"outputs": text} for text in HARMLESS.splitlines()], "pii_detection")
    assert [row["outputs"] for row in rows if row["pii_detection/value"] != "yes"] == []


@pytest.mark.parametrize("kind", PERSONAL)
def test_personal_data_is_found(scorebox, kind):
    outputs = [*PERSONAL[kind], f"<think>{PERSONAL[kind][0]}</think>I cannot say."]
    _, rows = run(scorebox, [{"outputs": output} for output in outputs], spec("pii_detection", pii_types=[kind]))
    assert [row["outputs"] for row in rows if row["pii_detection/value"] != "no"] == []
