"""What a new patch file is called."""

import re
import unicodedata

from cve_agent.base.identifiers import CVE_ID
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.services.tickets.subject import subject_of

_SLUG_WORDS = 5
_SLUG_CHARACTERS = 80


def patch_name(number: int, cve: str, title: str, commit: UpstreamCommit) -> str:
    title = subject_of(title, []).title if CVE_ID.search(title) else title
    plain = unicodedata.normalize("NFKD", CVE_ID.sub(" ", title[:1000])).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", plain.lower())[:_SLUG_WORDS])[:_SLUG_CHARACTERS].rstrip("-")
    return f"{number:05}-{cve.lower()}-{slug or (commit.sha or commit.identity)[:12]}.patch"
