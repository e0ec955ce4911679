"""Scripted Gemini and OpenAI-compatible servers that refuse the requests which the real ones refuse.

    model = FakeGemini(server, call("search_sbom", query="zlib"), answer("needs_human"))

A turn is text, a dict (sent as JSON), `call(...)`, a list of calls, `Ended(...)`, a server Reply (an HTTP
failure), or a function of the request's JSON that returns one of these. The last turn repeats.
"""

import base64
import json
from dataclasses import dataclass

from cve_agent.services.model.client import connect
from cve_agent.services.model.settings import ModelSettings
from tests.support.server import Reply, Trickle

API_KEY = "invented-model-key"
INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100
_SCHEMA_KEYS = {
    *("$id", "$defs", "$ref", "$anchor", "type", "format", "title", "description", "enum", "items"),
    *("prefixItems", "minItems", "maxItems", "minimum", "maximum", "anyOf", "oneOf", "properties"),
    *("additionalProperties", "required"),
}


@dataclass
class Call:
    name: str
    arguments: object


@dataclass
class Ended:
    how: str
    """cut_off or blocked; for Gemini also any finish reason, or prompt_blocked."""
    text: str = ""


def call(tool, /, **arguments):
    return Call(tool, arguments)


def cite(ref, quote="", detail="It shows this.", url=None):
    return {"ref": ref, "quote": quote, "detail": detail, "url": url}


def answer(status, *evidence, vex=None, confidence="high", summary="The model's reasoning.", **extra):
    fields = {"status": status, "confidence": confidence, "summary": summary}
    return {**fields, "evidence": list(evidence), "vex_justification": vex, **extra}


class _Refused(Exception):
    def __init__(self, message, status=400):
        super().__init__(message)
        self.status = status


def _require(condition, message, status=400):
    if not condition:
        raise _Refused(message, status)


class _Scripted:
    def __init__(self, server, *turns):
        self.server = server
        self.bodies = []
        """The JSON of every accepted request."""
        self.script(*turns)
        server.route("POST", self._path, self._serve)

    def script(self, *turns):
        self._turns = list(turns)

    @property
    def config(self):
        """The `model` section of a configuration file. The key is API_KEY."""
        return {"provider": self._provider, "name": "demo-model", "base_url": self.server.url + self._prefix}

    def client(self, **settings):
        return connect(ModelSettings(**{**self.config, **settings}), api_key=API_KEY)

    def _serve(self, request, *groups):
        body = request.json()
        try:
            self._check(request, body, *groups)
        except _Refused as refusal:
            return Reply(refusal.status, {"error": {"code": refusal.status, "message": str(refusal)}})
        self.bodies.append(body)
        turn = self._turns.pop(0) if len(self._turns) > 1 else self._turns[0]
        turn = turn(body) if callable(turn) else turn
        if isinstance(turn, Reply | Trickle):
            return turn
        turn = [turn] if isinstance(turn, Call) else json.dumps(turn) if isinstance(turn, dict) else turn
        return Reply(200, self._render(turn, body))


