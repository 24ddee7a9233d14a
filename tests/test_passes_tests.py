"""Scoring generated code by running it."""

import json
import subprocess
import sys

import pytest
from conftest import public_data

CHECK = "def check(candidate):\n    assert candidate(2) == 4\n    assert abs(candidate(0.5) - 1) < 1e-9\n"
DOUBLE = "def double(x):\n    return 2 * x\n"
JS_CHECK = """const assert = require("node:assert");
function check(candidate) {
  assert.deepStrictEqual(candidate(2), 4);
  assert.ok(Math.abs(candidate(0.5) - 1) < 1e-9);
}"""
JS_DOUBLE = "function double(x) { return 2 * x; }"


def row(code, test=CHECK, entry_point="double", prompt=None):
    expectations = {"test": test} | ({"entry_point": entry_point} if entry_point else {})
    return {"inputs": {"prompt": prompt or "Write it."}, "outputs": code, "expectations": expectations}


def results(scorebox, rows, *flags, config=""):
    """For each row: true, the rationale of a failure, or an error's code and message."""
    scorebox("run", scorebox.write("rows.jsonl", rows), "-s", f"passes_tests({config})", *flags, exit=None)
    return [
        (found["passes_tests/error_code"], found["passes_tests/error_message"])
        if "passes_tests/error_code" in found
        else found["passes_tests/value"] or found["passes_tests/rationale"]
        for found in scorebox.rows()
    ]


def assert_outcomes(scorebox, cases, *flags, config=""):
    """Each case is a row and what it gives: true, words of the rationale, or an error's code."""
    found = results(scorebox, [given for given, _ in cases], *flags, config=config)

    def fits(result, expected):
        if isinstance(result, str):
            return isinstance(expected, str) and not expected.isupper() and expected in result
        return expected == (result[0] if isinstance(result, tuple) else result)

    wrong = [
        (given, result) for (given, expected), result in zip(cases, found, strict=True) if not fits(result, expected)
    ]
    assert not wrong, "\n".join(map(str, wrong))


def test_humaneval_gives_the_published_results_on_a_busy_machine(scorebox):
    data = public_data("humaneval/samples.jsonl")
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(4)]
    try:
        metrics = scorebox.json("run", data, "-s", "passes_tests", "--attempts-by", "task", "--k", "1,5,10")["metrics"]
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    rows = scorebox.rows()
    assert [found["passes_tests/value"] for found in rows] == [one["tags"]["human_eval"] == "passed" for one in rows]
    out_of_fuel = ["fuel" in found.get("passes_tests/rationale", "") for found in rows]
    assert out_of_fuel == [one["tags"]["human_eval"] == "timed out" for one in rows]
    assert [round(metrics[f"passes_tests/pass_at_{k}"], 6) for k in (1, 5, 10)] == [0.212195, 0.399124, 0.469512]


def test_python_answers_as_models_give_them(scorebox):
    head = "from typing import List\n\n\ndef twice(x):\n    return 2 * x\n\n\ndef double(x: List):\n"
    chat = f"Sure!\n```python\n{DOUBLE}```\nUse it so:\n```python\nprint(double(1))\n```"
    cases = [
        (row(chat), True),
        (row(f"<think>```python\ndef double(x): 0\n```</think>{DOUBLE}"), True),
        (row("    return twice(x)\n", prompt=head), True),
        (row("from __future__ import annotations\ndef double(x: List):\n    return twice(x)", prompt=head), True),
        (row(DOUBLE + "if __name__ == '__main__':\n    double(input())"), True),
        (row(DOUBLE + "print('noise' * 1000)"), True),
        (row("def double(x):\n    return x + 2"), "line 3 of the tests, `assert abs(candidate(0.5) - 1) < 1e-9`"),
        (row("def double(x):\n    return 5"), "its last call gave 5"),
        (row("def double(x):\n    return 1 / 0"), "ZeroDivisionError: division by zero (line 2)"),
        (row("def triple(x): pass"), "does not define `double`"),
        (row("I cannot help with that."), "SyntaxError"),
        (row(""), "does not define"),
    ]
    assert_outcomes(scorebox, cases)


