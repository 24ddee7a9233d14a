"""A key appears in no file, output or upload, wherever it is put, and hiding it changes nothing else."""

import base64
import gzip
import hashlib
import json
import random
import re
import shutil
import string
import sys
import urllib.parse
import uuid
from pathlib import Path

import pytest
from conftest import FIXTURES
from mlflow_proxy import Proxy
from mock_model import MockServer, Reply

# The cache is shared, so what an earlier session left there must not count against this one.
SALT = uuid.uuid4().hex[:8]
KEY = f"Z{SALT}k3p9Qw7Lm2xV8tB"
PLUGIN = (FIXTURES / "plugin-1.0.wasm").read_bytes()

# Each row tells the app and the scorer which of the keys to give away, where, and in what spelling.
LEAKS = """
import base64, json, os, sys, urllib.parse
import mlflow
from mlflow.entities import Feedback
from mlflow.genai import scorer

SPELLINGS = {
    "plain": str,
    "repr": repr,
    "json": lambda key: json.dumps(key).replace("/", "\\\\/"),
    "json in json": lambda key: json.dumps(json.dumps({"k": key})),
    "percent": lambda key: urllib.parse.quote(key, safe=""),
    "percent in json": lambda key: json.dumps(urllib.parse.quote_plus(key, safe="/")),
    "basic": lambda key: base64.b64encode(b"me:" + key.encode()).decode(),
}

def leaked(number, spelling):
    with open("keys.json") as keys:
        return SPELLINGS[spelling](json.load(keys)[number])

@mlflow.trace
def call_service(argument):
    return {"sent": argument}

def app(number, spelling, place, **settings):
    text = leaked(number, spelling)
    if place == "error":
        raise RuntimeError(f"refused {text}")
    if place == "cause":
        raise RuntimeError("refused") from ValueError(text)
    if place == "span":
        call_service(text)
    return {"outputs": f"It is {text}.", "field name": {text: 1}}.get(place, "Fine.")

@scorer
def judge(inputs):
    text, place = leaked(inputs["number"], inputs["spelling"]), inputs["place"]
    if place == "scorer error":
        raise ValueError(text)
    return Feedback(
        name="said",
        value={"label": text, "structure": {"a": [text]}}.get(place, "yes"),
        rationale=text if place == "rationale" else None,
        metadata={"seen": text} if place == "metadata" else None,
    )
"""
PRINTS = """
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    if request["inputs"]["place"] == "print":
        print(open("keys.json").read(), sys.argv, file=sys.stderr)
        sys.exit(1)
    print(json.dumps({"id": request.get("id"), "value": True}), flush=True)
"""
PLACES = ["outputs", "field name", "span", "error", "cause", "print"]
PLACES += ["scorer error", "label", "structure", "rationale", "metadata"]
SPELLINGS = ["plain", "repr", "json", "json in json", "percent", "percent in json", "basic"]

CONFIGURED = """
from mlflow.entities import Feedback
from mlflow.genai import scorer

@scorer
def configured(outputs, api_key, odd, dsn, unit):
    return Feedback(value=len(api_key + odd + dsn), rationale=f"{api_key} {odd} {dsn} {unit}")
"""


def contents(scorebox, *commands):
    """All that scorebox has written or printed, by where it is."""
    found = {" ".join(map(str, done.args[1:3])): (done.stdout + done.stderr).encode() for done in commands}
    cache = Path(scorebox.env["SCOREBOX_CACHE_DIR"])
    files = [*scorebox.folder.glob(".scorebox/**/*"), *scorebox.folder.glob("out/*"), scorebox.folder / "scorebox.lock"]
    files += [*cache.glob("replies-v1/*"), *cache.glob("answers-v1/*"), *cache.glob("grants-v1/*")]
    for file in files:
        # Language runtimes are large, and the same in every run.
        if file.is_file() and not ("plugins" in file.parts and file.stat().st_size > 5 << 20):
            found[str(file)] = file.read_bytes()
    for page in scorebox.folder.glob("out/*.html"):
        packed = re.findall(r'type="application/gzip">([^<]+)<', page.read_text())
        found[f"the rows of {page}"] = b"".join(gzip.decompress(base64.b64decode(part)) for part in packed)
        assert packed
    return found


