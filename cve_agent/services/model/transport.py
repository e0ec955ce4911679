"""Sends a model SDK's requests through our HTTP client, which bounds them and follows no redirect."""

from collections.abc import Mapping

import httpx2

from cve_agent.base.http import MIB, Http

MAX_REPLY_BYTES = 8 * MIB
_NOT_REDIRECTS = frozenset({*range(200, 300), *range(400, 600)})
_HEADERS_READ = ("Content-Type", "Retry-After")


def sdk_client(timeout: float, headers: Mapping[str, str] | None = None) -> httpx2.Client:
    """It raises CollectionError when no whole reply comes. `headers` replace all of the SDK's own."""
    return httpx2.Client(transport=_Transport(timeout, headers), trust_env=False)


class _Transport(httpx2.BaseTransport):
    def __init__(self, timeout: float, headers: Mapping[str, str] | None) -> None:
        self._http = Http(timeout=timeout, fixed_deadline=True)
        self._headers = headers

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        reply = self._http.request(
            request.method,
            str(request.url),
            headers=self._headers or request.headers,
            data=request.read(),
            accept=_NOT_REDIRECTS,
            max_bytes=MAX_REPLY_BYTES,
        )
        headers = [
            (name.encode(), reply.headers[name].encode()) for name in _HEADERS_READ if name in reply.headers
        ]
        return httpx2.Response(reply.status, headers=headers, content=reply.body)