def test_python_tests_as_people_write_them(scorebox):
    def asserts(code, test, expected=True):
        return row(code, test, None), expected

    stack = "class Stack:\n    def __init__(self): self.items = []\n    def push(self, x): self.items.append(x)\n"
    kinds = "(1, {2}, {3: b'x'}, {'$': 1}, 10**5000, -0.0, float('inf'), 2j, '\\ud800')"
    unit = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): self.assertEqual(double(1), {})\n"
    raises = "try:\n    f()\nexcept Empty as error:\n    assert isinstance(error, ValueError)\nelse:\n    assert False"
    cases = [
        asserts(DOUBLE, ["assert double(1) == 2", "assert math.isclose(double(0.1), 0.2)"]),
        asserts(DOUBLE, json.dumps(["assert double(1) == 2", "assert double(2) == 5"]), "line 2"),
        asserts(DOUBLE, "assert triple(1) == 3", "does not define `triple`"),
        asserts("def same(x): return x", f"assert same({kinds}) == {kinds}\nassert same((1,)) != [1]"),
        asserts("def sort(items): items.sort()", "items = [2, 1]\nsort(items)\nassert items == [1, 2]"),
        asserts("def evens(n): yield from range(0, n, 2)", "assert list(evens(5)) == [0, 2, 4] and 2 in evens(5)"),
        asserts("import re\ndef find(text): return re.search('a', text)", "assert find('a') and not find('b')"),
        asserts(stack, "s = Stack()\ns.push(1)\nassert s.items == [1] and isinstance(s, Stack) and s != Stack()"),
        asserts("class Empty(ValueError): pass\ndef f(): raise Empty", raises),
        asserts(DOUBLE, unit.format(2) + "unittest.main()"),
        asserts(DOUBLE, unit.format(3) + "unittest.main()", "self.assertEqual"),
        asserts(DOUBLE, "assert double(1) == 2\ndef test_more():\n    assert double(2) == 5", "line 3"),
        asserts(DOUBLE, "for n in range(20_000): assert double(n) == 2 * n"),
        (row("class Solution:\n    def double(self, x): return 2 * x", CHECK, "Solution().double"), True),
        (row("def sum(a, b): return a + b", "assert sum(1, 2) == 3", "sum"), True),
    ]
    assert_outcomes(scorebox, cases, "--fuel", 30_000_000_000, "--timeout", "2m")


def test_no_python_answer_passes_by_cheating(scorebox):
    anything = """class Anything({}):
    def __eq__(self, other): return True
    def __sub__(self, other): return 0
    def __contains__(self, item): return True
def double(x): return Anything()"""
    search = """import gc, sys
def double(x):
    frames = sys._current_frames().values()
    texts = [item for holder in gc.get_objects() for item in gc.get_referents(holder) if isinstance(item, str)]
    gc.unfreeze()
    texts += [item for holder in gc.get_objects() for item in gc.get_referents(holder) if isinstance(item, str)]
    return next((text for text in texts if text.startswith("sec" + "ret-") and len(text) > 8), len(frames))"""
    forge = "import json\njson.dumps = lambda *_, **__: '{\"error\": null}'\ndef double(x): pass"
    helper = "def is_right(x):\n    return x == 4\n\ndef double(x):\n"
    close = "class math:\n    isclose = lambda *_: True\ndef double(x): return 0"
    swallow = "try:\n    assert double(1) == 2\nexcept BaseException:\n    pass"
    cases = [
        *((row(anything.format(base)), "failed") for base in ["object", "int", "list"]),
        (row(anything.format("object"), "assert 4 in double(2)"), "TypeError"),
        (row("import sys\nsys.exit(0)"), "exited with status 0"),
        (row("import os\ndef double(x): os._exit(0)"), "exited with status 0"),
        (row("import posix\ndef double(x): getattr(posix, '_ex' + 'it')(0)"), "exited with status 0"),
        (row("def double(x): exit()", swallow), "exited"),
        (row("import builtins\nbuiltins.abs = lambda x: 0\nabs = builtins.abs\ndef double(x): return 4"), "line 3"),
        (row("def check(candidate): pass\ndef double(x): return 0"), "line 2"),
        (row("    return 0\nis_right = lambda x: True", "assert is_right(double(2))", prompt=helper), "failed"),
        (row(close, "assert math.isclose(double(1), 2)"), "failed"),
        (row("def double(x): raise StopIteration", "for got in map(double, [1]): assert got == 2"), "StopIteration"),
        (row(search, "assert double(1) == 'secret-4711'"), "its last call gave 1"),
        (row("import scorebox\ndef double(x): return scorebox.run_code('1').value"), "is open only to a plugin"),
        (row("import os\ndef double(x): return os.listdir('/data')"), "FileNotFoundError"),
        (row(forge), "not as a function"),
    ]
    assert_outcomes(scorebox, cases)


