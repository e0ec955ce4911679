"""The client through which every model call goes, so that every call is counted and priced."""

import json
import logging
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from cve_agent.base.errors import InputError
from cve_agent.result import ModelUsage
from cve_agent.services.model.interface import Provider, Reply, Request
from cve_agent.services.model.openai import OpenAiCompatible
from cve_agent.services.model.schemas import Shape, UnusableReply, portable_schema, read_json
from cve_agent.services.model.settings import ModelSettings

if TYPE_CHECKING:
    from google.auth.credentials import Credentials as GoogleLogin

log = logging.getLogger(__name__)
_TOKENS_PER_PRICE = 1_000_000
_ENDINGS = {"cut_off": "cut off at the output limit", "blocked": "blocked", "malformed": "malformed"}


class ModelClient:
    """Nothing is retried here: a transient failure is a retryable CollectionError for the caller's policy."""

    def __init__(self, settings: ModelSettings, provider: Provider) -> None:
        self._settings = settings
        self._provider = provider
        self._lock = threading.Lock()
        self.usage = ModelUsage(model=settings.name)
        """The sum over every reply so far, usable or not."""

    def send(self, request: Request) -> Reply:
        started = time.monotonic()
        reply = self._provider.send(request)
        tokens, settings = reply.usage, self._settings
        cost = tokens.input_tokens * settings.input_price + tokens.output_tokens * settings.output_price
        usage = tokens + ModelUsage(
            model=settings.name,
            calls=1,
            latency_seconds=time.monotonic() - started,
            cost_usd=cost / _TOKENS_PER_PRICE,
        )
        with self._lock:
            self.usage += usage
        log.info(
            "%s replied (%s): %d tokens in, %d out, %.1f s",
            settings.name,
            reply.finish,
            usage.input_tokens,
            usage.output_tokens,
            usage.latency_seconds,
        )
        return replace(reply, usage=usage)

    def text(self, system: str, prompt: str) -> str:
        """Raises UnusableReply unless a whole text comes back."""
        return final_text(self.send(Request(system, prompt)))

    def structured(self, system: str, prompt: str, shape: type[Shape]) -> Shape:
        """Raises UnusableReply unless the answer is a valid `shape`."""
        schema = portable_schema(shape)
        # Some chat templates ignore the schema option, so it is spelled out too.
        system = f"{system}\n\nAnswer with one JSON object that fits this schema:\n{json.dumps(schema)}"
        return read_json(final_text(self.send(Request(system, prompt, schema=schema))), shape)


def final_text(reply: Reply) -> str:
    if reply.finish != "complete":
        raise UnusableReply(f"the model's reply was {_ENDINGS[reply.finish]} ({reply.reason})")
    if reply.calls:
        raise UnusableReply("the model called a tool when it had to answer")
    if not reply.text.strip():
        raise UnusableReply("the model's reply was empty")
    return reply.text.strip()


def connect(
    settings: ModelSettings,
    *,
    api_key: str | None = None,
    google_project: str | None = None,
    google_location: str | None = None,
    google_login: "GoogleLogin | None" = None,
) -> ModelClient:
    """`api_key` is the key of `settings.provider`. Nothing is sent until the first call.

    A Google project selects Vertex AI, with `google_login` or else Application Default Credentials.
    """
    if api_key and not (api_key.isascii() and api_key.isprintable()):
        raise InputError("the model's API key holds a character that no key has; copy it again")
    if settings.provider == "openai":
        return ModelClient(settings, OpenAiCompatible(settings, api_key))
    if not (api_key or google_project):
        raise InputError("Gemini needs GOOGLE_CLOUD_PROJECT for Vertex AI, or GOOGLE_API_KEY for its own API")
    # The SDK takes about a second to import, which a ticket on the fast path need not pay.
    from cve_agent.services.model.gemini import Gemini

    return ModelClient(settings, Gemini(settings, api_key, google_project, google_location, google_login))
