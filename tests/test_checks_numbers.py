"""Numbers are read as people write them, and two different ones never match."""

import random
from decimal import Decimal

import pytest
from conftest import public_data
from test_checks import run, values


def verdicts(scorebox, spec, pairs):
    """The value, or else the error's code, for each answer and reference."""
    _, rows = run(scorebox, [{"outputs": a, "expected_response": b} for a, b in pairs], spec, exit=None)
    name = spec.split("(")[0]
    return [row.get(f"{name}/error_code") or row[f"{name}/value"] for row in rows]


def pairs_of(table):
    return [tuple(side.strip() for side in line.split(" | ")) for line in table.strip().splitlines()]


def others(scorebox, table, expected):
    pairs = pairs_of(table)
    found = verdicts(scorebox, "numeric_match", pairs)
    return [(pair, verdict) for pair, verdict in zip(pairs, found, strict=True) if verdict != expected]


SAME = r"""
\boxed{12{,}400} | 12400
1.234,56 | 1234.56
12,5 | 12.5
0,125 | 1/8
It is 12 500 km. | 12,500
CHF 1'234.50 | 1234.5
₹12,34,567 | 1234567
1_000_000 | 1 million
$1.2M | 1,200,000
about $3.5bn. | 3.5 billion
45k | 45000
1.5万 | 15000
5m | 5
300 K | 300
–5 | -5
minus 5 degrees | −5
-\$5 | -5
$-5$ | -5
- 5 | 5
The answer—5 | 5
**42** | 42
Step 3: **42** | 42
1. 42 | 42
3/4 | 0.75
6/8 | \dfrac{3}{4}
\frac34 | ¾
3 out of 4 | 3/4
1½ cups | 1.5
-2 1/2 | -2.5
\boxed{12 \frac{3}{5}} | 12.6
-\frac{1}{2} | \frac{-1}{2}
1.5 × 10^3 | 1500
$1.5 \times 10^{-3}$ | 0.0015
1.5×10⁻³ | 1.5e-3
2^{10} | 1024
10,\!000 | 10000
at 09:05 | 9:05
4:30 PM | \text{4:30 p.m.}
25 m^2 | 25
25 cm² | 25
48^\circ | 48
5 tons of CO2 | 5
7 cases of COVID-19 | 7
It is 42 [1]. | 42
$5/hour | 5
USD500 | $500
So 3 + 4 = 7. | 7
In 2020, 45 people came. | 45
It rose from 3 to 5. | 5
\boxed{6} in each of 4 groups | 6
\boxed{x = 5} | 5
答案是５，不是别的 | 5
"""

DIFFERENT = r"""
12,5 | 99,5
12,5 | 5
12 500 | 99 500
12 500 | 500
3.141 592 | 2.718 592
3/4 | 1/4
3/4 | 4
1/3 | 0.333
1 1/2 | 2 1/2
1½ | 1
–5 | 5
−$5 | 5
negative 5 | 5
\boxed{- 5} | 5
$1.2M | $1.2B
1.2 million | 1.2
1.2 million | 1.2 billion
2 million 500 thousand | 500000
3万5千 | 5000
$5 | €5
5% | 5‰
10:30 | 11:30
10:30 | 30
10:30 am | 10:30 pm
2 hours 30 minutes | 30
5'10" | 10
1,234 | 1.234
2^3 | 3
2 × 10^3 | 5 × 10^3
10³ | 10
\frac{1}{9} | \frac{2}{9}
\frac{\sqrt{3}}{2} | 1.5
\frac{\pi}{2} | 2
\sqrt{2} | 2
\sqrt[3]{8} | 8
7\pi | 7
x + 2 | 2
3-5 days | 5
5 ± 2 | 2
(3, 4) | 4
2024-01-15 | 15
1.2.3 | 3
1/0 | 0
0.\overline{3} | 3
5 tons of CO2 | 7 tons of CO2
"""

UNREADABLE = r"""
4-5 | 4-5
15 | 2024-01-15
2 | 1/2/2024
3 | 1,2,3
4 | 3, 4
3 | 1.2.3
2 | 4a-2
7 | 7\pi
2 | \sqrt{2}
2 | x^2
1 | A1
30 | 3 hours and 30 minutes
5 | five
"""


def test_one_number_matches_in_any_style(scorebox):
    assert others(scorebox, SAME, True) == []


def test_numbers_that_end_alike_do_not_match(scorebox):
    assert others(scorebox, DIFFERENT, False) == []


def test_a_reference_that_is_not_one_number_is_an_error(scorebox):
    assert others(scorebox, UNREADABLE, "SCORER_ERROR") == []
    assert "4a-2, which cannot be read as one number" in scorebox.rows()[6]["numeric_match/error_message"]


