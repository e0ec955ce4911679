"""A shallow, blobless, tagless copy of a repository's branches, read with the git program."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from cve_agent.base.errors import CollectionError, Unsupported
from cve_agent.base.http import MIB, USER_AGENT
from cve_agent.base.process import run_git
from cve_agent.remedies.upstream.address import Remote
from cve_agent.remedies.upstream.clone import tags_in
from cve_agent.remedies.upstream.commit import Commit
from cve_agent.remedies.upstream.settings import DiscoverySettings

DEFAULT_BRANCH = "HEAD"
COMMIT_ID = re.compile(r"[0-9a-f]{7,40}")
MAX_COMMITS = 200
# Older versions ignore http.curloptResolve without a word.
_PINNING_GIT = (2, 37)
_NO_SUCH_COMMIT = re.compile(r"not our ref|unadvertised object|find remote ref|bad object|necessary objects")
_NO_SUCH_REPOSITORY = re.compile(
    r"not found|returned error: (?:30\d|40[0-7]|410)|could not read Username|not valid: "
    r"|find remote ref HEAD"
)
_NO_LAZY_FETCH = {"GIT_NO_LAZY_FETCH": "1"}
_MAX_MESSAGE = 50_000
_REMOTE_PREFIX = "refs/remotes/origin/"


class LimitReached(Unsupported):
    """The repository needs more time or disk than it is allowed."""


class History:
    def __init__(self, folder: Path, remote: Remote, settings: DiscoverySettings) -> None:
        self.repository = remote.repository
        self.unreadable = False
        """Git failed on what the copy holds, so it should not be used again."""
        self._folder = folder
        self._pin = remote.pin
        self._settings = settings

    def fetch(self) -> None:
        """Create the copy or bring it up to date."""
        version = re.findall(r"\d+", self._text("--version"))[:2]
        if self._pin and tuple(map(int, version)) < _PINNING_GIT:
            raise Unsupported("reading upstream's history needs git 2.37 or newer")
        self._git("init", "--bare", "--quiet", "--template=", "--initial-branch=unborn")
        self._fetch_branches()
        (self._folder / "tag-list").write_bytes(self._git("ls-remote", "--tags", "origin", online=True))

    def _fetch_branches(self) -> None:
        """Shallowly from the first address that allows it; else whole, within the limits."""
        branches = ("--prune", "origin", "+HEAD:refs/remotes/default", f"+refs/heads/*:{_REMOTE_PREFIX}*")
        refusals: dict[str, Unsupported] = {}
        for url in self.repository.clone_urls:
            self._git("config", "remote.origin.url", url)
            try:
                self._fetch(*branches)
                return
            except (_NoSuchRepository, _NotShallow) as refusal:
                refusals[url] = refusal
        whole = next((url for url, refusal in refusals.items() if isinstance(refusal, _NotShallow)), None)
        if whole is None:
            raise next(iter(refusals.values()))
        # The first try marked the copy as partial. Git would then start a fetch for each object it lacks.
        self._git("config", "--remove-section", "remote.origin")
        self._run("config", "--unset", "extensions.partialClone")
        self._git("config", "remote.origin.url", whole)
        self._git("fetch", "--quiet", "--no-tags", *branches, online=True, env=_NO_LAZY_FETCH)

    @property
    def _is_whole(self) -> bool:
        return self._run("config", "remote.origin.promisor").returncode != 0

    def fetch_commit(self, sha: str) -> Commit | None:
        """Also finds a commit that is on no branch, if the server hands it out; that needs the full id."""
        if (commit := self.commit(sha)) or not re.fullmatch("[0-9a-f]{40}", sha) or self._is_whole:
            return commit
        with suppress(_NoSuchCommit):
            self._fetch("origin", sha)
        return self.commit(sha)

    @property
    def truncated(self) -> bool:
        return (self._folder / "shallow").exists() and any(
            b"\nparent " in self._git("cat-file", "commit", sha).partition(b"\n\n")[0]
            for sha in (self._folder / "shallow").read_text().split()
        )

    def tags(self) -> dict[str, str]:
        """Each tag's commit, which need not be in the copy."""
        return tags_in((self._folder / "tag-list").read_bytes())

    def commit(self, sha: str) -> Commit | None:
        if not COMMIT_ID.fullmatch(sha):
            return None
        found = self._run("rev-parse", "--verify", "--quiet", f"{sha}^{{commit}}").stdout.decode().strip()
        return self._log("-1", found)[0] if found.startswith(sha) else None

    def search(self, texts: Iterable[str]) -> list[Commit]:
        """Commits on any branch whose message holds one of the texts, newest first."""
        patterns = [f"--grep={text}" for text in texts]
        return self._log("--remotes", "--fixed-strings", "--regexp-ignore-case", *patterns)

    def touching(self, paths: Iterable[str], since: int, until: int) -> list[Commit]:
        return self._log("--remotes", "--no-merges", f"--max-age={since}", f"--min-age={until}", "--", *paths)

    def merged_by(self, merge: Commit) -> list[Commit]:
        return self._log("--no-merges", "--topo-order", f"{merge.parents[0]}..{merge.sha}")

    def landed_with(self, oldest: str, head: str) -> list[str]:
        """The other ids of a branch that landed unchanged: its commits, and a merge that brought it in."""
        if not (self.commit(oldest) and self.commit(head)):
            return [oldest]
        own = self._log("--first-parent", head, "--not", f"{oldest}^@")
        merges = self._text("rev-list", "--remotes", "--merges", "--parents", f"^{head}").splitlines()
        return [commit.sha for commit in own[1:]] + [
            merge for merge, _, *brought in map(str.split, merges) if head in brought
        ]

    def paths(self, commit: Commit) -> list[str]:
        """What it changes. Nothing for a first commit, or the oldest that was fetched."""
        if not commit.parents:
            return []
        names = self._text(
            "diff-tree", "-r", "-z", "--name-only", "--no-renames", commit.parents[0], commit.sha
        )
        return names.split("\0")[:-1]

    def branches(self, sha: str) -> list[str]:
        refs = self._text("for-each-ref", "--format=%(refname)", f"--contains={sha}", "refs/remotes").split()
        return [
            ref.removeprefix(_REMOTE_PREFIX) if ref.startswith(_REMOTE_PREFIX) else DEFAULT_BRANCH
            for ref in refs
        ]

    def is_ancestor(self, sha: str, of: str) -> bool:
        return self._run("merge-base", "--is-ancestor", sha, of).returncode == 0

    def diff(self, commit: Commit) -> bytes:
        return self._git(
            "diff-tree", "-p", "--binary", "--no-renames", commit.parents[0], commit.sha, online=True
        )

    def applies(self, commit: Commit, base: Commit) -> bool:
        patch, index = self.diff(commit), {"GIT_INDEX_FILE": str(self._folder / "trial-index")}
        self._git("read-tree", base.sha, env=index)
        # Fetched first, so that a dropped connection is not taken for a conflict.
        self.read(base.sha, self.paths(commit))
        return self._run("apply", "--cached", "--check", stdin=patch, env=index).returncode == 0

    def files(self) -> list[str]:
        return self._text("ls-tree", "-r", "-z", "--name-only", "refs/remotes/default").split("\0")[:-1]

    def read(self, revision: str, paths: list[str], max_bytes: int = 4 * MIB) -> dict[str, bytes]:
        """Those of the files that exist and are within the size, fetched in one request."""
        listing = self._text("ls-tree", "-z", revision, "--", *paths) if paths else ""
        blobs = {path: blob for blob, path in re.findall(r"\d+ blob (\w+)\t([^\0]+)\0", listing)}
        self.fetch_blobs(blobs.values())
        return {
            path: self._git("cat-file", "blob", blob)
            for path, blob in blobs.items()
            if int(self._git("cat-file", "-s", blob)) <= max_bytes
        }

    def fetch_blobs(self, blobs: Iterable[str]) -> None:
        if (wanted := "\n".join(blobs).encode()) and not self._is_whole:
            arguments = ("fetch", "--quiet", "--no-tags", "--filter=blob:none", "--stdin", "origin")
            negotiation = ("-c", "fetch.negotiationAlgorithm=noop")
            self._git(*negotiation, *arguments, stdin=wanted, online=True, env=_NO_LAZY_FETCH)

    def query(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        done = self._run(*arguments, stdin=stdin)
        return None if done.returncode else done.stdout

    def _fetch(self, *arguments: str) -> None:
        depth = f"--depth={self._settings.history_depth}"
        self._git("fetch", "--quiet", "--no-tags", "--filter=blob:none", depth, *arguments, online=True)

    def _log(self, *arguments: str) -> list[Commit]:
        output = self._text("log", "-z", f"-{MAX_COMMITS}", "--format=%H%n%P%n%at%n%ct%n%B", *arguments)
        entries = (entry.split("\n", 4) for entry in output.split("\0") if entry)
        return [
            Commit(
                sha,
                tuple(parents.split()),
                int(authored or 0),
                int(committed or 0),
                message[:_MAX_MESSAGE].rstrip(),
            )
            for sha, parents, authored, committed, message in entries
        ]

    def _text(self, *arguments: str) -> str:
        return self._git(*arguments).decode(errors="replace")

    def _git(
        self, *arguments: str, stdin: bytes = b"", online: bool = False, env: Mapping[str, str] | None = None
    ) -> bytes:
        done = self._run(*arguments, stdin=stdin, online=online, env=env)
        if done.returncode == 0:
            return done.stdout
        self.unreadable |= not online
        said = done.stderr.decode(errors="replace")
        cause = next(
            (line for line in said.splitlines() if line.startswith(("fatal", "error"))), "git failed"
        )
        problem = f"{self.repository.clone_url} could not be read: {cause[:300]}"
        if online and "dumb http" in said:
            raise _NotShallow(problem)
        if online and _NO_SUCH_REPOSITORY.search(said):
            raise _NoSuchRepository(f"{problem} (redirects and sign-ins are not followed)")
        if online and _NO_SUCH_COMMIT.search(said):
            raise _NoSuchCommit(problem)
        raise CollectionError(problem, retryable=online and "certificate" not in said)

    def _run(
        self, *arguments: str, stdin: bytes = b"", online: bool = False, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        options = ["--literal-pathspecs", "-c", f"http.userAgent=git/2 ({USER_AGENT})"]
        options += ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60"]
        if self._pin:
            options += ["-c", f"http.curloptResolve={self._pin}"]
        # In a blobless copy git fetches any object that it misses, unless no protocol is allowed.
        offline = {} if online else {"GIT_ALLOW_PROTOCOL": "none"}
        try:
            done = run_git(
                *options,
                *arguments,
                cwd=self._folder,
                stdin=stdin,
                timeout=self._settings.history_seconds,
                env={"GIT_DIR": str(self._folder), **offline, **(env or {})},
                watch=self._check_size if online else None,
            )
        except subprocess.TimeoutExpired as error:
            raise LimitReached(
                f"{self.repository.clone_url} took more than {error.timeout:g} s (discovery.history_seconds)"
            ) from None
        if online:
            self._check_size()
        return done

    def _check_size(self) -> None:
        if size_of(self._folder) > self._settings.history_mib * MIB:
            limit = f"{self._settings.history_mib:g} MiB (discovery.history_mib)"
            raise LimitReached(f"{self.repository.clone_url} is larger than {limit}")


class _NoSuchRepository(Unsupported):
    pass


class _NotShallow(Unsupported):
    """The server speaks only git's old protocol, which sends everything or nothing."""


class _NoSuchCommit(CollectionError):
    pass


def size_of(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # git renames its files as it goes.
            total += path.stat().st_size
    return total