class FakeGemini(_Scripted):
    _provider, _prefix = "gemini", ""
    _path = r"/(v1|v1beta1/projects/[^/]+/locations/[^/]+/publishers/google)/models/([^/]+):generateContent"

    def _check(self, request, body, api, model):
        if api == "v1":
            _require(request.headers["x-goog-api-key"] == API_KEY, "API key not valid.")
        else:
            _require(request.headers["Authorization"] == f"Bearer {API_KEY}", "No valid login.", 401)
        _require(model == "demo-model", "The model is not found.", 404)
        config, contents = body.get("generationConfig", {}), body["contents"]
        _require(not config.keys() & {"temperature", "topP", "topK"}, "Sampling options are retired.")
        level = config.get("thinkingConfig", {}).get("thinking_level")
        _require(level != "MINIMAL", "Thinking level MINIMAL is not supported for this model.")
        if schema := config.get("responseJsonSchema"):
            _require(config.get("responseMimeType") == "application/json", "A schema needs JSON output.")
            _require("tools" not in body, "Function calling with JSON output is unsupported.")
            _check_schema(schema)
        _require(contents[-1]["role"] == "user", "The history ends on a model turn.")
        for turn, following in zip(contents, [*contents[1:], {"parts": []}], strict=True):
            _require(turn.get("parts"), "A turn has no parts.")
            calls = [part for part in turn["parts"] if "functionCall" in part]
            asked = [(part["functionCall"].get("id"), part["functionCall"]["name"]) for part in calls]
            given = [part["functionResponse"] for part in following["parts"] if "functionResponse" in part]
            _require(asked == [(r.get("id"), r["name"]) for r in given], "Each call needs one response.")
            if calls:
                _require("tools" in body, "A response names an undeclared tool.")
                signature = base64.urlsafe_b64decode(calls[0].get("thoughtSignature", ""))
                _require(signature == _signature(asked[0][0]), "A thought signature is missing.")

    def _render(self, turn, body):
        usage = {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS - 60,
            "thoughtsTokenCount": 60,
        }
        reason = "STOP"
        if isinstance(turn, Ended):
            if turn.how == "prompt_blocked":
                return {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": usage}
            reason, turn = {"cut_off": "MAX_TOKENS", "blocked": "SAFETY"}.get(turn.how, turn.how), turn.text
        if isinstance(turn, str):
            parts = [{"text": "Thinking.", "thought": True}, {"text": turn}] if turn else []
        else:
            parts = [
                {"functionCall": {"id": f"c{len(self.bodies)}-{n}", "name": c.name, "args": c.arguments}}
                for n, c in enumerate(turn)
            ]
            signature = _signature(parts[0]["functionCall"]["id"])
            parts[0]["thoughtSignature"] = base64.b64encode(signature).decode()
            reason = reason if "tools" in body else "UNEXPECTED_TOOL_CALL"
        content = {"content": {"role": "model", "parts": parts}} if parts else {}
        return {"candidates": [{**content, "finishReason": reason}], "usageMetadata": usage}

    def prompt(self, index=0):
        return self.bodies[index]["contents"][0]["parts"][0]["text"]

    def tool_results(self):
        """Those in the longest history that was sent, in order."""
        parts = [p for turn in max((b["contents"] for b in self.bodies), key=len) for p in turn["parts"]]
        return [p["functionResponse"]["response"]["output"] for p in parts if "functionResponse" in p]


def _signature(call_id):
    # These bytes differ between the standard and the URL-safe base64 alphabet.
    return b"\xfb\xff\xfe" + call_id.encode()


def _check_schema(node):
    _require(node.keys() <= _SCHEMA_KEYS, f"Unsupported schema keys: {node.keys() - _SCHEMA_KEYS}")
    _require("$ref" not in node or len(node) == 1, "$ref takes no siblings.")
    nested = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", [])]
    for child in [*nested, *filter(None, [node.get("items")])]:
        _check_schema(child)


class FakeOpenAi(_Scripted):
    """Like Ollama and llama.cpp, it needs no key. `demo-reasoner` is like OpenAI's reasoning models."""

    _provider, _prefix = "openai", "/v1"
    _path = "/v1/chat/completions"

    def _check(self, request, body):
        _require(body["model"] in ("demo-model", "demo-reasoner"), "model not found", 404)
        if body["model"] == "demo-reasoner":
            _require("max_tokens" not in body, "'max_tokens' is unsupported. Use 'max_completion_tokens'.")
            _require(body.get("temperature", 1) == 1, "'temperature' supports only its default.")
        if shape := body.get("response_format"):
            _require("schema" in shape["json_schema"], "the schema must be nested in json_schema")
            _require("tools" not in body, "a grammar cannot be combined with tools")
        waiting = []
        for message in body["messages"]:
            _require(isinstance(message["content"], str), "content must be a string")
            if message["role"] == "tool":
                _require(waiting and waiting.pop(0) == message["tool_call_id"], "unknown tool_call_id")
                continue
            _require(not waiting, "a tool call has no response")
            for sent in message.get("tool_calls", []):
                try:
                    json.loads(sent["function"]["arguments"])
                except (ValueError, TypeError):
                    raise _Refused("invalid tool call arguments") from None
                waiting.append(sent["id"])
        _require(not waiting, "a tool call has no response")

    def _render(self, turn, body):
        if isinstance(turn, Ended):
            reason = {"cut_off": "length", "blocked": "content_filter"}[turn.how]
            message = {"content": turn.text}
        elif isinstance(turn, str):
            reason, message = "stop", {"content": turn}
        else:
            calls = [
                {"id": f"c{len(self.bodies)}-{n}", "type": "function", "function": _function(c)}
                for n, c in enumerate(turn)
            ]
            reason, message = "tool_calls", {"content": None, "tool_calls": calls}
        return {
            "choices": [{"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        }

    def prompt(self, index=0):
        return self.bodies[index]["messages"][1]["content"]

    def tool_results(self):
        """Those in the longest history that was sent, in order."""
        messages = max((body["messages"] for body in self.bodies), key=len)
        return [json.loads(message["content"]) for message in messages if message["role"] == "tool"]


def _function(sent):
    arguments = sent.arguments if isinstance(sent.arguments, str) else json.dumps(sent.arguments)
    return {"name": sent.name, "arguments": arguments}