def everything_shown(scorebox):
    (scorebox.folder / "out").mkdir(exist_ok=True)
    return [
        scorebox("report", "-o", "out/report.html", exit=None),
        scorebox("report", "-o", "out/report.md", exit=None),
        scorebox("show", "--format", "jsonl", "--traces", exit=None),
        scorebox("show", "--failed", exit=None),
    ]


def assert_absent(found, *needles):
    assert [(needle, place) for needle in needles for place, data in found.items() if needle.encode() in data] == []


def telltales(key):
    """What every spelling of `key` holds: its first letters and digits, or the base64 of its first bytes."""
    return key[:15], base64.b64encode(key.encode()[:15]).decode()


def manifest_of(scorebox):
    (path,) = scorebox.folder.glob(".scorebox/runs/*/manifest.json")
    return json.loads(path.read_text())


def spec(source, **settings):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(name)} = {toml(part)}" for name, part in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    return f"{source}({toml(settings)[1:-1]})"


def test_a_planted_key_appears_in_no_file_output_or_upload(scorebox, tracking, model):
    chance = random.Random(1)
    keys = []

    def key(symbols=""):
        """A made-up key. Its `symbols` are what encoders escape."""
        parts = ["".join(chance.choices(string.ascii_letters + string.digits, k=14)) + "7x2" for _ in range(2)]
        keys.append(SALT + "".join(chance.sample(symbols, len(symbols))).join(parts))
        return keys[-1]

    scorebox.env.update(
        OPENAI_API_KEY=key("/+"),
        acme_service_token=key('"\\/ %é'),
        PGPASSWORD=key("'&#"),
        DATABASE_URL=f"postgres://app:{urllib.parse.quote(key('@/'), safe='')}@db/x",
        TENANT=key("/"),
    )
    scorebox.write(".env", f"FROM_FILE_SECRET={key()}\n")
    arguments = ["--auth", key("/"), "-u", f"me:{key('+')}", f"--accessToken={key()}", key()]
    arguments += [f"run --token {key('/')} --fast"]
    app_settings = {"api_key": key('"/'), "odd": key("+/"), "nested": {"dsn": f"mysql://u:{key()}@db/x"}}
    judge = spec(
        "safety",
        model="openai:/m",
        inference_params={"api_key": key("/"), "user": key()},
        extra_headers={"x-odd": key()},
        secrets=[{"header": "x-tenant", "env": "TENANT"}],
    )
    tag = f"deploy_token={key()}"
    signature = key()
    scorebox.write("keys.json", json.dumps(keys))
    scorebox.write("leaks.py", LEAKS)
    scorebox.write("prints.py", PRINTS)
    model.answer = lambda request: {"result": "yes", "rationale": f"{request.headers} {request.raw} {keys[2]}"}
    # Every key, place and spelling occurs, in pairs that the seed chooses.
    count = 4 * len(PLACES)
    numbers, spellings = (chance.sample((list(all_) * count)[:count], count) for all_ in (range(len(keys)), SPELLINGS))
    cases = zip(numbers, spellings, PLACES * 4, strict=True)
    rows = [
        {"inputs": {"number": number, "spelling": spelling, "place": place}, "expected_response": "Fine."}
        for number, spelling, place in cases
    ]

    with MockServer(lambda request: Reply(body=PLUGIN)) as files, Proxy(tracking.url) as proxy:
        scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url
        (scorebox.folder / "out").mkdir()
        done = scorebox(
            *["run", scorebox.write("data.jsonl", rows), "--junit", "out/junit.xml", "--tag", tag],
            *["--predict", spec("python", call="leaks:app", python=sys.executable, **app_settings)],
            *["-s", spec("python", call="leaks:judge", python=sys.executable)],
            *["-s", spec("command", run=[sys.executable, "prints.py", *arguments])],
            *["-s", judge, "-s", f"{files.origin}/p.wasm?sv=2&sig={signature}#exact_match_c"],
            exit=3,
        )
        found = contents(scorebox, done, *everything_shown(scorebox))
    found["the uploads"] = b"".join(request.body for request in proxy.requests)

    assert_absent(found, *(telltale for each in keys for telltale in telltales(each)))
    assert len(tracking.traces(include_spans=False)) == count
    # Each place was reached.
    shown = scorebox.rows("latest", "--traces")
    assert {row["inputs"]["place"] for row in shown if "[redacted]" in json.dumps(row)} == set(PLACES)
    assert b"refused [redacted]" in found["the uploads"]


