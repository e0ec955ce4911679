"""Authenticated calls to Jira Cloud (REST v3) or Data Center (REST v2)."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.http import Http
from cve_agent.services.tickets.settings import JiraSettings

_REJECTED = "Jira rejected the credentials; JIRA_TOKEN may have expired, or JIRA_USER may be wrong"


class JiraApi:
    def __init__(self, settings: JiraSettings, *, user: str | None, token: str | None) -> None:
        if not settings.url:
            raise InputError("no tracker is set: give a workspace, or set jira.url in the settings")
        if not token:
            raise InputError("JIRA_TOKEN is not set")
        self.settings = settings
        self.cloud = settings.deployment == "cloud"
        self._root = f"{settings.url}/rest/api/{3 if self.cloud else 2}"
        login = (
            "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode() if user else f"Bearer {token}"
        )
        self._http = Http(
            headers={"Authorization": login, "Accept": "application/json"},
            timeout=settings.timeout,
            fixed_deadline=True,
        )

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._http.request(method, self._root + path, accept=(200, 201, 401), **arguments)
        # An expired token can be answered with 200, as for an anonymous user who sees nothing.
        reason = response.headers.get("X-Seraph-LoginReason", "")
        if response.status == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason:
            raise CollectionError(_REJECTED, status=401)
        return response.json()

    def identity(self, user: dict[str, Any] | None) -> str | None:
        """The stable name of a user. Display names are chosen by their owners, so they never count."""
        name: str | None = (user or {}).get("accountId" if self.cloud else "name")
        return name

    @cached_property
    def myself(self) -> str:
        with expected_shape("the account"):
            account = self.identity(self.call("GET", "/myself"))
        if not account:
            raise CollectionError(_REJECTED, status=401)
        return account


@contextmanager
def expected_shape(what: str) -> Iterator[None]:
    """Report JSON of another shape as a failure, without quoting it: it may be embargoed."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise CollectionError(f"Jira sent {what} in a form that is not understood") from None
