"""A plugin made from the WIT alone, with no SDK of ours and no option."""

from broker_support import outcomes
from conftest import ROOT
from installed import once, run

SCORER = """
export const setup = {
  describe: () => JSON.stringify({ name: "stock", entries: [{ name: "shouts" }] }),
  configure: () => JSON.stringify({ needs: [{ field: "outputs" }] }),
};
export const scoring = {
  async score({ outputs }) {
    if (outputs.val === "call") await fetch("http://127.0.0.1:9/");
    return [{ outcome: { tag: "boolean", val: outputs.val === outputs.val.toUpperCase() } }];
  },
};
"""


def test_a_default_jco_build_scores_and_reaches_no_server(scorebox):
    tools = once("jco", lambda folder: run("npm", "install", "--prefix", folder, "@bytecodealliance/jco@1.43.0"))
    scorebox.write("wit/scorebox.wit", (ROOT / "host/assets/wit/scorebox.wit").read_text())
    command = [
        "componentize",
        scorebox.write("stock.js", SCORER),
        "--wit=wit",
        "--world-name=scorer",
        "--out=stock.wasm",
    ]
    run(tools / "node_modules/.bin/jco", *command, cwd=scorebox.folder)
    assert b"wasi:http/" in (scorebox.folder / "stock.wasm").read_bytes()

    data = scorebox.write("rows.jsonl", [{"outputs": text} for text in ["HEY", "call", "hey"]])
    scorebox("run", data, "-s", "stock.wasm", exit=3)
    assert outcomes(scorebox, "shouts") == [True, "DENIED", False]
