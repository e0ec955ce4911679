"""Sentences that say a fix exists, or that none does. Each is judged whole, however it is quoted."""

import re
from collections.abc import Iterator

from cve_agent.base.identifiers import cve_ids
from cve_agent.decisions.investigation.ledger import Claim, Support
from cve_agent.remedies.upstream.commit import Commit, Mention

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
_FIX_WORD = r"(?:fix|fixe[sd]|address(?:e[sd])?|resolve[sd]?|prevent(?:s|ed)?)\b"
_FIX = re.compile(rf"\b{_FIX_WORD}", re.IGNORECASE)
# The fix is denied, to come, doubted, or somewhere else.
_STILL_OPEN = re.compile(
    r"(?:n't|\b(?:cannot|not|no|never|yet|will|would|should|must|needs?|can|may|might|until|once|if))"
    rf" (?:\w+ ){{0,3}}{_FIX_WORD}|(?:^|[.:] )to {_FIX_WORD}|\bfixed (?:in|by|upstream)\b"
    r"|\b(?:unfixed|todo|fixme|xxx|upgrad\w+|known (?:issue|bug)s?|work.?arounds?|mitigat\w+|temporar\w+"
    r"|attempt\w*|incomplete\w*|partial\w*|partly|requir\w+|not yet|still|remains?|revert\w*)\b",
    re.IGNORECASE,
)
_FIX_EXISTS = re.compile(
    r"\b(?:(?:fixed|patched|addressed|resolved) (?:upstream )?(?:in|with|by|as of)|(?:upgrade|update) to"
    r"|before|prior to|earlier than) (?:[\w.-]{1,40} ){0,2}v?[0-9]+\.[0-9]"
    r"|\b(?:fix|patch) (?:is|was|has been) (?:now )?(?:available|merged|released|committed)"
    r"|(?:^|\s)< ?v?[0-9]+\.[0-9]",
    re.IGNORECASE,
)
_MARGIN = re.compile(r"\s*(?:/[/*]+|#+(?!\w)|\*(?=/))?\s*")
_BULLET = re.compile(r"[-*+o•] |#[0-9]|\[|[0-9]+[.)] ")
_MAX_WRAPS = 4
_MAX_NOTES = 20


def _sentences(text: str) -> Iterator[str]:
    for line in text.splitlines():
        yield from re.split(r"(?<=[.!?]) ", " ".join(line.split()))


def no_fix_statements(text: str) -> list[Support]:
    return [
        Support(Claim.NO_FIX, sentence, frozenset(cve_ids(sentence)))
        for sentence in _sentences(text)
        if _NO_FIX.search(sentence) and not _HEDGE.search(sentence)
    ]


def speaks_of_a_fix(text: str) -> bool:
    """Whether it says that a fix is out, or names the version at which the flaw ends."""
    return any(_FIX_EXISTS.search(_NO_FIX.sub("", sentence)) for sentence in _sentences(text))


def fix_notes(text: str, shown: str, cves: frozenset[str]) -> list[Support]:
    """The entries of release notes or comments in `text` that call one of the CVEs fixed, if in `shown`."""
    lines = text.splitlines() if cves.intersection(cve_ids(shown)) else []
    naming = [number for number, line in enumerate(lines) if cves.intersection(cve_ids(line))]
    supports = []
    for number in naming[:_MAX_NOTES]:
        entry = _entry(lines, number)
        if named := cves_called_fixed(entry, cves):
            supports += [
                Support(Claim.FIXED, passage, named) for passage in (lines[number], "\n".join(entry))
            ]
    return supports


def cves_called_fixed(lines: list[str], cves: frozenset[str]) -> frozenset[str]:
    said = " ".join(word for line in lines for word in _bare(line).split() if word != "*")
    named = mentions(said, cves) if _FIX.search(said) and not _STILL_OPEN.search(said) else {}
    return frozenset(named if set(named.values()) == {"claim"} else ())


def _bare(line: str) -> str:
    return _MARGIN.sub("", line, count=1)


def _entry(lines: list[str], number: int) -> list[str]:
    """The line with those that it wraps from and onto, since a "not" may stand on either."""

    def continues(index: int) -> bool:
        before, line = _bare(lines[index - 1]), _bare(lines[index])
        # In a block comment every line begins like an item of a list.
        starred = line.startswith("* ") and any("/*" in each for each in lines[max(0, index - 20) : index])
        return bool(before and line) and (starred or not _BULLET.match(line))

    first = last = number
    while first > max(0, number - _MAX_WRAPS) and continues(first):
        first -= 1
    while last + 1 < min(len(lines), number + _MAX_WRAPS) and continues(last + 1):
        last += 1
    # Only the lines that belong to this CVE may lend it the word "fix".
    others = [i for i in range(first, last + 1) if set(cve_ids(lines[i])) - set(cve_ids(lines[number]))]
    return [lines[number]] if others else lines[first : last + 1]


def mentions(message: str, cves: frozenset[str]) -> dict[str, Mention]:
    """For each of the CVEs that a commit message names, whether it claims to fix it."""
    commit = Commit(sha="", parents=(), authored=0, committed=0, message=message)
    return {cve: mention for cve in cves if (mention := commit.mention(cve))}