def styles(size):
    """The ways to write a positive number of at most two decimals."""
    grouped, bare = f"{size:,f}", f"{size:f}"
    numerator, denominator = size.as_integer_ratio()
    mantissa, power = f"{size:e}".split("e")
    written = [bare, grouped, bare.replace(".", ","), f"{size:e}", f"${grouped}", f"{grouped} €"]
    written += [grouped.replace(",", mark) for mark in [" ", "\u00a0", "\u202f", "'", "_", "{,}", r"\,", r",\!"]]
    written += [
        bare.translate(str.maketrans("0123456789.", digits)) for digits in ["٠١٢٣٤٥٦٧٨٩٫", "０１２３４５６７８９．"]
    ]
    written += [f"{mantissa} × 10^{int(power)}", rf"{mantissa} \times 10^{{{int(power)}}}"]
    written += [f"{size.scaleb(-tens):f}{word}" for tens, word in [(3, "k"), (6, "M"), (6, " million"), (9, "B")]]
    written += [f"{numerator}/{denominator}", rf"\frac{{{numerator * 3}}}{{{denominator * 3}}}"]
    if denominator > 1:
        written.append(f"{numerator // denominator} {numerator % denominator}/{denominator}")
    # With one point and no comma, `1.250` is a decimal.
    if "." in grouped or grouped.count(",") > 1:
        written.append(grouped.translate(str.maketrans(",.", ".,")))
    return written


def test_two_numbers_match_exactly_when_they_are_equal(scorebox):
    chance = random.Random(1)

    def write(number):
        sign = chance.choice("-−–") if number < 0 else ""
        text = sign + chance.choice(styles(abs(number).normalize()))
        return chance.choice(["{}", "It is {}.", "After 3 steps: **{}**", r"\(\boxed{{{}}}\)", "({})"]).format(text)

    def neighbour(number):
        """Most of these share their last digits with `number`."""
        return chance.choice([-number, number * 10, number * 1000, number + 1, number + 1000, number + 10**6])

    numbers = []
    for _ in range(4000):
        size = Decimal(chance.randint(1, 10 ** chance.randint(1, 17))).scaleb(-chance.randint(0, 2))
        number = size * chance.choice([1, -1])
        numbers.append((number, chance.choice([number, neighbour(number)])))
    # Two currencies differ even where their amounts do not.
    pairs = [(write(left), write(right).replace(" €", "").replace("$", "")) for left, right in numbers]
    found = verdicts(scorebox, "numeric_match", pairs)
    wrong = [pair for pair, (a, b), verdict in zip(pairs, numbers, found, strict=True) if verdict != (a == b)]
    assert wrong == []


def test_numeric_match_agrees_with_the_published_marks_wherever_the_reference_is_a_number(scorebox):
    _, rows = run(scorebox, public_data("math-answers/answers.jsonl"), "numeric_match", exit=3)
    scored = [row for row in rows if "numeric_match/value" in row]
    differing = [row for row in scored if row["numeric_match/value"] != (row["tags"]["published"] == "true")]
    # These are marked wrong, though they are right.
    assert all(r"\boxed{4:30 \text{ p.m.}}" in row["outputs"] and row["numeric_match/value"] for row in differing)
    assert {row["expectations"]["expected_response"] for row in rows if row not in scored} == {"4a-2", r"7\pi"}


def test_json_match_compares_integers_exactly(scorebox):
    big = 10**20 + 1
    pairs = [(str(big), big + 1), (str(big), big), (f'{{"id": [{big}]}}', {"id": [big + 1]}), ([big], f"[{big + 1}]")]
    pairs += [(str(2**53 + 1), float(2**53)), ("1e22", 10**22), ("0.10000000000000001", 0.1)]
    assert verdicts(scorebox, "json_match", pairs) == [False, True, False, False, False, True, True]
    nested = [(str(big), {"gold": number}) for number in [big, big + 1]]
    for name in ["json_match", "numeric_match", "exact_match"]:
        assert verdicts(scorebox, f'{name}(reference="expected_response.gold")', nested) == [True, False]


def test_equivalence_compares_integers_exactly(scorebox, model):
    pairs = [(4000000001, 4000000002), (10**20 + 1, 10**20 + 2), (40000000.01, 40000000.02), (5.0, 5), (0.1 + 0.2, 0.3)]
    assert verdicts(scorebox, "equivalence", pairs) == ["no", "no", "no", "yes", "yes"]
    assert model.requests == []


@pytest.mark.parametrize("name", ["exact_match", "contains", "token_overlap", "token_f1", "edit_similarity"])
def test_a_whole_number_matches_with_or_without_its_point(scorebox, name):
    same = [("5", 5.0), ("5", "5.0"), ("5.0", 5), (5.0, 5), ("5.0", 5.0), ("-12", [3.0, -12.0])]
    found = verdicts(scorebox, name, [*same, ("2.5", "2.0"), ("3.1", "3.10")])
    assert [value == 1 for value in found] == [True] * len(same) + [False, False]


def test_a_column_with_a_gap_is_found_in_a_sentence(scorebox):
    table = scorebox.write("rows.csv", 'outputs,expected_response\nIt is 5.,5.0\nIt is 50.,5.0\n"5,5",5.0\n')
    _, rows = run(scorebox, table, "contains")
    assert values(rows, "contains") == [True, False, False]
