"""Jira Cloud or Data Center, with the paging, limits and quirks that a client must survive."""

import base64
import json
import re
import threading
from datetime import UTC, datetime, timedelta, timezone
from email.parser import BytesParser

from cve_agent.services.tickets.jira import JiraReader, JiraWriter
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.tickets.settings import JiraSettings
from tests.support.server import Reply
from tests.support.timing import NO_WAITING

USER, TOKEN = "agent@example.test", "planted-jira-token"
AGENT, ANALYST = "agent-account", "analysis-bot"
_COMMENT_LIMIT = 32_767
_FIELDS = {
    "summary": "Summary",
    "customfield_10578": "Fixed in Build",
    "customfield_10632": "Upstream Affected Component",
    "customfield_10860": "Embargo Status",
}


def analysis_block(
    cve, nvr, *fixes, assessment="AFFECTED - inside the affected range", fixed_in=None, affected=None
):
    lines = [
        f"{cve} {nvr.rsplit('-', 2)[0]}",
        *([f"  Fixed in: {fixed_in}"] if fixed_in else []),
        *([f"  Affected: {affected}"] if affected else []),
        f"  NVR: {nvr}",
        *(f"  Upstream fix: {fix}" for fix in fixes),
        f"ASSESSMENT: {assessment}",
        "Next steps: backport the fix",
    ]
    return "{noformat}\n" + "\n".join(lines) + "\n{noformat}"


def timestamp(moment=None):
    """Jira's form: milliseconds, and the site's offset without a colon."""
    local = (moment or datetime.now(UTC)).astimezone(timezone(timedelta(hours=1)))
    return local.strftime("%Y-%m-%dT%H:%M:%S.") + f"{local.microsecond // 1000:03}+0100"


def adf(text):
    """Text with {noformat} blocks as Cloud returns it, bare URLs turned into cards."""
    content = []
    for position, part in enumerate(text.split("{noformat}")):
        if position % 2:
            content.append({"type": "codeBlock", "content": [{"type": "text", "text": part.strip("\n")}]})
            continue
        for line in filter(None, part.splitlines()):
            nodes = [
                {"type": "inlineCard", "attrs": {"url": piece}}
                if "://" in piece
                else {"type": "text", "text": piece}
                for piece in re.split(r"(https?://\S+)", line)
                if piece
            ]
            content.append({"type": "paragraph", "content": nodes})
    return {"type": "doc", "version": 1, "content": content}


