"""Gemini through google-genai, on Vertex AI or with an API key."""

import re
from collections.abc import Iterator

from google import genai
from google.auth.credentials import Credentials
from google.genai import errors, types

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import TRANSIENT_STATUSES, retry_after
from cve_agent.result import ModelUsage
from cve_agent.services.model.google_login import TimedLogin
from cve_agent.services.model.interface import Finish, Reply, Request, ToolCall
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.model.transport import sdk_client

_OVERLOADED = 529
_RETRY_DELAY = re.compile(r"'retryDelay': '([0-9]{1,9}(?:\.[0-9]{1,9})?)s'")
# Any other reason (SAFETY, RECITATION, one added later) means that asking again will not help.
_FINISHES: dict[str, Finish] = {
    "STOP": "complete",
    "MAX_TOKENS": "cut_off",
    "CONTINUATION": "cut_off",
    "MALFORMED_FUNCTION_CALL": "malformed",
    "MALFORMED_RESPONSE": "malformed",
    "TOO_MANY_TOOL_CALLS": "malformed",
    "UNEXPECTED_TOOL_CALL": "malformed",
    "OTHER": "malformed",
}


class Gemini:
    def __init__(
        self,
        settings: ModelSettings,
        api_key: str | None,
        project: str | None,
        location: str | None,
        login: Credentials | None,
    ) -> None:
        self._settings = settings
        self._api_key = api_key
        options = types.HttpOptions(
            base_url=settings.base_url,
            timeout=max(1, round(settings.timeout * 1000)),
            httpx_client=sdk_client(settings.timeout),
        )
        if project:
            self._client = genai.Client(
                enterprise=True,
                project=project,
                location=location or "global",
                credentials=TimedLogin(login, settings.timeout),
                http_options=options,
            )
        else:
            self._client = genai.Client(enterprise=False, api_key=api_key, http_options=options)

    def send(self, request: Request) -> Reply:
        contents, config = list(_contents(request)), self._config(request)
        try:
            response = self._client.models.generate_content(
                model=self._settings.name, contents=contents, config=config
            )
        except errors.APIError as error:
            raise self._refusal(error) from None
        except (ValueError, TypeError):
            raise CollectionError("Gemini sent something other than a model reply") from None
        return _reply(response)

    def _config(self, request: Request) -> types.GenerateContentConfig:
        config = types.GenerateContentConfig(
            system_instruction=request.system,
            max_output_tokens=self._settings.max_output_tokens,
            # Either of these would have the SDK make billed calls that nobody counts.
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            automatic_continuation=False,
        )
        if level := self._settings.thinking_level:
            config.thinking_config = types.ThinkingConfig(thinking_level=types.ThinkingLevel(level.upper()))
        if request.tools:
            declarations = [
                types.FunctionDeclaration(
                    name=tool.name, description=tool.description, parameters_json_schema=tool.parameters
                )
                for tool in request.tools
            ]
            config.tools = [types.Tool(function_declarations=declarations)]
        if request.schema:
            config.response_mime_type = "application/json"
            config.response_json_schema = request.schema
        return config

    def _refusal(self, error: errors.APIError) -> CollectionError:
        message = str(error.message or error.status or "no reason given")
        if self._api_key:
            message = message.replace(self._api_key, "***")
        hint = ""
        if error.code == 400 and self._settings.thinking_level and "thinking" in message.lower():
            hint = " (choose another model.thinking_level, or leave it out)"
        delay = _RETRY_DELAY.search(str(error.details))
        return CollectionError(
            f"Gemini answered HTTP {error.code}: {' '.join(message.split())[:200]}{hint}",
            retryable=error.code in TRANSIENT_STATUSES or error.code == _OVERLOADED,
            retry_after=float(delay[1]) if delay else retry_after(getattr(error.response, "headers", {})),
            status=error.code,
        )


def _contents(request: Request) -> Iterator[types.ContentUnion]:
    yield types.Content(role="user", parts=[types.Part(text=request.prompt)])
    for exchange in request.history:
        yield exchange.reply.native
        responses = [
            types.FunctionResponse(id=call.id, name=call.name, response={"output": result})
            for call, result in zip(exchange.reply.calls, exchange.results, strict=True)
        ]
        yield types.Content(role="user", parts=[types.Part(function_response=item) for item in responses])


def _reply(response: types.GenerateContentResponse) -> Reply:
    counts = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
    usage = ModelUsage(
        input_tokens=(counts.prompt_token_count or 0) + (counts.tool_use_prompt_token_count or 0),
        output_tokens=(counts.candidates_token_count or 0) + (counts.thoughts_token_count or 0),
    )
    if response.prompt_feedback and response.prompt_feedback.block_reason:
        return Reply("blocked", response.prompt_feedback.block_reason.value, usage)
    if not response.candidates:
        raise CollectionError("Gemini sent an empty reply", retryable=True)
    candidate = response.candidates[0]
    reason = candidate.finish_reason.value if candidate.finish_reason else "OTHER"
    parts = (candidate.content and candidate.content.parts) or []
    calls = (part.function_call for part in parts if part.function_call)
    return Reply(
        finish=_FINISHES.get(reason, "blocked"),
        reason=reason,
        usage=usage,
        text="".join(part.text for part in parts if part.text and not part.thought),
        calls=[ToolCall(call.id, call.name or "", call.args or {}) for call in calls],
        native=candidate.content,
    )
