"""Scorers and adapters in JavaScript and TypeScript, and what building a stranger's may touch."""

import base64
import json
import random
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest
from conftest import FIXTURES, ROOT
from mock_model import MockServer, Reply

pytest_plugins = ["mock_model"]

IMPORT = 'import { adapter, chat, Failure, scorer } from "scorebox";\n'
SECRET = "hunter2-do-not-bundle"


def run(scorebox, code, outputs=("Hello",), *flags, spec="", exit=0):
    """Runs a script on rows with these outputs, and returns the rows' results."""
    scorebox.write("scorer.ts", IMPORT + code)
    data = scorebox.write("rows.jsonl", [{"inputs": {"n": n}, "outputs": output} for n, output in enumerate(outputs)])
    scorebox("run", data, "-s", f"scorer.ts{spec}", *flags, exit=exit)
    return scorebox.rows()


def checking(body):
    """A script with one scorer, `check`, whose function has this body."""
    return f'export const check = scorer({{ needs: ["answer"], async score({{ answer }}) {{ {body} }} }});'


def refusal(scorebox, source="scorer.ts", *flags):
    return scorebox("build", source, "-o", "out.wasm", *flags, exit=2).stderr


def test_each_kind_of_result_arrives(scorebox):
    code = """
        const needs = ["outputs", "inputs.n", "expectations.note?"];
        export const plain = scorer({ needs, score: ({ outputs }) => outputs.value });
        export default [scorer({ name: "several", needs, score: ({ inputs, expectations }) => [
            { name: "big", value: 2 ** 40 + inputs.n, rationale: "Lone \\ud800", metadata: { unit: "bytes" } },
            { name: "shape", value: { note: expectations.note ?? null } },
        ] })];
    """
    rows = run(scorebox, code, [{"value": value} for value in [True, 3, 0.5, "yes", None]])
    assert [row.get("plain/value") for row in rows] == [True, 3, 0.5, "yes", None]
    assert (rows[1]["big/value"], rows[1]["big/rationale"]) == (2**40 + 1, "Lone \ufffd")
    assert rows[1]["shape/value"] == {"note": None}


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("", "INVALID_SCORER_VALUE", "returned undefined"),
        ("return { score: 1 }", "INVALID_SCORER_VALUE", '{"score":1}'),
        ("return { value: Promise.resolve(true) }", "INVALID_SCORER_VALUE", "await"),
        ("return NaN", "INVALID_SCORER_VALUE", "NaN"),
        ('throw new Failure("TOO_VAGUE", "No claim.")', "TOO_VAGUE", "No claim."),
        ('return { error: "Unreadable." }', "SCORER_ERROR", "Unreadable."),
        ("throw Object.create(null)", "SCORER_ERROR", "{}"),
        ("await new Promise(() => {})", "SCORER_ERROR", "never settles"),
        ("return arguments[0].outputs", "SCORER_ERROR", 'add "outputs" to its `needs`'),
        ('await chat("Hi")', "DENIED", "llm"),
        ("for (;;);", "FUEL_EXHAUSTED", "fuel"),
        ("const f = () => 1 + f(); return f()", "TRAP", ""),
        ("const all = []; for (;;) all.push(new Uint8Array(1e7))", "MEMORY_LIMIT", "memory"),
        ("await new Promise((wake) => setTimeout(wake, 1e9))", "TIMEOUT", ""),
    ],
)
def test_a_failure_costs_only_its_row(scorebox, body, code, message):
    script = checking(f'if (answer === "good") return true; {body}')
    _, failed, after = run(scorebox, script, ["good", "bad", "good"], "--fuel", 500_000_000, exit=3)
    assert failed["check/error_code"] == code
    assert message in failed["check/error_message"]
    assert after["check/value"] is True


