"""The HTTP client of every service: bounded bodies, no ambient credentials, classified failures."""

import json
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from http.cookiejar import DefaultCookiePolicy
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from cve_agent.base.errors import CollectionError, TooLarge

MIB = 1024 * 1024
# Bot walls challenge agents that claim to be a browser.
USER_AGENT = "hummingbird-cve-agent"
TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
_MAX_REDIRECTS = 5
_CHUNK_BYTES = 256 * 1024
_DEFAULT_MAX_BYTES = 32 * MIB


@dataclass(frozen=True)
class Response:
    url: str
    status: int
    headers: Mapping[str, str]
    body: bytes

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except (ValueError, RecursionError):
            kind = "an HTML page" if self.body.lstrip().startswith(b"<") else "something else"
            raise CollectionError(f"{safe_url(self.url)} sent {kind} where JSON was expected") from None

    def error(self, detail: str = "", *, retryable: bool | None = None) -> CollectionError:
        """The failure that this response's status stands for."""
        return CollectionError(
            f"{safe_url(self.url)} answered HTTP {self.status}" + (f": {detail}" if detail else ""),
            retryable=self.status in TRANSIENT_STATUSES if retryable is None else retryable,
            retry_after=retry_after(self.headers),
            status=self.status,
        )


class Http:
    """`headers` go with every request, so a client with a token is used for that token's host only."""

    def __init__(self, *, headers: Mapping[str, str] | None = None, timeout: float = 30) -> None:
        self._headers = dict(headers or {})
        self._timeout = timeout
        self._session = requests.Session()
        self._session.headers["User-Agent"] = USER_AGENT
        # Without these two, requests would add ~/.netrc logins and replay session cookies.
        self._session.auth = lambda request: request
        self._session.cookies.set_policy(DefaultCookiePolicy(allowed_domains=[]))

    def request(
        self,
        method: str,
        url: str,
        *,
        accept: Container[int] = range(200, 300),
        max_bytes: int = _DEFAULT_MAX_BYTES,
        headers: Mapping[str, str] | None = None,
        **arguments: Any,
    ) -> Response:
        """One request, with no redirect followed. A status outside `accept` raises CollectionError."""
        with self._open(method, url, {**self._headers, **(headers or {})}, **arguments) as reply:
            if reply.status_code not in accept:
                raise _refusal(url, reply)
            return Response(url, reply.status_code, reply.headers, b"".join(_chunks(url, reply, max_bytes)))

    def get(self, url: str, **arguments: Any) -> Response:
        return self.request("GET", url, **arguments)

    def download(self, url: str, write: Callable[[bytes], object], *, max_bytes: int) -> None:
        """Stream a file's stored bytes. Redirects to storage are followed over HTTPS, without our headers."""
        with self._open_file(url, {}, accept={200}) as reply:
            for chunk in _chunks(url, reply, max_bytes):
                write(chunk)

    def read_range(self, url: str, start: int, length: int) -> bytes:
        """`length` stored bytes of a file from `start`, fewer at its end. It follows redirects as above."""
        if length <= 0:
            return b""
        wanted = {"Range": f"bytes={start}-{start + length - 1}"}
        with self._open_file(url, wanted, accept={200, 206, 416}) as reply:
            if reply.status_code == 416:
                return b""
            partial = reply.status_code == 206
            if partial and not reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                raise CollectionError(f"{safe_url(url)} sent another range than was asked for")
            # A server that ignores Range sends the whole file, and we hang up once we have our part.
            skip, part = 0 if partial else start, bytearray()
            for chunk in reply.iter_content(min(_CHUNK_BYTES, skip + length)):
                part += chunk[skip:]
                skip = max(0, skip - len(chunk))
                if len(part) >= length:
                    break
            return bytes(part[:length])

    @contextmanager
    def _open_file(
        self, url: str, headers: Mapping[str, str], *, accept: Container[int]
    ) -> Iterator[requests.Response]:
        own, target = self._headers, url
        for _ in range(_MAX_REDIRECTS + 1):
            with self._open("GET", target, {**own, **headers, "Accept-Encoding": "identity"}) as reply:
                if reply.status_code in accept:
                    # Some servers label a .tar.gz as gzip-encoded; decoding it would break its checksum.
                    reply.raw.headers.pop("Content-Encoding", None)
                    yield reply
                    return
                if not reply.is_redirect:
                    raise _refusal(url, reply)
                own, target = {}, urljoin(target, reply.headers["Location"])
            if urlsplit(target).scheme != "https":
                raise CollectionError(f"{safe_url(url)} redirects to an address that is not HTTPS")
        raise CollectionError(f"{safe_url(url)} redirects more than {_MAX_REDIRECTS} times")

    @contextmanager
    def _open(
        self, method: str, url: str, headers: Mapping[str, str], **arguments: Any
    ) -> Iterator[requests.Response]:
        # The library's own messages can quote headers and signed URLs, so only their kind is kept.
        try:
            with self._send(method, url, headers=headers, **arguments) as reply:
                yield reply
        except requests.exceptions.SSLError:
            raise CollectionError(
                f"{safe_url(url)} failed the TLS check; for a private CA, set REQUESTS_CA_BUNDLE"
            ) from None
        except requests.Timeout:
            raise CollectionError(f"{safe_url(url)} timed out", retryable=True) from None
        except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
            raise CollectionError(
                f"{safe_url(url)} could not be reached, or dropped the connection", retryable=True
            ) from None
        except requests.RequestException as error:
            raise CollectionError(f"the request to {safe_url(url)} failed: {type(error).__name__}") from None

    def _send(self, method: str, url: str, **arguments: Any) -> requests.Response:
        try:
            return self._session.request(
                method, url, timeout=self._timeout, allow_redirects=False, stream=True, **arguments
            )
        except requests.RequestException:
            raise
        except OSError:
            # The only plain OSError that requests raises.
            raise CollectionError("the file that REQUESTS_CA_BUNDLE names does not exist") from None


def safe_url(url: str) -> str:
    """The URL without credentials or query, for messages."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"[:300]


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from either spelling of Retry-After."""
    value = headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def _refusal(url: str, reply: requests.Response) -> CollectionError:
    detail = "a redirect, which is not followed" if reply.is_redirect else ""
    return Response(url, reply.status_code, reply.headers, b"").error(detail)


def _chunks(url: str, reply: requests.Response, max_bytes: int) -> Iterator[bytes]:
    too_large = TooLarge(f"{safe_url(url)} is larger than the limit of {max_bytes / MIB:g} MiB")
    declared = reply.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) > max_bytes:
        raise too_large
    received = 0
    for chunk in reply.iter_content(_CHUNK_BYTES):
        received += len(chunk)
        if received > max_bytes:
            raise too_large
        yield chunk