def test_a_sandboxed_scorers_settings_are_hidden_and_it_still_resumes_and_verifies(scorebox, tracking):
    settings = {"api_key": "hush-1", "odd": KEY, "dsn": "postgres://u:hush-2@db/x", "unit": "words"}
    data = scorebox.write("data.jsonl", [{"outputs": "a"}])
    metrics = scorebox.json("run", data, "-s", spec(scorebox.write("cfg.py", CONFIGURED), **settings))["metrics"]
    assert metrics == {"configured/mean": 6 + len(KEY) + 24}

    shown = {"api_key": "[redacted]", "odd": "[redacted]", "dsn": "postgres://u:[redacted]@db/x", "unit": "words"}
    assert manifest_of(scorebox)["scorers"][0]["config"] == shown
    assert json.loads(tracking.runs()[0].data.params["scorer.configured.config"]) == shown
    assert scorebox.json("verify")["different"] == 0

    (folder,) = scorebox.folder.glob(".scorebox/runs/*")
    (folder / "manifest.json").write_text(json.dumps(manifest_of(scorebox) | {"status": "running"}))
    (folder / "results.log").write_bytes(b"")
    assert scorebox.json("resume", "--no-mlflow")["metrics"] == metrics
    assert_absent(contents(scorebox), KEY, "hush-")


def test_a_key_without_telling_looks_is_known_by_its_place(scorebox):
    arguments = ["--auth", "hush", "-u", "me:hush", "--accessToken", "hush", "-H", "X-Api-Key: hush", "--key=hush1"]
    script = 'true --token hush; PGPASSWORD=hush exec "$0" app.py'
    reply = "print(json.dumps({'id': json.loads(line).get('id'), 'value': 1}), flush=True)"
    scorebox.write("app.py", f"import json, sys\nfor line in sys.stdin:\n    {reply}")
    scorebox.write("any.py", "def app(**settings):\n    return 'a'")
    settings = {"openai_key": "hush", "api_keys": {"acme": "hush"}, "auth": ["me", "hush"], "password": 73737373}
    scorebox(
        *["run", scorebox.write("data.jsonl", [{"inputs": {"n": 1}}])],
        *["--predict", spec("python", call="any:app", python=sys.executable, **settings)],
        *["-s", spec("command", run=["sh", "-c", script, sys.executable, *arguments])],
    )
    manifest = manifest_of(scorebox)
    assert_absent({"the manifest": json.dumps(manifest).encode()}, "hush", "73737373")
    assert manifest["scorers"][0]["config"]["run"][2] == script.replace("hush", "[redacted]")


