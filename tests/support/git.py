"""Real git repositories, and `git http-backend` serving them on loopback."""

import os
import subprocess
from email.parser import BytesHeaderParser
from urllib.parse import unquote, urlsplit

from tests.support.server import Reply

_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_AUTHOR_NAME": "Upstream",
    "GIT_AUTHOR_EMAIL": "upstream@example.test",
    "GIT_COMMITTER_NAME": "Upstream",
    "GIT_COMMITTER_EMAIL": "upstream@example.test",
}


def git(repo, *arguments, stdin=None, **env):
    return subprocess.run(
        ["git", *arguments], cwd=repo, input=stdin, env=_ENV | env, check=True, capture_output=True
    ).stdout


def said(repo, *arguments):
    return git(repo, *arguments).decode().removesuffix("\n")


def every_file(repo):
    """With git's own."""
    return {str(path.relative_to(repo)): path.read_bytes() for path in repo.rglob("*") if path.is_file()}


def commit(repo, message, files=None, date="2026-01-01T00:00:00Z"):
    """Write the files (None deletes one), commit everything and return the commit id."""
    repo.mkdir(parents=True, exist_ok=True)
    if not (repo / ".git").exists():
        git(repo, "init", "-q", "-b", "main")
    for name, content in (files or {}).items():
        path = repo / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    git(repo, "add", "-A")
    git(repo, "commit", "-q", "--allow-empty", "-m", message, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    return git(repo, "rev-parse", "HEAD").decode().strip()


def serve_git(server, url_path, repo):
    """Serve `repo` read-only at `url_path`, with partial clones allowed as on the large forges."""

    def backend(request, rest):
        env = _ENV | {
            "GIT_PROJECT_ROOT": str(repo),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_CONFIG_PARAMETERS": "'uploadpack.allowFilter=true' 'uploadpack.allowAnySHA1InWant=true'",
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
            "PATH_INFO": unquote(rest),
            "QUERY_STRING": urlsplit(request.target).query,
            "REQUEST_METHOD": request.method,
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        }
        output = subprocess.run(
            ["git", "http-backend"], env=env, input=request.body, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(BytesHeaderParser().parsebytes(head))
        return Reply(int(headers.pop("Status", "200").split()[0]), body, headers)

    server.route("GET", rf"{url_path}(/info/refs)", backend)
    server.route("POST", rf"{url_path}(/git-upload-pack)", backend)


def serve_dumb_git(server, url_path, repo):
    """As cgit does: files of the repository, with no shallow or partial fetch."""

    def file(_, name):
        git(repo, "update-server-info")
        path = repo / ".git" / name
        return Reply(200, path.read_bytes(), {"Content-Type": "text/plain"}) if path.is_file() else Reply(404)

    server.route("GET", rf"{url_path}/(HEAD|info/refs|objects/.+)", file)
