"""Reads and searches the checksum-pinned source as %prep leaves it."""

import re
from itertools import islice

from cve_agent.decisions.investigation.claims.statements import fix_notes
from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.ledger import (
    MIN_QUOTE_CHARS,
    Claim,
    Observation,
    Support,
    refusal,
    squeeze,
)
from cve_agent.decisions.investigation.tools import text
from cve_agent.package.roles import role_of
from cve_agent.package.source.package import Scan, SourceFile
from cve_agent.package.spec.plan import Unpack

_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|t[gbx]z2?|zip|crate|gem|jar|whl|7z)$")
_PLANS = re.compile(r"(^|/)(todo|roadmap|known[-_]?(bugs|issues)|bugs)[^/]*$", re.IGNORECASE)


class SourceQuery(text.Query):
    path_prefix: text.Name | None = None
    """Search only the files whose path starts with this."""


def scan(inquiry: Inquiry, prefix: str = "") -> Scan:
    return inquiry.prepared().scan(
        lambda path: path.startswith(prefix),
        max_bytes=text.MAX_SCAN_BYTES,
        max_members=text.MAX_SCAN_MEMBERS,
        max_file_bytes=text.MAX_FILE_BYTES,
    )


def blind_spot(inquiry: Inquiry, scanned: Scan) -> str | None:
    """Why something that a scan of the whole source missed may be in the package all the same."""
    if scanned.truncated or scanned.skipped:
        return "the source is larger than a search covers"
    if not scanned.files:
        return "%prep leaves no source files"
    if taint := inquiry.prepared().taint("") or next((f.taint for f in scanned.files if f.taint), None):
        return taint
    return packed_archive(inquiry, [file.path for file in scanned.files])


def packed_archive(inquiry: Inquiry, paths: list[str]) -> str | None:
    for build in inquiry.source.spec.builds:
        unpacked = {step.file for step in build.steps if isinstance(step, Unpack)}
        packed = [source.file for source in build.sources if source.file not in unpacked]
        for name in [*packed, *(path for path in paths if role_of(path) == "source")]:
            if _ARCHIVE.search(name):
                return f"{name} is not unpacked in %prep"
    return None


def read_package_source(inquiry: Inquiry, window: text.Window) -> Observation:
    """Read a file of the packaged source, after downstream patches. A file with a taint proves nothing."""
    inquiry.require_read_budget()
    path = window.path.removeprefix("./")
    if path not in inquiry.prepared().paths():
        return refusal("source", "the source has no such file; search for its name", final=False)
    file = inquiry.prepared().read(path, max_bytes=text.MAX_FILE_BYTES)
    if file is None or text.is_binary(file.data):
        return refusal("source", "the file is binary")
    result = {"path": path, **text.read_window(inquiry, file.data, window)}
    result |= {"taint": file.taint, "provenance": inquiry.provenance()}
    supports = [] if file.taint else _supports(inquiry, file, result["content"])
    outcome = text.outcome(result, bool(result["content"]))
    return Observation("source", result, outcome, text.counts(result), supports)


def search_package_source(inquiry: Inquiry, arguments: SourceQuery) -> Observation:
    """Find lines and file names in the packaged source, after downstream patches."""
    scanned = scan(inquiry, (arguments.path_prefix or "").removeprefix("./"))
    files = {file.path: file for file in scanned.files}
    lines = text.matching_lines(((file.path, file.data) for file in scanned.files), arguments.query)
    found = list(islice(lines, text.MAX_LINE_MATCHES + 1))
    named = [path for path in files if arguments.query.lower() in path.lower()]
    matches, supports = found[: text.MAX_LINE_MATCHES], []
    for match in matches:
        if taint := files[match["path"]].taint:
            match["taint"] = taint
        else:
            supports += _supports(inquiry, files[match["path"]], match["text"])
    blind = "only a part was searched" if arguments.path_prefix else blind_spot(inquiry, scanned)
    if not (found or blind) and _is_absent_function(inquiry, arguments.query, scanned):
        supports.append(Support(Claim.SYMBOL_ABSENT))
    result = {
        "matches": matches,
        "paths": named[: text.MAX_LINE_MATCHES],
        "truncated": scanned.truncated or max(len(found), len(named)) > text.MAX_LINE_MATCHES,
        "files_searched": len(files),
        "files_too_large": len(scanned.skipped),
        "blind_spot": blind,
        "provenance": inquiry.provenance(),
    }
    outcome = text.outcome(result, bool(found or named))
    return Observation("source", result, outcome, text.counts(result), supports)


def _is_absent_function(inquiry: Inquiry, query: str, scanned: Scan) -> bool:
    """The query is a function that the flaw names, and no other that it names is in the source either."""
    names = [name.lower() for name in inquiry.flaw.functions]
    if not inquiry.fix_paths or query.lower().removesuffix("()") not in names:
        return False
    # A function may only have been renamed since, in which case the lines that the fix replaces are there.
    fixed_files = (file.data for file in scanned.files if _is_fixed_file(inquiry, file.path))
    if any(line.strip() in inquiry.flawed_lines for data in fixed_files for line in data.splitlines()):
        return False
    lowered = (file.data.lower() for file in scanned.files)
    return not any(name.encode() in data for data in lowered for name in names)


def _is_fixed_file(inquiry: Inquiry, path: str) -> bool:
    return any(f"/{path}".endswith(f"/{changed}") for changed in inquiry.fix_paths)


def _supports(inquiry: Inquiry, file: SourceFile, shown: str) -> list[Support]:
    path, supports = file.path, []
    if not (_PLANS.search(path) or role_of(path) == "test"):
        supports += fix_notes(text.decode(file.data), shown, inquiry.flaw.cves)
    if role_of(path) == "source" and len(squeeze(shown)) >= MIN_QUOTE_CHARS:
        supports.append(Support(Claim.AFFECTED, shown))
        if _is_fixed_file(inquiry, path):
            supports.append(Support(Claim.FIXED_FILE_READ, shown))
    return supports
