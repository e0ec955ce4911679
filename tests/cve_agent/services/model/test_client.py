import gzip
import subprocess
import sys
from typing import Literal

import pytest
from google.oauth2.credentials import Credentials
from pydantic import BaseModel, Field, ValidationError

from cve_agent.base.errors import CollectionError, InputError, TooLarge
from cve_agent.services.model.client import connect
from cve_agent.services.model.interface import Exchange, Request, ToolDeclaration
from cve_agent.services.model.schemas import UnusableReply
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.model.transport import MAX_REPLY_BYTES
from tests.support.models import API_KEY, Call, Ended, FakeGemini, FakeOpenAi, call
from tests.support.server import DROP, ENDLESS_BODY, ENDLESS_HEADER, Reply, Trickle

TOOLS = [ToolDeclaration("look", "Looks.", {"type": "object", "properties": {"at": {"type": "string"}}})]


class Part(BaseModel):
    kind: Literal["leaf"]


class Shape(BaseModel):
    pattern: str = Field(pattern="^CVE-", max_length=20)
    part: Part | None = Field(default=None, description="A nested value.")


@pytest.fixture(params=[FakeGemini, FakeOpenAi])
def model(request, server):
    return request.param(server, "Hello.")


def test_each_call_is_counted_and_priced_with_thinking_as_output(model):
    client = model.client(input_price=2, output_price=10)
    assert [client.text("rules", "hi") for _ in range(2)] == ["Hello.", "Hello."]
    usage = client.usage
    assert (usage.model, usage.calls, usage.input_tokens, usage.output_tokens) == ("demo-model", 2, 2000, 200)
    assert usage.cost_usd == pytest.approx(0.006)


@pytest.mark.parametrize("text", ['{"pattern": "CVE-1"}', 'Here:\n```json\n{"pattern": "CVE-1"}\n```'])
def test_structured_answer_uses_a_schema_that_the_server_accepts(model, text):
    model.script(text)
    assert model.client().structured("rules", "hi", Shape) == Shape(pattern="CVE-1")


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ("not json", "Invalid JSON"),
        ({"pattern": "1"}, "pattern: String should match"),
        (Ended("cut_off", '{"pattern": "CVE-1"}'), "cut off"),
        (Ended("blocked"), "blocked"),
        ("", "empty"),
        (call("look"), "called a tool|malformed"),
    ],
)
def test_unusable_reply_is_refused_but_still_paid_for(model, turn, message):
    model.script(turn)
    client = model.client()
    with pytest.raises(UnusableReply, match=message):
        client.structured("rules", "hi", Shape)
    assert client.usage.calls == 1


def test_parallel_calls_go_back_with_their_results(model):
    model.script([call("look", at="a"), call("look", at="b")], "Done.")
    client = model.client()
    reply = client.send(Request("rules", "hi", tools=TOOLS))
    assert [c.arguments for c in reply.calls] == [{"at": "a"}, {"at": "b"}]
    history = [Exchange(reply, [{"saw": 1}, {"saw": 2}])]
    assert client.send(Request("rules", "hi", history, TOOLS)).text == "Done."
    assert model.tool_results() == [{"saw": 1}, {"saw": 2}]


def test_gemini_stand_in_refuses_a_dropped_thought_signature(server):
    client = FakeGemini(server, call("look")).client()
    reply = client.send(Request("rules", "hi", tools=TOOLS))
    reply.native.parts[0].thought_signature = None
    with pytest.raises(CollectionError, match="thought signature"):
        client.send(Request("rules", "hi", [Exchange(reply, [{}])], TOOLS))


def test_broken_arguments_are_reported_and_not_echoed(server):
    client = FakeOpenAi(server, Call("look", '{"at": '), "Done.").client()
    reply = client.send(Request("rules", "hi", tools=TOOLS))
    assert reply.calls[0].arguments is None
    assert client.send(Request("rules", "hi", [Exchange(reply, [{}])], TOOLS)).text == "Done."