def test_an_http_apps_keys_are_neither_stored_nor_cached(scorebox):
    scorebox.env["OTHER_TOKEN"] = other = KEY.swapcase()
    with MockServer(lambda request: Reply(body={"echo": f"{request.path} {request.raw} {other}"})) as app:
        adapter = spec("http", url=f"{app.origin}/hooks/{KEY}", body={"odd": KEY[::-1], "n": "{{ n }}"}, cache=True)
        done = scorebox("run", scorebox.write("data.jsonl", [{"inputs": {"n": 1}}]), "--predict", adapter)
        assert app.requests[0].path == f"/hooks/{KEY}"
    assert manifest_of(scorebox)["predict"]["config"]["url"] == f"{app.origin}/hooks/[redacted]"
    assert_absent(contents(scorebox, done, *everything_shown(scorebox)), KEY, KEY[::-1], other)


def test_merged_shards_with_hidden_settings_can_be_verified(scorebox):
    data = scorebox.write("data.jsonl", [{"outputs": "a"}, {"outputs": "b"}])
    scorer = spec(scorebox.write("cfg.py", CONFIGURED), api_key="hush-1", odd=KEY, dsn="", unit="words")
    shards = [scorebox.json("run", data, "-s", scorer, "--shard", f"{n}/2")["run_id"] for n in (1, 2)]
    scorebox("merge", *shards)
    assert scorebox.json("verify")["verified"] == ["configured"]
    assert_absent(contents(scorebox), KEY, "hush-")


def test_a_run_with_hidden_settings_is_never_scored_with_the_marker_elsewhere(scorebox):
    data = scorebox.write("data.jsonl", [{"outputs": f"It is {KEY}."}])
    scorebox.env["CANARY_TOKEN"] = KEY
    scorebox("run", data, "-s", spec("regex_match", pattern=f".*{KEY}.*"), "-s", "non_empty")
    (folder,) = scorebox.folder.glob(".scorebox/runs/*")
    (folder / "grants.pad").unlink()

    verified = scorebox.json("verify")
    assert (verified["verified"], verified["not_verifiable"]) == (["non_empty"], ["regex_match"])
    (folder / "manifest.json").write_text(json.dumps(manifest_of(scorebox) | {"status": "running"}))
    assert "needs keys" in scorebox("resume", "--trust", exit=2).stderr


def test_a_check_for_leaks_still_sees_the_key_that_an_app_gave_away(scorebox):
    scorebox.env["APP_TOKEN"] = KEY
    scorebox.write("app.py", "import os\ndef app(n):\n    return 'It is ' + (os.environ['APP_TOKEN'] if n else '?')")
    data = scorebox.write("data.jsonl", [{"inputs": {"n": n}} for n in range(4)])
    check = ["-s", spec("regex_match", pattern=r".*\w{24}.*")]
    app = spec("python", call="app:app", python=sys.executable)
    assert scorebox.json("run", data, "--predict", app, *check)["metrics"] == {"regex_match/mean": 0.75}
    assert scorebox.rows()[1]["outputs"] == "It is [redacted]"

    del scorebox.env["APP_TOKEN"]
    assert scorebox.json("verify")["different"] == 0
    for _ in range(2):
        assert scorebox.json("run", "run:latest", *check)["metrics"] == {"regex_match/mean": 0.75}
    assert_absent(contents(scorebox), KEY)


def test_ordinary_variables_and_settings_stay_readable(scorebox):
    variables = {
        "MAX_TOKENS": "100000",
        "TOKENIZERS_PARALLELISM": "false",
        "GOOGLE_APPLICATION_CREDENTIALS": "/etc/keys/service-2024.json",
        "OPENAI_API_KEY": "ollama",
        "GROQ_API_KEY": "test",
        "SORT_KEY": "customer_number",
        "GITHUB_SHA": "160a8a8f3c9e4b7d2a51160a8a8f3c9e4b7d2a51",
    }
    scorebox.env.update(variables, REAL_API_KEY=KEY)
    settings = {
        "call": "app:app",
        "checkpoint": "meta-llama/Llama-3.1-8B-Instruct-2024-07-23",
        "answer_key": "final_answer",
        "max_tokens": 100,
        "prompt": "The secret: be brief about order 8f3a9c21d07e. {{ text }}",
        "flags": ["--key-file", "/etc/keys/a.pem", "--max-tokens", "77", "--token", "$TOKEN"],
    }
    text = " ".join([*variables.values(), "8f3a9c21d07e", "final_answer", settings["checkpoint"]])
    scorebox.write("app.py", "def app(text, **settings):\n    return text")
    data = scorebox.write("data.jsonl", [{"inputs": {"text": text}, "expected_response": text}])
    app = spec("python", python=sys.executable, **settings)
    assert scorebox.json("run", data, "--predict", app, "-s", "exact_match")["metrics"] == {"exact_match/mean": 1}
    assert scorebox.rows()[0]["outputs"] == text
    assert settings.items() <= manifest_of(scorebox)["predict"]["config"].items()


