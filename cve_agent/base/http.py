"""The HTTP client of every service: bounded time and size, no ambient credentials, classified failures."""

import json
import time
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from cve_agent.base.errors import CollectionError, TooLarge
from cve_agent.base.identifiers import is_loopback

if TYPE_CHECKING:
    import requests

    from cve_agent.base.deadline import Session

MIB = 1024 * 1024
# Bot walls challenge agents that claim to be a browser.
USER_AGENT = "hummingbird-cve-agent"
# 520 to 524 are Cloudflare's, for a server behind it that is down or slow.
TRANSIENT_STATUSES = frozenset({408, 429, 500, 502, 503, 504, *range(520, 525)})
MIN_BYTES_PER_SECOND = 8 * 1024
_MAX_REDIRECTS = 5
_CHUNK_BYTES = 256 * 1024
_DEFAULT_MAX_BYTES = 32 * MIB
Check = Callable[[str], object]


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


@dataclass(frozen=True)
class _Stream:
    """A reply whose body is still to be read."""

    url: str
    status: int
    headers: Mapping[str, str]
    pieces: Iterator[bytes]

    @property
    def is_redirect(self) -> bool:
        return self.status in (301, 302, 303, 307, 308) and "Location" in self.headers

    def refusal(self) -> CollectionError:
        detail = "a redirect, which is not followed" if self.is_redirect else ""
        return Response(self.url, self.status, self.headers, b"").error(detail)

    def up_to(self, max_bytes: int) -> Iterator[bytes]:
        too_large = TooLarge(f"{safe_url(self.url)} is larger than the limit of {max_bytes / MIB:g} MiB")
        declared = self.headers.get("Content-Length", "")
        if declared.isdecimal() and float(declared) > max_bytes:
            raise too_large
        received = 0
        for piece in self.pieces:
            received += len(piece)
            if received > max_bytes:
                raise too_large
            yield piece


class Http:
    """`headers` go with every request, so a client with a token is used for that token's host only.

    A request has `timeout` seconds in all. Unless the deadline is fixed, each MIN_BYTES_PER_SECOND of the
    reply earns another second, so that a large file can come over a slow link.
    """

    def __init__(
        self, *, headers: Mapping[str, str] | None = None, timeout: float = 30, fixed_deadline: bool = False
    ) -> None:
        self._headers = dict(headers or {})
        self._timeout = timeout
        self._seconds_per_byte = 0 if fixed_deadline else 1 / MIN_BYTES_PER_SECOND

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
            if reply.status not in accept:
                raise reply.refusal()
            return Response(url, reply.status, reply.headers, b"".join(reply.up_to(max_bytes)))

    def get(self, url: str, **arguments: Any) -> Response:
        return self.request("GET", url, **arguments)

    def download(
        self, url: str, write: Callable[[bytes], object], *, max_bytes: int, check: Check | None = None
    ) -> None:
        """Stream a file's stored bytes. Redirects to storage are followed over HTTPS, without our headers.

        `check` is shown each address before it is asked, and may raise.
        """
        with self._open_file(url, {}, accept={200}, check=check) as reply:
            for chunk in reply.up_to(max_bytes):
                write(chunk)

    def read_range(self, url: str, start: int, length: int) -> bytes:
        """`length` stored bytes of a file from `start`, fewer at its end. It follows redirects as above."""
        if length <= 0:
            return b""
        wanted = {"Range": f"bytes={start}-{start + length - 1}"}
        with self._open_file(url, wanted, accept={200, 206, 416}) as reply:
            if reply.status == 416:
                return b""
            partial = reply.status == 206
            if partial and not reply.headers.get("Content-Range", "").startswith(f"bytes {start}-"):
                raise CollectionError(f"{safe_url(url)} sent another range than was asked for")
            # A server that ignores Range sends the whole file, and we hang up once we have our part.
            skip, part = 0 if partial else start, bytearray()
            for chunk in reply.pieces:
                part += chunk[skip:]
                skip = max(0, skip - len(chunk))
                if len(part) >= length:
                    break
            return bytes(part[:length])

    @contextmanager
    def _open_file(
        self, url: str, headers: Mapping[str, str], *, accept: Container[int], check: Check | None = None
    ) -> Iterator[_Stream]:
        own, target = self._headers, url
        for _ in range(_MAX_REDIRECTS + 1):
            if check:
                check(target)
            # Some servers label a .tar.gz as gzip-encoded; decoding it would break its checksum.
            sent = {**own, **headers, "Accept-Encoding": "identity"}
            with self._open("GET", target, sent, decode=False) as hop:
                reply = replace(hop, url=url)
                if reply.status in accept:
                    yield reply
                    return
                if not reply.is_redirect:
                    raise reply.refusal()
                own, target = {}, urljoin(target, reply.headers["Location"])
            if urlsplit(target).scheme != "https":
                raise CollectionError(f"{safe_url(url)} redirects to an address that is not HTTPS")
        raise CollectionError(f"{safe_url(url)} redirects more than {_MAX_REDIRECTS} times")

    @cached_property
    def _session(self) -> "Session":
        # Imported on first use: `requests` would be much of the start-up of a command that stays offline.
        from cve_agent.base.deadline import Session

        return Session()

    @contextmanager
    def _open(
        self, method: str, url: str, headers: Mapping[str, str], *, decode: bool = True, **arguments: Any
    ) -> Iterator[_Stream]:
        from cve_agent.base.deadline import Deadline

        def pieces() -> Iterator[bytes]:
            while piece := reply.raw.read1(_CHUNK_BYTES, decode_content=decode):
                deadline.extend(len(piece) * self._seconds_per_byte)
                yield piece

        headers = {"User-Agent": USER_AGENT, **headers}
        with (
            _classified(url),
            Deadline(self._timeout) as deadline,
            self._send(method, url, headers=headers, **arguments) as reply,
        ):
            yield _Stream(url, reply.status_code, reply.headers, pieces())

    def _send(self, method: str, url: str, **arguments: Any) -> "requests.Response":
        import requests

        # A proxy would get the token and the text of a request that is meant to stay on this machine.
        if is_loopback(host := urlsplit(url).hostname):
            arguments["proxies"] = {"no_proxy": host}
        try:
            return self._session.request(method, url, timeout=self._timeout, stream=True, **arguments)
        except requests.RequestException:
            raise
        except OSError:
            # The only plain OSError that requests raises.
            raise CollectionError("the file that REQUESTS_CA_BUNDLE names does not exist") from None


@contextmanager
def _classified(url: str) -> Iterator[None]:
    """The libraries' own messages can quote headers and signed URLs, so only their kind is kept."""
    import requests
    from urllib3 import exceptions as body_errors

    try:
        yield
    except requests.exceptions.SSLError:
        raise CollectionError(
            f"{safe_url(url)} failed the TLS check; for a private CA, set REQUESTS_CA_BUNDLE"
        ) from None
    except (requests.Timeout, body_errors.TimeoutError):
        raise CollectionError(f"{safe_url(url)} timed out", retryable=True) from None
    except (requests.ConnectionError, body_errors.ProtocolError, body_errors.SSLError):
        raise CollectionError(
            f"{safe_url(url)} could not be reached, or dropped the connection", retryable=True
        ) from None
    except (requests.RequestException, body_errors.HTTPError) as error:
        raise CollectionError(f"the request to {safe_url(url)} failed: {type(error).__name__}") from None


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
