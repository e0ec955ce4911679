"""Reads and searches the checksum-pinned source as %prep leaves it."""

from itertools import islice

from cve_agent.decisions.investigation.inquiry import Inquiry
from cve_agent.decisions.investigation.observation import EITHER_WAY, Observation, refusal
from cve_agent.decisions.investigation.tools import text
from cve_agent.package.source.package import Scan


class SourceQuery(text.Query):
    path_prefix: text.Name | None = None
    """Search only the files whose path starts with this."""


def _scan(inquiry: Inquiry, prefix: str) -> Scan:
    return inquiry.prepared().scan(
        lambda path: path.startswith(prefix),
        max_bytes=text.MAX_SCAN_BYTES,
        max_members=text.MAX_SCAN_MEMBERS,
        max_file_bytes=text.MAX_FILE_BYTES,
    )


def _blind_spot(inquiry: Inquiry, scanned: Scan) -> str | None:
    """Why something that a search missed may be in the prepared source all the same."""
    if scanned.truncated or scanned.skipped:
        return "the source is larger than a search covers"
    if not scanned.files:
        return "%prep leaves no source files"
    return inquiry.prepared().taint("") or next((file.taint for file in scanned.files if file.taint), None)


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
    passages = [] if file.taint else [result["content"]]
    outcome = text.outcome(result, bool(result["content"]))
    return Observation("source", result, outcome, text.counts(result), EITHER_WAY, passages)


def search_package_source(inquiry: Inquiry, arguments: SourceQuery) -> Observation:
    """Find lines and file names in the packaged source, after downstream patches."""
    scanned = _scan(inquiry, (arguments.path_prefix or "").removeprefix("./"))
    files = {file.path: file for file in scanned.files}
    lines = text.matching_lines(((file.path, file.data) for file in scanned.files), arguments.query)
    found = list(islice(lines, text.MAX_LINE_MATCHES + 1))
    named = [path for path in files if arguments.query.lower() in path.lower()]
    matches = found[: text.MAX_LINE_MATCHES]
    for match in matches:
        if taint := files[match["path"]].taint:
            match["taint"] = taint
    passages = [match["text"] for match in matches if "taint" not in match]
    blind = "only a part was searched" if arguments.path_prefix else _blind_spot(inquiry, scanned)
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
    return Observation("source", result, outcome, text.counts(result), EITHER_WAY, passages)
