"""What a new patch file is called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

from cve_agent.base.identifiers import CVE_ID
from cve_agent.package.patches.mail import message_of
from cve_agent.package.spec.plan import Build
from cve_agent.remedies.backport.patch_file import PatchFile
from cve_agent.remedies.backport.upstream import UpstreamCommit
from cve_agent.services.tickets.subject import subject_of

_SLUG_WORDS = 5
_SLUG_CHARACTERS = 80
_SUBJECT_CHARACTERS = 52
"""As git format-patch cuts it."""
_MAX_CVES = 4
_NEIGHBOURS = 5
_NUMBER = re.compile(r"([0-9]{2,5})[-_]")
_VERSION = re.compile(r"[0-9]+\.[0-9][\w.]*[-_]")


class Pattern(NamedTuple):
    """The parts of a name, in order. The default is `CVE-ID.patch`."""

    digits: int = 0
    package: str = ""
    """With the separator that follows it."""
    version: bool = False
    by_subject: bool = False
    """Each commit has a file named for its subject, and not for the CVE."""
    lower_case: bool = False


def numbered_name(number: int, cve: str, title: str, commit: UpstreamCommit) -> str:
    title = subject_of(title, []).title if CVE_ID.search(title) else title
    words = re.findall(r"[a-z0-9]+", _ascii(CVE_ID.sub(" ", title[:1000])).lower())
    slug = "-".join(words[:_SLUG_WORDS])[:_SLUG_CHARACTERS].rstrip("-")
    return f"{number:05}-{cve.lower()}-{slug or (commit.sha or commit.identity)[:12]}.patch"


def pattern_of(build: Build) -> Pattern:
    """What most of the package's latest patches are called."""
    names = [patch.file for patch in build.patches]
    recent = Counter(_pattern(name, build.name) for name in reversed(names[-_NEIGHBOURS:]))
    pattern = recent.most_common(1)[0][0] if recent else Pattern()
    ids = [found[0] for name in names for found in CVE_ID.finditer(name)]
    return pattern._replace(
        by_subject=bool(pattern.digits and not pattern.package and not ids),
        lower_case=bool(ids) and ids[-1].islower(),
    )


def _pattern(name: str, package: str) -> Pattern:
    number = _NUMBER.match(name)
    digits, rest = (len(number[1]), name[number.end() :]) if number else (0, name)
    # python-quill and quill2 both have patches that are named for quill.
    for stem in filter(None, (package, package.partition("-")[2], package.rstrip("0123456789."))):
        if found := re.match(rf"{re.escape(stem)}[-_]", rest, re.IGNORECASE):
            return Pattern(digits, found[0], bool(_VERSION.match(rest, found.end())))
    return Pattern(digits)


def patterned_stem(pattern: Pattern, build: Build, added: int, cves: Sequence[str], patch: PatchFile) -> str:
    """The name without `.patch`, for a file that follows `added` new ones."""
    numbered = (_NUMBER.match(each.file) for each in build.patches[-_NEIGHBOURS:])
    numbers = [int(found[1]) for found in numbered if found and len(found[1]) == pattern.digits]
    stem = f"{max(numbers) + 1 + added:0{pattern.digits}}-" if pattern.digits else ""
    stem += pattern.package + (f"{build.version}{pattern.package[-1]}" if pattern.version else "")
    ids = "-".join(cves if len(cves) <= _MAX_CVES else cves[:1])
    stem += (pattern.by_subject and _subject(patch, cves)) or (ids.lower() if pattern.lower_case else ids)
    return re.sub(r"[^A-Za-z0-9._+]+", "-", stem)


def _subject(patch: PatchFile, cves: Sequence[str]) -> str:
    """Without the ids of other CVEs, which the file would be taken to fix."""
    subject = message_of(patch.content).partition("\n")[0][:1000] if patch.commit.mail.headers else ""
    subject = CVE_ID.sub(lambda found: found[0] if found[0].upper() in cves else " ", subject)
    words = re.sub(r"\.+", ".", "-".join(re.findall(r"[\w.]+", _ascii(subject))))
    # Part of an id would read as another CVE's.
    ends = (found.end() for found in CVE_ID.finditer(words) if found.start() < _SUBJECT_CHARACTERS)
    return words[: max([_SUBJECT_CHARACTERS, *ends])].strip(".-")


def free_name(stem: str, taken: Iterable[str]) -> str:
    """Letter case does not tell two files apart on every file system."""
    folded = {name.casefold() for name in taken}
    names = (f"{stem}{f'-{number}' * (number > 1)}.patch" for number in count(1))
    return next(name for name in names if name.casefold() not in folded)


def _ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
