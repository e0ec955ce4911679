"""Authenticated calls to Jira Cloud (REST v3) or Data Center (REST v2)."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.http import Http, Response
from cve_agent.services.tickets.settings import JiraSettings

GATEWAY = "https://api.atlassian.com/ex/jira/"
_ANSWERS = frozenset({200, 201, *range(400, 500)})
_MAX_REASON = 400


class JiraApi:
    def __init__(self, settings: JiraSettings, *, user: str | None, token: str | None) -> None:
        if not settings.url:
            raise InputError("no tracker is set: give a workspace, or set jira.url in the settings")
        if not token:
            raise InputError("JIRA_TOKEN is not set")
        self.settings = settings
        self.cloud = settings.deployment == "cloud"
        self._root = f"{settings.api_url or settings.url}/rest/api/{3 if self.cloud else 2}"
        self._token = token
        login = (
            "Basic " + base64.b64encode(f"{user}:{token}".encode()).decode() if user else f"Bearer {token}"
        )
        self._http = Http(
            headers={"Authorization": login, "Accept": "application/json"},
            timeout=settings.timeout,
            fixed_deadline=True,
        )

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._http.request(method, self._root + path, accept=_ANSWERS, **arguments)
        # An expired token can be answered with 200, as for an anonymous user who sees nothing.
        reason = response.headers.get("X-Seraph-LoginReason", "")
        if response.status == 401 or "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason:
            raise self._rejection()
        if response.status >= 400:
            raise response.error(self._reasons(response))
        return response.json()

    def _reasons(self, refusal: Response) -> str:
        """What Jira says was wrong with a request, such as a name in a search that it does not know."""
        with suppress(CollectionError, AttributeError, TypeError):
            body = refusal.json()
            by_field = (f"{field}: {text}" for field, text in (body.get("errors") or {}).items())
            said = " ".join([*(body.get("errorMessages") or ()), *by_field])
            return " ".join(said.replace(self._token, "***").split())[:_MAX_REASON]
        return ""

    def _rejection(self) -> CollectionError:
        message = "Jira rejected the credentials; JIRA_TOKEN may have expired, or JIRA_USER may be wrong"
        if self.settings.api_url or self._root.startswith(GATEWAY):
            message += ". A scoped token needs read:jira-work and read:jira-user, and write:jira-work to post"
        elif self.cloud:
            message += (
                ". A scoped or service-account token works only at Atlassian's gateway: set jira.api_url to"
                f" {GATEWAY}CLOUD_ID, with the id from {self.settings.url}/_edge/tenant_info"
            )
        return CollectionError(message, status=401)

    def identity(self, user: dict[str, Any] | None) -> str | None:
        """The stable name of a user. Display names are chosen by their owners, so they never count."""
        name: str | None = (user or {}).get("accountId" if self.cloud else "name")
        return name

    @cached_property
    def myself(self) -> str:
        try:
            with expected_shape("the account"):
                account = self.identity(self.call("GET", "/myself"))
        except CollectionError as error:
            # A Cloud site answers so to a bearer token, which only the gateway takes.
            raise self._rejection() if error.status == 403 else error from None
        if not account:
            raise self._rejection()
        return account


@contextmanager
def expected_shape(what: str) -> Iterator[None]:
    """Report JSON of another shape as a failure, without quoting it: it may be embargoed."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        raise CollectionError(f"Jira sent {what} in a form that is not understood") from None
