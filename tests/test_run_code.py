"""The host call that runs code, from each SDK."""

import pytest
from broker_support import outcomes

PYTHON = """
import scorebox
{}

@scorebox.scorer
def probe(outputs):
    code = scorebox.run_code("def pair(x, y=0):\\n    print('hi')\\n    return x, y")
    paired = code.call("pair", {{1}}, y=b"a")
    echo = "console.log(require('fs').readFileSync(0) + '!')"
    program = scorebox.run_code(echo, language="javascript", stdin=outputs)
    looped = scorebox.run_code("while True: pass", fuel=10_000_000)
    kinds = [code.test(f"assert pair(1) == {{expected}}").error for expected in ["(1, 0)", "1"]] + [looped.error]
    return repr([paired.value, paired.stdout, program.stdout, *(error and error.kind for error in kinds)])
"""
JAVASCRIPT = """
import { runCode, scorer } from "scorebox";
export const probe = scorer({
  needs: ["outputs"],
  async score() {
    const code = await runCode("def pair(x): return x, 2 ** 70", { language: "python" });
    const looped = await runCode("for (;;);", { limits: { fuel: 10_000_000 } });
    return [(await code.call("pair", 1)).value, (await code.test("assert pair(1)")).error, looped.error.kind].join();
  },
});
"""
GREEDY = """
import scorebox

@scorebox.scorer
def probe(outputs):
    runs = [scorebox.run_code("while True: pass", fuel=10**15) for _ in range(30)]
    try:
        runs[0].call("f")
    except scorebox.HostError as error:
        assert "child 0 is gone" in str(error)
        return sum(ran.fuel_used for ran in runs)
"""


@pytest.mark.parametrize(
    ("start", "flags"),
    [
        ("", []),
        ("import numpy", []),
        ("scorebox.scorer = lambda f, s=scorebox.scorer: s(scorebox.uses(llm=True)(f))", ["--allow", "probe.py:llm"]),
    ],
    ids=["sandboxed", "confined", "connected"],
)
def test_python(scorebox, model, start, flags):
    data = scorebox.write("rows.jsonl", [{"outputs": "é"}] * 3)
    scorebox("run", data, "-s", scorebox.write("probe.py", PYTHON.format(start)), *flags)
    assert outcomes(scorebox, "probe") == [repr([({1}, b"a"), "hi\n", "é!\n", None, "assertion", "fuel"])] * 3


def test_javascript(scorebox):
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": "a"}]), "-s", scorebox.write("probe.js", JAVASCRIPT))
    assert outcomes(scorebox, "probe") == [f"1,{2**70},,fuel"]


def test_each_rows_children_share_one_budget(scorebox):
    data = scorebox.write("rows.jsonl", [{"outputs": "a"}] * 12)
    scorebox("run", data, "-s", scorebox.write("probe.py", GREEDY), "--fuel", 300_000_000)
    assert outcomes(scorebox, "probe") == [300_000_000] * 12


def test_a_child_has_none_of_its_callers_grants(scorebox):
    source = """
import os, scorebox

@scorebox.scorer
@scorebox.uses(read=True)
def probe(outputs):
    assert os.environ["LIMIT"] and open("words/list.txt").read()
    code = scorebox.run_code("import os\\nlook = lambda: [dict(os.environ), os.path.exists('words/list.txt')]")
    return repr(code.call("look").value)
"""
    scorebox.env["LIMIT"] = "5"
    scorebox.write("words/list.txt", "a")
    grants = ["--allow", "probe.py:env=LIMIT", "--allow", "probe.py:read=words"]
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": "a"}]), "-s", scorebox.write("probe.py", source), *grants)
    [found] = outcomes(scorebox, "probe")
    assert "LIMIT" not in found and found.endswith("False]")