@pytest.mark.parametrize(
    ("failure", "retryable"),
    [
        (Reply(429, {"error": {"code": 429, "message": "slow"}}, {"Retry-After": "7"}), True),
        (Reply(503, "loading"), True),
        (DROP, True),
        (Reply(400, {"error": {"code": 400, "message": f"bad key {API_KEY}"}}), False),
        (Reply(200, "<html>sign in</html>"), False),
        (Reply(200, {"candidates": 5, "choices": 5}), False),
        (Reply(307, "", {"Location": "/elsewhere"}), False),
    ],
)
def test_failures_are_classified_and_sent_once(model, failure, retryable):
    model.script(failure)
    with pytest.raises(CollectionError) as caught:
        model.client().text("rules", "hi")
    assert caught.value.retryable is retryable
    assert caught.value.retry_after == (7 if failure.status == 429 else None)
    assert API_KEY not in str(caught.value)
    assert len(model.server.requests) == 1


@pytest.mark.parametrize("reply", [ENDLESS_HEADER, Trickle(ENDLESS_BODY.start, b" " * 4096)])
def test_the_timeout_is_for_the_whole_reply(model, reply):
    model.script(reply)
    with pytest.raises(CollectionError, match="timed out") as caught:
        model.client(timeout=0.2).text("rules", "hi")
    assert caught.value.retryable


@pytest.mark.parametrize("status", [200, 400])
def test_a_reply_is_capped_after_decompression(model, status):
    model.script(Reply(status, gzip.compress(b" " * (MAX_REPLY_BYTES + 1)), {"Content-Encoding": "gzip"}))
    with pytest.raises(TooLarge):
        model.client().text("rules", "hi")


@pytest.mark.parametrize("key", [None, API_KEY])
def test_openai_variables_are_ignored(server, monkeypatch, key):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: ambient\nX-Extra: ambient")
    settings = ModelSettings(**FakeOpenAi(server, "Hello.").config)
    assert connect(settings, api_key=key).text("rules", "hi") == "Hello."
    [request] = server.requests
    assert "ambient" not in f"{request.target} {request.headers}"
    assert request.headers["Authorization"] == (key and f"Bearer {key}")


def test_a_minimal_server_is_understood(server):
    bare = Reply(200, '{"choices": [{"message": {"tool_calls": [{"function": {"name": "look"}}]}}]}')
    client = FakeOpenAi(server, bare, Reply(200, '{"choices": [{"message": {"content": "Done."}}]}')).client()
    reply = client.send(Request("rules", "hi", tools=TOOLS))
    assert [(c.name, c.arguments) for c in reply.calls] == [("look", {})]
    assert client.send(Request("rules", "hi", [Exchange(reply, [{}])], TOOLS)).text == "Done."


def test_gemini_quota_delay_is_read_from_the_body(server):
    quota = Reply(429, {"error": {"code": 429, "message": "quota", "details": [{"retryDelay": "3600s"}]}})
    with pytest.raises(CollectionError) as caught:
        FakeGemini(server, quota).client().text("rules", "hi")
    assert caught.value.retry_after == 3600


@pytest.mark.parametrize(
    ("how", "finish"),
    [("prompt_blocked", "blocked"), ("CONTINUATION", "cut_off"), ("MALFORMED_FUNCTION_CALL", "malformed")],
)
def test_gemini_endings_cost_one_request(server, how, finish):
    model = FakeGemini(server, Ended(how, "part"))
    assert model.client(thinking_level="low").send(Request("rules", "hi")).finish == finish
    assert len(model.bodies) == 1


def test_context_overflow_says_what_to_change(server):
    overflow = Reply(400, {"error": {"type": "exceed_context_size_error"}})
    with pytest.raises(CollectionError, match="does not fit the model's context"):
        FakeOpenAi(server, overflow).client().text("rules", "hi")


