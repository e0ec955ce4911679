"""Requests to one forge: its token on API calls only, size caps, and rate limits told from refusals."""

import time
from collections.abc import Mapping
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http, Response, retry_after, safe_url
from cve_agent.base.retry import RetrySettings
from cve_agent.base.schema import describe
from cve_agent.services.forges.fix import MAX_PATCH_BYTES

T = TypeVar("T")
MAX_FILE_BYTES = 8 * MIB
_MAX_JSON_BYTES = 16 * MIB
# GitHub asks for at least a minute when it names no time.
_DEFAULT_WAIT_SECONDS = 60.0


class RateLimited(CollectionError):
    pass


class Transport:
    def __init__(self, http: Http, retry: RetrySettings, api_headers: Mapping[str, str]) -> None:
        self._http = http
        self._retry = retry
        self._api_headers = api_headers

    def download(self, url: str, max_bytes: int = MAX_PATCH_BYTES) -> bytes:
        return self._get(url, {}, max_bytes).body

    def api(
        self, url: str, *, accept: str = "application/json", max_bytes: int = _MAX_JSON_BYTES
    ) -> Response:
        return self._get(url, {**self._api_headers, "Accept": accept}, max_bytes)

    def read(self, url: str, shape: type[T]) -> T:
        return parsed(self.api(url), shape)

    def _get(self, url: str, headers: Mapping[str, str], max_bytes: int) -> Response:
        def attempt() -> Response:
            reply = self._http.get(url, headers=headers, accept=(200, 403, 429), max_bytes=max_bytes)
            if reply.status != 200:
                raise _refusal(reply)
            return reply

        return self._retry.call(attempt)


def parsed(reply: Response, shape: type[T]) -> T:
    try:
        return TypeAdapter(shape).validate_python(reply.json())
    except ValidationError as error:
        raise CollectionError(f"{safe_url(reply.url)} sent an unexpected reply: {describe(error)}") from None


def _refusal(reply: Response) -> CollectionError:
    wait = retry_after(reply.headers)
    spent = reply.headers.get("X-RateLimit-Remaining") == "0"
    if not (reply.status == 429 or spent or wait is not None or b"rate limit" in reply.body.lower()):
        return reply.error()
    reset = reply.headers.get("X-RateLimit-Reset" if spent else "RateLimit-Reset", "")
    if wait is None and reset.isdecimal():
        wait = max(0.0, int(reset) - time.time())
    if wait is None and reply.status == 403:
        wait = _DEFAULT_WAIT_SECONDS
    return RateLimited(
        str(reply.error("rate limited")), retryable=True, retry_after=wait, status=reply.status
    )
