"""The guards on `fetch`, between mocks on loopback. `host/broker/src/address.rs` tests the address rules."""

import itertools
import json
import uuid

import pytest
from broker_support import RELAY, assert_kept_secret, relayed
from mock_model import MockServer, Reply

SECRET = "app/key+7f3e9b1c5d"
SECRETS = 'secrets=[{header="Authorization", env="APP_KEY", prefix="Bearer "%s}]'


@pytest.fixture
def granted():
    with MockServer(lambda request: {"headers": request.headers}) as mock:
        yield mock


@pytest.fixture
def other():
    with MockServer(lambda _: "other") as mock:
        yield mock


def fetched(scorebox, origins, requests, config=""):
    grants = [part for origin in origins for part in ("--allow", f"{RELAY}:http={origin}")]
    return relayed(scorebox, "with_http", [["fetch", request] for request in requests], *grants, config=config)


def test_only_the_granted_origin_is_reached(scorebox, granted, other):
    host = granted.origin.removeprefix("http://")
    refused = [
        {"url": other.origin},
        {"url": f"https://{host}"},
        {"url": granted.origin.replace("127.0.0.1", "localhost")},
        {"url": f"http://user:word@{host}"},
        {"url": f"{granted.origin}@{other.origin.removeprefix('http://')}"},
        {"url": f"file://{scorebox.folder}/calls.jsonl"},
        {"url": granted.origin, "method": "TRACE"},
        {"url": granted.origin, "method": "connect"},
        {"url": granted.origin, "headers": {"Host": "other"}},
        {"url": granted.origin, "headers": {"Content-Length": "0"}, "body": "GET / HTTP/1.1\r\n\r\n"},
        {"url": granted.origin, "headers": {"a": "b\r\nc: d"}},
        {"url": granted.origin, "headers": {f"h{n}": "v" for n in range(101)}},
        {"url": granted.origin, "headers": {"a": "v" * 70_000}},
    ]
    allowed = {"url": f"{granted.origin}/a?b=c", "method": "put", "headers": {"X-One": "1"}, "body": "é"}
    *denials, reply = fetched(scorebox, [granted.origin], [*refused, allowed])
    assert [denial.get("code") for denial in denials] == ["DENIED"] * len(refused)
    assert (reply["status"], reply["headers"]["content-type"]) == (200, "application/json")
    [request] = granted.requests
    assert (request.method, request.path, request.headers["x-one"], request.raw) == ("PUT", "/a?b=c", "1", "é".encode())
    assert other.requests == []


def test_a_grant_of_localhost_reaches_it(scorebox, granted):
    origin = granted.origin.replace("127.0.0.1", "localhost")
    assert fetched(scorebox, [origin], [{"url": origin}])[0]["status"] == 200


def test_a_redirect_is_returned_and_not_followed(scorebox, granted, other):
    granted.script(Reply(status=302, headers={"Location": other.origin}))
    [reply] = fetched(scorebox, [granted.origin], [{"url": granted.origin}])
    assert (reply["status"], reply["headers"]["location"], other.requests) == (302, other.origin, [])


def test_a_secret_goes_to_its_origin_alone_and_never_to_the_plugin(scorebox, granted, other):
    scorebox.env["APP_KEY"] = SECRET
    granted.answer = lambda request: Reply(request.headers, headers={"X-Echo": request.headers["authorization"]})
    requests = [
        {"url": f"{granted.origin}/{uuid.uuid4()}", "headers": {"authorization": "mine"}},
        {"url": other.origin},
    ]
    config = SECRETS % f', origin="{granted.origin}"' + ", cache=true"
    echo, _ = fetched(scorebox, [granted.origin, other.origin], requests, config)
    assert granted.requests[0].headers["authorization"] == f"Bearer {SECRET}"
    assert not any("authorization" in request.headers for request in other.requests)
    assert echo["headers"]["x-echo"] == json.loads(echo["body"])["authorization"] == "Bearer [redacted]"
    assert_kept_secret(scorebox, SECRET)


def test_a_secret_that_is_unset_or_could_go_to_two_origins_refuses_the_run(scorebox, granted, other):
    flags = [scorebox.write("calls.jsonl", [{"outputs": []}]), "-s", f"{RELAY}#with_http({SECRETS % ''})"]
    flags += ["--allow", f"{RELAY}:http={granted.origin}"]
    assert "APP_KEY" in scorebox("run", *flags, exit=2).stderr
    scorebox.env["APP_KEY"] = SECRET
    assert "`origin`" in scorebox("run", *flags, "--allow", f"{RELAY}:http={other.origin}", exit=2).stderr


def test_an_endless_or_silent_reply_fails_that_request_only_and_is_not_sent_again(scorebox, granted):
    scorebox.env["SCOREBOX_REQUEST_TIMEOUT"] = "3"
    granted.script(Reply(body=itertools.repeat(b"x" * 65536)), Reply(hang=True), Reply(status=500))
    endless, silent, failed, fine = fetched(scorebox, [granted.origin], [{"url": granted.origin}] * 4)
    assert "8 MiB" in endless["message"] and "did not answer" in silent["message"]
    assert (failed["status"], fine["status"], len(granted.requests)) == (500, 200, 4)


def test_requests_count_against_the_rows_cap(scorebox, granted):
    replies = fetched(scorebox, [granted.origin], [{"url": granted.origin}] * 5, "limits={calls=3}")
    assert [reply.get("code") for reply in replies] == [None] * 3 + ["BUDGET_EXHAUSTED"] * 2


def test_a_grant_of_http_is_no_grant_of_the_model(scorebox, granted):
    calls = [["chat", {"messages": [{"role": "user", "content": "Hi"}]}]]
    scorebox.env.update(OPENAI_API_KEY="none", OPENAI_BASE_URL=granted.origin)
    [reply] = relayed(scorebox, "with_http", calls, "--allow", f"{RELAY}:http={granted.origin}")
    assert (reply["code"], granted.requests) == ("DENIED", [])
