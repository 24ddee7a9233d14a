"""`run --shard` and `merge` give what one run would."""

import random

import pytest

SCORERS = [
    *["-s", 'token_overlap(aggregations=["min", "max", "mean", "median", "variance", "p90"])'],
    *["-s", "bleu", "--slice", "group", "--gate", "token_overlap > 0"],
]


def sentences(count, seed=5):
    chance = random.Random(seed)

    def sentence():
        return " ".join(chance.choices("the a cat dog sat ran on under mat".split(), k=chance.randint(4, 9)))

    return [
        {"inputs": {"n": n}, "outputs": sentence(), "expected_response": sentence(), "tags": {"group": n % 4}}
        for n in range(count)
    ]


def shard(scorebox, part, *flags, data="data.jsonl"):
    return scorebox.json("run", data, *SCORERS, "--shard", part, *flags, exit=None)["run_id"]


@pytest.mark.parametrize("count", [2, 500])
def test_merged_shards_equal_the_single_run(scorebox, count):
    single = scorebox.json("run", scorebox.write("data.jsonl", sentences(count)), *SCORERS)
    rows = scorebox.rows()
    merged = scorebox.json("merge", *[shard(scorebox, part) for part in ["3/3", "1/3", "2/3"]])
    assert "bleu/corpus" in merged["metrics"]
    assert merged | {"run_id": None} == single | {"run_id": None}
    assert scorebox.rows() == rows
    scorebox("verify")


def test_shards_that_do_not_make_a_whole_are_refused(scorebox):
    scorebox.write("data.jsonl", sentences(30))
    scorebox.write("other.jsonl", sentences(30, seed=6))
    one, two, three = (shard(scorebox, f"{index}/3") for index in [1, 2, 3])
    for runs, message in [
        ([one, three], "shard 2/3 is missing"),
        ([one, two, two, three], "shard 2/3 is given twice"),
        ([one, two, shard(scorebox, "3/3", data="other.jsonl")], "differ in their data"),
        ([one, two, shard(scorebox, "3/3", "-s", "contains")], "differ in their scorers"),
        ([one, shard(scorebox, "2/2")], "number of shards"),
    ]:
        assert message in scorebox("merge", *runs, exit=2).stderr