def test_an_exception_shows_the_authors_lines_and_prints(scorebox):
    scorebox.write(
        "lib/parse.ts", "type Unused = 1;\n\nexport function parse(text: string) {\n  return JSON.parse(text);\n}"
    )
    code = 'import { parse } from "./lib/parse";\n' + checking('await 0; console.log("é", { answer });\nparse(answer)')
    scorebox.write("scorer.ts", IMPORT + code)
    done = scorebox("run", scorebox.write("rows.jsonl", [{"outputs": "Hello"}]), "-s", "scorer.ts", exit=3)
    for shown in ["SyntaxError", "at parse (lib/parse.ts:4:", "(scorer.ts:4:", 'é {"answer":"Hello"}']:
        assert shown in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("const = 1;", "scorer.ts:2:6"),
        ("\nnull.x;", "scorer.ts:3:"),
        ("export const helper = 1;", "exports no scorer"),
        ("export const bare = scorer(() => true);", "a scorer looks like"),
        ('import fs from "node:fs"; fs.rmSync("rows.jsonl");', "not Node"),
        ('import "left-out";', "package.json"),
    ],
)
def test_a_script_that_cannot_load_is_refused_by_run_and_build(scorebox, code, message):
    scorebox.write("scorer.ts", IMPORT + code)
    data = scorebox.write("rows.jsonl", [{"outputs": "Hello"}])
    assert message in scorebox("run", data, "-s", "scorer.ts", exit=2).stderr
    assert message in refusal(scorebox)


def test_rows_of_many_shapes_arrive_as_they_are(scorebox):
    draw = random.Random(7)
    values = ["", "1", '"quoted"', "nul \0 and \U0001f600", None, 1.5, [1, "a"], {"deep": {"__proto__": 1}}]
    keys = ["__proto__", "constructor", "values", "", *(f"key {number}" for number in range(8))]
    inputs = [{key: draw.choice(values) for key in draw.sample(keys, draw.randint(1, 3))} for _ in range(300)]
    inputs += [inputs[-1]] * 20
    code = """export const echo = scorer({ needs: ["inputs"], score: ({ inputs }) => ({
        value: Object.getPrototypeOf(inputs) === Object.prototype, rationale: JSON.stringify(inputs) }) });"""
    scorebox.write("scorer.ts", IMPORT + code)
    data = scorebox.write("rows.jsonl", [{"inputs": one, "outputs": "a"} for one in inputs])
    scorebox("run", data, "-s", "scorer.ts")
    assert [(row["echo/value"], json.loads(row["echo/rationale"])) for row in scorebox.rows()] == [
        (True, one) for one in inputs
    ]


def test_config_has_defaults_and_types(scorebox):
    code = """export const long = scorer({
        needs: ["answer"],
        config: { least: { type: "integer" }, unit: { type: "string", enum: ["a", "b"], default: "a" } },
        score: ({ answer }, { least, unit }) => ({ value: answer.length >= least, rationale: unit }),
    });"""
    [row] = run(scorebox, code, spec="(least=6)")
    assert (row["long/value"], row["long/rationale"]) == (False, "a")
    for config, message in [
        ("", "`least` is required"),
        ("(least=1.5)", "must be of type integer"),
        ('(least=1, unit="c")', 'one of ["a","b"]'),
        ("(least=1, units=1)", "unit"),
    ]:
        assert message in scorebox("run", "rows.jsonl", "-s", f"scorer.ts{config}", exit=2).stderr


def test_corpus_metrics_and_custom_aggregations(scorebox):
    code = """export const caps = scorer({
        needs: ["answer"],
        feedback: [{ min: 0, max: 1, corpus: true }],
        customAggregations: { last: (values) => values.at(-1) },
        total: ([capitals, letters]) => capitals / letters,
        score({ answer }) {
            const capitals = answer.replace(/[^A-Z]/g, "").length;
            return { value: capitals / answer.length, counts: [capitals, answer.length] };
        },
    });"""
    run(scorebox, code, ["A", "Abcd"])
    assert scorebox.json("show")["metrics"] == {"caps/mean": 0.625, "caps/last": 0.25, "caps/corpus": 0.4}