class Jira:
    def __init__(self, server, *, cloud=True, page_size=2, scoped=False):
        """With `scoped`, the token works only at the gateway, whose address is `gateway`."""
        self.server, self.cloud, self.page_size = server, cloud, page_size
        self.issues = {}
        self.token = TOKEN
        self.fields = dict(_FIELDS)
        self.gateway = f"{server.url}/ex/jira/1324a887"
        self._lock = threading.RLock()
        self.config = {
            "url": f"{server.url}/jira",
            "deployment": "cloud" if cloud else "data_center",
            "analysis_authors": [ANALYST],
        }
        self.environment = {"JIRA_TOKEN": TOKEN, **({"JIRA_USER": USER} if cloud else {})}
        routes = [
            ("GET", "/myself", lambda request: self._user(AGENT)),
            ("GET", "/field", lambda request: [{"id": at, "name": name} for at, name in self.fields.items()]),
            ("POST", "/search/jql" if cloud else "/search", self._search),
            ("GET", r"/issue/([\w-]+)", self._issue),
            ("GET", r"/issue/([\w-]+)/comment", self._comments),
            ("POST", r"/issue/([\w-]+)/comment", self._post_comment),
            ("POST", r"/issue/([\w-]+)/attachments", self._attach),
            *([("GET", r"/issue/([\w-]+)/changelog", self._changelog)] if cloud else []),
        ]
        for method, path, handler in routes:
            site = self._authenticated(handler, takes_token=not scoped)
            server.route(method, f"/jira/rest/api/{3 if cloud else 2}{path}", site)
            server.route(method, f"/ex/jira/1324a887/rest/api/3{path}", self._authenticated(handler))

    def api(self, **settings):
        return JiraApi(JiraSettings(**self.config | settings), user=USER if self.cloud else None, token=TOKEN)

    def reader(self, embargoed=(), **settings):
        return JiraReader(self.api(**settings), NO_WAITING, embargoed)

    def writer(self):
        return JiraWriter(self.api())

    def add(
        self, key, summary, *, analysis=None, labels=("upstream-fix-available",), description="", **fields
    ):
        status = {"name": "New", "statusCategory": {"key": "new"}}
        base = {
            "summary": summary,
            "labels": list(labels),
            "status": status,
            "security": None,
            "attachment": [],
            "components": [{"id": "1", "name": "Security"}],
        }
        fields = base | {"description": self._body(description) if description else None} | fields
        self.issues[key] = {"fields": fields, "comments": [], "changelog": [], "uploads": []}
        if analysis:
            self.comment(key, analysis, author=ANALYST)

    def set(self, key, **fields):
        self.issues[key]["fields"].update(fields)

    def close(self, key):
        self.set(key, status={"name": "Closed", "statusCategory": {"key": "done"}})

    def comment(self, key, text, *, author="someone", editor=None, created=None, updated=None):
        comment = {
            "id": str(len(self.issues[key]["comments"]) + 1),
            "author": self._user(author),
            "updateAuthor": self._user(editor or author),
            "body": self._body(text) if isinstance(text, str) and author != AGENT else text,
            "created": timestamp(created),
            "updated": timestamp(updated or created),
        }
        self.issues[key]["comments"].append(comment)
        return comment

    def attachment(self, key, filename, *, author=AGENT, created=None):
        item = {"id": "1", "filename": filename, "created": timestamp(created), "author": self._user(author)}
        self.issues[key]["fields"]["attachment"].append(item)
        return item

    def change(self, key, created, field, before, after, field_id=None):
        item = {"field": field, "fromString": before, "toString": after}
        item |= {"fieldId": field_id or field} if self.cloud else {}
        self.issues[key]["changelog"].append({"created": timestamp(created), "items": [item]})

    def posted(self, key):
        """The bodies of the agent's comments, as JSON text."""
        return [
            json.dumps(c["body"]) for c in self.issues[key]["comments"] if c["author"] == self._user(AGENT)
        ]

    def uploads(self, key):
        return self.issues[key]["uploads"]

    def _user(self, name):
        return {"accountId" if self.cloud else "name": name, "displayName": ANALYST}

    def _body(self, text):
        return adf(text) if self.cloud else text.replace("\n", "\r\n")

    def _authenticated(self, handler, takes_token=True):
        def answer(request, *groups):
            basic = "Basic " + base64.b64encode(f"{USER}:{self.token}".encode()).decode()
            sent, at_gateway = request.headers["Authorization"], request.path.startswith("/ex/")
            if at_gateway and sent not in (basic, f"Bearer {self.token}"):
                return Reply(401, {"code": 401, "message": "Unauthorized"})
            if self.cloud and not at_gateway and sent.startswith("Bearer"):
                return Reply(403, {"error": "Failed to parse Connect Session Auth Token"})
            if not at_gateway and not (
                takes_token and sent == (basic if self.cloud else f"Bearer {self.token}")
            ):
                failed = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}
                anonymous = "/search" in request.path
                return Reply(200, {"issues": [], "total": 0}, failed) if anonymous else Reply(401, "", failed)
            if groups and groups[0] not in self.issues:
                return Reply(404, {"errorMessages": ["Issue does not exist"], "errors": {}})
            with self._lock:
                reply = handler(request, *groups)
                return reply if isinstance(reply, Reply) else Reply(200, json.loads(json.dumps(reply)))

        return answer

    def _view(self, key, names):
        comments = self.issues[key]["comments"]
        some = {"comments": comments[: self.page_size], "total": len(comments)}
        fields = self.issues[key]["fields"] | {"comment": some}
        return {"id": key.split("-")[1], "key": key, "fields": {n: fields[n] for n in names if n in fields}}

    def _search(self, request):
        query = request.json()
        listed = re.search(r"labels in \((.*?)\)", query["jql"])
        component = re.search(r'component = "(.*?)"', query["jql"])
        if (project := re.search(r'project = "(.*?)"', query["jql"])[1]) != "HUM":
            reason = f"The value '{project}' does not exist for the field 'project'."
            return Reply(400, {"errorMessages": [reason], "errors": {}})
        hidden = "done" if "statusCategory != Done" in query["jql"] else None
        keys = [
            key
            for key, issue in self.issues.items()
            if issue["fields"]["status"]["statusCategory"]["key"] != hidden
            and (not listed or {*json.loads(f"[{listed[1]}]")} & {*issue["fields"]["labels"]})
            and (not component or component[1] in [each["name"] for each in issue["fields"]["components"]])
        ]
        start = int(query.get("nextPageToken", "page-0")[5:]) if self.cloud else query.get("startAt", 0)
        end = start + self.page_size
        page = {"issues": [self._view(key, query.get("fields", [])) for key in keys[start:end]]}
        if self.cloud:
            return page | ({"nextPageToken": f"page-{end}"} if end < len(keys) else {})
        return page | {"startAt": start, "maxResults": self.page_size, "total": len(keys)}

    def _issue(self, request, key):
        issue = self._view(key, request.query.get("fields", "").split(","))
        if request.query.get("expand") == "changelog":
            issue["changelog"] = {"histories": self.issues[key]["changelog"]}
        return issue

    def _page(self, request, name, items):
        start = int(request.query.get("startAt", 0))
        page = items[start : start + self.page_size]
        return {"startAt": start, "maxResults": self.page_size, "total": len(items), name: page}

    def _comments(self, request, key):
        return self._page(request, "comments", self.issues[key]["comments"])

    def _changelog(self, request, key):
        page = self._page(request, "values", self.issues[key]["changelog"])
        return page | {"isLast": page["startAt"] + self.page_size >= page["total"]}

    def _post_comment(self, request, key):
        body = request.json()["body"]
        text = json.dumps(body) if self.cloud else body
        if isinstance(body, dict) != self.cloud or '"text": ""' in text or len(text) > _COMMENT_LIMIT:
            return Reply(400, {"errorMessages": ["INVALID_INPUT"], "errors": {}})
        return Reply(201, self.comment(key, body, author=AGENT))

    def _attach(self, request, key):
        if request.headers["X-Atlassian-Token"] != "no-check":
            return Reply(403, "XSRF check failed")
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        (part,) = BytesParser().parsebytes(head + request.body).get_payload()
        if part.get_param("name", header="Content-Disposition") != "file":
            return Reply(400, {"errorMessages": ["no file"], "errors": {}})
        self.issues[key]["uploads"].append(json.loads(part.get_payload(decode=True)))
        return [self.attachment(key, part.get_filename())]