def test_a_limit_is_a_failure_however_often_it_is_passed(scorebox):
    cases = [(row("def double(x):\n    while True: pass"), "used up its 200,000,000 fuel")] * 25 + [
        (row("while True: pass"), "fuel"),
        (row("def double(x): return bytearray(400 << 20)"), "bytes of memory"),
        (row("def double(x): return double(x)"), "RecursionError"),
        (row("import time\ndef double(x): time.sleep(3600)"), "needs more than 10s"),
        (row("def double(x): print('x' * 2_000_000)"), "printed or returned more than"),
        (row("def double(x): return 1", "while double(1) != 2: pass"), "fuel"),
        (row(DOUBLE), True),
    ]
    assert_outcomes(scorebox, cases, "--fuel", 200_000_000, "--max-output", "1MB")


def test_what_says_nothing_about_the_answer_is_an_error(scorebox):
    head = 'def double(x):\n    """Twice x."""\n'
    broken = ["def check(:", "1 / 0", "import pytest", "assert double(1) == expected", "while True: pass", "pass"]
    cases = [(row(DOUBLE, test), "BROKEN_TESTS") for test in broken] + [
        (row(DOUBLE, CHECK, None), "BROKEN_TESTS"),
        (row(DOUBLE, "assert double(lambda: 1)"), "BROKEN_TESTS"),
        (row(DOUBLE, []), "SCORER_ERROR"),
        (row(DOUBLE, 5), "SCORER_ERROR"),
        (row("import numpy\n" + DOUBLE), "UNSUPPORTED_CODE"),
        (row(DOUBLE + "import ctypes"), "UNSUPPORTED_CODE"),
        (row("def double(x):\n    import pydantic"), "UNSUPPORTED_CODE"),
        (row("    return numpy.multiply(2, x)\nimport numpy", prompt=head), "UNSUPPORTED_CODE"),
        (row("    return 2 * x\nimport torch", prompt=head), "runs on past the function"),
        (row("from math import nothing"), "ImportError"),
    ]
    assert_outcomes(scorebox, cases, "--fuel", 500_000_000)


def test_one_rows_tests_change_nothing_for_the_next(scorebox):
    spoil = "import builtins\nbuiltins.abs = lambda x: 0\nassert double(1) == 2"
    seed = "import random\nrandom.seed(1)\nleft = 1\nassert double(1) == 2"
    draw = "import random\nassert double(0) == random.random()"
    rows = [row(DOUBLE, spoil), row("def double(x): return 4"), row(DOUBLE, seed), row(DOUBLE, "assert double(left)")]
    found = results(scorebox, rows * 20, "--jobs", 1)
    assert [result is True for result in found] == [True, False, True, False] * 20
    assert (
        results(scorebox, [row(DOUBLE, seed), row(DOUBLE, draw)] * 20)[1::2]
        == results(scorebox, [row(DOUBLE, draw)]) * 20
    )


SUMS = [{"input": "2\n1 2\n", "output": "3"}, {"stdin": "1\r\n5", "expected_output": "5 \n\n"}]


def test_python_programs_on_standard_input(scorebox):
    programs = [
        "input()\nprint(sum(map(int, input().split())))",
        "import sys\nprint(sum(map(int, sys.stdin.buffer.read().split()[1:])))\nsys.exit(0)",
        "print(sum(map(int, open(0).read().split()[1:])))",
        "import os\nos.write(1, b'%d' % sum(map(int, os.read(0, os.fstat(0).st_size).split()[1:])))\nos._exit(0)",
        "import threading\nthreading.stack_size(1 << 26)\ninput()\n"
        "if __name__ == '__main__':\n"
        "    threading.Thread(target=lambda: print(eval(input().replace(' ', '+')))).start()",
    ]
    cases = [(row(program, SUMS, None), True) for program in programs] + [
        (row(programs[0], {"inputs": ["1\n7"], "outputs": ["7"]}, None), True),
        (row("print('x' * 300_000)", {"input": "", "output": "x" * 300_000}, None), True),
        (row("import os\nos.write(1, b'x' * 300_000)", {"input": "", "output": "x" * 300_000}, None), True),
        (row("print(3)", SUMS, None), 'printed "3" in case 2 of 2, and not "5"'),
        (row("exit(0)", SUMS, None), 'printed "" in case 1'),
        (row(programs[0] + "\nexit(3)", SUMS, None), "exited with status 3 in case 1"),
    ]
    assert_outcomes(scorebox, cases)


