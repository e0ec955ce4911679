"""Any server that speaks OpenAI's chat completions, such as Ollama or llama.cpp."""

import json
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field, ValidationError

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Response
from cve_agent.base.schema import Record, describe
from cve_agent.result import ModelUsage
from cve_agent.services.model.interface import Finish, Json, Reply, Request, ToolCall
from cve_agent.services.model.settings import ModelSettings

if TYPE_CHECKING:
    from openai import OpenAI

_FINISHES: dict[str | None, Finish] = {"length": "cut_off", "content_filter": "blocked"}
_NEWER_LIMIT = "max_completion_tokens"
_HINTS = {
    400: "check that the model supports tools (llama.cpp needs --jinja)",
    401: "check OPENAI_API_KEY",
    404: "check model.name, and that model.base_url ends in /v1",
}


class _Function(Record):
    name: str
    arguments: Any = None


class _Call(Record):
    id: str | None = None
    function: _Function


class _Message(Record):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Record):
    finish_reason: str | None = None
    message: _Message


class _Usage(Record):
    prompt_tokens: int | None = Field(default=None, ge=0)
    completion_tokens: int | None = Field(default=None, ge=0)


class _Completion(Record):
    """What we read of a reply. The SDK's types check nothing, or ask more than local servers send."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class OpenAiCompatible:
    def __init__(self, settings: ModelSettings, api_key: str | None) -> None:
        self._settings = settings
        self._api_key = api_key
        # OpenAI's reasoning models refuse this name, but Ollama ignores the newer one and sets no limit.
        self._limit_name = "max_tokens"

    @cached_property
    def _client(self) -> "OpenAI":
        # The SDK takes most of a second to import, which a ticket that asks no model need not pay.
        from openai import OpenAI

        from cve_agent.services.model.transport import sdk_client

        # Only these are sent: the SDK's headers would carry whatever OPENAI_* variables are set.
        headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self._api_key:
            headers["Authorization"] = f"Bearer {self._api_key}"
        return OpenAI(
            api_key="unused",
            base_url=self._settings.base_url,
            max_retries=0,
            http_client=sdk_client(self._settings.timeout, headers),
        )

    def send(self, request: Request) -> Reply:
        body = self._body(request)
        response = self._post(body)
        if response.status == 400 and "max_tokens" in body and _NEWER_LIMIT.encode() in response.body:
            self._limit_name = _NEWER_LIMIT
            response = self._post(self._body(request))
        if response.status != 200:
            raise response.error(_hint(response))
        try:
            return _reply(_Completion.model_validate(response.json()))
        except ValidationError as error:
            raise CollectionError(f"the model server sent no chat completion ({describe(error)})") from None

    def _post(self, body: Json) -> Response:
        from openai import APIStatusError

        try:
            sent = self._client.chat.completions.with_raw_response.create(**body).http_response
        except APIStatusError as error:
            sent = error.response
        return Response(str(sent.url), sent.status_code, sent.headers, sent.content)

    def _body(self, request: Request) -> Json:
        messages: list[Json] = [
            {"role": "system", "content": request.system},
            {"role": "user", "content": request.prompt},
        ]
        for exchange in request.history:
            messages.append(exchange.reply.native)
            messages += [
                {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result, ensure_ascii=False)}
                for call, result in zip(exchange.reply.calls, exchange.results, strict=True)
            ]
        body: Json = {
            "model": self._settings.name,
            "messages": messages,
            "stream": False,
            self._limit_name: self._settings.max_output_tokens,
        }
        if self._settings.temperature is not None:
            body["temperature"] = self._settings.temperature
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.schema:
            shape = {"name": "answer", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        return body


def _hint(response: Response) -> str:
    # The server's own message may quote the prompt or the key, so it is recognised but never repeated.
    if b"exceed_context_size" in response.body or b"context_length_exceeded" in response.body:
        return "the prompt does not fit the model's context; start the server with a larger one"
    if response.status == 400 and b"'temperature'" in response.body:
        return "this model takes no temperature; leave model.temperature out"
    return _HINTS.get(response.status, "")


def _reply(completion: _Completion) -> Reply:
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message = choice.message
    calls = [
        ToolCall(call.id or f"call_{number}", call.function.name, _arguments(call.function.arguments))
        for number, call in enumerate(message.tool_calls or [])
    ]
    # Rebuilt from the parsed calls: servers refuse a history that holds their own broken arguments.
    echoed = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments or {})},
        }
        for call in calls
    ]
    return Reply(
        finish="blocked" if message.refusal else _FINISHES.get(choice.finish_reason, "complete"),
        reason="refusal" if message.refusal else (choice.finish_reason or "stop")[:40],
        usage=ModelUsage(input_tokens=usage.prompt_tokens or 0, output_tokens=usage.completion_tokens or 0),
        text=message.content or "",
        calls=calls,
        native={"role": "assistant", "content": message.content or "", "tool_calls": echoed},
    )


def _arguments(sent: object) -> Json | None:
    if isinstance(sent, str):
        with suppress(ValueError, RecursionError):
            sent = json.loads(sent or "{}")
    return {} if sent is None else sent if isinstance(sent, dict) else None