def test_a_project_selects_vertex(server):
    settings = ModelSettings(**FakeGemini(server, "Hello.").config)
    client = connect(settings, api_key="unused", google_project="demo", google_login=Credentials(API_KEY))
    assert client.text("rules", "hi") == "Hello."
    assert server.requests[0].path.startswith("/v1beta1/projects/demo/locations/global/")
    assert "x-goog-api-key" not in server.requests[0].headers


def vertex(server, token_reply, **settings):
    server.route("POST", "/token", token_reply)
    secrets = dict.fromkeys(("refresh_token", "client_id", "client_secret"), "planted")
    login = Credentials(None, token_uri=f"{server.url}/token", quota_project_id="payer", **secrets)
    config = ModelSettings(**FakeGemini(server, "Hello.").config, **settings)
    return connect(config, google_project="demo", google_login=login)


@pytest.mark.parametrize(("lifetime", "refreshes"), [(3600, 1), (1, 2)])
def test_a_google_login_is_refreshed_when_it_has_run_out(server, lifetime, refreshes):
    client = vertex(server, Reply(200, {"access_token": API_KEY, "expires_in": lifetime}))
    assert [client.text("rules", "hi") for _ in range(2)] == ["Hello.", "Hello."]
    assert len(server.seen("/token")) == refreshes
    assert server.requests[-1].headers["x-goog-user-project"] == "payer"


@pytest.mark.parametrize(
    ("reply", "timeout", "retryable"),
    [(ENDLESS_HEADER, 0.2, True), (ENDLESS_BODY, 0.2, True), (Reply(400, {"error": "planted"}), 60, False)],
)
def test_a_failed_refresh_is_classified(server, reply, timeout, retryable):
    with pytest.raises(CollectionError, match="login") as caught:
        vertex(server, reply, timeout=timeout).text("rules", "hi")
    assert caught.value.retryable is retryable
    assert "planted" not in str(caught.value)


def test_a_missing_default_login_says_how_to_get_one(server, monkeypatch, tmp_path):
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "missing.json"))
    client = connect(ModelSettings(**FakeGemini(server, "Hello.").config), google_project="demo")
    with pytest.raises(CollectionError, match="gcloud auth"):
        client.text("rules", "hi")


def test_incomplete_configuration_names_what_is_missing():
    with pytest.raises(InputError, match="GOOGLE_API_KEY"):
        connect(ModelSettings(provider="gemini", name="demo-model"))
    with pytest.raises(ValidationError, match="needs a base_url"):
        ModelSettings(provider="openai", name="demo-model")


def test_no_sdk_is_imported_before_it_is_needed():
    code = """
import sys
from cve_agent.services.model.client import ModelSettings, connect
connect(ModelSettings(provider="openai", name="demo", base_url="http://127.0.0.1/v1"))
sys.exit("google.genai" in sys.modules or "openai" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_local_server_gets_the_limit_that_it_obeys_and_a_temperature_only_if_set(server):
    model = FakeOpenAi(server, "Hello.")
    model.client().text("rules", "hi")
    model.client(temperature=0.6).text("rules", "hi")
    assert [(body["max_tokens"], body.get("temperature")) for body in model.bodies] == [
        (8192, None),
        (8192, 0.6),
    ]


def test_a_reasoning_model_gets_the_newer_limit_after_one_refusal(server):
    model = FakeOpenAi(server, "Hello.")
    client = model.client(name="demo-reasoner")
    assert [client.text("rules", "hi") for _ in range(2)] == ["Hello.", "Hello."]
    assert [body["max_completion_tokens"] for body in model.bodies] == [8192, 8192]
    assert (len(server.requests), client.usage.calls) == (3, 2)


def test_an_option_that_the_model_refuses_is_named(server):
    with pytest.raises(CollectionError, match=r"leave model\.temperature out"):
        FakeOpenAi(server, "Hello.").client(name="demo-reasoner", temperature=0).text("rules", "hi")
    with pytest.raises(CollectionError, match=r"another model\.thinking_level"):
        FakeGemini(server, "Hello.").client(thinking_level="minimal").text("rules", "hi")
