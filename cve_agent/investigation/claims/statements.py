"""Sentences that say a fix exists, or that none does. Each is judged whole, however it is quoted."""

import re
from collections.abc import Iterator

from cve_agent.identifiers import cve_ids
from cve_agent.investigation.ledger import Claim, Support
from cve_agent.upstream.commit import Commit, Mention

_NO_FIX = re.compile(
    r"\bno (?:(?:known|upstream|official) ){0,2}(?:fix|patch|fixed version|patched version)(?:es|s)?"
    r"(?: (?:is|are|has been|have been|currently|yet)){0,2} (?:available|exists?|released|published|planned)"
    r"|\bthere is (?:currently )?no (?:(?:known|upstream|official) ){0,2}(?:fix|patch)\b"
    r"|\b(?:not|won't) (?:yet )?(?:been |be )?(?:fixed|patched) (?:by )?upstream"
    r"|\bupstream (?:has no|has not (?:yet )?released a|will not|won't) (?:fix|patch)"
    r"|\bupstream has not (?:yet )?(?:fixed|patched)",
    re.IGNORECASE,
)
# A failed search, a condition, or a remark on one release or distribution is not the absence of a fix.
_HEDGE = re.compile(
    r"\?|\b(?:if|whether|unless|check|verify|confirm|found|unknown|unclear|may|might|but|however|until|was"
    r"|needed|required|necessary|fedora|branch|series)\b|\b(?:for|in) (?:version )?v?[0-9]",
    re.IGNORECASE,
)
_FIX = re.compile(r"\b(?:fix|fixe[sd]|address(?:e[sd])?|resolve[sd]?|prevent(?:s|ed)?)\b", re.IGNORECASE)
_STILL_OPEN = re.compile(
    r"n't\b|\b(?:not|no|never|unfixed|todo|fixme|xxx|will|should|needs?|upgrade|known issues?)\b",
    re.IGNORECASE,
)


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        yield from re.split(r"(?<=[.!?]) ", " ".join(line.split()))


def no_fix_statements(text: str) -> list[Support]:
    return [
        Support(Claim.NO_FIX, sentence, frozenset(cve_ids(sentence)))
        for sentence in _sentences(text)
        if _NO_FIX.search(sentence) and not _HEDGE.search(sentence)
    ]


def fix_notes(text: str, cves: frozenset[str]) -> list[Support]:
    """Lines of release notes or code comments that call one of these CVEs fixed."""
    return [
        Support(Claim.FIXED, line, frozenset(named))
        for line in text.splitlines()
        if _FIX.search(line) and not _STILL_OPEN.search(line)
        if set((named := mentions(line, cves)).values()) == {"claim"}
    ]


def mentions(message: str, cves: frozenset[str]) -> dict[str, Mention]:
    """For each of the CVEs that a commit message names, whether it claims to fix it."""
    commit = Commit(sha="", parents=(), authored=0, committed=0, message=message)
    return {cve: mention for cve in cves if (mention := commit.mention(cve))}