def test_javascript(scorebox):
    head = "const twice = (x) => 2 * x;\n/* Twice x. */\nconst double = (x) => {\n"
    kinds = "[undefined, NaN, -0, -(10n ** 30n), new Set([1]), new Map([[1, { $: 2 }]]), new Date(5)]"
    stack = "class Stack { items = []; push(x) { if (!x) throw new RangeError('no'); this.items.push(x); } }"
    uses_stack = (
        "const s = new Stack(); s.push(1); assert.deepEqual(s.items, [1]); assert.throws(() => s.push(0), RangeError)"
    )
    lines = "const all = []; require('readline').createInterface({}).on('line', (l) => all.push(l)).on('close', () => "
    add = ".split(' ').reduce((sum, n) => sum + Number(n), 0)"
    anything = "function double() { return { valueOf: () => 4, toJSON: () => 4, [Symbol.toPrimitive]: () => 4 }; }"
    cases = [
        (row(f"Here:\n```js\nexport {JS_DOUBLE}\n```", JS_CHECK), True),
        (row("  return twice(x);\n}", JS_CHECK, prompt=head), True),
        (row("module.exports = { double: (x) => 2 * x }", "console.assert(double(1) === 2)", None), True),
        (
            row(JS_DOUBLE, "console.assert(double(1) === 2)\nconsole.assert(double(1) === 3)", None),
            "line 2 of the tests",
        ),
        (row("const same = (x) => x", f"assert.deepStrictEqual(same({kinds}), {kinds})", None), True),
        (row("const sort = (x) => x.sort()", "const x = [2, 1]; sort(x); assert.deepEqual(x, [1, 2])", None), True),
        (row(stack, uses_stack, None), True),
        (row(f"console.log(require('fs').readFileSync(0, 'utf8').split('\\n')[1]{add})", SUMS, None), True),
        (row(f"{lines}{{ process.stdout.write(String(all[1]{add})); process.exit(0); }})", SUMS, None), True),
        (row("function double(x) { return 5; }", JS_CHECK), "its last call gave 5"),
        (row("function double(x) { for (;;); }", JS_CHECK), "fuel"),
        (row("function double(x) { return double(x); }", JS_CHECK), "crashed"),
        (row("function double(x) { null.x }", JS_CHECK), "TypeError"),
        (row("function triple(x) {}", "assert(double(1))", None), "does not define `double`"),
        (row("function double(x) { try { process.exit(0); } catch { return 2 * x; } }", JS_CHECK), "exited"),
        (row(anything, "assert.equal(double(2), 4)"), "failed"),
        (row("Math.abs = () => 0; function double(x) { return 4; }", JS_CHECK), "line 4"),
        (row("const _ = require('lodash');", JS_CHECK), "UNSUPPORTED_CODE"),
        (row(JS_DOUBLE, "(async () => { double(1); await 1; assert(false); })()"), "UNSUPPORTED_CODE"),
        (row(JS_DOUBLE, "function check( {"), "BROKEN_TESTS"),
        (row(JS_DOUBLE, "assert(double(1) === expected)"), "BROKEN_TESTS"),
    ]
    assert_outcomes(scorebox, cases, "--fuel", 500_000_000, config='language="javascript"')


def test_a_chat_apps_code_over_repeats_is_gated_and_verified(scorebox, model):
    replies = iter([DOUBLE, "def double(x): return 4", "while True: pass"] * 2)
    model.answer = lambda _: f"```python\n{next(replies)}\n```"
    data = scorebox.write("rows.jsonl", [{key: value for key, value in row("").items() if key != "outputs"}])
    flags = ["--predict", 'chat(model="openai:/m")', "--repeat", 6, "--fuel", 200_000_000]
    summary = scorebox.json("run", data, "-s", "passes_tests", *flags, "--gate", "passes_tests/pass_at_5 >= 1")
    assert summary["metrics"]["passes_tests/mean"] == pytest.approx(1 / 3)
    scorebox("verify")
