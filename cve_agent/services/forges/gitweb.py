"""gitweb, as on sourceware.org. A repository's URL ends in `?p=NAME.git`."""

import re
from urllib.parse import unquote

from cve_agent.services.forges.interface import SHA, Forge, Target
from cve_agent.services.forges.transport import MAX_FILE_BYTES

_COMMIT_ACTIONS = ("commit", "commitdiff", "commitdiff_plain", "patch")


class Gitweb(Forge):
    COMMIT_PAGE = ";a=commit;h="

    @classmethod
    def target(cls, location: str) -> Target | None:
        query, repository = query_of(location), cls.repository(location)
        # `hp` makes the page a range of commits.
        if not repository or "hp" in query or query.get("a", "commit") not in _COMMIT_ACTIONS:
            return None
        commit = query.get("h", "")
        return Target(repository, "commit", commit.lower()) if re.fullmatch(SHA, commit) else None

    @classmethod
    def repository(cls, location: str) -> str | None:
        project = query_of(location).get("p")
        return f"{location.partition('?')[0]}?p={project}" if project else None

    @classmethod
    def clone_url(cls, url: str) -> str:
        return re.sub(
            r"(?:/git(?:web)?)?(?:/gitweb\.cgi)?/?\?p=", lambda m: "/git/" if "git" in m[0] else "/", url
        )

    def patch(self, commit: str) -> bytes:
        return self._transport.download(f"{self.url};a=patch;h={commit}")

    def file(self, commit: str, quoted_path: str) -> bytes:
        return self._transport.download(
            f"{self.url};a=blob_plain;f={quoted_path};hb={commit}", MAX_FILE_BYTES
        )


def query_of(location: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in re.split("[;&]", unquote(location.partition("?")[2])))
    return {name: value for name, _, value in pairs}
