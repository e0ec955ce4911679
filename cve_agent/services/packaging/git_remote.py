"""Fetches chosen objects from a public git repository, with no credentials, configuration or redirects."""

import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from dulwich.client import AbstractHttpGitClient
from dulwich.errors import ChecksumMismatch, FileFormatException, GitProtocolError
from dulwich.object_store import MemoryObjectStore, ObjectStoreGraphWalker
from dulwich.objects import ObjectID
from dulwich.refs import Ref

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http, safe_url

_MAX_PACK_BYTES = 128 * MIB


class NoSuchBranch(CollectionError):
    """The repository is there, and lacks the branch."""


class _Client(AbstractHttpGitClient):
    """dulwich's protocol over our HTTP client; its own would read git's config and follow redirects."""

    def __init__(self, url: str, http: Http) -> None:
        super().__init__(url, thin_packs=False, quiet=True)
        self._http = http

    def _http_request(
        self,
        url: str,
        headers: dict[str, str] | None = None,
        data: bytes | Iterator[bytes] | None = None,
        raise_for_status: bool = True,
    ) -> tuple[Any, Callable[[int], bytes]]:
        method = "GET" if data is None else "POST"
        response = self._http.request(method, url, headers=headers, data=data, max_bytes=_MAX_PACK_BYTES)
        kind = response.headers.get("Content-Type", "")
        if not kind.startswith("application/x-git-"):
            raise CollectionError(f"{safe_url(url)} did not answer as a git server")
        body = io.BytesIO(response.body)
        return SimpleNamespace(content_type=kind, redirect_location="", close=body.close), body.read


class GitRemote:
    def __init__(self, url: str, branch: str) -> None:
        self._url = url
        self._ref = Ref(f"refs/heads/{branch}".encode())
        self._http = Http(timeout=120)

    def head(self) -> ObjectID:
        with self._client() as client:
            commit = client.get_refs("", ref_prefix=[self._ref]).refs.get(self._ref)
        if commit is None:
            raise NoSuchBranch(f"{safe_url(self._url)} has no {self._ref.decode()}")
        return commit

    def fetch(
        self, wanted: Sequence[ObjectID], *, depth: int | None = None, leave_out: bytes | None = None
    ) -> MemoryObjectStore:
        """These objects and what they lead to; `leave_out` is a git object filter, such as blob:none."""
        store = MemoryObjectStore()
        pack, commit, _ = store.add_pack()
        with pack, self._client() as client:
            client.fetch_pack(
                "",
                lambda refs, depth=None: list(wanted),
                ObjectStoreGraphWalker([], lambda _: [], update_shallow=lambda *_: None),
                pack.write,
                depth=depth,
                ref_prefix=[self._ref],
                filter_spec=leave_out,
            )
            commit()
        if not all(sha in store for sha in wanted):
            raise CollectionError(f"{safe_url(self._url)} did not send every object", retryable=True)
        return store

    @contextmanager
    def _client(self) -> Iterator[_Client]:
        try:
            yield _Client(self._url, self._http)
        except (GitProtocolError, ChecksumMismatch, FileFormatException, zlib.error) as error:
            message = f"the git fetch from {safe_url(self._url)} broke off: {str(error)[:200]}"
            raise CollectionError(message, retryable=True) from None
