"""A user's own clone of upstream's repository. It is only read."""

import re
import subprocess
from collections.abc import Collection
from pathlib import Path

from cve_agent.base.errors import InputError, Unsupported
from cve_agent.base.process import run_git

_SECONDS = 60


class Clone:
    def __init__(self, folder: Path) -> None:
        """The repository may be bare. Raises InputError if the folder is none."""
        self._folder = folder.resolve()
        marker = self._folder / ".git"
        # With no protocol allowed, a partial clone cannot fetch what it lacks, and so stays unchanged.
        self._env = {
            "GIT_DIR": str(marker if marker.exists() else self._folder),
            "GIT_ALLOW_PROTOCOL": "none",
        }
        if not (
            marker.exists() or ((self._folder / "HEAD").is_file() and (self._folder / "objects").is_dir())
        ):
            raise InputError(f"{folder} is not a git repository; name the top of a clone, or a bare one")

    def query(self, *arguments: str, stdin: bytes = b"") -> bytes | None:
        try:
            done = run_git(
                "--literal-pathspecs",
                *arguments,
                cwd=self._folder,
                stdin=stdin,
                timeout=_SECONDS,
                env=self._env,
            )
        except subprocess.TimeoutExpired:
            raise Unsupported(f"reading upstream's history took more than {_SECONDS} s") from None
        return None if done.returncode else done.stdout

    def fetch_blobs(self, blobs: Collection[str]) -> None:
        """A clone has what it has."""

    def tags(self) -> dict[str, str]:
        return tags_in(self.query("show-ref", "--tags", "--dereference") or b"")


def tags_in(listing: bytes) -> dict[str, str]:
    """Each tag's commit, from what `git show-ref` or `git ls-remote` prints."""
    listed = re.findall(rb"(?m)^(\w+)[ \t]refs/tags/([^\s^]+)(?:\^\{\})?$", listing)
    return {name.decode(errors="replace"): sha.decode() for sha, name in listed}