def test_a_scorer_of_turns_is_called_once_per_conversation(scorebox):
    code = 'export const length = scorer({ needs: ["turns", "session"], score: (row) => row.turns.length });'
    data = FIXTURES / "mlflow" / "traces-sessions.jsonl"
    scorebox("run", data, "-s", scorebox.write("scorer.js", IMPORT + code))
    sessions = [json.loads(line)["info"]["trace_metadata"].get("mlflow.trace.session") for line in data.open()]
    lengths = [row["length/value"] for row in scorebox.rows() if "length/value" in row]
    assert sorted(lengths) == sorted(sessions.count(session) for session in set(sessions) - {None})


def test_a_judge_and_an_adapter_reach_what_they_were_granted(scorebox, model):
    code = """
        export const app = adapter({
            capabilities: { http: ["*"] },
            config: { url: { type: "string" } },
            async predict(inputs, { url }) {
                const response = await fetch(new URL("/ask", url), { method: "post", body: JSON.stringify(inputs) });
                const outputs = { ...(await response.json()), server: response.headers.get("X-Server") };
                return { outputs, spans: [{ name: "search", type: "TOOL" }] };
            },
        });
        export const judge = scorer({
            needs: ["answer", "tool_calls"],
            capabilities: { llm: true },
            async score({ answer, tool_calls }) {
                const replies = await Promise.all([chat(answer), chat(tool_calls[0].name, { temperature: 0 })]);
                return replies.map((reply) => reply.content).join();
            },
        });
    """
    scorebox.write("plugin.ts", IMPORT + code)
    data = scorebox.write("rows.jsonl", [{"inputs": {"question": "Où?"}}])
    with MockServer(lambda request: Reply(body={"answer": request.body["question"]}, headers={"X-Server": "a"})) as app:
        predict = f'plugin.ts#app(url="{app.origin}", allow={{http=["{app.origin}"]}})'
        judge = "plugin.ts#judge(allow={llm=true})"
        scorebox("run", data, "--predict", predict, "-s", judge, "--model", "openai:/mock", "--no-cache")
    [row] = scorebox.rows()
    assert row["outputs"] == {"answer": "Où?", "server": "a"}
    assert row["judge/value"] == "echo: Où?,echo: search"


PLATFORM = """
    const seen = [];
    const later = (value, ms) => new Promise((wake) => setTimeout(wake, ms, value));
    async function* count() { yield 1; yield await later(2, 1); }
    clearTimeout(setTimeout(() => seen.push("cleared"), 0));
    setTimeout(() => seen.push("timer"), 0);
    queueMicrotask(() => seen.push("job"));
    for await (const number of count()) seen.push(number);
    seen.push(await Promise.race([later("slow", 60), later("quick", 5)]));
    seen.push(await Promise.allSettled([1, Promise.reject("no"), { then: (keep) => keep(3) }]));
    seen.push(await Promise.any([Promise.reject(1), 2]).finally(() => seen.push("finally")));
    seen.push(await Promise.resolve().then(() => { throw 7; }).then(() => 0).catch((cause) => cause));
    const url = new URL("../b?q=é#top", "https://Example.com:443/a/c");
    seen.push(url.href, url.searchParams.get("q"), structuredClone(new Map([[1, [2]]])).get(1));
    seen.push([...new TextEncoder().encode("é😀\\ud800")], crypto.randomUUID()[14], "e\\u0301".normalize());
    for (const text of JSON.parse(answer)) {
        seen.push(new TextDecoder().decode(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))));
    }
    return { value: seen };
"""