def test_a_key_in_a_dataset_is_scored_as_it_is_but_neither_shown_nor_uploaded(scorebox, tracking):
    scorebox.env["APP_TOKEN"] = KEY
    rows = [{"inputs": {"q": KEY}, "outputs": KEY, "expected_response": answer} for answer in (KEY, "[redacted]")]
    with Proxy(tracking.url) as proxy:
        scorebox.env["MLFLOW_TRACKING_URI"] = proxy.url
        done = scorebox("run", scorebox.write("data.jsonl", rows), "-s", "exact_match")
    assert [row["exact_match/value"] for row in scorebox.rows()] == [True, False]
    found = contents(scorebox, done, *everything_shown(scorebox))
    found["the uploads"] = b"".join(request.body for request in proxy.requests)
    assert_absent({place: data for place, data in found.items() if not place.endswith("rows.jsonl")}, KEY)


@pytest.mark.parametrize(
    "scorer",
    [
        'python(call="broken:check")',
        'exact_match(limits="THE_KEY")',
        "https://127.0.0.1/p.wasm?sig=hush-hush-1(a=)",
        "http://me:hush-hush-1@127.0.0.1/p.wasm",
    ],
)
def test_a_refusal_holds_no_key(scorebox, scorer):
    scorebox.env["OPENAI_API_KEY"] = KEY
    scorebox.write("broken.py", "import os\nraise ValueError(os.environ['OPENAI_API_KEY'])")
    data = scorebox.write("data.jsonl", [{"outputs": "a"}])
    refusal = scorebox("run", data, "-s", scorer.replace("THE_KEY", KEY), exit=2).stderr
    assert "[redacted]" in refusal and KEY not in refusal and "hush" not in refusal


def test_a_complaint_about_the_command_line_holds_no_key(scorebox):
    refusal = scorebox("run", "data.jsonl", "--limit", f'cfg.py(api_key="{KEY}")', exit=2).stderr
    assert 'cfg.py(api_key="[redacted]")' in refusal


def test_a_key_that_is_cut_short_or_that_only_the_app_knows_goes_from_errors(scorebox):
    scorebox.env["APP_TOKEN"] = long_key = KEY + KEY[::-1] * 20
    source = "from mlflow.genai import scorer\n@scorer\ndef check(outputs):\n    raise ValueError(outputs)"
    texts = ["x" * 1900 + long_key, "Incorrect key sk-proj-hush12345678 for postgres://u:hush@db"]
    data = scorebox.write("data.jsonl", [{"outputs": text} for text in texts])
    scorebox("run", data, "-s", scorebox.write("check.py", source), exit=3)
    (log,) = scorebox.folder.glob(".scorebox/runs/*/results.log")
    assert_absent({"results": log.read_bytes()}, KEY[:12], "hush")


