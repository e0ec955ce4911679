"""A forge of any supported kind, backed by a real git repository."""

import base64
import re
import subprocess
from urllib.parse import quote, unquote, urlsplit

from cve_agent.services.forges.settings import ForgeSettings
from tests.support.git import commit, git, serve_dumb_git, serve_git
from tests.support.server import Reply

BOT_WALL = Reply(200, "<!doctype html><title>Making sure you're not a bot!</title>")
_PAGES = {
    "github": ("/commit/", "/pull/"),
    "gitlab": ("/-/commit/", "/-/merge_requests/"),
    "forgejo": ("/commit/", "/pulls/"),
    "pagure": ("/c/", "/pull-request/"),
    "cgit": ("/commit/?id=", None),
    "gitweb": (";a=commit;h=", None),
    "gitiles": ("/+/", None),
}
_SHA = "([0-9a-f]+)"


def sha(url):
    """The commit id at the end of a commit's URL."""
    return re.search("[0-9a-f]+$", url)[0]


class Forge:
    """`path` may hold a repository already. Forges of one kind can share a server under different names."""

    def __init__(self, server, path, *, kind="github", name="acme/libquill"):
        self.server, self.path, self.kind, self.name = server, path, kind, name
        self.url = f"{server.url}/git/?p={name}.git" if kind == "gitweb" else f"{server.url}/{name}"
        self.hosts = {server.host: kind}
        self.settings = ForgeSettings(hosts=self.hosts)
        self.pulls = {}
        self._web = "/" + re.escape(name)
        serve_git(server, rf"(?:/git)?{self._web}(?:\.git)?", path)
        getattr(self, f"_serve_{kind}")()

    def link(self, commit_id):
        return self.url + _PAGES[self.kind][0] + commit_id

    def commit(self, message, files=None, **arguments):
        """Commit on the current branch and return the commit's URL."""
        return self.link(commit(self.path, message, files, **arguments))

    def switch(self, branch, start=None):
        """Go to a branch; with `start` (a commit URL), create it there."""
        git(self.path, "switch", "-q", *(("-c", branch, sha(start)) if start else (branch,)))

    def merge(self, branch, message="Merge"):
        git(self.path, "merge", "-q", "--no-ff", "-m", message, branch)
        return self.link(self._text("rev-parse", "HEAD"))

    def fork_commit(self, message, files):
        """A commit that is served under this repository's URL but is on none of its branches."""
        git(self.path, "switch", "-q", "--detach")
        url = self.commit(message, files)
        git(self.path, "switch", "-q", "-")
        return url

    def pull(self, number, commits, *, title="Fix", base="main", merged=True, landed=None):
        """A pull request of these commit URLs, oldest first. `landed` is its merge or squash commit.

        Without one it was fast-forwarded.
        """
        ids = [sha(url) for url in commits]
        self.pulls[str(number)] = {
            "number": number,
            "title": title,
            "base": base,
            "merged": merged,
            "ids": ids,
            "landed": sha(landed) if landed else ids[-1],
        }
        return self.url + _PAGES[self.kind][1] + str(number)

    def _get(self, pattern, handler):
        def answer(request, *groups):
            try:
                reply = handler(request, *groups)
            except (subprocess.CalledProcessError, KeyError):
                return Reply(404, {"message": "Not Found"})
            return reply if isinstance(reply, Reply) else Reply(200, reply)

        self.server.route("GET", pattern, answer)

    def _text(self, *arguments):
        return git(self.path, *arguments).decode().strip()

    def _parents(self, ref):
        return self._text("rev-parse", f"{ref}^@").split()

    def _patch(self, ref):
        # As on the real forges, a merge comes as the commits that it brought in.
        revisions = (f"{ref}^..{ref}",) if self._parents(ref) else ("--root", ref)
        return git(self.path, "format-patch", "--stdout", *revisions)

    def _diff(self, ref, base=None):
        return git(self.path, "diff", base or f"{ref}^", ref)

    def _file(self, ref, path):
        return git(self.path, "cat-file", "blob", f"{ref}:{unquote(path)}")

    def _pull_diff(self, number):
        ids = self.pulls[number]["ids"]
        merges = [parents[1] for parents in map(self._parents, ids) if len(parents) > 1]
        return self._diff(ids[-1], merges[-1] if merges else f"{ids[0]}^")

    def _commit_json(self, ref):
        full, *parents = self._text("rev-list", "--parents", "-1", ref).split()
        return {"sha": full, "parents": [{"sha": parent} for parent in parents]}

    def _pull_json(self, number):
        pull = self.pulls[number]
        return {
            "number": pull["number"],
            "title": pull["title"],
            "merged": pull["merged"],
            "merged_at": "2026-03-04T10:00:00Z" if pull["merged"] else None,
            "merge_commit_sha": pull["landed"],
            "commits": len(pull["ids"]),
            "base": {"ref": pull["base"], "repo": {"full_name": self.name}},
            "head": {"sha": pull["ids"][-1]},
        }

    def _pulls_with(self, ref):
        return [n for n, pull in self.pulls.items() if any(known.startswith(ref) for known in pull["ids"])]

    def _refs(self, *arguments):
        lines = self._text("for-each-ref", "--format=%(refname:short) %(objectname)", *arguments).splitlines()
        return [{"name": name, "commit": {"sha": tip}} for name, tip in map(str.split, lines)]

    def _serve_pages(self, raw):
        commits, pulls = _PAGES[self.kind]
        self._get(rf"{self._web}{commits}{_SHA}\.patch", lambda _, ref: self._patch(ref))
        self._get(rf"{self._web}{commits}{_SHA}\.diff", lambda _, ref: self._diff(ref))
        self._get(rf"{self._web}{pulls}(\d+)\.diff", lambda _, number: self._pull_diff(number))
        self._get(raw, lambda _, ref, path: self._file(ref, path))

    def _serve_github(self):
        def wants_diff(request):
            return request.headers["Accept"] == "application/vnd.github.diff"

        def compare(request, base, head):
            if wants_diff(request):
                return git(self.path, "diff", f"{base}...{head}")
            behind, ahead = map(
                int, self._text("rev-list", "--left-right", "--count", f"{base}...{head}").split()
            )
            return {"status": [["identical", "behind"], ["ahead", "diverged"]][ahead > 0][behind > 0]}

        def search(request):
            *_, word = request.query["q"].split()
            found = [
                n for n, p in self.pulls.items() if p["merged"] and word in re.findall(r"\w+", p["title"])
            ]
            items = [{"number": int(n), "title": self.pulls[n]["title"]} for n in found]
            return {"total_count": len(items), "incomplete_results": False, "items": items}

        api = f"/api/v3/repos{self._web}"
        self._serve_pages(f"/raw{self._web}/{_SHA}/(.+)")
        self._get(rf"{self._web}/pull/.*", lambda _: Reply(302, "", {"Location": f"{self.server.url}/raw"}))
        self._get(
            rf"{api}/pulls/(\d+)", lambda r, n: self._pull_diff(n) if wants_diff(r) else self._pull_json(n)
        )
        self._get(
            rf"{api}/pulls/(\d+)/commits",
            lambda r, n: [self._commit_json(ref) for ref in _page(r, self.pulls[n]["ids"][:250], 30)],
        )
        self._get(f"{api}/commits/{_SHA}", lambda _, ref: self._commit_json(ref))
        self._get(
            f"{api}/commits/{_SHA}/pulls", lambda _, ref: list(map(self._pull_json, self._pulls_with(ref)))
        )
        self._get(rf"{api}/compare/(\w+)\.\.\.(\w+)", compare)
        self._get(f"{api}/branches", lambda r: _page(r, self._refs("refs/heads"), 30))
        self._get(f"{api}/tags", lambda r: _page(r, self._refs("refs/tags")[::-1], 30))
        self._get("/api/v3/search/issues", search)

    def _serve_gitlab(self):
        def request_json(number):
            pull = self.pulls[number]
            made = pull["merged"] and pull["landed"] != pull["ids"][-1] and pull["landed"]
            return {
                "iid": pull["number"],
                "state": "merged" if pull["merged"] else "opened",
                "sha": pull["ids"][-1],
                "merge_commit_sha": made if made and len(self._parents(made)) > 1 else None,
                "squash_commit_sha": made if made and len(self._parents(made)) == 1 else None,
            }

        def commits(request, number):
            ids = self.pulls[number]["ids"]
            page = _page(request, ids[::-1], 20)
            following = "" if ids[0] in page else str(int(request.query.get("page", 1)) + 1)
            return Reply(200, [{"id": ref, "parent_ids": []} for ref in page], {"X-Next-Page": following})

        api = f"/api/v4/projects/{re.escape(quote(self.name, safe=''))}"
        one = f"{api}/repository/commits/{_SHA}"
        self._serve_pages(f"{self._web}/-/raw/{_SHA}/(.+)")
        self._get(rf"{api}/merge_requests/(\d+)", lambda _, number: request_json(number))
        self._get(rf"{api}/merge_requests/(\d+)/commits", commits)
        self._get(one, lambda _, ref: {"id": self._text("rev-parse", ref), "parent_ids": self._parents(ref)})
        self._get(f"{one}/refs", lambda _, ref: self._refs("--contains", ref, "refs/heads", "refs/tags"))
        self._get(f"{one}/merge_requests", lambda _, ref: list(map(request_json, self._pulls_with(ref))))

    def _serve_forgejo(self):
        api = f"/api/v1/repos{self._web}"
        self._serve_pages(f"{self._web}/raw/commit/{_SHA}/(.+)")
        self._get(rf"{api}/pulls/(\d+)", lambda _, number: self._pull_json(number))
        self._get(
            rf"{api}/pulls/(\d+)/commits",
            lambda r, n: [self._commit_json(ref) for ref in _page(r, self.pulls[n]["ids"][::-1], 30)],
        )
        self._get(f"{api}/git/commits/{_SHA}", lambda _, ref: self._commit_json(ref))

    def _serve_pagure(self):
        def pull(_, number):
            found = self.pulls[number]
            ends = {"commit_start": found["ids"][0], "commit_stop": found["ids"][-1]}
            return {"status": "Merged" if found["merged"] else "Open", **ends}

        self._serve_pages(f"{self._web}/raw/{_SHA}/f/(.+)")
        self._get(rf"/api/0{self._web}/pull-request/(\d+)", pull)

    def _serve_cgit(self):
        serve_dumb_git(self.server, rf"{self._web}(?:\.git)?", self.path)
        self._get(f"{self._web}/patch/", lambda request: self._patch(request.query["id"]))
        self._get(f"{self._web}/plain/(.+)", lambda request, path: self._file(request.query["id"], path))

    def _serve_gitweb(self):
        def answer(request):
            query = dict(pair.split("=") for pair in urlsplit(request.target).query.split(";"))
            return self._patch(query["h"]) if query["a"] == "patch" else self._file(query["hb"], query["f"])

        self._get("/git/", answer)

    def _serve_gitiles(self):
        self._get(
            rf"{self._web}/\+/{_SHA}/(.+)", lambda _, ref, path: base64.b64encode(self._file(ref, path))
        )
        self._get(rf"{self._web}/\+/{_SHA}%5E(?:%21|!)/", lambda _, ref: base64.b64encode(self._diff(ref)))


def _page(request, items, default_size):
    size = min(int(request.query.get("per_page", default_size)), 100)
    start = (int(request.query.get("page", 1)) - 1) * size
    return items[start : start + size]