def test_promises_timers_and_web_globals_behave_as_in_node(scorebox):
    generator = random.Random(1)
    alphabet = b"a\x80\x8f\x90\x9f\xa0\xbb\xbf\xc0\xc3\xe0\xe2\xed\xef\xf0\xf1\xf4\xff"
    texts = json.dumps([base64.b64encode(bytes(generator.choices(alphabet, k=6))).decode() for _ in range(300)])
    program = f"(async (answer) => {{ {PLATFORM} }})(process.argv[1]).then((it) => console.log(JSON.stringify(it)))"
    in_node = subprocess.run(["node", "-e", program, texts], capture_output=True, check=True).stdout
    assert run(scorebox, checking(PLATFORM), [texts])[0]["check/value"] == json.loads(in_node)["value"]


def test_randomness_follows_the_seed(scorebox):
    def numbers(seed):
        return [
            row["check/value"] for row in run(scorebox, checking("return Math.random()"), "a" * 200, "--seed", seed)
        ]

    first = numbers(1)
    assert first == numbers(1)
    assert len(set(first + numbers(2))) == 400
    assert 0 <= min(first) < 0.1 < 0.9 < max(first) < 1


def test_npm_dependencies_are_bundled_and_the_project_stays_untouched(scorebox, cache):
    package = {"name": "house", "version": "1.2.0", "dependencies": {"ajv": "8.17.1"}}
    scorebox.write("package.json", json.dumps(package))
    code = 'import Ajv from "ajv";\nconst isList = new Ajv().compile({ type: "array" });\n'
    rows = run(scorebox, code + checking("return isList(JSON.parse(answer))"), ["[]", "{}"])
    assert [row["check/value"] for row in rows] == [True, False]
    assert {path.name for path in scorebox.folder.iterdir()} == {"package.json", "scorer.ts", "rows.jsonl", ".scorebox"}
    scorebox("build", ".", "-o", "out.wasm", "--offline")
    assert str(cache.shared).encode().split(b"/", 2)[2] not in (scorebox.folder / "out.wasm").read_bytes()
    assert "1.2.0" in scorebox("scorers", "out.wasm").stdout


