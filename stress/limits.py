"""Input at each limit that the manual states must work, and input past it must be refused."""

import json
import shutil
from collections.abc import Callable
from functools import partial

from harness import Place, cases, require

MIB = 1 << 20
REPLIER = """
import json, sys
for line in sys.stdin:
    row = json.loads(line)
    n = row["inputs"]["n"]
    reply = lambda **fields: json.dumps(dict(id=row["id"], **fields))
    print({}, flush=True)
"""


def limits(place: Place) -> str:
    one = place.write("one.jsonl", cases(1))

    def data(name: str, text: str) -> list[str]:
        return [place.write(name, text), "-s", "non_empty"]

    def padded(name: str, start: str, end: str, size: int) -> list[str]:
        return data(name, start + "x" * (size - len(start) - len(end)) + end)

    def reply(expression: str, rows: int = 1) -> list[str]:
        return [place.write("rows.jsonl", cases(rows)), "-s", place.command(REPLIER.format(expression))]

    def flag(name: str, value: int) -> list[str]:
        return [one, "-s", "non_empty", name, str(value)]

    def suite(count: int) -> list[str]:
        scorers = [f"non_empty(name='s{n}')" for n in range(count)]
        return [place.write("suite.toml", f"data = '{one}'\nscorers = {json.dumps(scorers)}")]

    def slices(count: int) -> list[str]:
        row = {"outputs": "a", "tags": {f"t{n}": 1 for n in range(count)}}
        return [*data("tags.jsonl", json.dumps(row)), *(f"--slice=t{n}" for n in range(count))]

    def wide(count: int) -> list[str]:
        return data(
            "wide.csv", "outputs" + "".join(f",inputs.c{n}" for n in range(1, count)) + "\na" + ",b" * (count - 1)
        )

    # What is limited, its limit, the run for a size, and the exit code past the limit.
    table: list[tuple[str, int, Callable[[int], list[str]], int]] = [
        ("JSON row", 64 * MIB, partial(padded, "big.jsonl", '{"outputs":"a","inputs":{"q":"', '"}}'), 2),
        ("YAML file", 64 * MIB, partial(padded, "big.yaml", "- outputs: a\n# ", "\n"), 2),
        ("depth", 100, lambda n: data("deep.jsonl", '{"outputs":"a","inputs":{"q":' + "[" * n + "]" * n + "}}"), 2),
        ("columns", 2000, wide, 2),
        ("scorers", 1000, suite, 2),
        ("slices", 100, slices, 2),
        ("repeats", 1000, partial(flag, "--repeat"), 2),
        ("jobs", 4096, partial(flag, "--jobs"), 2),
        ("concurrency", 4096, partial(flag, "--concurrency"), 2),
        ("timeout", 7 * 86_400, partial(flag, "--timeout"), 2),
        ("name", 200, lambda n: [one, "-s", f"non_empty(name='{'n' * n}')"], 2),
        ("label", 16 << 10, lambda n: reply(f"reply(value='x' * {n})"), 3),
        ("feedbacks", 1000, lambda n: reply(f"reply(feedback=[dict(value=1)] * {n})"), 3),
        ("feedback names", 100_000, lambda n: reply("reply(name=f'n{n}', value=1)", rows=n), 3),
        ("reply", 64 * MIB, lambda n: reply(f"reply(value=1).ljust({n})"), 3),
    ]
    wrong = []
    for what, limit, run, refusal in table:
        for size, code in [(limit, 0), (limit + 1, refusal)]:
            ended = place("run", *run(size), exits=(0, 2, 3))
            if ended.returncode != code:
                wrong.append(f"{what} of {size} ended with {ended.returncode}: {ended.stderr[-200:]}")
            shutil.rmtree(place.runs, ignore_errors=True)
    require(not wrong, "\n".join(wrong))

    with (place.folder / "huge.wasm").open("wb") as file:
        file.truncate(128 * MIB + 1)
    require("128 MiB" in place("run", one, "-s", "huge.wasm", exits=[2]).stderr, "a plugin's limit is not named")
    for name in ["endless.jsonl", "endless.csv", "endless.json", "endless.yaml"]:
        (place.folder / name).symlink_to("/dev/zero")
        place("run", name, "-s", "non_empty", exits=[2])
    place("run", *data("bottomless.jsonl", '{"outputs":' + "[" * 5_000_000 + "]" * 5_000_000 + "}"), exits=[2])
    return f"{len(table)} limits from both sides, and 6 inputs far past one"
