"""Finds the lines of a spec that name a file which the new release no longer has."""

import re

from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.lines import SpecLines
from cve_agent.package.spec.unknown import refusal, shown
from cve_agent.remedies.update.contents import Contents

_WORD = re.compile(r"""[^\s"'`;|&<>()=]+""")
# Their failure ends %prep. Removing, copying and moving are replayed, and fail there.
_NEEDS_FILE = re.compile(r"\s*(?:%\{__)?(?:sed|chmod|dos2unix|iconv|perl|cat|\./)(?!.*\|\|)")
_USES_FILES = re.compile(r"(?!\s*(?:#|rm\b|%\{_[a-z]+dir\}))")
_MAX_CAVEATS = 10


def vanished_files(updated: PackageSource, old: Contents, new: Contents) -> list[str]:
    """Caveats, as for a %license file. Raises Unsupported if %prep itself would fail."""
    if not (gone := old.files.keys() - new.files.keys()):
        return []
    text = SpecLines(updated.spec)
    sections = {each.after: each.section for each in text.readers[0].boundaries}
    caveats = []
    for number, line in enumerate(text.body, 1):
        if sections.get(number) in ("preamble", "package", "description") or not _USES_FILES.match(line):
            continue
        named = (word.removeprefix("./") for word in _WORD.findall(line))
        if path := next((each for each in named if each in gone and not updated.file(each)), None):
            reason = f"the new release has no {shown(path)}"
            # A line that is no boundary stands under a condition, or goes on from the one before.
            if (
                sections.get(number) == "prep"
                and _NEEDS_FILE.match(line)
                and f">{path}" not in line.replace(" ", "")
            ):
                raise refusal(number, line, reason)
            caveats.append(str(refusal(number, line, reason)))
    return caveats[:_MAX_CAVEATS]