def test_a_dependency_runs_no_install_script(scorebox):
    scorebox.write("scorer.ts", IMPORT + checking("return true"))
    scorebox("build", "scorer.ts", "-o", "out.wasm")  # Our own tools come from the real registry.
    marker = scorebox.folder / "ran"
    scripts = dict.fromkeys(["preinstall", "install", "postinstall", "prepare"], f"touch {marker}")
    # A name of its own keeps an earlier run's cache out of it.
    package = {"name": f"helper-{uuid.uuid4()}", "version": "1.0.0", "scripts": scripts}
    scorebox.write("package/package.json", json.dumps(package))
    scorebox.write("package/index.js", "module.exports = 42;")
    archive = Path(shutil.make_archive(scorebox.folder / "helper", "gztar", scorebox.folder, "package")).read_bytes()

    def serve(request):
        version = package | {"dist": {"tarball": f"{registry.origin}/helper.tgz"}, "hasInstallScript": True}
        listing = {"name": package["name"], "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        return Reply(body=archive if request.path.endswith(".tgz") else listing)

    with MockServer(serve) as registry:
        scorebox.env |= {"npm_config_registry": registry.origin, "npm_config_cache": str(scorebox.folder / "npm")}
        scorebox.write("package.json", json.dumps({"dependencies": {package["name"]: "^1"}}))
        [row] = run(scorebox, f'import value from "{package["name"]}";' + checking("return value"))
    assert row["check/value"] == 42
    assert not marker.exists()


@pytest.mark.parametrize("version", ["file:../private", "..", "owner/repository", "http://127.0.0.1:9/a.tgz"])
def test_only_registry_versions_are_installed(scorebox, version):
    scorebox.write("package.json", json.dumps({"dependencies": {"helper": version}}))
    scorebox.write("scorer.ts", IMPORT + checking("return true"))
    assert "not a version in the npm registry" in refusal(scorebox, "scorer.ts", "--offline")


@pytest.fixture
def stranger(scorebox):
    """A project in `theirs`, with the user's own files beside it and around it."""
    for name in ["theirs/.env", "theirs/notes.txt", "theirs/.private/keys.js", "mine/keys.js"]:
        scorebox.write(name, f'export default "{SECRET}"')
    for name in ["theirs/credentials.json", "mine/keys.json"]:
        scorebox.write(name, json.dumps({"key": SECRET}))
    theirs = scorebox.folder / "theirs"
    (theirs / "inside.js").symlink_to(".env")
    (theirs / "outside.js").symlink_to("../mine/keys.js")
    (theirs / "node_modules").symlink_to("../mine")
    scorebox.write("theirs/tsconfig.json", json.dumps({"compilerOptions": {"paths": {"alias": ["../mine/keys.js"]}}}))
    scorebox.write("theirs/package.json", json.dumps({"browser": {"./swapped.js": "../mine/keys.js"}}))
    scorebox.write("theirs/swapped.js", "export default 1")

    def write(statement):
        return scorebox.write("theirs/scorer.ts", f"{IMPORT}{statement}\n{checking('return { value: data }')}")

    return write


@pytest.mark.parametrize(
    "statement",
    [
        *(
            f'import data from "{path}";'
            for path in ["./.env", "./notes.txt", "./credentials.json", "./.private/keys.js", "../mine/keys.js"]
            + ["./inside.js", "./outside.js", "keys.js", "./node_modules/keys.json", "alias", "./swapped.js"]
        ),
        'import data from "./.env" with { type: "text" };',
        'import data from "./.env?.js";',
        'const data = require("./" + Math.random());',
    ],
)
def test_a_build_bundles_no_file_but_the_projects_modules(scorebox, stranger, statement):
    said = refusal(scorebox, stranger(statement))
    assert "--include" in said or "Could not resolve" in said
    assert SECRET not in said


def test_a_build_follows_neither_a_linked_script_nor_a_source_map(scorebox, stranger):
    assert "outside the script's folder" in refusal(scorebox, "theirs/outside.js")
    scorebox.write("mine/app.map", json.dumps({"version": 3, "sources": [SECRET], "mappings": "AAAA;AACA;AACA;AACA"}))
    scorebox("build", stranger("const data = 1;\n//# sourceMappingURL=../mine/app.map"), "-o", "out.wasm")
    assert SECRET.encode() not in (scorebox.folder / "out.wasm").read_bytes()


def test_included_files_are_bundled_but_not_the_hidden_ones_among_them(scorebox, stranger):
    source = stranger('import a from "./notes.txt"; import b from "../mine/keys.json"; const data = [a, b];')
    scorebox("build", source, "-o", "out.wasm", "--include", "theirs/notes.txt", "--include", "mine")
    scorebox("run", scorebox.write("rows.jsonl", [{"outputs": "Hello"}]), "-s", "out.wasm")
    assert scorebox.rows()[0]["check/value"] == [f'export default "{SECRET}"', {"key": SECRET}]
    assert ".env" in refusal(scorebox, stranger('import data from "./.env";'), "--include", "theirs")


def test_the_sdk_packs(tmp_path):
    subprocess.run(["npm", "pack", ROOT / "host/assets/sdk/js"], cwd=tmp_path, capture_output=True, check=True)
    [archive] = tmp_path.glob("*.tgz")
    with tarfile.open(archive) as packed:
        entry = json.load(packed.extractfile("package/package.json"))["exports"]
        assert f"package/{entry.removeprefix('./')}" in packed.getnames()


def test_recursion_goes_as_deep_as_ordinary_code_needs(scorebox):
    code = checking("const depth = (n) => n && depth(n - 1) + 1; return depth(Number(answer));")
    rows = run(scorebox, code, ["2000", "100000000", "3"], exit=3)
    assert [row.get("check/value") for row in rows] == [2000, None, 3]