def test_a_signed_address_is_pinned_without_its_signature(scorebox):
    data = scorebox.write("data.jsonl", [{"outputs": "a", "expected_response": "a"}])
    with MockServer(lambda request: Reply(body=PLUGIN)) as files:
        address = f"{files.origin}/get?id=1&X-Amz-Date=20250101T000000Z&X-Amz-Signature={KEY}"
        commands = [
            scorebox("run", data, "-s", address),
            scorebox("update", address, "--json"),
            scorebox("scorers", address),
        ]
        assert "name its suite" in scorebox("update", exit=2).stderr
        signed_again = address.replace("2025", "2026").replace(KEY, KEY[::-1])
        scorebox("run", data, "-s", signed_again, "--locked")
        assert "does not pin" in scorebox("run", data, "-s", address.replace("id=1", "id=2"), "--locked", exit=2).stderr
    assert_absent(contents(scorebox, *commands), KEY, KEY[::-1])


def test_a_lock_file_that_lists_a_whole_signed_address_still_pins_it(scorebox):
    data = scorebox.write("data.jsonl", [{"outputs": "a", "expected_response": "a"}])
    with MockServer(lambda request: Reply(body=PLUGIN)) as files:
        address = f"{files.origin}/p.wasm?sig={KEY}"
        lock = f'version = 1\n[plugins]\n"{address}" = "sha256:%s"\n'
        scorebox.write("scorebox.lock", lock % ("0" * 64))
        assert "not the expected" in scorebox("run", data, "-s", address, exit=2).stderr
        scorebox.write("scorebox.lock", lock % hashlib.sha256(PLUGIN).hexdigest())
        scorebox("run", data, "-s", address, "--locked")
        # The next pin rewrites the file.
        scorebox("run", data, "-s", f"{files.origin}/other.wasm?v=2")
        scorebox("run", data, "-s", address, "--locked")
    written = (scorebox.folder / "scorebox.lock").read_text()
    assert KEY not in written and "other.wasm?v=2" in written


@pytest.fixture
def project(scorebox):
    scorebox.write("settings.py", f'LIMIT = 3\nAPI_KEY = "{KEY}"\n')
    scorebox.write("unused.py", "")
    scorebox.write("words/a.txt", "a")
    check = "import settings\nfrom mlflow.genai import scorer\n@scorer\ndef check(outputs):\n"
    return scorebox.write("check.py", check + "    return outputs == settings.API_KEY[:3]")


def listed(done):
    return [line.strip() for line in done.stderr.splitlines() if line.startswith("  ")]


def test_build_lists_each_file_that_it_bundles(scorebox, project):
    built = scorebox("build", project, "-o", "check.wasm", "--include", "words")
    assert listed(built) == ["check.py", "settings.py  (warning: line 2 seems to hold a key)", "words/a.txt"]


def test_build_lists_the_modules_and_packages_of_javascript(scorebox):
    scorebox.write("package.json", "{}")
    scorebox.write("node_modules/@acme/limits/index.js", "export default 3")
    scorebox.write("settings.js", 'export { default } from "@acme/limits"')
    check = 'import { scorer } from "scorebox"\nimport limit from "./settings.js"\n'
    scorebox.write("check.js", check + "export const check = scorer({ needs: [], score: () => limit })")
    assert listed(scorebox("build", "check.js", "-o", "c.wasm")) == [
        "check.js",
        "settings.js",
        "the package @acme/limits",
    ]


def test_a_script_with_a_key_in_it_stays_out_of_the_run_folder(scorebox, project):
    scorebox.env["OPENAI_API_KEY"] = KEY
    data = scorebox.write("data.jsonl", [{"outputs": KEY[:3]}])
    assert scorebox.json("run", data, "-s", project)["metrics"] == {"check/mean": 1}
    assert_absent(contents(scorebox), KEY)
    assert scorebox.json("verify")["verified"] == ["check"]

    (folder,) = scorebox.folder.glob(".scorebox/runs/*")
    sent = shutil.copytree(folder, scorebox.folder / "sent", ignore=shutil.ignore_patterns("*.pad"))
    assert "a key is written in it" in scorebox("verify", sent, exit=2).stderr
