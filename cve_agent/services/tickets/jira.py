"""Jira as the tracker."""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any

from cve_agent.base.errors import CollectionError
from cve_agent.base.moments import parse_moment
from cve_agent.base.retry import RetrySettings
from cve_agent.services.tickets.embargo import EmbargoRule, Markers
from cve_agent.services.tickets.interface import Passage, QueueEntry, Standing
from cve_agent.services.tickets.jira_api import JiraApi, expected_shape
from cve_agent.services.tickets.jira_fields import ATTRIBUTE_BY_NAME, SiteFields, site_fields
from cve_agent.services.tickets.markup import body_text, to_adf, to_wiki
from cve_agent.services.tickets.subject import subject_of
from cve_agent.services.tickets.ticket import (
    CLOSED_STATUSES,
    Attachment,
    Comment,
    Embargoed,
    FieldChange,
    Ticket,
    attachment_name,
    has_scope_label,
)

Json = dict[str, Any]
_PAGE_SIZE = 100
_MAX_PAGES = 2000


class JiraReader:
    def __init__(self, api: JiraApi, retry: RetrySettings, embargoed: Iterable[str]) -> None:
        self.embargo = EmbargoRule(api.settings, embargoed)
        self._api = api
        self._retry = retry
        self._settings = api.settings

    @cached_property
    def fields(self) -> SiteFields:
        return self._retry.call(lambda: site_fields(self._api))

    @property
    def _marker_fields(self) -> list[str]:
        # A field that is not requested looks unset, so the embargo markers are in every request.
        return ["summary", "labels", "security", *self.fields.embargo_status, "description"]

    def queue(self) -> list[QueueEntry]:
        settings = self._settings
        quoted = [json.dumps(text, ensure_ascii=False) for text in (settings.component, *settings.labels)]
        scope = (
            f" AND component = {quoted[0]} AND statusCategory != Done AND labels in ({', '.join(quoted[1:])})"
        )
        with expected_shape("the search results"):
            # Search lags behind writes, so an issue can appear on two pages.
            entries = {
                issue["key"]: self._entry(issue)
                for issue in self._search(scope, "status", "attachment", "created")
            }
        return list(entries.values())

    @cached_property
    def embargoed_cves(self) -> frozenset[str]:
        # JQL cannot express the rule, so the whole project is read.
        with expected_shape("the search results"):
            tickets = map(self._listed_markers, self._search(""))
            return frozenset(cve for each in tickets if self.embargo.covers(each) for cve in each.cves())

    def ticket(self, key: str) -> Ticket:
        custom = self.fields
        names = [*self._marker_fields, "status", "attachment", "resolution", "resolutiondate"]
        names += ["components", custom.fixed_in_build, custom.affected_component]
        myself = self._api.myself
        with expected_shape(key):
            fields = self._issue(key, fields=",".join(names))["fields"]
            comments = cache(lambda: self._comments(key))
            if self.embargo.covers(self._markers(fields, comments)):
                raise Embargoed(key)
            components = _text(fields.get(custom.affected_component)) or ""
            return Ticket(
                key=key,
                url=f"{self._settings.url}/browse/{key}",
                summary=fields["summary"],
                description=body_text(fields.get("description")),
                labels=fields.get("labels") or [],
                status=_text(fields.get("status")),
                closed=_is_closed(fields),
                in_scope=self._is_in_scope(fields),
                resolution=_text(fields.get("resolution")),
                resolved=fields.get("resolutiondate"),
                fixed_in_build=_text(fields.get(custom.fixed_in_build)),
                affected_components=[name.strip() for name in components.split(";") if name.strip()],
                comments=[kept for comment in comments() if (kept := self._comment(comment, myself))],
                attachments=self._attachments(fields),
            )

    def changelog(self, key: str) -> list[FieldChange]:
        # Data Center gives no field ids, so custom fields are known by their names too.
        attributes = {
            **ATTRIBUTE_BY_NAME,
            "upstream affected component": "affected_components",
            self.fields.fixed_in_build: "fixed_in_build",
            self.fields.affected_component: "affected_components",
            **dict.fromkeys(self.fields.embargo_status, "embargo_status"),
            "security": "security_level",
        }
        with expected_shape(f"the changelog of {key}"):
            if self._api.cloud:
                histories = list(self._paged(f"/issue/{key}/changelog", "values"))
            else:
                histories = self._issue(key, fields="key", expand="changelog")["changelog"]["histories"]
            changes = [
                FieldChange(
                    created=history["created"],
                    field=attributes.get(item.get("fieldId")) or attributes.get(name, name),
                    before=item.get("fromString") or None,
                    after=item.get("toString") or None,
                )
                for history in histories
                for item in history["items"]
                if (name := item["field"].casefold())
            ]
        return sorted(changes, key=lambda change: change.created)

    def _issue(self, key: str, **parameters: str) -> Json:
        try:
            issue: Json = self._api.call("GET", f"/issue/{key}", params=parameters)
        except CollectionError as error:
            if error.status == 404:
                raise CollectionError(
                    f"{key} does not exist, or this account cannot see it", status=404
                ) from None
            raise
        return issue

    def _search(self, scope: str, *fields: str) -> Iterator[Json]:
        """The project's issues within `scope`, each with its embargo markers and `fields`."""
        cloud = self._api.cloud
        query: Json = {
            "jql": f'project = "{self._settings.project}"{scope} ORDER BY key ASC',
            "maxResults": _PAGE_SIZE,
            "fields": [*self._marker_fields, *fields, *(["comment"] if self.embargo.cves else [])],
        }
        tokens, received = set(), 0
        for _ in range(_MAX_PAGES):
            page = self._retry.call(
                lambda: self._api.call("POST", "/search/jql" if cloud else "/search", json=query)
            )
            yield from page["issues"]
            received += len(page["issues"])
            if not cloud:
                if received >= page["total"] or not page["issues"]:
                    return
                query["startAt"] = received
            elif not (token := page.get("nextPageToken")):
                return
            elif token in tokens:
                raise CollectionError("Jira's search gave the same page token twice", retryable=True)
            else:
                tokens.add(token)
                query["nextPageToken"] = token
        raise CollectionError(f"Jira's search has more than {_MAX_PAGES} pages")

    def _paged(self, path: str, items: str, **parameters: str) -> Iterator[Json]:
        received = 0
        for _ in range(_MAX_PAGES):
            page = self._api.call(
                "GET", path, params={"startAt": received, "maxResults": _PAGE_SIZE, **parameters}
            )
            yield from page[items]
            received += len(page[items])
            if page.get("isLast") or received >= page["total"]:
                return
            if not page[items]:
                raise CollectionError(f"Jira stopped sending {path} before its end", retryable=True)
        raise CollectionError(f"{path} has more than {_MAX_PAGES} pages")

    def _comments(self, key: str) -> list[Json]:
        return list(self._paged(f"/issue/{key}/comment", "comments", orderBy="created"))

    def _markers(self, fields: Json, comments: Callable[[], list[Json]]) -> Markers:
        return Markers(
            summary=fields["summary"],
            labels=fields.get("labels") or [],
            level=_text(fields.get("security")),
            flags=[_text(fields.get(field)) for field in self.fields.embargo_status],
            description=body_text(fields.get("description")),
            comments=lambda: (body_text(comment.get("body")) for comment in comments()),
        )

    def _listed_markers(self, issue: Json) -> Markers:
        def comments() -> list[Json]:
            # A search result holds only some of a long discussion.
            page = issue["fields"].get("comment")
            if page and len(page["comments"]) >= page["total"]:
                return list(page["comments"])
            return self._retry.call(lambda: self._comments(issue["key"]))

        return self._markers(issue["fields"], comments)

    def _attachments(self, fields: Json) -> list[Attachment]:
        return [
            Attachment(
                filename=item["filename"],
                created=item.get("created"),
                own=self._api.identity(item.get("author")) == self._api.myself,
            )
            for item in fields.get("attachment") or []
        ]

    def _is_in_scope(self, fields: Json) -> bool:
        # A search filters by component itself, and does not ask for the field.
        components = fields.get("components")
        names = {str(item.get(part)).casefold() for item in components or [] for part in ("name", "id")}
        has_component = components is None or self._settings.component.casefold() in names
        return has_component and has_scope_label(self._settings, fields.get("labels") or [])

    def _entry(self, issue: Json) -> QueueEntry:
        key, fields = issue["key"], issue["fields"]
        if self.embargo.covers(self._listed_markers(issue)):
            return QueueEntry(key, "embargoed")
        labels = fields.get("labels") or []
        standing: Standing = "eligible"
        if _is_closed(fields) or not self._is_in_scope(fields):
            standing = "out_of_scope"
        elif any(item.own and item.filename == attachment_name(key) for item in self._attachments(fields)):
            standing = "analyzed"
        subject = subject_of(fields["summary"], labels)
        created = parse_moment(fields["created"]) if fields.get("created") else None
        return QueueEntry(
            key, standing, tuple(subject.cves), subject.package, subject.stream, subject.title, created
        )

    def _comment(self, comment: Json, myself: str) -> Comment | None:
        author = self._api.identity(comment.get("author"))
        editor = self._api.identity(comment.get("updateAuthor")) or author
        trusted = {author, editor} <= set(self._settings.analysis_authors)
        is_restricted = bool(comment.get("visibility")) or comment.get("jsdPublic") is False
        if is_restricted and not (trusted or author == myself):
            return None
        return Comment(
            body=body_text(comment.get("body")),
            created=comment.get("created"),
            updated=comment.get("updated"),
            trusted=trusted,
            own=author == myself,
            restricted=is_restricted,
        )


class JiraWriter:
    def __init__(self, api: JiraApi) -> None:
        self._api = api

    def post_comment(self, key: str, passages: list[Passage]) -> None:
        body = to_adf(passages) if self._api.cloud else to_wiki(passages)
        self._api.call("POST", f"/issue/{key}/comment", json={"body": body})

    def attach(self, key: str, filename: str, content: bytes) -> None:
        self._api.call(
            "POST",
            f"/issue/{key}/attachments",
            files={"file": (filename, content, "application/json")},
            headers={"X-Atlassian-Token": "no-check"},
        )


def _text(value: Any) -> str | None:
    """The text of a field, which may be a string, a choice, a named thing or a document."""
    if isinstance(value, dict) and "content" not in value:
        value = value.get("value", value.get("name"))
    return (body_text(value) if isinstance(value, dict) else str(value or "")).strip() or None


def _is_closed(fields: Json) -> bool:
    status = fields.get("status") or {}
    category = (status.get("statusCategory") or {}).get("key")
    return category == "done" or status.get("name", "").casefold() in CLOSED_STATUSES
